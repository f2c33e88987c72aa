"""Numbers from cells. Plain decimals have fast paths here, and `reading.grammar` reads the rest."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numba import carray

from streamclf.features.cells import (
    Column,
    as_text,
    dictionary_of,
    is_number,
    null_mask,
    raw_values,
    typed_rules,
)
from streamclf.features.segments import (
    COLUMN,
    DATA,
    FIRST_ROW,
    OFFSETS,
    ROWS,
    TILE_ROWS,
    Segments,
    pointer,
    signed,
    text_of,
)
from streamclf.features.words import (
    COMMA,
    HIGH_BITS,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    ZERO,
    ZEROS,
    is_digit,
    respelt,
    trimmed,
    word_at,
    word_of,
)
from streamclf.jit import borrowed, inlined, kernel, load_word
from streamclf.reading.grammar import (
    COMMA_GROUPS,
    DECIMAL_COMMA,
    FORMATTED,
    MAX_NUMBER_LENGTH,
    NEGATIVE,
    POINT_GROUPS,
    read_number,
)

_POWERS = np.array([float(f"1e{power}") for power in range(309)])
_TRUE, _FALSE, _INF, _INFINITY = map(word_of, ["true", "false", "inf", "infinity"])
_LOWER_CASE_WORD = np.uint64(0x2020202020202020)
_GROUPS = COMMA_GROUPS | POINT_GROUPS
_EXPONENT = ord("e")
_MANTISSA_FULL = 10**17  # Further digits are beyond a float64, and one more still fits an int64.

_WHOLE_POWERS = 10 ** np.arange(17)
_EIGHT, _NONE = np.uint64(8), np.uint64(0)

READ_AHEAD = 25  # Bytes from the start of a cell that the fast paths load: a minus and three words.
# The uint64 that `parse_cells` works in: six arrays for a tile, and the digits of one cell.
WORK_WORDS = 6 * TILE_ROWS + MAX_NUMBER_LENGTH // 8 + 1

_NO_SINGLES = np.empty((0, 0), np.float32)
_NO_DOUBLES = np.empty((0, 0), np.float64)


def parse_numbers(array: Column, rules: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """float64 values, NaN where a cell is missing or holds text, and a mask of the cells that hold text."""
    values, has_text = parse_columns([array], len(array), rules, np.float64)
    return values.reshape(-1), has_text[0]


def parse_columns(
    columns: Sequence[Column | np.ndarray | None],
    rows: int,
    rules: int | Sequence[int] = 0,
    dtype: type = np.float32,
    offsets: float | Sequence[float] = 0.0,
    out: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """float32 or float64 (rows, columns), less each column's offset, and a (columns, rows) mask of text.

    `rules` are flags of `reading.grammar`. A NumPy column holds finished float64 values, and None leaves
    that of `out` alone.
    """
    segments, each = Segments(), np.full(len(columns), rules, np.int64)
    has_text = np.zeros((len(columns), rows), np.bool_)
    for index, (column, own) in enumerate(zip(columns, each.tolist(), strict=True)):
        if column is None:
            continue
        if len(column) != rows:
            raise ValueError(f"Column {index} has {len(column)} rows, not {rows}.")
        masks: list[np.ndarray] = []
        if isinstance(column, np.ndarray):
            segments.add_values(index, column)
        else:
            segments.add_column(index, column, partial(_parse_typed, own, masks))
        if masks:
            has_text[index] = np.concatenate(masks)
    values: np.ndarray = np.empty((rows, len(columns)), dtype) if out is None else out
    singles, doubles = (values, _NO_DOUBLES) if values.itemsize == 4 else (_NO_SINGLES, values)
    origins, scratch = np.full(len(columns), offsets, np.float64), np.empty(WORK_WORDS, np.uint64)
    _parse_segments(segments.table(), each, origins, scratch, singles, doubles, has_text)
    return values, has_text


def _parse_typed(rules: int, masks: list[np.ndarray], array: pa.Array) -> np.ndarray:
    if is_number(array.type):
        values, has_text = raw_values(array).astype(np.float64, copy=False), np.zeros(len(array), np.bool_)
        if array.null_count:
            values = np.where(null_mask(array), np.nan, values)
    elif pa.types.is_dictionary(array.type):
        dictionary, codes = dictionary_of(array)
        values, has_text = parse_numbers(dictionary, rules)
        values, has_text = np.append(values, np.nan).take(codes), np.append(has_text, False).take(codes)
    else:
        values, has_text = parse_numbers(as_text(array), typed_rules(array.type, rules))
    masks.append(has_text)
    return values


@kernel
def _parse_segments(
    table: np.ndarray,
    rules: np.ndarray,
    origins: np.ndarray,
    scratch: np.ndarray,
    singles: np.ndarray,
    doubles: np.ndarray,
    has_text: np.ndarray,
) -> None:
    """Fill whichever of `singles` and `doubles` has rows, so that one compiled kernel serves both."""
    singles, doubles, scratch = borrowed(singles), borrowed(doubles), borrowed(scratch)
    has_text = borrowed(has_text)
    for tile in range(0, has_text.shape[1], TILE_ROWS):
        for line in range(len(table)):
            column, first = table[line, COLUMN], table[line, FIRST_ROW]
            low, high = max(tile - first, 0), min(tile + TILE_ROWS - first, table[line, ROWS])
            own, origin = rules[column], origins[column]
            if table[line, OFFSETS] == 0:
                finished = carray(pointer(table[line, DATA]), table[line, ROWS], np.float64)
                for row in range(low, high):
                    _store(singles, doubles, first + row, column, finished[np.uint64(row)] - origin)
                continue
            offsets, data = text_of(table, line)
            if low < high:
                starts, ends, row = offsets[low:high], offsets[low + 1 : high + 1], first + low
                mask = has_text[column, row:]
                parse_cells(
                    data, starts, ends, own, origin, scratch, singles[row:], doubles[row:], column, mask
                )


@inlined
def parse_cells(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    rules: int,
    origin: float,
    scratch: np.ndarray,
    singles: np.ndarray,
    doubles: np.ndarray,
    column: int,
    has_text: np.ndarray,
) -> int:
    """Put a tile's values at the top of a column. Mark the cells of text, and return how many they are."""
    count, texts, work = len(starts), 0, np.int64(scratch.ctypes.data)
    values, digits = (
        _tile(work, 0, np.float64),
        carray(pointer(work + 48 * TILE_ROWS), MAX_NUMBER_LENGTH, np.uint8),
    )
    odd, safe = _tile(work, 1, np.uint64), count
    while safe and starts[safe - 1] + READ_AHEAD > len(data):
        safe -= 1
        odd[safe] = 1
    any_odd = _parse_decimals(data, starts[:safe], ends[:safe], rules, work, values, odd)
    for k in range(count if any_odd or safe < count else 0):
        if odd[k]:
            start, end = trimmed(data, signed(starts[k]), signed(ends[k]))
            value, is_text = _parse_plain(data, start, end, rules)
            if rules & FORMATTED and (is_text or (rules & _GROUPS and end - start <= 8)):
                formatted = _parse_formatted(data, start, end, rules, digits)
                if not np.isnan(formatted):
                    value, is_text = formatted, False
            values[k], has_text[k] = value, is_text
            texts += is_text
    for k in range(count):
        _store(singles, doubles, k, column, values[k] - origin)
    return texts


