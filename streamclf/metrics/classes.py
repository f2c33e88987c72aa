"""How good a model is that has three or more classes, or no probabilities."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf.metrics.binary import ratio
from streamclf.metrics.histogram import ScoreHistogram
from streamclf.metrics.loss import row_losses

MAX_RANKED_CLASSES = 20  # Each class's AUC costs a sort of every piece.


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Like `BinaryScores`, a summary that adds up. The class with the highest output is the one predicted."""

    counts: np.ndarray  # Rows of each class, whatever their weights.
    loss_sum: float | None  # None without probabilities.
    confusion: np.ndarray  # (true, predicted): int64 rows, or float64 weight.
    histograms: dict[int, ScoreHistogram]  # Of a class against the rest.

    @classmethod
    def of(
        cls, y: np.ndarray, outputs: np.ndarray, weight: np.ndarray | None, are_probabilities: bool
    ) -> "ClassScores":
        """`y` indexes the columns of `outputs` (rows, classes), which are probabilities or else scores."""
        classes, outputs = outputs.shape[1], np.asarray(outputs, np.float64)
        counts = np.bincount(y, minlength=classes)
        if weight is not None:
            y, outputs, weight = y[weight > 0], outputs[weight > 0], weight[weight > 0].astype(np.float64)
        cells = y.astype(np.int64) * classes + outputs.argmax(axis=1)
        confusion = np.bincount(cells, weight, classes**2).reshape(classes, classes)
        loss_sum = None
        if are_probabilities:
            loss_sum = float((row_losses(y, outputs) * (1 if weight is None else weight)).sum())
        ranked = [1] if classes == 2 else range(classes if classes <= MAX_RANKED_CLASSES else 0)
        histograms = {
            k: ScoreHistogram.of(y == k, outputs[:, k], weight)
            if are_probabilities
            else ScoreHistogram.of_scores(y == k, class_margin(outputs, k), weight)
            for k in ranked
        }
        return cls(counts, loss_sum, confusion, histograms)

    def __add__(self, other: "ClassScores") -> "ClassScores":
        return ClassScores(
            self.counts + other.counts,
            None if self.loss_sum is None or other.loss_sum is None else self.loss_sum + other.loss_sum,
            self.confusion + other.confusion,
            {k: histogram + other.histograms[k] for k, histogram in self.histograms.items()},
        )

    def report(self) -> dict[str, Any]:
        """Every figure, ready for JSON. One that these rows or this model leave undefined is None."""
        true, called = self.confusion.sum(axis=1).tolist(), self.confusion.sum(axis=0).tolist()
        hits, total = self.confusion.diagonal().tolist(), sum(true)
        baseline_sum = sum(side * math.log(total / side) for side in true if side)
        per_class = [
            {
                "rows": int(self.counts[k]),
                "precision": ratio(hits[k], called[k]),
                "recall": ratio(hits[k], true[k]),
                "f1": ratio(2 * hits[k], true[k] + called[k]),
                "auc": self.histograms[k].auc() if k in self.histograms else None,
            }
            for k in range(len(true))
        ]
        figures = {
            "rows": int(self.counts.sum()),
            "log_loss": None if self.loss_sum is None else ratio(self.loss_sum, total),
            "baseline_log_loss": ratio(baseline_sum, total),
            "normalized_entropy": None if self.loss_sum is None else ratio(self.loss_sum, baseline_sum),
            "accuracy": ratio(sum(hits), total),
            "confusion": self.confusion.tolist(),
        }
        if len(true) == 2:
            positive = {"positives": per_class[1]["rows"], "pr_auc": self.histograms[1].average_precision()}
            return per_class[1] | positive | figures
        means = {"auc": _mean(per_class, "auc"), "macro_f1": _mean(per_class, "f1")}
        return figures | means | {"per_class": per_class}


def class_margin(scores: np.ndarray, k: int) -> np.ndarray:
    """Over the best other class, since only differences between scores mean anything."""
    return scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)


def _mean(records: list[dict[str, Any]], key: str) -> float | None:
    defined = [record[key] for record in records if record[key] is not None]
    return ratio(sum(defined), len(defined))
