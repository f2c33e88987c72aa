"""Working out from a sample which format a column of times is in."""

import numpy as np
import pyarrow as pa

from streamclf.features.rows import NO_TIME
from streamclf.features.timepatterns import UNREADABLE
from streamclf.features.times import EPOCH, ISO, YYMMDDHH, read_times
from streamclf.reading.grammar import ANY_NUMBER

_WRITTEN_FORMATS = (
    *(ISO, "%Y/%m/%d", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y"),
)
_DIGIT_FORMATS = (YYMMDDHH, "YYYYMMDD", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_TIME_WORDS = frozenset(
    {"time", "timestamp", "datetime", "date", "day", "hour", "ts", "dt", "epoch", "at", "created", "updated"}
)

# Digits pass for a date only between 1970 and 2060, and for an epoch only between 1990 and 2040.
_LIKELY_DATES = (0, 2_840_140_800)
_LIKELY_EPOCHS = (631_152_000, 2_208_988_800)


def declared_formats(cells: pa.Array, words: list[str]) -> list[str]:
    """The formats that read most cells of a column known to hold times, whose name is made of `words`.

    There are several if the sample cannot tell them apart, and none if no format reads half of it.
    """
    shares = {each: share_read(cells, each) for each in _WRITTEN_FORMATS}
    shares |= {each: share_read(cells, each, _LIKELY_DATES) for each in _DIGIT_FORMATS}
    best = max(shares.values())
    epoch = share_read(cells, EPOCH)
    # Any number reads as an epoch, so one mistyped date must not turn a column of dates into epochs.
    if epoch >= 0.5 and best < 0.9 * epoch:
        return [EPOCH]
    return _settled([each for each, share in shares.items() if share == best >= 0.5], words)


def inferred_formats(cells: pa.Array, words: list[str], all_numbers: bool) -> list[str]:
    """Like `declared_formats` for any column: every cell must fit, and numbers need a name like a time's."""
    if not all_numbers:
        return [each for each in _WRITTEN_FORMATS if _all_read(cells, each)]
    if not any(word in _TIME_WORDS or word.endswith(("time", "stamp")) for word in words):
        return []
    if dates := [each for each in _DIGIT_FORMATS if _all_read(cells, each, _LIKELY_DATES)]:
        return _settled(dates, words)
    return [EPOCH] if _all_read(cells, EPOCH, _LIKELY_EPOCHS) else []


def share_read(cells: pa.Array, time_format: str, between: tuple[int, int] | None = None) -> float:
    """The share of the cells that are present which this format reads."""
    times = read_times(cells, time_format, ANY_NUMBER)
    seconds = times.per_row(times.instants)
    read = seconds > UNREADABLE if between is None else (seconds >= between[0]) & (seconds < between[1])
    return int(np.count_nonzero(read)) / max(int(np.count_nonzero(seconds != NO_TIME)), 1)


def _all_read(cells: pa.Array, time_format: str, between: tuple[int, int] | None = None) -> bool:
    return share_read(cells, time_format, between) == 1


def _settled(formats: list[str], words: list[str]) -> list[str]:
    """20120105 is a day in 2012 or an hour in 2020, and only the column's name can say which."""
    if formats == [YYMMDDHH, "YYYYMMDD"]:
        if "hour" in words:
            return [YYMMDDHH]
        if {"date", "day"} & set(words):
            return ["YYYYMMDD"]
    return formats
