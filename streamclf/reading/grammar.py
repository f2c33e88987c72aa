"""What is a number, and what is a missing cell. Kernels compile `read_number`, and Python calls it as it is.

A cell is read by itself and by its column's rules, which are a sum of the flags below.
"""

from typing import Any

from numba.extending import register_jitable

MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "\\N")

DECIMAL_COMMA = 1  # A comma may be the decimal mark, as a point always may.
FORMATTED = 2  # Thousands separators, currency signs, percentages, (5) and 5- for -5, and full-width digits.
COMMA_GROUPS = 4  # 1,234 is a whole number, not a fraction.
POINT_GROUPS = 8  # So is 1.234.
NO_MISSING_WORDS = 16  # Only a blank is missing.
LITERAL = 32  # \N is a word, and accents stay as they were typed.
ANY_NUMBER = DECIMAL_COMMA | FORMATTED

# What `read_number` finds in a cell.
NUMBER = 1
NEGATIVE = 2
PADDED = 4  # 007: a number, but as a token not the same as 7.
HEXADECIMAL = 8  # 12e45: likewise.
COMMA_DECIMAL, POINT_DECIMAL = 16, 32  # The cell's decimal mark, where it leaves no doubt.
COMMA_GROUPED, POINT_GROUPED = 64, 128  # Its thousands separator, likewise.
COMMA_UNCLEAR, POINT_UNCLEAR = 256, 512  # 1,234 and 1.234, which the rules settle.

MAX_NUMBER_LENGTH = 64

_SPACE, _DOLLAR, _PERCENT, _APOSTROPHE, _OPEN, _CLOSE, _PLUS, _COMMA, _MINUS, _POINT = b" $%'()+,-."
_ZERO, _NINE, _A, _E, _Z, _SMALL_E = b"09AEZe"


def missing_words(rules: int) -> tuple[str, ...]:
    if rules & NO_MISSING_WORDS:
        return ()
    return MISSING_WORDS[:-1] if rules & LITERAL else MISSING_WORDS


def is_missing(cell: str, rules: int = 0) -> bool:
    return cell.strip() in ("", *missing_words(rules))


def is_number(cell: str, rules: int = ANY_NUMBER) -> bool:
    data = cell.strip().encode(errors="replace")
    return bool(read_number(data, 0, len(data), rules, bytearray(MAX_NUMBER_LENGTH))[0])


