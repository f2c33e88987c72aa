"""One spelling for each number, so that 1.50, +1.5 and 15e-1 are the same token."""

from typing import Any

from numba.extending import register_jitable

from streamclf.features.words import MINUS, POINT, ZERO
from streamclf.reading.grammar import HEXADECIMAL, MAX_NUMBER_LENGTH, NEGATIVE, PADDED, read_number

PLAIN_BYTES = 3 * MAX_NUMBER_LENGTH


def plain_number(cell: str, rules: int = 0) -> str:
    """What `write_plainly` writes."""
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
