"""Choosing a threshold, from what every threshold would have decided."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.metrics.histogram import ScoreHistogram
from streamclf.metrics.scores import ratio

OUTCOMES = ("tn", "fp", "fn", "tp")  # The order of a flattened confusion matrix.
COSTS_EXAMPLE = "tp=5,fp=-1,fn=0,tn=0"
_LARGEST_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Decisions:
    """The outcomes at each threshold that a histogram tells apart."""

    thresholds: np.ndarray  # Descending, from predicting no row positive to predicting all.
    outcomes: np.ndarray  # (thresholds, OUTCOMES): int64 rows, or float64 weight.
    exact: np.ndarray  # False where the threshold is the median of a bin, not its edge.

    @classmethod
    def of(cls, histogram: ScoreHistogram) -> "Decisions":
        thresholds = np.append(1.0, histogram.probabilities()[::-1])
        # At exactly 0.5 a tie is negative, and these counts take it as positive.
        thresholds[thresholds == 0.5] = np.nextafter(0.5, 0)
        fp, tp = (np.append(0, side[::-1]).cumsum() for side in (histogram.negative, histogram.positive))
        outcomes = np.column_stack([fp[-1] - fp, fp, tp[-1] - tp, tp])
        exact = np.append(True, histogram.keys[::-1] % (1 << histogram.shift) == 0)
        first = np.count_nonzero(thresholds[1:2] == 1)  # No threshold refuses a probability of 1.
        return cls(thresholds[first:], outcomes[first:], exact[first:])

    def profit(self, costs: Mapping[str, float]) -> np.ndarray:
        """The profit curve: the mean value of a row at each threshold."""
        return self.outcomes / self.outcomes[0].sum() @ _values(costs)

    def choose(
        self, costs: Mapping[str, float] | None = None, min_recall: float | None = None
    ) -> dict[str, Any]:
        """Of the thresholds with enough recall, the one of most value or, without costs, of most precision.

        Of equals the highest wins.
        """
        check_goal(costs, min_recall)
        _, fp, fn, tp = self.outcomes.T
        if min_recall and not tp[-1]:
            raise StreamclfError("--min-recall needs positive rows, and the data has none.")
        # A median has half of its bin below it, so only the bins above it are sure to be found.
        found = np.where(self.exact, tp, np.append(0, tp[:-1]))
        allowed = found / (tp[-1] or 1) >= (min_recall or 0)
        if not allowed.any():
            return Decisions(np.zeros(1), self.outcomes[-1:], np.ones(1, bool)).choose(costs, min_recall)
        merit = tp / np.where(tp + fp, tp + fp, 1) if costs is None else self.profit(costs)
        best = int(np.where(allowed, merit, -np.inf).argmax())
        total = self.outcomes[best].sum().item()
        chosen = {
            "threshold": float(self.thresholds[best]),
            "min_recall": min_recall,
            "precision": ratio(float(tp[best]), float(tp[best] + fp[best])),
            "recall": ratio(float(tp[best]), float(tp[best] + fn[best])),
            "predicted_positive": float(tp[best] + fp[best]) / total,
            "confusion": self.outcomes[best].reshape(2, 2).tolist(),
        }
        if costs is None:
            return chosen
        values, shares = _values(costs), np.array([fp[-1], tp[-1]]) / total
        return chosen | {
            "costs": dict(zip(OUTCOMES, values.tolist(), strict=True)),
            "expected_value": float(merit[best]),
            "total_value": float(self.outcomes[best] @ values),
            "value_if_all_negative": float(shares @ values[::2]),
            "value_if_all_positive": float(shares @ values[1::2]),
        }


def check_goal(costs: Mapping[str, float] | None, min_recall: float | None) -> None:
    """Refuse a mistake before any rows are read."""
    if costs is not None:
        _values(costs)
    if min_recall is not None and not 0 <= min_recall <= 1:
        raise StreamclfError(f"--min-recall is {min_recall}; it must be from 0 to 1.")


def _values(costs: Mapping[str, float]) -> np.ndarray:
    for name, value in costs.items():
        if name not in OUTCOMES:
            raise StreamclfError(f"--costs has no outcome {name!r}. Name them as in {COSTS_EXAMPLE}.")
        if not isinstance(value, Real) or not math.fabs(value) <= _LARGEST_VALUE:
            raise StreamclfError(f"--costs gives {name} the value {value!r}; it must be a finite number.")
    tn, fp, fn, tp = values = np.array([costs.get(name, 0) for name in OUTCOMES], np.float64)
    if tp <= fn and tn <= fp:
        raise StreamclfError(
            "With these --costs a right decision is never worth more than a wrong one. "
            f"Give gains as positive and losses as negative, as in {COSTS_EXAMPLE}."
        )
    return values
