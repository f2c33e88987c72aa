"""What a sample shows of each column's cells, and the notation that follows from it."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from streamclf.features.cells import as_text, cell_texts, is_text, text_bytes, value_type
from streamclf.features.levels import find_levels
from streamclf.features.notation import POINT_GROUPS_WITH_SEMICOLONS
from streamclf.features.numbers import parse_numbers
from streamclf.features.segments import Segments, bounds, text_of
from streamclf.features.words import trimmed
from streamclf.jit import borrowed, kernel
from streamclf.reading.grammar import (
    ANY_NUMBER,
    COMMA_DECIMAL,
    COMMA_GROUPED,
    COMMA_GROUPS,
    COMMA_UNCLEAR,
    DECIMAL_COMMA,
    MAX_NUMBER_LENGTH,
    POINT_DECIMAL,
    POINT_GROUPED,
    POINT_GROUPS,
    POINT_UNCLEAR,
    read_number,
)

_EXAMPLES = 32  # Distinct cells that are looked at one by one.
_NUMBERS_PER_TEXT = 4  # With this many distinct numbers for each distinct text, the texts are remarks.
_FEW_WORDS = 8
_NEARLY_THOUSANDS = 500  # A column that reaches this may pass 1,000 in a later file.
_FLOAT32_SPREADS = 2**12  # This far from 0, a float32 keeps only 12 bits of a column's spread.
_EUROPEAN, _ENGLISH = COMMA_DECIMAL | POINT_GROUPED, POINT_DECIMAL | COMMA_GROUPED


@dataclass(frozen=True)
class Survey:
    """The distinct cells of a column that are not missing, in order of appearance."""

    text: pa.Array  # The whole column.
    rows: np.ndarray  # Where each first appears.
    counts: np.ndarray
    numbers: np.ndarray
    is_text: np.ndarray
    found: np.ndarray  # What `read_number` finds in each.
    examples: list[str]
    is_typed: bool

    @staticmethod
    def of(array: pa.Array, rules: int = 0) -> "Survey":
        text = as_text(array)
        levels = find_levels(text, len(text))
        assert levels is not None
        numbers, has_text = (each[levels.examples] for each in parse_numbers(text, rules | ANY_NUMBER))
        filled = has_text | ~np.isnan(numbers)
        rows, segments = levels.examples[filled], Segments()
        found = np.empty(len(rows), np.int64)
        segments.add_text(0, text)
        _read_cells(segments.table(), rows, np.empty(MAX_NUMBER_LENGTH, np.uint8), found)
        examples = [cell.strip() for cell in cell_texts(text, rows[:_EXAMPLES])]
        counts, is_typed = np.bincount(levels.codes)[filled], not is_text(value_type(array.type))
        return Survey(text, rows, counts, numbers[filled], has_text[filled], found, examples, is_typed)

    def under(self, rules: int) -> "Survey":
        """With 1,234 and 1.234 read by these rules."""
        if self.is_typed or not self.shows(COMMA_UNCLEAR | POINT_UNCLEAR):
            return self
        return replace(self, numbers=parse_numbers(self.text, rules | ANY_NUMBER)[0][self.rows])

    @property
    def filled_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def values(self) -> np.ndarray:
        """The finite numbers."""
        return self.numbers[np.isfinite(self.numbers)]

    @property
    def is_numbers(self) -> bool:
        """Whether any text is rare enough to be remarks among numbers."""
        texts = int(np.count_nonzero(self.is_text))
        return not texts or len(np.unique(self.numbers[~self.is_text])) >= _NUMBERS_PER_TEXT * texts

    @property
    def odd_words(self) -> tuple[str, ...]:
        """The texts, if they are few."""
        rows = self.rows[self.is_text]
        cells = cell_texts(self.text, rows) if len(rows) <= _FEW_WORDS else []
        return tuple(sorted({cell.strip()[:40] for cell in cells}))

    @property
    def mixes_currencies(self) -> bool:
        return len({sign for sign in "".join(self.examples) if unicodedata.category(sign) == "Sc"}) > 1

    @property
    def offset(self) -> float:
        """What to take off the numbers so that float32 tells them apart, or 0."""
        if len(values := np.sort(self.values)) < 2:
            return 0.0
        low, middle, high = (float(values[len(values) * quarter // 4]) for quarter in (1, 2, 3))
        return middle if abs(middle) > _FLOAT32_SPREADS * (high - low) > 0 else 0.0

    def shows(self, flags: int) -> bool:
        return bool((self.found & flags).any())


def column_rules(surveys: Mapping[str, Survey], separator: str, label: str | None) -> dict[str, int]:
    """For `Notation.columns`. Where a column leaves its decimal mark in doubt, the others settle it."""
    written = [each for each in surveys.values() if not each.is_typed and each.is_numbers]
    commas, points = (any(each.shows(mark) for each in written) for mark in (COMMA_DECIMAL, POINT_DECIMAL))
    millions = separator != "," and any(each.shows(POINT_GROUPED) for each in written)
    european = (commas or millions) and not points
    rules = {}
    for name, survey in surveys.items():
        if name != label and survey.is_numbers and not survey.mixes_currencies:
            rules[name] = ANY_NUMBER | _groups(survey, european, separator == ";" and not points)
        else:
            # In 1,2 among words or lists, the comma is part of the value.
            has_commas = b"," in bytes(text_bytes(survey.text))
            is_decimal = not has_commas or (separator != "," and survey.shows(COMMA_DECIMAL) and commas)
            is_decimal |= separator != "," and name == label and not survey.is_text.any()
            groups = _groups(survey, european, False) if name != label and survey.is_numbers else 0
            rules[name] = (DECIMAL_COMMA if is_decimal and not groups else 0) | groups
    return rules


def _groups(survey: Survey, european: bool, semicolons: bool) -> int:
    """Which of 1,234 and 1.234 are whole numbers in this column, now and in later files."""
    if not survey.is_typed:
        comma, point = survey.shows(COMMA_UNCLEAR), survey.shows(POINT_UNCLEAR)
        own_european, own_english = survey.shows(_EUROPEAN), survey.shows(_ENGLISH)
        # A fraction would now and then have fewer than three digits, unless every cell has three.
        unmarked = (survey.found & (COMMA_UNCLEAR | POINT_UNCLEAR) == 0) & (np.abs(survey.numbers) > 0)
        mixed = np.count_nonzero(unmarked) >= 5 and np.count_nonzero(~unmarked) >= 30
        if point and not own_english and (own_european or european or (semicolons and mixed)):
            return POINT_GROUPS if comma or survey.shows(COMMA_DECIMAL) else POINT_GROUPS | COMMA_GROUPS
        if comma and not own_european and (own_english or mixed or not (european or semicolons)):
            has_points = point or survey.shows(POINT_DECIMAL)
            return COMMA_GROUPS if has_points else COMMA_GROUPS | POINT_GROUPS_WITH_SEMICOLONS
    # The sample has no such whole number, so go by which of the two readings its values are like.
    sizes = np.abs(survey.values)
    small = sizes[sizes < 1000]
    fractions = np.count_nonzero(small != small.round(2))
    if sizes.max(initial=0) < _NEARLY_THOUSANDS or fractions > np.count_nonzero(
        sizes[sizes >= 1000] % 1 == 0
    ):
        return 0
    return COMMA_GROUPS if fractions else COMMA_GROUPS | POINT_GROUPS_WITH_SEMICOLONS


@kernel
def _read_cells(table: np.ndarray, rows: np.ndarray, digits: np.ndarray, found: np.ndarray) -> None:
    offsets, data = text_of(table, 0)
    digits = borrowed(digits)
    for index in range(len(rows)):
        start, end = bounds(offsets, rows[index])
        start, end = trimmed(data, start, end)
        found[index] = read_number(data, start, end, ANY_NUMBER, digits)[0]
