"""Guessing one column's role from its name and a sample of its cells.

Where the sample leaves doubt, the guess is a role that takes any other cell. Every guess is made from the
cells as text, so that the type of the file does not change it.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import shown, text_array, value_type
from streamclf.features.survey import Survey
from streamclf.features.timeformats import declared_formats, inferred_formats, share_read
from streamclf.features.times import ISO, is_typed_time
from streamclf.reading.grammar import PADDED

_INDEX_NAME = re.compile(r"|unnamed: \d+|__index_level_\d+__")
_ROW_ID_NAME = re.compile(r"(row|record)?(id|uuid|guid|index)|(row|record)(no|num|number)")
_ID_WORDS = frozenset({"id", "uuid", "guid", "key"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SEPARATED = re.compile(r"\d[-/. ]")  # As in every date that is not all digits.
_CODE_WORDS = _ID_WORDS | {"code", "zip", "zipcode", "postcode", "postal", "fips", "sku", "phone", "no"}

_FEW_CODES = 32
_ROWS_FOR_A_COUNT = 20
_ROWS_FOR_UNNAMED_ID = 1000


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
        return Guess("ignored", "lists or records, not single values")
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
    return guess if guess.role == "numeric" else _with_id_rank(guess, survey, words)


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
        return Guess("categorical", "text")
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
