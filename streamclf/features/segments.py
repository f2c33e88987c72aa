"""How kernels get cells: a tile of one column at a time, as `data`, `starts` and `ends`.

Cell `k` is `data[starts[k] : ends[k]]`, as written but for its quotes. The bounds are ascending uint32, and a
tile has from 1 to `TILE_ROWS` cells. `hash_cells` and `parse_cells` take tiles, which `features.inplace` cuts
from delimited text.

Arrow's buffers are reached through a table of addresses, with a line for each chunk of a column. One call
then covers every column of a batch, with one compiled signature, and can fill a row-major result a tile of
rows at a time while that tile is in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numba import carray

from streamclf.features.cells import Column, as_text, is_text, whole
from streamclf.jit import inlined, pointer

# The fields of a line. OFFSETS is 0 where DATA holds finished values, one per row, in place of text,
# and INTEGERS where it holds int64 that stand for their text.
COLUMN, FIRST_ROW, ROWS, OFFSETS, DATA, DATA_BYTES = range(6)
INTEGERS = 1
TILE_ROWS = 256

# Every tile looks at every line, so a column in more chunks than this is joined first.
_MAX_CHUNKS = 32


class Segments:
    """Builds the table, and keeps alive the memory that it points to."""

    def __init__(self) -> None:
        self._fields: list[int] = []
        self._owners: list[object] = []

    def add_column(self, index: int, column: Column, convert: Callable[[pa.Array], np.ndarray]) -> None:
        """Add text as it is, and any other type as the finished values that `convert` makes of it."""
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        if len(chunks) > _MAX_CHUNKS:
            chunks = [whole(column)]
        first_row = 0
        for chunk in chunks:
            if is_text(chunk.type):
                self.add_text(index, as_text(chunk), first_row)
            else:
                self.add_values(index, convert(chunk), first_row)
            first_row += len(chunk)

    def add_text(self, index: int, text: pa.Array, first_row: int = 0) -> None:
        """Add what `as_text` returned."""
        _, offsets, data = text.buffers()
        address, size = (0, 0) if data is None else (data.address, data.size)
        start = 0 if offsets is None else offsets.address + 4 * text.offset
        self._fields += (index, first_row, len(text), start, address, size)
        self._owners.append(text)

    def add_values(self, index: int, values: np.ndarray, first_row: int = 0) -> None:
        """Add a contiguous array of the type that the kernel gives or, for the hash kernel, of int64."""
        buffer, kind = pa.py_buffer(values), INTEGERS * (values.dtype == np.int64)
        self._fields += (index, first_row, len(values), kind, buffer.address, buffer.size)
        self._owners.append(buffer)

    def table(self) -> np.ndarray:
        """int64 (lines, 6). It is valid only while this object lives."""
        return np.array(self._fields, np.int64).reshape(-1, 6)


@inlined
def text_of(table: np.ndarray, line: int) -> tuple[np.ndarray, np.ndarray]:
    """The offsets (rows + 1,) and the bytes of one line."""
    offsets = carray(pointer(table[line, OFFSETS]), table[line, ROWS] + 1, np.uint32)
    return offsets, carray(pointer(table[line, DATA]), table[line, DATA_BYTES], np.uint8)


@inlined
def signed(offset: Any) -> Any:
    """As an int64, since numba makes a float of a value that may be either signed or unsigned."""
    return np.int64(offset)


@inlined
def bounds(offsets: np.ndarray, row: int) -> tuple[Any, Any]:
    """Where a cell starts and ends. Indexing by unsigned numbers spares the test for a negative index."""
    return np.int64(offsets[np.uint64(row)]), np.int64(offsets[np.uint64(row + 1)])
