"""The mean of a difference that is measured row by row, and its confidence interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

Z_95 = 1.959963984540054
_CLUSTERS = 1024  # Groups are hashed into so many. Sums of independent groups are independent too.


@dataclass(frozen=True, eq=False)
class PairedDifference:
    """A summary that adds up. Weights are taken as sampling weights.

    The independent draws are the rows, or their groups if they have any.
    """

    sums: np.ndarray  # The `_sums` of the rows that have no group.
    clusters: np.ndarray  # (2, _CLUSTERS): sums of w and w d over the others. (2, 1) zeros if there are none.

    @classmethod
    def of(
        cls, difference: np.ndarray, weight: np.ndarray | None = None, group: np.ndarray | None = None
    ) -> "PairedDifference":
        """`group` holds hashes, and 0 for a row that has none."""
        w = np.ones(len(difference)) if weight is None else weight.astype(np.float64)
        wd = w * difference
        if group is None:
            return cls(_sums(w, wd), np.zeros((2, 1)))
        alone = group == 0
        clusters = [np.bincount(group % _CLUSTERS, term * ~alone, _CLUSTERS) for term in (w, wd)]
        return cls(_sums(w[alone], wd[alone]), np.array(clusters))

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


def _sums(w: np.ndarray, wd: np.ndarray) -> np.ndarray:
    """Of 1, w, w d, w^2, w^2 d and w^2 d^2, over the draws whose weight w is above 0."""
    return np.array([term.sum() for term in (w > 0, w, wd, w * w, w * wd, wd * wd)], np.float64)
