"""Whether a sample's cells hold many values each: text, lists or vectors."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamclf.features.cells import as_text, cell_texts, is_number, text_array, value_type
from streamclf.features.nested import (
    MAX_VECTOR,
    SEPARATOR,
    element_type,
    is_nested,
    is_spark_vector,
    vector_entries,
    word_spans,
)
from streamclf.features.splitting import Spans
from streamclf.features.survey import Survey
from streamclf.features.tokenising import MAX_CELL_WORDS, cell_tokens, tokenise

SEPARATORS = ("|", ";", ",")

_CELLS = 1000  # Distinct cells that are looked at.
_RUN = 128
_LEAST_LISTS, _LEAST_TEXTS = 8, 30  # With fewer distinct cells, each is learned well enough whole.
_RARE_ROWS, _RARE_SHARE = 5, 0.05  # Words pay where this share of the rows have a cell of so few rows.
_MANY_TEXTS = 500  # Or where there are so many cells, as each query is on every row of its results.
_REPEATED_SHARE = 0.02
_WORDY = re.compile(r"\w\W*\s\W*\w|://|^/\w|^www\.|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]{3}")
_BRACKETED = re.compile(r"\[.*\]", re.DOTALL)
_MARKED = re.compile(r"[|;,\[\s/]|^www\.|[^\0-\u0dff]")


class Shape(NamedTuple):
    role: str  # text, list, vector or ignored
    why: str


def typed_shape(array: pa.Array) -> Shape:
    """Of a nested column that has no fields to flatten."""
    kind, element = value_type(array.type), element_type(array.type)
    if is_spark_vector(kind):
        width = vector_width(array)
        return _vectors(width) if width else Shape("list", "sparse vectors")
    if element is None or is_nested(element):
        return Shape("ignored", "lists of lists, or empty records")
    if pa.types.is_map(kind):
        return Shape("list", "keys with values")
    is_vector = pa.types.is_floating(element) or (is_number(element) and pa.types.is_fixed_size_list(kind))
    return _vectors(width) if is_vector and (width := vector_width(array)) else Shape("list", "lists")


def written_shape(survey: Survey) -> Shape | None:
    """Of a column that is not numbers. None if each cell is best taken whole."""
    if not any(map(_MARKED.search, survey.examples)):
        return None
    cells = _distinct_cells(survey)
    bracketed = all(map(_BRACKETED.fullmatch, cells))
    separator = SEPARATOR if bracketed else _separator(cells)
    if separator:
        numbers = vector_entries(text_array(cells))[3]
        are_numbers = np.isfinite(numbers).sum() > 0.9 * len(numbers)
        if are_numbers and (numbers > np.floor(numbers)).any() and (width := vector_width(survey.text)) > 1:
            return _vectors(width)
        return Shape("list", "lists" if bracketed else f"items between {separator!r}")
    rare = survey.counts[survey.counts <= _RARE_ROWS].sum() >= _RARE_SHARE * survey.filled_rows
    varied = len(survey.rows) >= (_LEAST_TEXTS if rare else _MANY_TEXTS)
    if varied and sum(map(bool, map(_WORDY.search, cells))) >= 0.3 * len(cells):
        return Shape("text", "words")
    return None


def list_separator(array: pa.Array, survey: Survey | None) -> str:
    """Of a column known to hold lists. Blank if they are typed."""
    if is_nested(array.type):
        return ""
    cells = _distinct_cells(survey or Survey.of(as_text(array)))
    marks = (mark for mark in (*SEPARATORS, " ") if any(mark in cell for cell in cells))
    return _separator(cells) or next(marks, SEPARATOR)


def vector_width(array: pa.Array) -> int:
    """The length of every cell that is not missing, or 0 if there is no such length within the limit."""
    lengths = np.unique(vector_entries(array)[0])
    lengths = lengths[lengths > 0]
    return int(lengths[0]) if len(lengths) == 1 and lengths[0] <= MAX_VECTOR else 0


def mean_words(array: pa.Array) -> float:
    """In a cell, judged by a few runs of rows."""
    runs = [array.slice(start, _RUN) for start in range(0, len(array), _RUN + len(array) // 16)]
    words = sum(int(word_spans(run, 0).counts.clip(max=MAX_CELL_WORDS).sum()) for run in runs)
    return words / max(sum(map(len, runs)), 1)


def repeats(counts: np.ndarray) -> bool:
    """Whether whole cells, with so many rows each, recur enough to be a category too."""
    return bool(len(counts) < (1 - _REPEATED_SHARE) * counts.sum())


def list_counts(spans: Spans, kind: pa.DataType) -> np.ndarray:
    """The rows of each distinct list. Maps and sparse vectors are never taken whole, and have none."""
    if pa.types.is_map(value_type(kind)) or pa.types.is_struct(value_type(kind)):
        return np.empty(0, np.int64)
    tokens = cell_tokens(tokenise([spans], ("",), 0), 0, "")
    return np.unique(tokens[spans.counts > 0], return_counts=True)[1]


def _vectors(width: int) -> Shape:
    return Shape("vector", f"{width} numbers each")


def _distinct_cells(survey: Survey) -> list[str]:
    rows = survey.rows[:: 1 + len(survey.rows) // _CELLS]
    return [cell.strip() for cell in cell_texts(survey.text, rows)]


def _separator(cells: list[str]) -> str | None:
    """Prose has commas too, but what lies between them has spaces and seldom recurs."""
    for mark in SEPARATORS if len(cells) >= _LEAST_LISTS else SEPARATORS[:1]:
        if sum(mark in cell for cell in cells) <= 0.2 * len(cells):
            continue
        items = [item.strip() for cell in cells for item in cell.split(mark)]
        distinct = set(items)
        are_codes = sum(map(bool, map(_WORDY.search, distinct))) <= 0.1 * len(distinct)
        if len(distinct) <= 0.4 * len(items) or (are_codes and (mark != "," or len(items) > 2 * len(cells))):
            return mark
    return None
