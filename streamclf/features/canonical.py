"""One spelling for each number, so that 1.50, +1.5 and 15e-1 are the same token."""

import numpy as np

from streamclf.features.words import LOWER_CASE, MINUS, PLUS, POINT, ZERO, is_digit
from streamclf.jit import inlined

# A number that is longer than this, or whose point lies further than this from its digits, stays as written.
MAX_NUMBER_LENGTH = 64
SCRATCH_BYTES = 4 * MAX_NUMBER_LENGTH
_DIGITS = 3 * MAX_NUMBER_LENGTH  # Where in the scratch the bare digits are gathered.
_EXPONENT = ord("e")


@inlined
def write_plainly(data: np.ndarray, start: int, end: int, point: int, scratch: np.ndarray) -> int:
    """Write a number without plus, exponent or needless zeros. Return its length, or 0 if it is no number.

    Digits are moved and never converted, so none is lost. "007" and "12e45678" are codes, not numbers.
    """
    negative = data[start] == MINUS
    start += negative | (data[start] == PLUS)
    if start + 1 < end and data[start] == ZERO and is_digit(data[start + 1]):
        return 0
    low, high, units = _DIGITS, _DIGITS, -1  # The digits are scratch[low:high]; the point is before `units`.
    while start < end:
        byte = data[start]
        if is_digit(byte):
            scratch[high] = byte
            high += 1
        elif units < 0 and (byte == POINT) | (byte == point):
            units = high
        else:
            break
        start += 1
    if high == low:
        return 0
    exponent = 0
    if start + 1 < end and data[start] | LOWER_CASE == _EXPONENT:
        sign = data[start + 1]
        signed = (sign == MINUS) | (sign == PLUS)
        start += 1 + signed
        if start == end or (units < 0 and not signed):
            return 0
        while start < end and is_digit(data[start]) and exponent < 1000:
            exponent = 10 * exponent + data[start] - ZERO
            start += 1
        exponent = -exponent if sign == MINUS else exponent
    units = (high if units < 0 else units) + exponent
    while low < high and scratch[low] == ZERO:
        low += 1
    while low < high and scratch[high - 1] == ZERO:
        high -= 1
    if low == high:
        negative, units = False, low
    if start < end or abs(units - low) > MAX_NUMBER_LENGTH:
        return 0
    scratch[0] = MINUS
    length = 1 if negative else 0
    for place in range(min(low, units - 1), max(high, units)):
        if place == units:
            scratch[length] = POINT
            length += 1
        scratch[length] = scratch[place] if low <= place < high else ZERO
        length += 1
    return length
