"""Blocks of generated integer columns to a text, gzip or Parquet file, chosen by its extension."""

import gzip
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from streamclf.atomic import atomic_output
from streamclf.errors import StreamclfError
from streamclf.jit import inlined, kernel
from streamclf.synth.keyed_random import Ints

BLANK = -(2**63)
_WIDEST_FIELD = 21  # Twenty digits, or a sign and nineteen, and the delimiter.
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_CONSONANTS, _VOWELS = np.frombuffer(b"bdfghklmprstvwxz", np.uint8), np.frombuffer(b"aeio", np.uint8)
_MINUS, _POINT, _NEWLINE, _SPACE, _BAR = b"-.\n |"


class Format(IntEnum):
    INTEGER = 0
    UNSIGNED = 1  # The same 64 bits, read without a sign.
    HEX = 2  # Eight digits.
    BILLIONTHS = 3  # A fraction below one.
    THOUSANDTHS = 4
    TEXT = 8  # This and the next take (words, rows) numbers, and write each as a made-up word.
    LIST = 9


def to_text(columns: Sequence[Ints], formats: Sequence[Format], delimiter: str) -> memoryview:
    """One line per row. `BLANK` gives an empty field."""
    values = np.vstack(columns)
    text = np.empty(values.size * _WIDEST_FIELD, np.uint8)
    widths = [len(np.atleast_2d(column)) for column in columns]
    places = np.concatenate([np.arange(width) for width in widths])
    length = _write_rows(values, np.repeat(np.array(formats, np.int64), widths), places, ord(delimiter), text)
    return text[:length].data


@inlined
def _write_digits(number: np.uint64, width: int, text: NDArray[np.uint8], at: int) -> int:
    for place in range(width - 1, -1, -1):
        text[np.uint64(at + place)] = _DIGITS[number % np.uint64(10)]
        number //= np.uint64(10)
    return at + width


@inlined
def _width(number: np.uint64) -> int:
    width, limit = 1, np.uint64(10)
    while width < 20 and number >= limit:
        width += 1
        limit *= np.uint64(10)
    return width


@inlined
def _write_word(number: int, text: NDArray[np.uint8], at: int) -> int:
    """A syllable for each six bits, and at least two."""
    for syllable in range(10):
        if syllable < 2 or number:
            text[at], text[at + 1] = _CONSONANTS[number & 15], _VOWELS[number >> 4 & 3]
            at, number = at + 2, number >> 6
    return at


@kernel
def _write_rows(values: Ints, formats: Ints, places: Ints, delimiter: int, text: NDArray[np.uint8]) -> int:
    """`values` is (columns, rows), and `places` counts the columns of each cell. Returns the length."""
    at = 0
    for row in range(values.shape[1]):
        for column in range(values.shape[0]):
            value, style = values[column, row], formats[column]
            at -= places[column] > 0  # The delimiter was written too soon.
            if value == BLANK:
                pass
            elif style >= Format.TEXT.value:
                text[at] = _SPACE if style == Format.TEXT.value else _BAR
                at = _write_word(value, text, at + (places[column] > 0))
            elif style == Format.HEX.value:
                for place in range(8):
                    text[np.uint64(at + place)] = _DIGITS[value >> (28 - 4 * place) & 15]
                at += 8
            elif style == Format.BILLIONTHS.value:
                text[at], text[at + 1] = _DIGITS[0], _POINT
                at = _write_digits(np.uint64(value), 9, text, at + 2)
            else:
                if value < 0 and style != Format.UNSIGNED.value:
                    text[at] = _MINUS
                    at, value = at + 1, -value
                whole = np.uint64(value // 1000 if style == Format.THOUSANDTHS.value else value)
                at = _write_digits(whole, _width(whole), text, at)
                if style == Format.THOUSANDTHS.value:
                    text[at] = _POINT
                    at = _write_digits(np.uint64(value), 3, text, at + 1)
            text[at] = delimiter
            at += 1
        text[at - 1] = _NEWLINE
    return at


Columns = dict[str, Ints]
Append = Callable[[Columns], object]

_ARROW_TYPES = {
    Format.INTEGER: pa.int64(),
    Format.UNSIGNED: pa.uint64(),
    **dict.fromkeys((Format.HEX, Format.TEXT, Format.LIST), pa.string()),
    Format.BILLIONTHS: pa.float64(),
    Format.THOUSANDTHS: pa.float64(),
}


@contextmanager
def open_table(path: str, formats: Mapping[str, Format], delimiter: str, header: bool) -> Iterator[Append]:
    """Give a function that appends rows. `delimiter` is for `.txt`, which implies none."""
    name = path.lower()
    if name.endswith(".parquet"):
        with atomic_output(path) as file, _parquet(file, formats) as append:
            yield append
        return

    delimiters = {"csv": ",", "tsv": "\t", "txt": delimiter}
    extension = name.removesuffix(".gz").rpartition(".")[2]
    if extension not in delimiters:
        raise StreamclfError(
            f"{path}: cannot tell the format from the name. "
            "End it in .csv, .tsv or .txt, with or without .gz, or in .parquet."
        )
    delimiter = delimiters[extension]
    with ExitStack() as stack:
        write: Callable[[bytes | memoryview], int]
        file = stack.enter_context(atomic_output(path))
        write = file.write
        if name.endswith(".gz"):
            # With no name and no time in the header, one seed always gives the same bytes.
            write = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)).write
        if header:
            write(f"{delimiter.join(formats)}\n".encode())
        yield lambda columns: write(_lines(columns, formats, delimiter))


def _lines(columns: Columns, formats: Mapping[str, Format], delimiter: str) -> memoryview:
    return to_text([columns[name] for name in formats], list(formats.values()), delimiter)


@contextmanager
def _parquet(file: IO[bytes], formats: Mapping[str, Format]) -> Iterator[Append]:
    """Parsing the text form costs little, and makes every format hold the same values."""
    schema = pa.schema({name: _ARROW_TYPES[style] for name, style in formats.items()})
    options = {
        "read_options": pyarrow.csv.ReadOptions(column_names=schema.names),
        "convert_options": pyarrow.csv.ConvertOptions(column_types=schema, strings_can_be_null=True),
    }
    with pyarrow.parquet.ParquetWriter(file, schema, write_page_checksum=True) as writer:
        yield lambda columns: writer.write_table(
            pyarrow.csv.read_csv(pa.BufferReader(_lines(columns, formats, ",")), **options)
        )