@inlined
def _tile(work: Any, number: int, dtype: type) -> np.ndarray:
    return carray(pointer(work + 8 * TILE_ROWS * number), TILE_ROWS, dtype)


@inlined
def _parse_decimals(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    rules: int,
    work: Any,
    values: np.ndarray,
    odd: np.ndarray,
) -> bool:
    """Read blanks and cells such as -12.5, with any point in their first word, and mark the others as `odd`.

    Blanks, signs and lengths come at random, so these loops have no branches, and most of them vectorise.
    """
    count, comma = len(starts), np.uint64(POINT ^ COMMA if rules & DECIMAL_COMMA else 0)
    unclear_places = np.uint64(3 if rules & _GROUPS else 8)  # 1.234 may be a thousand.
    mantissas, minus, lengths = (
        _tile(work, 2, np.uint64),
        _tile(work, 3, np.uint64),
        _tile(work, 4, np.uint64),
    )
    divisors, any_long, any_odd = _tile(work, 5, np.float64), False, _NONE
    for k in range(count):
        minus[k] = sign = np.uint64(data[starts[k]] == MINUS)
        mantissas[k] = load_word(data, starts[k] + sign)
    for k in range(count):
        written = np.uint64(np.uint32(ends[k] - starts[k]))
        minus[k] = sign = min(minus[k], written)  # After a blank comes another cell.
        lengths[k] = length = written - sign
        whole = _last_digits(mantissas[k], min(length, _EIGHT))
        closed, places = _without_point(whole, comma)
        is_whole, is_long = _all_digits(whole), length > _EIGHT
        is_decimal = _all_digits(closed) & (places != 0) & ((places != unclear_places) | is_long)
        mantissas[k], places = _eight_digits(whole if is_whole else closed), _NONE if is_whole else places
        power = (10.0 if places & 1 else 1.0) * (100.0 if places & 2 else 1.0) * (1e4 if places & 4 else 1.0)
        divisors[k] = (-power if sign else power) if length else np.nan
        odd[k] = (not (is_whole | is_decimal)) | (length < sign) | (length > 24)
        any_long |= bool(is_long)
    for k in range(count if any_long else 0):
        more = min(lengths[k] - min(lengths[k], _EIGHT), np.uint64(16))
        at, last = starts[k] + minus[k] + _EIGHT, more - min(more, _EIGHT)
        second, third = (
            _last_digits(load_word(data, at), more - last),
            _last_digits(load_word(data, at + _EIGHT), last),
        )
        head = np.int64(mantissas[k])
        too_many = (head + 1) * _POWERS[more] > 9.9 * _MANTISSA_FULL
        odd[k] |= _non_digits(second) | _non_digits(third) | np.uint64(too_many)
        tail = _eight_digits(second) * _WHOLE_POWERS[last] + _eight_digits(third)
        mantissas[k] = head * _WHOLE_POWERS[more] + tail
        divisors[k] *= _POWERS[more * np.uint64(abs(divisors[k]) > 1)]
    for k in range(count):
        values[k] = np.int64(mantissas[k]) / divisors[k]
        any_odd |= odd[k]
    return any_odd != 0


