"""Times from cells, and the formats that a column of them may be in.

A format is "iso", "epoch", "YYMMDDHH" or a strptime pattern. Arrow's timestamps and dates need none.
"""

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
from streamclf.features.timepatterns import UNREADABLE, pattern_steps, read_pattern

ISO = "iso"
EPOCH = "epoch"
YYMMDDHH = "YYMMDDHH"

_PATTERNS = {"iso": "%Y-%m-%d", "yymmddhh": "%y%m%d%H", "yyyymmdd": "%Y%m%d"}
_FEW_LEVELS = 4096

# An epoch from 1e11 (the year 5138 in seconds, 1973 in milliseconds) is in the next smaller unit, and so on.
_EPOCH_BOUNDS = np.array([1e11, 1e14, 1e17, 1e20])
_EPOCH_TICKS = np.array([1, 1e3, 1e6, 1e9, np.nan])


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
