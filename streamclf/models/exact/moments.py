"""Each class's weight, mean and scatter, merged by the update of Chan, Golub and LeVeque, which is stable."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import Dataset, Terms

MAX_CELLS = 8_000_000  # Classes times terms squared. Several summaries of that size are alive at once.


@dataclass(frozen=True)
class Moments:
    weights: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, terms)
    scatters: np.ndarray  # (classes, terms, terms); weighted sums of the deviations' products
    rows: np.ndarray  # int64 (classes,); those that have some weight

    @staticmethod
    def of(classes: int, rows: Terms) -> "Moments":
        terms = rows.x.shape[1]
        used = slice(None) if rows.weight is None else rows.weight > 0
        trials = None if rows.count is None else rows.count[used]
        counts = np.bincount(rows.y[used], trials, classes).astype(np.int64)
        moments = Moments(
            np.zeros(classes), np.zeros((classes, terms)), np.zeros((classes, terms, terms)), counts
        )
        for k in np.flatnonzero(counts):
            own = np.flatnonzero(rows.y == k if rows.weight is None else (rows.y == k) & (rows.weight > 0))
            x = rows.x.take(own, axis=0)
            weight = np.ones(len(own)) if rows.weight is None else rows.weight[own].astype(np.float64)
            moments.weights[k] = weight.sum()
            origin = x[0].copy()  # So that a constant column has exactly no scatter.
            x -= origin
            offset = np.dot(weight, x) / moments.weights[k]
            x -= offset
            if rows.weight is not None:
                x *= np.sqrt(weight)[:, None]
            moments.means[k], moments.scatters[k] = origin + offset, np.dot(x.T, x)  # `@` would hold the GIL.
        return moments

    def __add__(self, other: "Moments") -> "Moments":
        weights = self.weights + other.weights
        share = np.divide(other.weights, weights, out=np.zeros_like(weights), where=weights > 0)
        gap = other.means - self.means
        scatters = ((self.weights * share)[:, None] * gap)[:, :, None] * gap[:, None, :]
        scatters += self.scatters
        scatters += other.scatters
        return Moments(weights, self.means + share[:, None] * gap, scatters, self.rows + other.rows)

    def total(self) -> "Moments":
        """All the classes as one."""
        weight, origin = self.weights.sum(), self.means[self.weights.argmax()]
        mean = origin + self.weights @ (self.means - origin) / weight
        gaps = (self.means - mean) * np.sqrt(self.weights)[:, None]
        scatter = self.scatters.sum(axis=0) + gaps.T @ gaps
        return Moments(weight[None], mean[None], scatter[None], self.rows.sum()[None])

    def divisors(self, counted: bool) -> np.ndarray:
        """What turns each scatter into the n - 1 covariance.

        If the weights are `counted` as repeated rows, n is their sum, but never less than the number of rows.
        """
        n = np.maximum(np.maximum(self.rows, self.weights if counted else 0), 2)
        return self.weights * (n - 1) / n


def class_moments(data: Dataset) -> Moments:
    classes, terms = len(data.classes), len(data.terms)
    if classes * terms**2 > MAX_CELLS:
        raise StreamclfError(
            f"With {classes:,} classes this model takes up to {int((MAX_CELLS / classes) ** 0.5):,} terms, "
            f"and there are {terms:,}. Leave columns out with --drop, or use --model linear."
        )
    moments = data.reduce(partial(Moments.of, classes), "moments")
    check_weights(data, moments.weights)
    return moments


def check_any_weight(weights: np.ndarray) -> None:
    if not weights.any():
        raise StreamclfError("No row has a weight above 0: all are zero. Check the --weight column.")


def check_weights(data: Dataset, weights: np.ndarray) -> None:
    """`weights` has each class's total."""
    check_any_weight(weights)
    if not weights.all():
        raise StreamclfError(
            f"Every row of the class {data.classes[weights.argmin()]!r} has a weight of zero, so it cannot "
            "be fitted. Give it some weight, or leave its rows out."
        )
