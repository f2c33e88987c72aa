"""How a model reads cells: settled from a sample, stored with the roles, and applied to every file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.features.cells import arrow_column, text_array, value_type, whole
from streamclf.features.hashing import hash_column
from streamclf.features.logical import logical_values
from streamclf.reading.grammar import (
    ANY_NUMBER,
    COMMA_GROUPS,
    DECIMAL_COMMA,
    LITERAL,
    NO_MISSING_WORDS,
    POINT_GROUPS,
)
from streamclf.reading.names import folded
from streamclf.reading.source import Batch, Style
from streamclf.reading.styles import plain_numbers

# A further flag: POINT_GROUPS holds for a file with semicolons, which is how Europe's spreadsheets save.
POINT_GROUPS_WITH_SEMICOLONS = 64


@dataclass(frozen=True)
class Notation:
    columns: tuple[tuple[str, int], ...] = ()  # (column, flags of `reading.grammar`)
    missing: tuple[str, ...] | None = None  # The words for a missing cell, in place of the usual ones.
    per_file: bool = (
        False  # Cells are taken literally, and each file's first rows say how numbers are written.
    )

    @cached_property
    def _flags(self) -> dict[str, int]:
        return {folded(name): rules for name, rules in self.columns}

    def token_rules(self, name: str, style: Style) -> int:
        if self.per_file:
            return LITERAL | (DECIMAL_COMMA if style.decimal_comma else 0)
        # A column that training did not read, such as an evaluation's weight, goes by its file.
        by_file = DECIMAL_COMMA | (POINT_GROUPS_WITH_SEMICOLONS if style.decimal_comma else COMMA_GROUPS)
        rules = self._flags.get(folded(name), by_file)
        if rules & POINT_GROUPS_WITH_SEMICOLONS and style.separator == ";":
            rules |= POINT_GROUPS
        return rules if self.missing is None else rules | NO_MISSING_WORDS

    def number_rules(self, name: str, style: Style) -> int:
        """As a number, a cell is read in any form, even where its token keeps the form."""
        return self.token_rules(name, style) | (0 if self.per_file else ANY_NUMBER)

    def takes_as_written(self, style: Style) -> bool:
        """Whether `prepared` leaves the text of a file of this style as it is."""
        return not (self.missing or style.missing or (self.per_file and style.formatted))

    def prepared(self, batch: Batch, names: Iterable[str]) -> Batch:
        """The batch with these columns as the kernels need them. Plain text needs nothing."""
        batch = plain_numbers(batch) if self.per_file else logical_values(batch)
        words = [*(self.missing or ()), *(batch.style.missing or ())]
        if not words and self.missing is None:
            return batch
        table = batch.table
        for name in names:
            column = table.column(name)
            if len(column) and not pa.types.is_nested(value_type(column.type)):
                blanked = _blanked(whole(column), words, self.token_rules(name, batch.style))
                table = table.set_column(table.schema.get_field_index(name), name, blanked)
        return replace(batch, table=table)

    def to_json(self) -> dict[str, Any]:
        missing = None if self.missing is None else list(self.missing)
        return {"columns": dict(self.columns), "missing": missing, "per_file": self.per_file}

    @staticmethod
    def from_json(stored: Any) -> "Notation":
        """Raises KeyError, TypeError or ValueError for what makes no sense."""
        columns, missing, per_file = {**stored["columns"]}, stored["missing"], stored["per_file"]
        known = ANY_NUMBER | COMMA_GROUPS | POINT_GROUPS | POINT_GROUPS_WITH_SEMICOLONS
        if type(per_file) is not bool or any(
            type(own) is not int or own & ~known for own in columns.values()
        ):
            raise ValueError(stored)
        words = None if missing is None else tuple(map(str.__str__, missing))
        return Notation(tuple(columns.items()), words, per_file)


def _blanked(array: pa.Array, words: list[str], rules: int) -> pa.Array:
    """With nulls for the words. Their tokens find them, so -999 is also -999.0, typed or written."""
    words = [*words, "nan"] if pa.types.is_floating(value_type(array.type)) else words
    present = np.isin(hash_column(array, "", rules), hash_column(text_array(words), "", rules), invert=True)
    return array if present.all() else array.take(arrow_column(np.arange(len(array)), present))
