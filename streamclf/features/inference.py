"""What a column's name and a sample of its cells suggest: its role, its time format, whether it is sorted.

Where the sample leaves doubt, the guess is a role that takes any other cell. Every guess is made from the
cells as text, so that the type of the file does not change it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import shown, text_array, value_type
from streamclf.features.rows import NO_TIME
from streamclf.features.shapes import typed_shape, written_shape
from streamclf.features.survey import Survey
from streamclf.features.times import EPOCH, ISO, UNREADABLE, YYMMDDHH, is_typed_time, read_times
from streamclf.reading.grammar import ANY_NUMBER, PADDED

_INDEX_NAME = re.compile(r"|unnamed: \d+|__index_level_\d+__")
_ROW_ID_NAME = re.compile(r"(row|record)?(id|uuid|guid|index)|(row|record)(no|num|number)")
_ID_WORDS = frozenset({"id", "uuid", "guid", "key"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SEPARATED = re.compile(r"\d[-/. ]")  # As in every date that is not all digits.
_CODE_WORDS = _ID_WORDS | {"code", "zip", "zipcode", "postcode", "postal", "fips", "sku", "phone", "no"}

_FEW_CODES = 32
_ROWS_FOR_A_COUNT = 20
_ROWS_FOR_UNNAMED_ID = 1000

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

_ROWS_COMPARED = 600
_LEAST_ROWS = 20
_LEAST_MOVED = 10  # Rows that differ from the commonest time. A handful could be in order by chance.
_MOST_DISORDER = 0.04  # About what one row in twenty makes, if it is put anywhere.

_MOST_GRADES = 12  # Half stars from 0 to 5 are classes.
_ROWS_FOR_COUNTS = 100


@dataclass(frozen=True)
class Guess:
    role: str  # Its role unless it is chosen as the row id.
    why: str
    time_format: str = ""
    id_rank: int = 0  # The column of the highest rank above 0 is the row id.
    id_why: str = ""


def has_text_form(kind: pa.DataType) -> bool:
    """Whether a column of this type is surveyed. The type of any other settles its role."""
    return not (pa.types.is_nested(value_type(kind)) or is_typed_time(kind))


def guess_role(name: str, array: pa.Array, time_format: str | None, survey: Survey | None = None) -> Guess:
    if _INDEX_NAME.fullmatch(name.strip().casefold()):
        return Guess("ignored", "an index with no name")
    if pa.types.is_nested(value_type(array.type)):
        return Guess(*typed_shape(array))
    if is_typed_time(array.type):
        return Guess("time", f"times; {ISO}", ISO)
    survey, words = survey or Survey.of(array), _words(name)
    if not survey.filled_rows:
        return Guess("integer", "empty in the sample, so read as both a category and a number")
    formats = _time_formats(survey, words, time_format)
    if len(formats) == 1:
        return Guess("time", f"times; {formats[0]}", formats[0])
    if formats:
        return Guess("categorical", f"dates in {' or '.join(formats)}; say which with --time-format")
    guess = _feature_role(survey, words)
    return guess if guess.role in ("numeric", "vector", "list") else _with_id_rank(guess, survey, words)


def declared_time_format(name: str, array: pa.Array, time_format: str | None, source_name: str) -> str:
    if time_format is not None or is_typed_time(array.type):
        return time_format or ISO
    survey = Survey.of(array)
    formats = declared_formats(survey.text, _words(name))
    if len(formats) == 1:
        return formats[0]
    if not survey.filled_rows:
        problem = "is empty in the sample. Give its format with --time-format."
    elif formats:
        choices = " or ".join(f"--time-format '{each}'" for each in formats)
        problem = f"holds {shown(array, int(survey.rows[0]))}, which can be read two ways. Give {choices}."
    else:
        problem = (
            f"holds {shown(array, int(survey.rows[0]))}, which is in no known format. "
            "Give one with --time-format, such as '%d/%m/%Y %H:%M'."
        )
    raise StreamclfError(f"{source_name}: the time column {name!r} {problem}")


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _time_formats(survey: Survey, words: list[str], time_format: str | None) -> list[str]:
    all_numbers = not survey.is_text.any()
    first = text_array(survey.examples[:1])  # One cell rules out nearly every column, and cheaply.
    if (
        time_format
        and not all_numbers
        and share_read(first, time_format) == 1 == share_read(survey.text, time_format)
    ):
        return [time_format]
    may_fit = all_numbers or _SEPARATED.search(survey.examples[0])
    if not (may_fit and inferred_formats(first, words, all_numbers)):
        return []
    formats = inferred_formats(survey.text, words, all_numbers)
    return [each for each in formats if each.casefold() == (time_format or "").casefold()] or formats


def _feature_role(survey: Survey, words: list[str]) -> Guess:
    numbers = survey.numbers[~survey.is_text]
    has_fractions = (numbers != np.floor(numbers)).any()
    if all(example.casefold() in ("true", "false") for example in survey.examples):
        return Guess("categorical", "true or false")
    if not survey.is_numbers:
        return Guess(*written_shape(survey) or ("categorical", "text"))
    is_code = len(numbers) <= _FEW_CODES or not _CODE_WORDS.isdisjoint(words)
    if survey.shows(PADDED) and is_code and not has_fractions:
        return Guess("categorical", "codes with leading zeros")
    if survey.is_text.any() and not (has_fractions and survey.odd_words):
        example = shown(survey.text, int(survey.rows[np.argmax(survey.is_text)]))
        return Guess("integer", f"numbers, and some text such as {example}")
    if survey.mixes_currencies:
        return Guess("integer", "amounts in several currencies")
    if has_fractions:
        return Guess("numeric", "numbers with fractions")
    if np.count_nonzero((np.abs(numbers) > 2**53) & (np.abs(numbers) < 1e21)) > len(numbers) / 2:
        return Guess("categorical", "whole numbers too long to be quantities")
    return Guess("integer", "whole numbers: a code or a quantity")


def _with_id_rank(guess: Guess, survey: Survey, words: list[str]) -> Guess:
    """Being unique is not enough, since a price can be: a row id also has the name or the look of one."""
    rows, distinct = survey.filled_rows, len(survey.rows)
    if rows < 0.9 * len(survey.text) or rows < 2:
        return guess
    # An id that is plainly one is never a feature, even where another column is chosen to be echoed.
    if _ROW_ID_NAME.fullmatch("".join(words)) and distinct >= 0.99 * rows:
        why = "named like a row id, and unique"
        return Guess("ignored", why, id_rank=5 if words == ["id"] else 4, id_why=why)
    if distinct < rows:
        return guess
    named = bool(words) and words[-1] in _ID_WORDS
    steps = np.diff(survey.numbers)  # A sample of slices skips ahead between them.
    if (
        rows >= _ROWS_FOR_A_COUNT
        and survey.numbers[0] in (0, 1)
        and steps.min() > 0
        and np.mean(steps == 1) > 0.99
    ):
        return Guess("ignored", "counts the rows", id_rank=3 if named else 1, id_why="counts the rows")
    if named:
        return replace(guess, id_rank=2, id_why="named like an id, and unique")
    if guess.role == "categorical" and rows >= _ROWS_FOR_UNNAMED_ID and " " not in "".join(survey.examples):
        return replace(guess, id_rank=1, id_why="a different code in every row")
    return guess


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


def disorder(seconds: np.ndarray) -> float | None:
    """The share of pairs of rows that go against the times' rise or fall, or None if there is no such order.

    Pairs from all over count alike, so neither stragglers nor jitter between neighbours hide an order.
    """
    present = seconds[seconds > UNREADABLE]
    if len(present) < max(_LEAST_ROWS, 0.9 * len(seconds)):
        return None
    times = present[:: -(-len(present) // _ROWS_COMPARED)]
    if len(times) - np.unique(times, return_counts=True)[1].max() < _LEAST_MOVED:
        return None
    is_less = times[:, None] < times
    rising, unequal = np.count_nonzero(np.triu(is_less)), np.count_nonzero(is_less)
    share = min(rising, unequal - rising) / unequal
    return float(share) if share <= _MOST_DISORDER else None


def refuse_quantities(survey: Survey, label: str, source_name: str) -> None:
    finite = np.isfinite(survey.numbers)
    values, which = np.unique(survey.numbers[finite], return_inverse=True)
    if len(values) <= 2 or not survey.is_numbers:
        return
    if (fractions := values[values % 1 != 0]).size:
        if len(values) <= _MOST_GRADES and not 0 <= values[0] <= values[-1] <= 1:
            return
        holds = f"fractions such as {fractions[0]:g}, so it is a rate or an amount"
    elif _are_counts(values, np.bincount(which, survey.counts[finite])):
        holds = f"whole numbers that grow rarer up to {values[-1]:g}, so it is a count"
    else:
        return
    raise StreamclfError(
        f"{source_name}: the label {label!r} holds {holds}, not a class. If it counts positives, name the "
        "column of their totals with --trials. Or give each outcome a row labelled 0 or 1, with its count in "
        f"a --weight column. If the values are classes, add --categorical {label}."
    )


def _are_counts(values: np.ndarray, rows: np.ndarray) -> bool:
    """Counts start at 0 or 1, peak early, and thin out until the largest is hardly seen."""
    peak, total = int(rows.argmax()), rows.sum()
    tail = rows[peak:]
    return bool(
        total >= _ROWS_FOR_COUNTS
        and len(values) >= {0: 4, 1: 6}.get(values[0], np.inf)
        and len(tail) >= max(4, peak)
        and np.all(np.diff(tail) <= 4 * np.sqrt(tail[1:] + tail[:-1]))  # No rise beyond noise.
        and tail[-1] <= min(max(0.002 * total, 3), tail[0] / 20)
    )
