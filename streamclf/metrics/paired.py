"""The mean of a difference that is measured row by row, and its confidence interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

Z_95 = 1.959963984540054


@dataclass(frozen=True, eq=False)
class PairedDifference:
    """A summary that adds up. Rows are taken as independent draws, and weights as sampling weights."""

    sums: np.ndarray  # Of 1, w, w d, w^2, w^2 d and w^2 d^2, over the rows whose weight w is above 0.

    @classmethod
    def of(cls, difference: np.ndarray, weight: np.ndarray | None = None) -> "PairedDifference":
        w = np.ones(len(difference)) if weight is None else weight.astype(np.float64)
        wd = w * difference
        return cls(np.array([term.sum() for term in (w > 0, w, wd, w * w, w * wd, wd * wd)], np.float64))

    def __add__(self, other: "PairedDifference") -> "PairedDifference":
        return PairedDifference(self.sums + other.sums)

    def report(self) -> dict[str, Any]:
        """The mean, and the ends of its 95% interval."""
        rows, w, wd, ww, wwd, wwdd = self.sums.tolist()
        mean = wd / w if w else None
        if mean is None or rows < 2:
            return {"difference": mean, "low": None, "high": None}
        scatter = max(0.0, wwdd - 2 * mean * wwd + mean * mean * ww)
        reach = Z_95 * math.sqrt(scatter * rows / (rows - 1)) / w
        return {"difference": mean, "low": mean - reach, "high": mean + reach}