@inlined
def _last_digits(word: np.uint64, count: np.uint64) -> np.uint64:
    """The values of the first `count` bytes, moved to the top so that zeros lead."""
    shift = np.uint64(32) - np.uint64(4) * count
    return (word ^ ZEROS) << shift << shift


@inlined
def _store(singles: np.ndarray, doubles: np.ndarray, row: int, column: int, value: float) -> None:
    if len(singles):
        singles[np.uint64(row), np.uint64(column)] = value
    else:
        doubles[np.uint64(row), np.uint64(column)] = value


@inlined
def _non_digits(digits: np.uint64) -> np.uint64:
    """The high bit of the first byte that is above 9, and perhaps those of later bytes."""
    return (digits | (digits + np.uint64(0x7676767676767676))) & HIGH_BITS


@inlined
def _all_digits(digits: np.uint64) -> bool:
    return not _non_digits(digits)


@inlined
def _without_point(digits: np.uint64, comma: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Close up over the first byte that is no digit. Also gives how many follow, or 0 if it is no point.

    `comma` is the bit that makes a point of a comma, or 0.
    """
    marks = _non_digits(digits)
    unit = (marks & (~marks + np.uint64(1))) >> np.uint64(7)  # The lowest bit of that byte.
    digits = (digits | unit * comma) ^ unit * np.uint64(POINT ^ ZERO)
    before, is_point = digits & (unit - np.uint64(1)), not digits & (unit * np.uint64(0xFF))
    places = (unit * np.uint64(0x0706050403020100)) >> np.uint64(56)
    return digits + before * np.uint64(0xFF), places * np.uint64(is_point)


@inlined
def _eight_digits(digits: np.uint64) -> Any:
    """The number whose decimal digits are these bytes, first digit lowest: by twos, fours and eight."""
    digits = (digits * np.uint64(10 * 2**8 + 1) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    digits = (digits * np.uint64(100 * 2**16 + 1) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64(digits * np.uint64(10_000 * 2**32 + 1) >> np.uint64(32))


@inlined
def _parse_formatted(data: np.ndarray, start: int, end: int, rules: int, digits: np.ndarray) -> float:
    """The value of a trimmed cell, or NaN if it is no number."""
    found, count, exponent = read_number(data, start, end, rules, digits)
    if not found:
        return np.nan
    mantissa = 0
    for place in range(count):
        if mantissa < _MANTISSA_FULL:
            mantissa = 10 * mantissa + digits[place] - ZERO
        else:
            exponent += 1
    return _scaled(mantissa, exponent) * (-1.0 if found & NEGATIVE else 1.0)


@inlined
def _parse_plain(data: np.ndarray, start: int, end: int, rules: int) -> tuple[float, bool]:
    """The value of a trimmed cell that is not formatted, and whether it is text."""
    if start == end:
        return np.nan, False
    point = COMMA if rules & DECIMAL_COMMA else POINT
    sign = -1.0 if data[start] == MINUS else 1.0
    first = start + ((data[start] == MINUS) | (data[start] == PLUS))
    position, mantissa, exponent, in_fraction = first, 0, 0, 0
    while position < end:
        byte = data[np.uint64(position)]
        position += 1
        if is_digit(byte):
            if mantissa < _MANTISSA_FULL:
                mantissa, exponent = 10 * mantissa + byte - ZERO, exponent - in_fraction
            else:
                exponent += 1 - in_fraction
        elif not in_fraction and (byte == POINT) | (byte == point):
            in_fraction = 1
            while position + 8 <= end and mantissa < 10**10:
                digits = load_word(data, position) ^ ZEROS
                if not _all_digits(digits):
                    break
                mantissa, exponent, position = (
                    10**8 * mantissa + _eight_digits(digits),
                    exponent - 8,
                    position + 8,
                )
        else:
            position -= 1
            break
    if position - first == in_fraction:
        return _parse_word(data, start, first, end, sign, rules)
    if position + 1 < end and data[position] | LOWER_CASE == _EXPONENT:
        mark, written = data[position + 1], 0
        position += 1 + ((mark == MINUS) | (mark == PLUS))
        if position == end:
            return np.nan, True
        while position < end and is_digit(data[position]):
            written = min(10 * written + data[position] - ZERO, 10**9)
            position += 1
        exponent += -written if mark == MINUS else written
    if position < end:
        return np.nan, True
    return sign * _scaled(mantissa, exponent), False


@inlined
def _scaled(mantissa: int, exponent: int) -> float:
    # Two steps reach the subnormal numbers, and past those the result is rightly 0 or infinity.
    size = abs(exponent)
    value = mantissa / _POWERS[min(size, 308)] if exponent < 0 else mantissa * _POWERS[min(size, 308)]
    if size > 308:
        rest = _POWERS[min(size - 308, 308)]
        value = value / rest if exponent < 0 else value * rest
    return value


@inlined
def _parse_word(
    data: np.ndarray, start: int, after_sign: int, end: int, sign: float, rules: int
) -> tuple[float, bool]:
    if end - after_sign > 8:
        return np.nan, True
    word = word_at(data, after_sign, end)
    lower = word | ((word >> np.uint64(1)) & _LOWER_CASE_WORD)  # Letters have the bit above the case bit.
    if (lower == _INF) | (lower == _INFINITY):
        return sign * np.inf, False
    word = respelt(word, rules)
    if after_sign == start and (word == _TRUE) | (word == _FALSE):
        return 1.0 if word == _TRUE else 0.0, False
    return np.nan, after_sign > start or word != 0