@register_jitable
def read_number(data: Any, at: int, end: int, rules: int, digits: Any) -> tuple[int, int, int]:
    """Read a trimmed cell. Returns what was found (0 if it is no number), a count and an exponent.

    The number is `digits[:count]`, which are ASCII, times ten to the exponent.
    """
    if end - at > MAX_NUMBER_LENGTH:
        return 0, 0, 0
    formatted = (rules & FORMATTED) != 0
    found, sign, unit, start = NUMBER, 0, 0, at
    while formatted and at < min(end, start + 2) and _A <= data[at] <= _Z:  # As in US$ and R$.
        at += 1
    if at > start and (at == end or data[at] != _DOLLAR):
        return 0, 0, 0
    symbol, size = _symbol(data, at, end, formatted)
    while True:
        if sign == 0 and (symbol in (_MINUS, _PLUS) or (formatted and symbol == _OPEN)):
            sign = symbol
        elif formatted and unit == 0 and symbol == _DOLLAR:
            unit = symbol
        elif symbol != _SPACE or unit == 0:
            break
        at += size
        symbol, size = _symbol(data, at, end, formatted)

    # `run` counts the digits since the last `mark`. Every mark before that one is a `separator` of thousands.
    count, run, mark, separator, may_group = 0, 0, 0, 0, False
    while True:
        if _ZERO <= symbol <= _NINE:
            digits[count] = symbol
            count, run = count + 1, run + 1
        elif symbol in (_POINT, _COMMA) or (
            symbol in (_SPACE, _APOSTROPHE) and _ZERO <= _symbol(data, at + size, end, formatted)[0] <= _NINE
        ):
            if mark == 0:
                may_group = formatted and 1 <= run <= 3 and digits[0] != _ZERO
            elif may_group and separator in (0, mark) and (run == 3 or _is_lakh(run, count, mark, symbol)):
                separator = mark
            else:
                return 0, 0, 0
            mark, run = symbol, 0
        else:
            break
        at += size
        symbol, size = _symbol(data, at, end, formatted)
    if count == 0:
        return 0, 0, 0

    exponent, has_exponent = 0, symbol in (_E, _SMALL_E)
    if has_exponent:
        exponent_sign = _symbol(data, at + 1, end, False)[0]
        signed = exponent_sign in (_MINUS, _PLUS)
        at = first = at + 1 + signed
        while at < end and _ZERO <= data[at] <= _NINE:
            at, exponent = at + 1, min(10 * exponent + data[at] - _ZERO, 10**6)
        if at == first:
            return 0, 0, 0
        exponent = -exponent if exponent_sign == _MINUS else exponent
        found |= HEXADECIMAL if mark == 0 and not signed else 0
        symbol, size = _symbol(data, at, end, formatted)

    if mark in (_SPACE, _APOSTROPHE) or mark == separator != 0:
        if not (may_group and run == 3 and separator in (0, mark)):
            return 0, 0, 0
        separator, mark = mark, 0
    elif may_group and run == 3 and separator == 0 and not has_exponent:
        found |= _by_mark(mark, COMMA_UNCLEAR, POINT_UNCLEAR)
        mark = 0 if rules & _by_mark(mark, COMMA_GROUPS, POINT_GROUPS) else mark
    else:
        found |= _by_mark(mark, COMMA_DECIMAL, POINT_DECIMAL)
    if mark == _COMMA and not rules & DECIMAL_COMMA:
        return 0, 0, 0
    places = run if mark else 0
    found |= _by_mark(separator, COMMA_GROUPED, POINT_GROUPED)
    found |= PADDED if count - places > 1 and digits[0] == _ZERO else 0

    while formatted and at < end:
        if unit == 0 and symbol in (_DOLLAR, _PERCENT):
            unit = symbol
        elif (sign == _OPEN and symbol == _CLOSE) or (sign == 0 and symbol == _MINUS):
            sign = _MINUS
        elif symbol != _SPACE:
            break
        at += size
        symbol, size = _symbol(data, at, end, formatted)
    if at < end or sign == _OPEN:
        return 0, 0, 0
    return found | (NEGATIVE if sign == _MINUS else 0), count, exponent - places - 2 * (unit == _PERCENT)


@register_jitable
def _by_mark(mark: int, comma: int, point: int) -> int:
    return comma if mark == _COMMA else point if mark == _POINT else 0


@register_jitable
def _is_lakh(run: int, count: int, before: int, after: int) -> bool:
    """Whether this is a group of two, as India writes 12,34,567."""
    return run == 2 and before == after == _COMMA and count <= 8


@register_jitable
def _symbol(data: Any, at: int, end: int, formatted: bool) -> tuple[int, int]:
    """The character at `at`, as the ASCII one that means the same in a number or else 0, and its bytes."""
    if at >= end:
        return 0, 0
    first = data[at] + 0  # A signed number, when compiled.
    if first < 0x80:
        return first, 1
    size = 2 if first < 0xE0 else 3
    if not formatted or at + size > end or first >= 0xF0:
        return 0, 0
    code = (first & 0x1F) << 6 | data[at + 1] & 0x3F
    code = code << 6 | data[at + 2] & 0x3F if size == 3 else code
    if 0xA2 <= code <= 0xA5 or 0x20A0 <= code <= 0x20C0 or code in (0x0E3F, 0xFFE1, 0xFFE5, 0xFFE6):
        return _DOLLAR, size
    if code in (0xA0, 0x2009, 0x202F):
        return _SPACE, size
    if 0xFF04 <= code <= 0xFF19:  # Full-width signs and digits.
        return code - 0xFEE0, size
    return _MINUS if code == 0x2212 else _APOSTROPHE if code == 0x2019 else 0, size
