"""Times from cells.

A format is "iso", "epoch", "YYMMDDHH" or a strptime pattern. Arrow's timestamps and dates need none.
A pattern is compiled to a list of steps, which one kernel follows for each cell.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import (
    TICKS_PER_SECOND,
    Column,
    as_text,
    null_mask,
    raw_values,
    text_array,
    value_type,
    whole,
    zone_offset,
)
from streamclf.features.levels import find_levels
from streamclf.features.numbers import parse_numbers
from streamclf.features.rows import NO_TIME
from streamclf.features.segments import Segments, bounds, text_of
from streamclf.features.words import (
    COMMA,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    SPACE,
    ZERO,
    is_digit,
    respelt,
    trimmed,
    word_at,
    word_of,
)
from streamclf.jit import borrowed, inlined, kernel

ISO = "iso"
EPOCH = "epoch"
YYMMDDHH = "YYMMDDHH"

_PATTERNS = {"iso": "%Y-%m-%d", "yymmddhh": "%y%m%d%H", "yyyymmdd": "%Y%m%d"}
_FEW_LEVELS = 4096

# An epoch from 1e11 (the year 5138 in seconds, 1973 in milliseconds) is in the next smaller unit, and so on.
_EPOCH_BOUNDS = np.array([1e11, 1e14, 1e17, 1e20])
_EPOCH_TICKS = np.array([1, 1e3, 1e6, 1e9, np.nan])

UNREADABLE = NO_TIME + 1

# A step is (kind, least, most). The first kinds are fields, read as a run of `least` to `most` digits.
_YEAR, _SHORT_YEAR, _MONTH, _DAY, _HOUR, _MINUTE, _SECOND, _ZONE_HOUR, _ZONE_MINUTE = range(9)
_BYTE = 9  # Must be `least` or `most`.
_OPTIONAL = 10  # Take the byte `least` if it is there.
_MAY_END, _FRACTION, _HALF_DAY, _ZONE, _MONTH_NAME, _DAY_NAME = range(11, 17)

_Step = tuple[int, int, int]
_COLON, _T, _A, _M, _P, _Z = b":Tampz"
_FIELDS = {"m": _MONTH, "d": _DAY, "H": _HOUR, "I": _HOUR, "M": _MINUTE, "S": _SECOND}
_ZONE_STEPS: list[_Step] = [
    (_ZONE, 0, 0),
    (_ZONE_HOUR, 2, 2),
    (_OPTIONAL, _COLON, 0),
    (_ZONE_MINUTE, 0, 2),
]
_CODES: dict[str, list[_Step]] = {
    "Y": [(_YEAR, 4, 4)],
    "y": [(_SHORT_YEAR, 2, 2)],
    **{code: [(_MONTH_NAME, 0, 0)] for code in "bB"},
    **{code: [(_DAY_NAME, 0, 0)] for code in "aA"},
    "p": [(_HALF_DAY, 0, 0)],
}
_ANY_CLOCK: list[_Step] = [
    (_MAY_END, 0, 0),
    (_BYTE, SPACE, _T),
    (_HOUR, 1, 2),
    (_OPTIONAL, _COLON, 0),
    (_MINUTE, 0, 2),
    (_OPTIONAL, _COLON, 0),
    (_SECOND, 0, 2),
]
_ENDING: list[_Step] = [(_FRACTION, 0, 0), (_HALF_DAY, 0, 0), *_ZONE_STEPS]

_MONTH_NAMES = np.array(
    [
        word_of(name)
        for name in ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
    ]
)
_UTC = word_of("UTC")
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_TO_1970 = 719_162


class Times(NamedTuple):
    """Times in int64 seconds since 1970, or else NO_TIME or UNREADABLE, once for each distinct cell."""

    instants: np.ndarray  # In UTC. A time with no zone is taken to be in UTC.
    clocks: np.ndarray  # On the clock as written.
    codes: np.ndarray | None = None  # Each row's entry; None where there is an entry per row.

    def per_row(self, values: np.ndarray) -> np.ndarray:
        return values if self.codes is None else values.take(self.codes)


def check_time_format(time_format: str) -> None:
    if time_format.casefold() != EPOCH:
        pattern_steps(_PATTERNS.get(time_format.casefold(), time_format))


def is_typed_time(kind: pa.DataType) -> bool:
    kind = value_type(kind)
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def read_times(array: Column, time_format: str, rules: int = 0) -> Times:
    if is_typed_time(array.type):
        return _typed_times(whole(array))
    if time_format.casefold() == EPOCH:
        return _epoch_times(array, rules)
    pattern = _PATTERNS.get(time_format.casefold(), time_format)
    if levels := find_levels(array, _FEW_LEVELS):
        return Times(*read_pattern(levels.text, levels.examples, pattern, rules), levels.codes)
    return Times(*read_pattern(as_text(whole(array)), np.arange(len(array), dtype=np.int64), pattern, rules))


def parse_instant(text: str) -> int:
    """Epoch seconds of a time given on the command line. Eight digits are a date, never an epoch."""
    text = text.strip()
    formats = [YYMMDDHH, "YYYYMMDD"] if len(text) == 8 and text.isdigit() else [ISO, EPOCH]
    for time_format in formats:
        seconds = int(read_times(text_array([text]), time_format).instants[0])
        if seconds > UNREADABLE and not text.isalpha():
            return seconds
    raise StreamclfError(
        f"{text!r} is not a time. "
        "Write it as 2014-10-21, 2014-10-21T09:30, 14102109 (YYMMDDHH) or epoch seconds."
    )


def _epoch_times(array: Column, rules: int) -> Times:
    values, has_text = parse_numbers(array, rules)
    scaled = np.floor(values / _EPOCH_TICKS[np.searchsorted(_EPOCH_BOUNDS, np.abs(values), side="right")])
    absent = np.isnan(scaled)
    seconds = np.where(absent, 0, scaled).astype(np.int64)
    seconds[absent] = np.where(np.isnan(values[absent]) & ~has_text[absent], NO_TIME, UNREADABLE)
    return Times(seconds, seconds)


def _typed_times(array: pa.Array) -> Times:
    if isinstance(array.type, pa.BaseExtensionType):
        return _typed_times(array.storage)
    if pa.types.is_dictionary(array.type):
        return _typed_times(array.dictionary_decode())
    instants = _typed_seconds(array)
    if getattr(array.type, "tz", None) is None:
        return Times(instants, instants)
    if (offset := zone_offset(array.type)) is not None:
        return Times(instants, instants + offset * (instants != NO_TIME))
    import pyarrow.compute as pc  # 50 ms that plain text does not need.

    return Times(instants, _typed_seconds(pc.local_timestamp(array)))


def _typed_seconds(array: pa.Array) -> np.ndarray:
    ticks = raw_values(array).astype(np.int64)
    if pa.types.is_date32(array.type):
        seconds = ticks * 86_400
    else:
        seconds = ticks // TICKS_PER_SECOND[getattr(array.type, "unit", "ms")]
    if array.null_count:
        seconds[null_mask(array)] = NO_TIME
    return seconds


@lru_cache(maxsize=256)
def pattern_steps(pattern: str) -> np.ndarray:
    """int64 (steps, 3). A time of day may follow a date; a fraction, AM or PM and a zone may follow that."""
    bare = re.sub(r"([.,]%f)? ?(%z|%Z)?$", "", pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S"))
    parts = re.findall(r"[.,]%f|%.?|[^%]", bare)
    steps: list[_Step] = []
    for index, part in enumerate(parts):
        if part.endswith("%f") and len(part) == 3:
            steps.append((_FRACTION, 0, 0))
        elif not part.startswith("%"):
            steps += [(_BYTE, byte, byte) for byte in part.encode(errors="replace")]
        elif part[1:] in _FIELDS:
            neighbours = parts[max(index - 1, 0) : index] + parts[index + 1 : index + 2]
            packed = any(other[1:] in (*_FIELDS, "Y", "y") for other in neighbours)
            steps.append((_FIELDS[part[1:]], 2 if packed else 1, 2))
        elif part[1:] in _CODES:
            steps += _CODES[part[1:]]
        else:
            raise StreamclfError(
                f"--time-format {pattern!r}: cannot read {part} there. The codes are %Y %y %m %b %B %d %a %A "
                "%H %I %p %M %S .%f, and %z at the end."
            )
    kinds = {step[0] for step in steps}
    if not kinds & {_YEAR, _SHORT_YEAR}:
        raise StreamclfError(
            f"--time-format {pattern!r} has no year. "
            "Give iso, epoch, YYMMDDHH or a pattern such as '%d/%m/%Y'."
        )
    clock = [(_FRACTION, 0, 0), *_ANY_CLOCK] if _HOUR not in kinds else []
    return np.array(steps + clock + _ENDING, np.int64)


def read_pattern(
    text: pa.Array, rows: np.ndarray, pattern: str, rules: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For these rows: seconds since 1970 in UTC, and on the clock as written; else NO_TIME or UNREADABLE."""
    segments = Segments()
    segments.add_text(0, text)
    instants, clocks = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    steps, fields = pattern_steps(pattern), np.empty(_BYTE, np.int64)
    _read_cells(segments.table(), rows, steps, int(rules), fields, instants, clocks)
    return instants, clocks


