"""Columns of integers to delimited text."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from streamclf.jit import inlined, kernel
from streamclf.synth.dice import Ints

BLANK = -(2**63)
_WIDEST_FIELD = 21  # Twenty digits, or a sign and nineteen, and the delimiter.
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_MINUS, _POINT, _NEWLINE = b"-.\n"


class Format(IntEnum):
    INTEGER = 0
    UNSIGNED = 1  # The same 64 bits, read without a sign.
    HEX = 2  # Eight digits.
    BILLIONTHS = 3  # A fraction below one.


def to_text(columns: Sequence[Ints], formats: Sequence[Format], delimiter: str) -> memoryview:
    """One line per row. `BLANK` gives an empty field."""
    values = np.stack(columns)
    text = np.empty(values.size * _WIDEST_FIELD, np.uint8)
    length = _write_rows(values, np.array(formats, np.int64), ord(delimiter), text)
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


@kernel
def _write_rows(values: Ints, formats: Ints, delimiter: int, text: NDArray[np.uint8]) -> int:
    """`values` is (columns, rows). Returns the number of bytes written."""
    at = 0
    for row in range(values.shape[1]):
        for column in range(values.shape[0]):
            value, style = values[column, row], formats[column]
            if value == BLANK:
                pass
            elif style == Format.HEX.value:
                for place in range(8):
                    text[np.uint64(at + place)] = _DIGITS[value >> (28 - 4 * place) & 15]
                at += 8
            elif style == Format.BILLIONTHS.value:
                text[at], text[at + 1] = _DIGITS[0], _POINT
                at = _write_digits(np.uint64(value), 9, text, at + 2)
            else:
                if value < 0 and style == Format.INTEGER.value:
                    text[at] = _MINUS
                    at, value = at + 1, -value
                at = _write_digits(np.uint64(value), _width(np.uint64(value)), text, at)
            text[at] = delimiter
            at += 1
        text[at - 1] = _NEWLINE
    return at
