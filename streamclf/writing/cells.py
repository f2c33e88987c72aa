"""Arrow columns as runs of text, before any quoting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import null_mask, raw_values, text_array
from streamclf.writing.decimals import decimals

_OFFSET_TYPES = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}


class Cells(NamedTuple):
    """Cell `i` is `data[offsets[i]:offsets[i + 1]]` if `present[i]`, and otherwise blank."""

    offsets: np.ndarray
    data: np.ndarray
    present: np.ndarray


def name_cells(names: Sequence[str]) -> list[Cells]:
    """The columns of a header line."""
    encoded = (np.frombuffer(name.encode(), np.uint8) for name in names)
    return [Cells(np.array([0, len(data)]), data, np.ones(1, bool)) for data in encoded]


def probability_cells(name: str, column: pa.Array) -> Cells:
    """Nine significant digits. A column that turns out to hold something else is echoed."""
    if column.type != pa.float64():
        return echoed_cells(name, column)
    present = ~null_mask(column)
    values = np.where(present, raw_values(column), 0.0)
    if not (values.min() >= 0 and values.max() <= 1):
        return echoed_cells(name, column)
    return Cells(*decimals(values), present)


def echoed_cells(name: str, column: pa.Array) -> Cells:
    """Text as it is, and a typed value in a form that reads back as the same value."""
    if column.type not in _OFFSET_TYPES:
        try:
            column = _as_text(column)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise StreamclfError(
                f"The column {name!r} holds {column.type}, which cannot be written as text. "
                "Write to a .parquet file instead."
            ) from error
    _, offset_buffer, data = column.buffers()
    offset_type = np.dtype(_OFFSET_TYPES[column.type])
    offsets = np.frombuffer(offset_buffer, offset_type, len(column) + 1, column.offset * offset_type.itemsize)
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Cells(offsets - offsets[0], used, ~null_mask(column))


def _as_text(column: pa.Array) -> pa.Array:
    import pyarrow.compute as pc  # Slow to import, and not needed when the input was text.

    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary).take(column.indices)
    if column.type in _OFFSET_TYPES:
        return column
    if isinstance(column, pa.UuidArray):
        return text_array([str(value or "") for value in column.to_pylist()])
    if pa.types.is_binary_view(column.type) or pa.types.is_fixed_size_binary(column.type):
        return column.cast(pa.large_binary())
    text = column.cast(pa.large_string())
    if column.type in (pa.float32(), pa.float64()):
        # pandas keeps whole-number ids as floats when one is missing, and Arrow would print 1.2345678901e+10.
        whole = column.cast(pa.int64(), safe=False)
        same = pc.equal(whole.cast(column.type, safe=False), column)
        if same.true_count:
            return pc.if_else(same, whole.cast(pa.large_string()), text)
    return text