@kernel
def _read_cells(
    table: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    rules: int,
    fields: np.ndarray,
    instants: np.ndarray,
    clocks: np.ndarray,
) -> None:
    offsets, data = text_of(table, 0)
    steps, fields = borrowed(steps), borrowed(fields)
    for index in range(len(rows)):
        start, end = bounds(offsets, rows[index])
        start, end = trimmed(data, start, end)
        clock, zone = NO_TIME, 0
        if end - start > 8 or respelt(word_at(data, start, end), rules):
            clock = _clock_seconds(fields) if _read_fields(data, start, end, steps, fields) else UNREADABLE
            zone = 0 if clock == UNREADABLE else 3600 * fields[_ZONE_HOUR] + 60 * fields[_ZONE_MINUTE]
        instants[index], clocks[index] = clock - zone, clock


@inlined
def _read_fields(data: np.ndarray, at: int, end: int, steps: np.ndarray, fields: np.ndarray) -> bool:
    for kind in range(len(fields)):
        fields[kind] = 1 if _MONTH <= kind <= _DAY else 0
    sign = 1
    for step in range(len(steps)):
        kind, least, most = steps[step, 0], steps[step, 1], steps[step, 2]
        if (kind == _HALF_DAY) | (kind == _ZONE) and at < end and data[at] == SPACE:
            at += 1
        byte = data[at] if at < end else 0
        if kind < _BYTE:
            first, value = at, 0
            while at < min(end, first + most) and is_digit(data[at]):
                at, value = at + 1, 10 * value + data[at] - ZERO
            if at - first < least:
                return False
            if kind == _SHORT_YEAR:
                kind, value = _YEAR, value + (2000 if value < 69 else 1900)
            fields[kind] = sign * value
        elif kind == _BYTE:
            if at == end or (byte != least) & (byte != most):
                return False
            at += 1
        elif kind == _OPTIONAL:
            at += byte == least
        elif kind == _FRACTION:
            if (byte == POINT) | (byte == COMMA):
                at += 1
                while at < end and is_digit(data[at]):
                    at += 1
        elif kind == _HALF_DAY:
            letter = byte | LOWER_CASE
            if at + 1 < end and (letter == _A) | (letter == _P) and data[at + 1] | LOWER_CASE == _M:
                if fields[_HOUR] > 12:
                    return False
                at, fields[_HOUR] = at + 2, fields[_HOUR] % 12 + 12 * (letter == _P)
        elif kind == _MAY_END:
            if at == end:
                return True
        elif kind == _ZONE:
            if (byte != PLUS) & (byte != MINUS):
                return at + (byte | LOWER_CASE == _Z) == end or word_at(data, at, end) == _UTC
            at, sign = at + 1, -1 if byte == MINUS else 1
        else:
            name = word_at(data, at, min(at + 3, end)) | np.uint64(0x202020)
            while at < end and _A <= data[at] | LOWER_CASE <= _Z:
                at += 1
            if kind == _MONTH_NAME:
                fields[_MONTH] = 12
                while fields[_MONTH] and _MONTH_NAMES[fields[_MONTH] - 1] != name:
                    fields[_MONTH] -= 1
    return at == end


@inlined
def _clock_seconds(fields: np.ndarray) -> int:
    year, month, day = fields[_YEAR], fields[_MONTH], fields[_DAY]
    hour, minute, second = fields[_HOUR], fields[_MINUTE], fields[_SECOND]
    if (year < 1) | (month < 1) | (month > 12) | (day < 1) | (hour > 23) | (minute > 59) | (second > 60):
        return UNREADABLE
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    if day > _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap & (month == 2)):
        return UNREADABLE
    past = year - 1
    days = 365 * past + past // 4 - past // 100 + past // 400 - _DAYS_TO_1970
    days += _DAYS_BEFORE[month - 1] + (leap & (month > 2)) + day - 1
    return 86_400 * days + 3600 * hour + 60 * minute + second
