"""Arrow columns as NumPy sees them, whatever their type, without importing pandas.

Text is the common form: a typed column is made to give what the same values would give from a CSV file.
pyarrow's own `to_numpy`, `pa.array` and `pa.scalar` import pandas, and its casts import `pyarrow.compute`,
so the first three are never used, and columns of plain text are never cast.
"""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.reading.grammar import POINT_GROUPS

Column: TypeAlias = pa.Array | pa.ChunkedArray

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_TEXT = frozenset({pa.string().id, pa.binary().id})
_LARGE_TEXT = frozenset({pa.large_string().id, pa.large_binary().id})
_MAX_TEXT_BYTES = 2**31 - 1
_SHOWN_CHARACTERS = 40


def is_text(kind: pa.DataType) -> bool:
    return kind.id in _TEXT or kind.id in _LARGE_TEXT


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_worth_a_dictionary(array: pa.Array) -> bool:
    """In a long array, finding a number again is quicker than writing it out as text again."""
    if len(array) <= 1000 or not is_number(array.type) or pa.types.is_float16(array.type):
        return False
    return len(set(raw_values(array)[:128].tolist())) < 128  # An id is never found again.


def value_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, from behind any dictionary or extension."""
    if isinstance(kind, pa.BaseExtensionType):
        return value_type(kind.storage_type)
    return value_type(kind.value_type) if pa.types.is_dictionary(kind) else kind


def typed_rules(kind: pa.DataType, rules: int) -> int:
    """The rules for a column's `as_text`. Arrow writes a typed number plainly, whatever a file would do."""
    return rules if is_text(value_type(kind)) or pa.types.is_string_view(kind) else rules & ~POINT_GROUPS


def zone_offset(kind: pa.DataType) -> int | None:
    """Seconds east of UTC, for a timestamp whose zone is a fixed offset."""
    zone = getattr(kind, "tz", None) or ""
    if match := re.fullmatch(r"([-+])(\d\d):?(\d\d)?", zone):
        return int(f"{match[1]}1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))
    return 0 if zone in ("UTC", "Z") else None


def whole(column: Column) -> pa.Array:
    """The column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def null_mask(array: pa.Array) -> np.ndarray:
    bitmap = array.buffers()[0]
    if bitmap is None:
        return np.full(len(array), array.null_count > 0)
    first, skipped = divmod(array.offset, 8)
    bits = np.unpackbits(
        np.frombuffer(bitmap, np.uint8)[first:], count=skipped + len(array), bitorder="little"
    )
    return bits[skipped:] == 0


def raw_values(array: pa.Array) -> np.ndarray:
    """A view of an array of numbers, dates or timestamps. What stands in the place of a null is arbitrary."""
    kind = array.type
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    size = kind.bit_width // 8
    return np.frombuffer(array.buffers()[1] or b"", f"{letter}{size}", len(array), array.offset * size)


def dictionary_of(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Of numbers or a dictionary: the values, and each row's place among them, or their count for a null."""
    if pa.types.is_signed_integer(array.type):
        numbers = raw_values(array)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(array) // 4:  # Codes lie close together, so each can be its own index.
            span = [None, pa.py_buffer(np.arange(high - low + 1, dtype=np.int64) + low)]
            values = pa.Array.from_buffers(pa.int64(), high - low + 1, span)
            return values, _nulls_last(np.subtract(numbers, low, dtype=np.intp), array, len(values))
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    values, indices = array.dictionary, array.indices
    return values, _nulls_last(raw_values(indices).astype(np.intp), indices, len(values))


def text_array(texts: Sequence[str]) -> pa.Array:
    cells = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    return _from_buffers(offsets, pa.py_buffer(b"".join(cells)))


def arrow_column(values: np.ndarray, present: np.ndarray) -> pa.Array:
    """From buffers, because `pa.array` imports pandas."""
    buffers = [np.packbits(present, bitorder="little"), np.ascontiguousarray(values)]
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [*map(pa.py_buffer, buffers)]
    )


