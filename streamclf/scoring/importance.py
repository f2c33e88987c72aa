"""Permutation importance: how much worse a model does when one column is shuffled among the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.features.rows import Rows
from streamclf.metrics import PairedDifference, row_losses
from streamclf.models.model import Model

SAMPLE_ROWS = 50_000


def lowest(lots: np.ndarray, size: int) -> np.ndarray:
    """The places of the `size` lowest lots, from the lowest."""
    places = np.argpartition(lots, size)[:size] if len(lots) > size else np.arange(len(lots))
    return places[np.argsort(lots[places])]


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows that drew the lowest lots. Samples add up to a uniform sample of all their rows."""

    rows: Rows
    y: np.ndarray
    lots: np.ndarray
    size: int

    @staticmethod
    def of(rows: Rows, y: np.ndarray, lots: np.ndarray, size: int) -> "RowSample":
        kept = lowest(lots, size)
        return RowSample(rows.take(kept), y[kept], lots[kept], size)

    def __add__(self, other: "RowSample") -> "RowSample":
        rows = Rows.join([self.rows, other.rows])
        return RowSample.of(rows, np.append(self.y, other.y), np.append(self.lots, other.lots), self.size)


def permutation_importance(model: Model, sample: RowSample, seed: int) -> dict[str, Any]:
    """The rise in log loss for each column, greatest first; without probabilities, that in the error rate."""
    rows, encoder = sample.rows, model.encoder

    def losses(rows: Rows) -> np.ndarray:
        if model.has_probabilities:
            return row_losses(sample.y, model.probabilities(rows))
        return (model.scores(rows).argmax(axis=1) != sample.y).astype(np.float64)

    def shuffled(array: np.ndarray, sources: tuple[str, ...], column: str) -> np.ndarray:
        result = array.copy()
        for place in (place for place, source in enumerate(sources) if source == column):
            result[:, place] = array[order, place]
        return result

    before, order = losses(rows), np.random.default_rng(seed).permutation(len(rows))
    records = []
    for column in encoder.features:
        tokens = shuffled(rows.tokens, encoder.token_sources, column)
        if column in model.roles.user:
            encoder.fill_users(tokens)
        numbers, items = shuffled(rows.numbers, encoder.number_sources, column), rows.items
        if items and column in encoder.item_names:
            items = items.with_column(encoder.item_names.index(column), items.take(order))
        after = losses(replace(rows, tokens=tokens, numbers=numbers, items=items))
        rise = PairedDifference.of(after - before, rows.weight, count=rows.count).report()
        records.append({"column": column, "increase": rise.pop("difference"), **rise})
    return {
        "metric": "log_loss" if model.has_probabilities else "error_rate",
        "rows": len(rows),
        "columns": sorted(records, key=lambda record: -(record["increase"] or 0)),
    }
