"""How good a model's outputs are, for two classes or more. docs/metrics.md defines each figure."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamclf.errors import StreamclfError
from streamclf.metrics.histogram import ScoreHistogram
from streamclf.metrics.loss import LEAST_PROBABILITY, row_losses

MAX_RANKED_CLASSES = 20  # Each class's AUC costs a sort of every piece.


@dataclass(frozen=True, eq=False)
class BinaryScores:
    """A summary of scored rows, of bounded size. Summaries of chunks add up to the summary of all rows."""

    threshold: float
    rows: int
    positives: int
    loss_sum: float  # This and all below are weighted.
    squared_error_sum: float
    probability_sum: float
    confusion: np.ndarray  # (true, predicted): int64 rows, or float64 weight.
    histogram: ScoreHistogram

    @classmethod
    def of(
        cls, y: ArrayLike, probability: ArrayLike, weight: ArrayLike | None = None, threshold: float = 0.5
    ) -> "BinaryScores":
        """Summarise rows. One is positive where `y > 0`, and predicted so from `threshold` upwards."""
        positive, probability = np.asarray(y) > 0, np.asarray(probability, np.float64)
        weight = None if weight is None else np.asarray(weight, np.float64)
        _check(positive, probability, weight, threshold)
        rows, positives = len(positive), int(np.count_nonzero(positive))
        if weight is not None and not weight.all():
            kept = weight > 0
            positive, probability, weight = positive[kept], probability[kept], weight[kept]

        def total(values: np.ndarray) -> float:
            if weight is not None:
                return float((values * weight).sum())
            return int(np.count_nonzero(values)) if values.dtype == bool else float(values.sum())

        # In place: fresh memory costs more than the arithmetic.
        work = np.subtract(~positive, probability)
        np.log(np.maximum(np.abs(work, out=work), LEAST_PROBABILITY, out=work), out=work)
        loss_sum = 0.0 - total(work)
        squared_error_sum = total(np.square(np.subtract(probability, positive, out=work), out=work))
        called = decide(probability, threshold)
        confusion = [[total(true & ~called), total(true & called)] for true in (~positive, positive)]
        return cls(
            threshold=float(threshold),
            rows=rows,
            positives=positives,
            loss_sum=loss_sum,
            squared_error_sum=squared_error_sum,
            probability_sum=total(probability),
            confusion=np.array(confusion),
            histogram=ScoreHistogram.of(positive, probability, weight),
        )

    def of_rows(self, counts: np.ndarray) -> "BinaryScores":
        """The same, where the weights stood for so many rows of each class."""
        return replace(self, rows=int(counts.sum()), positives=int(counts[1]))

    def __add__(self, other: "BinaryScores") -> "BinaryScores":
        if self.threshold != other.threshold:
            raise ValueError(f"Scores at thresholds {self.threshold} and {other.threshold} do not add up.")
        return BinaryScores(
            threshold=self.threshold,
            rows=self.rows + other.rows,
            positives=self.positives + other.positives,
            loss_sum=self.loss_sum + other.loss_sum,
            squared_error_sum=self.squared_error_sum + other.squared_error_sum,
            probability_sum=self.probability_sum + other.probability_sum,
            confusion=self.confusion + other.confusion,
            histogram=self.histogram + other.histogram,
        )

    def report(self) -> dict[str, Any]:
        """Every figure, ready for JSON. One that these rows leave undefined is None."""
        (rejected, false_alarms), (misses, hits) = self.confusion.tolist()
        negative, positive = rejected + false_alarms, misses + hits
        total = negative + positive
        baseline_sum = sum(side * math.log(total / side) for side in (negative, positive) if side)
        return {
            "rows": self.rows,
            "positives": self.positives,
            "log_loss": ratio(self.loss_sum, total),
            "baseline_log_loss": ratio(baseline_sum, total),
            "normalized_entropy": ratio(self.loss_sum, baseline_sum),
            "auc": self.histogram.auc(),
            "pr_auc": self.histogram.average_precision(),
            "brier": ratio(self.squared_error_sum, total),
            "predicted_over_observed": ratio(self.probability_sum, positive),
            "threshold": self.threshold,
            "accuracy": ratio(rejected + hits, total),
            "precision": ratio(hits, hits + false_alarms),
            "recall": ratio(hits, positive),
            "f1": ratio(2 * hits, 2 * hits + misses + false_alarms),
            "confusion": self.confusion.tolist(),
        }


def decide(probability: np.ndarray, threshold: float) -> np.ndarray:
    """Which rows are predicted positive. At even odds the first class wins, as with argmax."""
    return probability > 0.5 if threshold == 0.5 else probability >= threshold


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise StreamclfError(f"--threshold is {threshold}; it must be from 0 to 1.")


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole and math.isfinite(part / whole) else None


def _check(
    positive: np.ndarray, probability: np.ndarray, weight: np.ndarray | None, threshold: float
) -> None:
    shapes = {array.shape for array in (positive, probability, weight) if array is not None}
    if len(shapes) > 1 or positive.ndim != 1:
        raise ValueError(f"Labels, probabilities and weights must be vectors of one length, not {shapes}.")
    check_threshold(threshold)
    # Each test is written so that NaN fails it.
    if not (probability.min(initial=0) >= 0 and probability.max(initial=0) <= 1):
        wrong = probability[~((probability >= 0) & (probability <= 1))][0]
        raise StreamclfError(f"A probability must be from 0 to 1, not {wrong}.")
    if weight is not None and not (fine := (weight >= 0) & (weight < np.inf)).all():
        raise StreamclfError(f"A weight must be finite and at least 0, not {weight[~fine][0]}.")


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

    def of_rows(self, counts: np.ndarray) -> "ClassScores":
        return replace(self, counts=counts)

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
