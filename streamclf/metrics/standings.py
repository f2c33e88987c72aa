"""Several models measured on the same rows, and their paired differences with confidence intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from streamclf.metrics.loss import row_losses
from streamclf.metrics.scores import BinaryScores, ClassScores

Z_95 = 1.959963984540054
_CLUSTERS = 1024  # Groups are hashed into so many. Sums of independent groups are independent too.


@dataclass(frozen=True)
class Outputs:
    values: np.ndarray  # (rows, classes)
    are_probabilities: bool = True

    @staticmethod
    def of_positive(probability: np.ndarray) -> "Outputs":
        return Outputs(np.column_stack([1 - probability, probability]))

    def take(self, rows: np.ndarray) -> "Outputs":
        return replace(self, values=self.values.take(rows, axis=0))


@dataclass(frozen=True, eq=False)
class Standings:
    """A summary that adds up: each model's scores, and the difference in log loss of each pair."""

    rows: int
    scores: dict[str, Any]  # BinaryScores for two classes with probabilities, and otherwise ClassScores.
    differences: dict[tuple[str, str], "PairedDifference"]  # The first's loss less the second's.

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        outputs: Mapping[str, Outputs],
        weight: np.ndarray | None,
        threshold: float,
        group: np.ndarray | None = None,
        count: np.ndarray | None = None,
    ) -> "Standings":
        """`count` is the number of rows that each stands for, which `weight` includes."""
        scores = {
            name: BinaryScores.of(y, np.ascontiguousarray(each.values[:, 1]), weight, threshold)
            if each.are_probabilities and each.values.shape[1] == 2
            else ClassScores.of(y, each.values, weight, each.are_probabilities)
            for name, each in outputs.items()
        }
        if count is not None:
            counts = np.bincount(y, count, 2).astype(np.int64)
            scores = {name: each.of_rows(counts) for name, each in scores.items()}
        names = [name for name, each in outputs.items() if each.are_probabilities]
        losses = {name: row_losses(y, outputs[name].values) for name in names if len(names) > 1}
        pairs = combinations(names, 2)
        return cls(
            len(y) if count is None else int(count.sum()),
            scores,
            {(b, a): PairedDifference.of(losses[b] - losses[a], weight, group, count) for a, b in pairs},
        )

    def __add__(self, other: "Standings") -> "Standings":
        return Standings(
            self.rows + other.rows,
            {name: each + other.scores[name] for name, each in self.scores.items()},
            {pair: each + other.differences[pair] for pair, each in self.differences.items()},
        )

    def figures(self, name: str, classes: Sequence[str]) -> dict[str, Any]:
        figures = self.scores[name].report()
        if "per_class" in figures:
            named = zip(classes, figures["per_class"], strict=True)
            figures["per_class"] = [{"class": label, **each} for label, each in named]
        return figures

    def report(self, classes: Sequence[str]) -> dict[str, Any]:
        return {
            "models": [{"model": name, **self.figures(name, classes)} for name in self.scores],
            "differences": [
                {"model": model, "against": against, **each.report()}
                for (model, against), each in self.differences.items()
            ],
        }


@dataclass(frozen=True, eq=False)
class PairedDifference:
    """A summary that adds up. Weights are taken as sampling weights.

    The independent draws are the rows, or their groups if they have any.
    """

    sums: np.ndarray  # The `_sums` of the rows that have no group.
    clusters: np.ndarray  # (2, _CLUSTERS): sums of w and w d over the others. (2, 1) zeros if there are none.

    @classmethod
    def of(
        cls,
        difference: np.ndarray,
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
        count: np.ndarray | None = None,
    ) -> "PairedDifference":
        """`group` holds hashes, and 0 for a row that has none. `count` is as for `Standings`."""
        w = np.ones(len(difference)) if weight is None else weight.astype(np.float64)
        wd = w * difference
        if group is None:
            return cls(_sums(w, wd, count), np.zeros((2, 1)))
        alone = group == 0
        clusters = [np.bincount(group % _CLUSTERS, term * ~alone, _CLUSTERS) for term in (w, wd)]
        return cls(_sums(w[alone], wd[alone], None if count is None else count[alone]), np.array(clusters))

    def __add__(self, other: "PairedDifference") -> "PairedDifference":
        return PairedDifference(self.sums + other.sums, self.clusters + other.clusters)

    def report(self) -> dict[str, Any]:
        """The mean, and the ends of its 95% interval."""
        draws, w, wd, ww, wwd, wwdd = (self.sums + _sums(*self.clusters)).tolist()
        mean = wd / w if w else None
        if mean is None or draws < 2:
            return {"difference": mean, "low": None, "high": None}
        scatter = max(0.0, wwdd - 2 * mean * wwd + mean * mean * ww)
        reach = Z_95 * math.sqrt(scatter * draws / (draws - 1)) / w
        return {"difference": mean, "low": mean - reach, "high": mean + reach}


def _sums(w: np.ndarray, wd: np.ndarray, count: np.ndarray | None = None) -> np.ndarray:
    """Of 1, w, w d, w^2, w^2 d and w^2 d^2, over the draws whose weight w is above 0."""
    draws, each, each_d = (w > 0, w, wd) if count is None else ((w > 0) * count, w / count, wd / count)
    return np.array([term.sum() for term in (draws, w, wd, each * w, each * wd, each_d * wd)], np.float64)
