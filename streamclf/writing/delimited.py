"""CSV and TSV output. pyarrow's writer quotes every string or none, and leaves formulas as they are."""

import bz2
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import null_mask, raw_values, text_array
from streamclf.jit import inlined, kernel, load_word, store_word
from streamclf.reading.inflating import zstd

_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}

# Each chunk is compressed on its own. In all three formats, streams laid end to end are one stream.
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": lambda text: zlib.compress(text, level=1, wbits=31),
    ".bz2": bz2.compress,
    ".zst": lambda text: zstd.compress(text, options=_ZSTD_OPTIONS),
}

_QUOTE, _APOSTROPHE, _NEWLINE = b"\"'\n"
_QUOTED_BYTES, _CALLING_BYTES, _FORMULA_BYTES = b'"\r\n', b"(|!", b"="
_SPECIAL = tuple(_QUOTED_BYTES + _CALLING_BYTES + _FORMULA_BYTES)
# What a byte means anywhere in a cell, and what it means as the first byte.
_NEEDS_QUOTES, _CALLS, _STARTS_FORMULA, _MAY_START_FORMULA = 1, 2, 4, 8

_OFFSET_TYPES = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}

# Probabilities are written as by C's `%.9g`, except that only 1 is written as 1.
_DIGITS = 9
_LEAST, _MOST = 10 ** (_DIGITS - 1), 10**_DIGITS - 1
_WIDEST = len("1.23456789e-308")
_ZERO, _POINT, _E, _MINUS = b"0.e-"
_PLACES, _LOGIT_LIMIT = 7, 1e8  # Logits are written as by `%.7f`.


class Cells(NamedTuple):
    """Cell `i` is `data[offsets[i]:offsets[i + 1]]` if `present[i]`, and otherwise blank."""

    offsets: np.ndarray
    data: np.ndarray
    present: np.ndarray


class Lines(NamedTuple):
    header: bytes
    body: bytes


@dataclass(frozen=True)
class DelimitedFormat:
    delimiter: str
    compression: str | None  # A key of COMPRESSORS.
    probabilities: tuple[str, ...]
    logits: tuple[str, ...] = ()

    def render(self, table: pa.Table) -> Lines:
        body = b"".join(self._lines(self._cells(batch)) for batch in table.to_batches() if batch.num_rows)
        return Lines(self._header(table.column_names), self._compressed(body) if body else b"")

    @contextmanager
    def writer(self, file: BinaryIO, schema: pa.Schema | None) -> Iterator["_LineWriter"]:
        writer = _LineWriter(file)
        yield writer
        if writer.header is None:
            file.write(self._header([] if schema is None else schema.names))

    def _header(self, names: Sequence[str]) -> bytes:
        return self._compressed(self._lines(name_cells(names)) if names else b"")

    def _compressed(self, text: bytes) -> bytes:
        return COMPRESSORS[self.compression](text) if self.compression else text

    def _cells(self, batch: pa.RecordBatch) -> list[Cells]:
        printers = dict.fromkeys(self.probabilities, probability_cells) | dict.fromkeys(
            self.logits, logit_cells
        )
        return [
            printers.get(name, echoed_cells)(name, column)
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]

    def _lines(self, columns: Sequence[Cells]) -> bytes:
        meaning = np.zeros(256, np.uint8)
        meaning[list(_QUOTED_BYTES + self.delimiter.encode())] = _NEEDS_QUOTES
        meaning[list(_CALLING_BYTES)] = _CALLS
        meaning[list(_FORMULA_BYTES)] = _STARTS_FORMULA
        meaning[list(b"+-@")] = _MAY_START_FORMULA
        data = np.concatenate([column.data for column in columns])
        offsets = np.stack([column.offsets for column in columns], dtype=np.int64)
        offsets[1:] += np.cumsum(offsets[:-1, -1:], axis=0)
        present = np.stack([column.present for column in columns])
        # At worst every byte is doubled, and every cell gains two quotes, an apostrophe and a delimiter.
        # A plain cell is copied in whole words, so the last may need room past its end.
        text = np.empty(2 * len(data) + 4 * present.size + 8, np.uint8)
        return text[: _join(offsets, data, present, meaning, ord(self.delimiter), text)].tobytes()


class _LineWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.header: bytes | None = None

    def write(self, rendered: Lines) -> None:
        if self.header is None:
            self.header = rendered.header
            self._file.write(rendered.header)
        elif rendered.header != self.header:
            raise ValueError("Every chunk of a table must have the same columns.")
        self._file.write(rendered.body)


@inlined
def _is_plain(data: np.ndarray, delimiter: int) -> bool:
    """Whether no cell can need quotes or be a formula. Unlike a table of meanings, this vectorises."""
    found = False
    for i in range(len(data)):
        found |= data[i] == np.uint8(delimiter)
        for special in _SPECIAL:
            found |= data[i] == np.uint8(special)
    return not found


