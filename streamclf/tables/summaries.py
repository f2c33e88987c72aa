"""A profile's summary of one piece. Summaries add up."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.features.cells import as_text, null_mask, text_array, value_type, whole
from streamclf.features.hashing import hash_column, missing_token
from streamclf.features.numbers import parse_numbers
from streamclf.features.roles import Roles
from streamclf.features.times import UNREADABLE, read_times
from streamclf.metrics.columns import MAX_CLASSES_APART, POOLED, Numbers, Tally, Values
from streamclf.reading import Piece
from streamclf.reading.source import take_rows
from streamclf.running.scheduler import Position
from streamclf.running.totals import Subtotal
from streamclf.tables.unlabelled import check_few, label_codes, well_formed

_MOST_VALUES, _FEWEST_VALUES, _VALUES_IN_ALL = 8192, 64, 1 << 19


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    missing: Tally  # Of one key, or of none.
    values: Values
    numbers: Numbers | None  # For a time, seconds since 1970.

    def __add__(self, other: "ColumnSummary") -> "ColumnSummary":
        numbers = self.numbers + other.numbers if self.numbers and other.numbers else None
        return ColumnSummary(self.missing + other.missing, self.values + other.values, numbers)


@dataclass(frozen=True, eq=False)
class Summary:
    label: str
    labels: Counter[str]  # Rows by label, "" being the blank one.
    bad_rows: int
    columns: list[ColumnSummary]

    def __add__(self, other: "Summary") -> "Summary":
        columns = [left + right for left, right in zip(self.columns, other.columns, strict=True)]
        labels = self.labels + other.labels
        check_few(labels, self.label)
        return Summary(self.label, labels, self.bad_rows + other.bad_rows, columns)


def summarise(columns: tuple[str, ...], roles: Roles, piece: Piece, position: Position) -> Subtotal:
    notation = roles.notation
    batch = notation.prepared(piece.read(columns), columns)
    capacity = min(max(_VALUES_IN_ALL // len(columns), _FEWEST_VALUES), _MOST_VALUES)
    good: Any = well_formed(batch) if len(batch.malformed) else slice(None)
    classes, codes = label_codes(batch, roles.label, notation)
    codes = codes[good]
    labels = Counter(dict(zip(classes, np.bincount(codes, minlength=len(classes)).tolist(), strict=True)))
    if len(classes) > MAX_CLASSES_APART + 1:
        classes, codes = POOLED, np.zeros_like(codes)
    quantities, times = {*roles.numeric, *roles.integer, roles.weight}, dict(roles.times)

    def of_column(name: str, cells: pa.Array) -> ColumnSummary:
        if pa.types.is_nested(value_type(cells.type)):
            cells = text_array(np.where(null_mask(cells), "", "(nested)").tolist())
        tokens = hash_column(cells, name, notation.token_rules(name, batch.style))
        tally, rows = Tally.of_rows(classes, tokens[good], codes)
        rows = rows if isinstance(good, slice) else good[rows]
        blank = tally.keys == missing_token(name)
        missing, tally = tally.take(np.flatnonzero(blank)), tally.take(np.flatnonzero(~blank))
        # Only the first cell of each distinct value is written as text or read as a number.
        firsts = take_rows(cells, rows[~blank])
        numbers, rules = None, notation.number_rules(name, batch.style)
        if name in quantities:
            numbers = Numbers.of(parse_numbers(firsts, rules)[0], tally, capacity)
        elif name in times:
            read = read_times(firsts, times[name], rules)
            seconds = read.per_row(np.where(read.instants > UNREADABLE, read.instants, np.nan))
            numbers = Numbers.of(seconds, tally, capacity)
        return ColumnSummary(missing, Values.of(tally, as_text(firsts), capacity), numbers)

    summaries = [
        of_column(name, whole(cells)) for name, cells in zip(columns, batch.table.columns, strict=True)
    ]
    summary = Summary(roles.label, +labels, len(batch.malformed), summaries)
    return Subtotal(summary, len(codes), piece.share)
