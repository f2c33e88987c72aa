"""Aggregated rows, whose label counts the positives among so many trials, as clicks among impressions."""

from dataclasses import dataclass, replace

import numpy as np

from streamclf.features.cells import shown
from streamclf.features.labels import label_token
from streamclf.features.numbers import parse_numbers
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.reading.source import Batch

MAX_TRIALS = 2**40  # In one row. Their sums then fit an int64.
LABEL_NAMES = {label_token(name): name for name in ("0", "1")}
_TOKENS = np.array(list(LABEL_NAMES), np.uint32)


@dataclass(frozen=True)
class Outcomes:
    counts: np.ndarray  # int64 (rows, 2): negatives and positives. Zeros where the row has no label.
    blank: np.ndarray  # bool (rows,)
    unreadable: np.ndarray  # bool (rows,)
    cells: Batch  # The label and the trials.

    @staticmethod
    def of(batch: Batch, roles: Roles) -> "Outcomes":
        cells = batch.select([roles.label, str(roles.trials)])
        (positives, has_text), (trials, _) = (
            parse_numbers(column, roles.notation.number_rules(name, batch.style))
            for name, column in zip(cells.table.column_names, cells.table.columns, strict=True)
        )
        blank = np.isnan(positives) & ~has_text
        is_whole = (positives == np.floor(positives)) & (trials == np.floor(trials))
        fits = is_whole & (positives >= 0) & (positives <= trials) & (trials <= MAX_TRIALS)
        counts = np.where(fits[:, None], np.column_stack([trials, positives]), 0).astype(np.int64)
        counts[:, 0] -= counts[:, 1]
        return Outcomes(counts, blank, ~fits & ~blank, cells)

    def problem(self, row: int) -> str:
        (label, trials), (own, total) = self.cells.table.column_names, self.cells.table.columns
        return (
            f"{shown(own, row)} in {label!r} and {shown(total, row)} in {trials!r} are not a whole number of "
            "positives and at least as many --trials."
        )

    def labels(self) -> tuple[np.ndarray, dict[int, str]]:
        """As `encode_labels`, of whether each row has a positive."""
        label = _TOKENS.take(self.counts[:, 1] > 0)
        label[~self.counts.any(axis=1)] = NO_LABEL
        return label, self._names(label != NO_LABEL)

    def split(self, rows: Rows, precision: type) -> Rows:
        """A row for each outcome that occurred, weighted by its count. A row with no label stays one."""
        used = np.asarray(rows.label) != NO_LABEL
        counts = self.counts * used[:, None]
        counts[:, 0] += self.blank | rows.bad
        source, outcome = np.nonzero(counts)
        count, taken = counts[source, outcome], rows.take(source)
        return replace(
            taken,
            label=_TOKENS.take(outcome) * used[source],
            label_names=self._names(used),
            weight=(count if taken.weight is None else count * taken.weight).astype(precision),
            count=count,
            cells=rows.cells and rows.cells.take(np.ascontiguousarray(source)),
            words=rows.words,
        )

    def _names(self, used: np.ndarray) -> dict[int, str]:
        occur = self.counts[used].any(axis=0)
        return {token: name for (token, name), own in zip(LABEL_NAMES.items(), occur, strict=True) if own}