@kernel
def _join(
    offsets: np.ndarray,
    data: np.ndarray,
    present: np.ndarray,
    meaning: np.ndarray,
    delimiter: int,
    text: np.ndarray,
) -> int:
    """Fill `text` and return the length used. offsets: (columns, rows + 1); present: (columns, rows)."""
    columns, rows = present.shape
    plain = [columns > 1 and _is_plain(data[own[0] : own[-1]], delimiter) for own in offsets]
    at = 0
    for row in range(rows):
        for column in range(columns):
            start = offsets[column, row]
            length = offsets[column, row + 1] - start if present[column, row] else 0
            if plain[column] and start + length + 8 <= len(data):
                for i in range(0, length, 8):
                    store_word(text, at + i, load_word(data, start + i))
                text[np.uint64(at + length)] = delimiter
                at += length + 1
                continue
            found = 0
            for i in range(length):  # Unsigned indices spare numba's test for negative ones.
                byte = data[np.uint64(start + i)]
                text[np.uint64(at + i)] = byte
                found |= meaning[byte]
            first = meaning[data[start]] if length else 0
            formula = first == _STARTS_FORMULA or (first == _MAY_START_FORMULA and found & _CALLS != 0)
            # A line of one blank cell would be read as no row at all.
            quoted = found & _NEEDS_QUOTES != 0 or (columns == 1 and length == 0)
            if formula or quoted:
                text[at] = _QUOTE
                at += quoted
                text[at] = _APOSTROPHE
                at += formula
                for i in range(start, start + length):
                    text[at] = data[i]
                    text[at + 1] = _QUOTE
                    at += 2 if data[i] == _QUOTE else 1
                text[at] = _QUOTE
                at += quoted
            else:
                at += length
            text[at] = delimiter
            at += 1
        text[at - 1] = _NEWLINE
    return at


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


def logit_cells(name: str, column: pa.Array) -> Cells:
    """Seven decimals of a float64, several times faster than Arrow prints it. Vast values are echoed."""
    present = ~null_mask(column)
    values = np.where(present, raw_values(column), 0.0)
    if not np.abs(values).max() < _LOGIT_LIMIT:
        return echoed_cells(name, column)
    offsets = np.zeros(len(values) + 1, np.int64)
    data = np.empty(len(values) * len(f"{-_LOGIT_LIMIT:.{_PLACES}f}"), np.uint8)
    _print_fixed(values, offsets, data)
    return Cells(offsets, data[: offsets[-1]], present)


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


def decimals(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets (n + 1) and the bytes of n float64 values from 0 to 1."""
    offsets = np.zeros(len(probability) + 1, np.int64)
    data = np.empty(len(probability) * _WIDEST, np.uint8)
    _print(probability, offsets, data)
    return offsets, data[: offsets[-1]]


@kernel
def _print(probability: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    at = 0
    for row in range(len(probability)):
        value = probability[row]
        if not 0.0 < value < 1.0:
            data[at] = _ZERO + (value > 0.0)
            at += 1
            offsets[row + 1] = at
            continue

        # The value is digits / 1e8 * 10^-exponent.
        scaled = value * (_MOST + 1)
        exponent = 1
        while scaled < _LEAST - 0.05:
            scaled *= 10.0
            exponent += 1
        digits = np.uint64(max(_LEAST, min(int(scaled + 0.5), _MOST)))
        ten = np.uint64(10)
        scientific = exponent > 4

        # In scientific form the digits go one place to the right, and the first then moves before the point.
        first = at + 1 if scientific else at + 1 + exponent
        for place in range(at, at + 5):
            data[place] = _ZERO
        for place in range(_DIGITS - 1, -1, -1):
            data[first + place] = np.uint64(_ZERO) + digits % ten
            digits //= ten
        if scientific:
            data[at] = data[first]
        data[at + 1] = _POINT
        at = first + _DIGITS
        while data[at - 1] == _ZERO:
            at -= 1
        if data[at - 1] == _POINT:
            at -= 1

        if scientific:
            data[at] = _E
            data[at + 1] = _MINUS
            at += 2
            if exponent >= 100:
                data[at] = _ZERO + exponent // 100
                at += 1
            data[at] = _ZERO + exponent // 10 % 10
            data[at + 1] = _ZERO + exponent % 10
            at += 2
        offsets[row + 1] = at


@kernel
def _print_fixed(values: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    at, ten, unit = np.uint64(0), np.uint64(10), np.uint64(10**_PLACES)
    for row in range(len(values)):
        digits = np.uint64(abs(values[row]) * unit + 0.5)
        data[at] = _MINUS
        at += np.uint64((values[row] < 0) & (digits > 0))
        whole, fraction, point = digits // unit, digits % unit, at + np.uint64(1)
        while digits >= ten * unit:
            digits, point = digits // ten, point + np.uint64(1)
        for place in range(point - at):
            data[point - np.uint64(1 + place)], whole = np.uint64(_ZERO) + whole % ten, whole // ten
        data[point] = _POINT
        for decimal in range(_PLACES, 0, -1):
            data[point + np.uint64(decimal)], fraction = np.uint64(_ZERO) + fraction % ten, fraction // ten
        offsets[row + 1] = at = point + np.uint64(1 + _PLACES)
