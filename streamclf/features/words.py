"""Cells as kernels compare them: as 64-bit words, and with one spelling for each value."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from streamclf.jit import inlined, load_word
from streamclf.reading.grammar import (
    HEXADECIMAL,
    LITERAL,
    MAX_NUMBER_LENGTH,
    MISSING_WORDS,
    NEGATIVE,
    NO_MISSING_WORDS,
    PADDED,
    missing_words,
    read_number,
)

_TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
RESPELLINGS = dict.fromkeys(("", *MISSING_WORDS), "") | _TRUTHS

MINUS, PLUS, POINT, COMMA, ZERO, SPACE = b"-+.,0 "
LOWER_CASE = 0x20
ZEROS = np.uint64(0x3030303030303030)
HIGH_BITS = np.uint64(0x8080808080808080)
MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)

_SLOT_FACTOR = np.uint64(0x629F6FBED82C07CD)  # Gives each of RESPELLINGS a slot of its own.
_SLOT_SHIFT = np.uint64(58)

PLAIN_BYTES = 3 * MAX_NUMBER_LENGTH


def word_of(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(text.encode(), "little"))


def _respelling_table(rules: int) -> np.ndarray:
    """A perfect hash table of (spelling, replacement), so that a column full of NA costs no branches."""
    table = np.zeros((64, 2), np.uint64)
    for spelling in (*missing_words(rules), *_TRUTHS):
        slot = (int(word_of(spelling)) * int(_SLOT_FACTOR) % 2**64) >> int(_SLOT_SHIFT)
        table[slot] = word_of(spelling), word_of(RESPELLINGS[spelling])
    return table


# One table for each setting of the two flags, which are neighbouring bits.
_RESPELT = np.concatenate([_respelling_table(NO_MISSING_WORDS * setting) for setting in range(4)])


@inlined
def respelt(word: np.uint64, rules: int) -> np.uint64:
    """0 for a spelling of the missing value, lower case for true and false, and otherwise the same word."""
    table = np.uint64((rules & (NO_MISSING_WORDS | LITERAL)) // NO_MISSING_WORDS * 64)
    slot = table + ((word * _SLOT_FACTOR) >> _SLOT_SHIFT)
    replacement = _RESPELT[slot, 1]
    return replacement if _RESPELT[slot, 0] == word else word


@inlined
def word_at(data: np.ndarray, start: int, end: int) -> np.uint64:
    """The first eight bytes of `data[start:end]`, padded with zeros. Reads nothing outside `data`."""
    length = min(end - start, 8)
    if start + 8 <= len(data):
        return load_word(data, start) & MASKS[np.uint64(length)]
    word = np.uint64(0)
    while length > 0:
        length -= 1
        word = (word << np.uint64(8)) | np.uint64(data[start + length])
    return word


@inlined
def trimmed(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] <= SPACE:
        start += 1
    while start < end and data[end - 1] <= SPACE:
        end -= 1
    return start, end


@inlined
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= ZERO + 9)


@inlined
def mixed(state: np.uint64) -> np.uint64:
    """A bijection whose high half depends on every bit. The multipliers are those of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@inlined
def combine(left: Any, right: Any) -> np.uint32:
    """One well-mixed token from two 32-bit values."""
    word = ((np.uint64(left) << np.uint64(32)) | np.uint64(right)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.uint32(word >> np.uint64(32))


def plain_number(cell: str, rules: int = 0) -> str:
    """One spelling for each number, so that 1.50, +1.5 and 15e-1 are the same token. Blank for other text."""
    data, plain = cell.encode(errors="replace"), bytearray(PLAIN_BYTES)
    return plain[: write_plainly(data, 0, len(data), rules, bytearray(MAX_NUMBER_LENGTH), plain)].decode()


@register_jitable
def write_plainly(data: Any, start: int, end: int, rules: int, digits: Any, plain: Any) -> int:
    """Write a number without plus, exponent or needless zeros. Return its length, or 0 to keep the cell.

    Digits are moved and never converted, so none is lost. "007" and "12e45678" may be codes, and are kept.
    """
    found, high, exponent = read_number(data, start, end, rules, digits)
    if not found or found & (PADDED | HEXADECIMAL):
        return 0
    low, units, negative = 0, high + exponent, (found & NEGATIVE) != 0  # The point is before digits[units].
    while low < high and digits[low] == ZERO:
        low += 1
    while low < high and digits[high - 1] == ZERO:
        high -= 1
    if low == high:
        negative, units = False, low
    if abs(units - low) > MAX_NUMBER_LENGTH:
        return 0
    plain[0] = MINUS
    length = 1 if negative else 0
    for place in range(min(low, units - 1), max(high, units)):
        if place == units:
            plain[length] = POINT
            length += 1
        plain[length] = digits[place] if low <= place < high else ZERO
        length += 1
    return length
