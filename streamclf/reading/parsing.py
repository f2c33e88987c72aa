"""From a buffer of whole rows to a batch of string columns."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamclf.errors import StreamclfError
from streamclf.reading.inflating import wrong_encoding
from streamclf.reading.layout import TextFile, quoted_whole
from streamclf.reading.names import positions
from streamclf.reading.scanner import row_ends, unescape
from streamclf.reading.source import Batch

_BLOCK_BYTES = 3 << 19
_MOST_CHUNKS = 512  # Of all the columns together. Each costs a few microseconds of Python later on.
_SKIP_ADVICE = "Mend the row, or leave such rows out with --skip-bad-rows."


def text_buffer(size: int) -> tuple[pa.Buffer, memoryview]:
    """A buffer for `parse`, and a view of the `size` bytes to fill.

    A line end stands on either side: the last row may lack its own, and pyarrow would take U+FEFF at the
    start of a cell for a byte order mark. Arrow owns the memory, so its threads free it without the GIL.
    """
    buffer = pa.allocate_buffer(size + 2)
    view = memoryview(buffer).cast("B")
    view[0] = view[-1] = ord("\n")
    return buffer, view[1:-1]


def parse(
    buffer: pa.Buffer,
    file: TextFile,
    columns: Sequence[str],
    place: Callable[[int], str],
    screened: bool = False,
) -> Batch:
    """Parse rows that are laid out as in `file`. They are `screened` if known to be all plain data."""
    partition, asked = file.text.file.partition, columns
    columns = partition.stored(asked)
    fields = positions(file.fields, columns, file.name)
    if not screened:
        file.layout.screen.clear(memoryview(buffer).cast("B"), place)
    _check_utf8(buffer, file, place)
    table, malformed = (_read_lines if file.layout.parser else _read_delimited)(buffer, file, fields, place)
    table = table.select(list(map(str, fields)))
    batch = Batch(table.rename_columns(list(columns)) if columns else table, place, malformed)
    return partition.completed(file.layout.style.applied(batch), asked)


def _read_lines(
    buffer: pa.Buffer, file: TextFile, fields: list[int], place: Callable[[int], str]
) -> tuple[pa.Table, np.ndarray]:
    assert file.layout.parser is not None
    rows, fields = len(row_ends(buffer, file.layout.syntax).ends), list(dict.fromkeys(fields)) or [0]
    columns, faults = file.layout.parser.parse(buffer, rows, fields)
    if faults and not file.layout.skip_bad_rows:
        raise StreamclfError(f"{place(min(faults))}: {faults[min(faults)]} {_SKIP_ADVICE}")
    return pa.Table.from_arrays(columns, list(map(str, fields))), np.array(sorted(faults), np.int64)


def _read_delimited(
    buffer: pa.Buffer, file: TextFile, fields: list[int], place: Callable[[int], str]
) -> tuple[pa.Table, np.ndarray]:
    wanted = list(map(str, fields))
    if file.layout.syntax.backslash:
        unescape(buffer, file.layout.syntax)
    malformed = np.empty(0, np.int64)
    try:
        table = _read_csv(buffer, file, wanted, _block_bytes(buffer))
    except pa.ArrowInvalid:
        table, malformed = _read_ragged(buffer, file, wanted, place)
    if table.num_columns * table.column(0).num_chunks > _MOST_CHUNKS:
        table = table.combine_chunks()
    return table, malformed


def _block_bytes(buffer: pa.Buffer) -> int:
    """Small enough to be parsed in the processor's cache, and never ending between a CR and its LF.

    pyarrow would drop that LF even inside quotes.
    """
    text, sizes = memoryview(buffer), count(_BLOCK_BYTES, 4099)
    return next(size for size in sizes if b"\r" not in bytes(text[size - 1 :: size]))


def _read_csv(
    buffer: pa.Buffer, file: TextFile, wanted: list[str], block_bytes: int, on_ragged: Any = None
) -> pa.Table:
    included = list(dict.fromkeys(wanted)) or ["0"]  # To pyarrow, no columns means all of them.
    return pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=block_bytes,
            column_names=[str(position) for position in range(len(file.fields))],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=file.layout.separator,
            quote_char=file.layout.syntax.quote or False,
            newlines_in_values=True,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(included, pa.string()),
            include_columns=included,
            null_values=[],
            true_values=[],
            false_values=[],
        ),
    )


def _read_ragged(
    buffer: pa.Buffer, file: TextFile, wanted: list[str], place: Callable[[int], str]
) -> tuple[pa.Table, np.ndarray]:
    """Parse again as one block, which any row fits, with a call into Python for each ragged row."""
    malformed: list[int] = []
    found, whole = 0, False

    def on_ragged(row: Any) -> str:
        nonlocal found, whole
        malformed.append(row.number - 1)
        found = row.actual_columns
        whole = found == 1 and row.text.count(file.layout.separator) >= len(file.fields) - 1
        return "skip" if file.layout.skip_bad_rows else "error"

    try:
        table = _read_csv(buffer, file, wanted, buffer.size + 1, on_ragged)
    except pa.ArrowInvalid as error:
        if not malformed:
            raise StreamclfError(f"{place(0)} or after: {error}") from None
        if whole:
            raise quoted_whole(place(malformed[-1])) from None
        raise StreamclfError(
            f"{place(malformed[-1])}: expected {len(file.fields)} fields but found {found}. {_SKIP_ADVICE}"
        ) from None
    if malformed:
        table = _with_null_rows(table, malformed)
    return table, np.array(malformed, np.int64)


def _with_null_rows(table: pa.Table, rows: list[int]) -> pa.Table:
    present = np.ones(table.num_rows + len(rows), bool)
    present[rows] = False
    # Built from buffers, as `pa.array` imports pandas.
    buffers = [np.packbits(present, bitorder="little"), np.cumsum(present, dtype=np.int64) - present]
    return table.take(pa.Array.from_buffers(pa.int64(), len(present), list(map(pa.py_buffer, buffers))))


def _check_utf8(buffer: pa.Buffer, file: TextFile, place: Callable[[int], str]) -> None:
    """Validate the buffer as one long string, which is several times faster than cell by cell."""
    offsets = pa.py_buffer(np.array([0, buffer.size], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, buffer]).validate(full=True)
    except pa.ArrowInvalid:
        try:
            str(buffer, "utf-8")
        except UnicodeDecodeError as error:  # Unlike Arrow's error, this one says where.
            row = np.searchsorted(row_ends(buffer, file.layout.syntax).ends, error.start, "right")
            raise wrong_encoding(place(int(row)), file.text.encoding) from None
        raise