def as_text(array: pa.Array) -> pa.Array:
    """The values as a CSV file would hold them: 32-bit offsets, and no bytes in the place of a null."""
    kind = array.type
    if kind.id in _TEXT and not array.null_count:
        return array
    if len(array) == array.null_count:
        return _from_buffers(np.zeros(len(array) + 1, np.int32), pa.py_buffer(b""))
    if is_text(kind):
        return _narrowed(array)
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(array.storage)
    if pa.types.is_dictionary(kind):
        return as_text(as_text(array.dictionary).take(array.indices))
    if pa.types.is_float16(kind):
        array = array.cast(pa.float32())
    if (offset := zone_offset(kind)) is not None:  # Not every pyarrow knows a zone by its offset.
        suffix = "Z" if kind.tz in ("UTC", "Z") else kind.tz.replace(":", "").ljust(5, "0")
        if suffix == "Z":
            array = array.view(pa.timestamp(kind.unit, "UTC"))
        else:
            ticks = raw_values(array) + offset * TICKS_PER_SECOND[kind.unit]
            clocks = as_text(arrow_column(ticks, ~null_mask(array)).view(pa.timestamp(kind.unit)))
            return text_array([cell and cell + suffix for cell in cell_texts(clocks, np.arange(len(array)))])
    is_bytes = pa.types.is_fixed_size_binary(kind) or pa.types.is_binary_view(kind)
    try:
        return as_text(array.cast(pa.binary() if is_bytes else pa.string()))
    except pa.ArrowNotImplementedError:
        raise StreamclfError(f"Cells of type {kind} cannot be read as one value each.") from None


def cell_texts(text: pa.Array, rows: np.ndarray) -> list[str]:
    """Some cells of what `as_text` returned."""
    if not len(rows):
        return []
    _, offsets, data = text.buffers()
    edges, view = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset), memoryview(data or b"")
    bounds = zip(edges[rows].tolist(), edges[rows + 1].tolist(), strict=True)
    return [str(view[start:end], errors="replace") for start, end in bounds]


def text_bytes(text: pa.Array) -> memoryview:
    """All the cells of what `as_text` returned, end to end."""
    _, offsets, data = text.buffers()
    edges = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return memoryview(data or b"")[edges[0] : edges[-1]]


def cell_text(text: pa.Array, row: int) -> str:
    return cell_texts(text, np.array([row]))[0]


def shown(column: Column, row: int) -> str:
    """One cell, quoted and cut short for a message."""
    text = cell_text(as_text(whole(column.slice(row, 1))), 0)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def _nulls_last(codes: np.ndarray, array: pa.Array, last: int) -> np.ndarray:
    if array.null_count:  # Nulls come at random, so arithmetic is quicker than a masked store.
        codes += null_mask(array) * (last - codes)
    return codes


def _from_buffers(offsets: np.ndarray, data: pa.Buffer) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), data])


def _narrowed(array: pa.Array) -> pa.Array:
    _, buffer, data = array.buffers()
    size = 8 if array.type.id in _LARGE_TEXT else 4
    offsets = np.frombuffer(buffer, f"i{size}", len(array) + 1, array.offset * size)
    start, end = int(offsets[0]), int(offsets[-1])
    if end - start > _MAX_TEXT_BYTES:
        raise StreamclfError("One column holds more than 2 GB of text in a single chunk. Use smaller chunks.")
    data = data[start:end] if end > start else pa.py_buffer(b"")
    if array.null_count:
        lengths, nulls = np.diff(offsets), null_mask(array)
        if (lengths * nulls).any():  # Arrow allows bytes under a null, though it seldom leaves any.
            data = pa.py_buffer(np.frombuffer(data, np.uint8)[np.repeat(~nulls, lengths)])
            return _from_buffers(np.append(0, np.cumsum(lengths * ~nulls)).astype(np.int32), data)
    return _from_buffers((offsets - start).astype(np.int32, copy=False), data)
