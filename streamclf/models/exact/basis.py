"""Coordinates in which the terms are uncorrelated and of one size, and the linear model that results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import Dataset, S, Terms
from streamclf.models.exact.moments import Moments
from streamclf.models.exact.newton import Quadratic

HELD_CELLS = 1 << 22  # The most of a design matrix that stays in memory.
SAMPLE_ROWS = 100_000
_ROWS_AT_ONCE = 8192
_UNEXPLAINED = 1e-12  # A term is aliased if earlier ones explain all but this share of its variance.


@dataclass(frozen=True)
class Points:
    """Rows in a `Basis`."""

    z: np.ndarray  # (1 + kept terms, rows); the first coordinate is 1
    y: np.ndarray
    weight: np.ndarray  # Shares of the weight of all rows.

    def take(self, rows: slice | np.ndarray) -> "Points":
        return Points(self.z[:, rows], self.y[rows], self.weight[rows])

    def reduce(self, summarise: Callable[["Points"], S]) -> S:
        starts = range(0, max(len(self.y), 1), _ROWS_AT_ONCE)
        return reduce(add, (summarise(self.take(slice(at, at + _ROWS_AT_ONCE))) for at in starts))


@dataclass(frozen=True)
class Basis:
    origin: np.ndarray  # (terms,)
    axes: np.ndarray  # (terms, kept terms)
    weight: float  # Of all rows.

    def points(self, rows: Terms) -> Points:
        z = np.empty((1 + self.axes.shape[1], len(rows)))
        z[0] = 1
        np.matmul(self.axes.T, (rows.x - self.origin).T, out=z[1:])
        return Points(z, rows.y, (np.ones(len(rows)) if rows.weight is None else rows.weight) / self.weight)

    def summarise(self, summarise: Callable[[Points], S], rows: Terms) -> S:
        return summarise(self.points(rows))

    def to_terms(self) -> np.ndarray:
        """The matrix that takes a point to the intercept and the terms' coefficients."""
        return np.block([[1, -self.origin @ self.axes], [np.zeros((len(self.axes), 1)), self.axes]])

    def penalty(self, C: float | None, mixing: np.ndarray) -> Quadratic:
        """|coefficients|^2 / 2C per unit of weight. `mixing` ties several classes' coefficients together."""
        ridge = np.pad(self.axes.T @ self.axes, (1, 0)) / (C * self.weight if C else np.inf)
        return Quadratic(0.0, np.zeros(len(mixing) * len(ridge)), np.kron(mixing, ridge))


class Problem:
    """A data set in its basis. Making one takes a pass over the rows."""

    def __init__(self, data: Dataset, C: float | None) -> None:
        moments = data.reduce(partial(Moments.of, len(data.classes)), "scaling")
        if not moments.weights.all():
            empty = data.classes[moments.weights.argmin()]
            raise StreamclfError(
                f"Every row of the class {empty!r} has zero weight. Check the --weight column."
            )
        weight = float(moments.weights.sum())
        gaps = moments.means - moments.means[0]  # Exactly 0 for a constant column.
        gaps -= moments.weights @ gaps / weight
        covariance = (moments.scatters.sum(axis=0) + (gaps.T * moments.weights) @ gaps) / weight
        variance = np.diag(covariance)
        axes, kept = _whitening(covariance)
        self.aliased = {int(k): "collinear" if variance[k] else "constant" for k in np.flatnonzero(~kept)}
        if C:  # A penalty shares the effect out among collinear terms, so all of them stay.
            axes, _ = _whitening(covariance + np.diag(1 / (C * weight) + 100 * _UNEXPLAINED * variance))
            axes[variance == 0] = 0
            axes = axes[:, variance > 0]
        self.data, self.held_rows = data, HELD_CELLS // (1 + len(data.terms))
        sample = data.sample(min(SAMPLE_ROWS, self.held_rows))
        self.basis = Basis(_central_row(sample, axes), axes, weight)
        points = self.basis.points(sample)
        self.whole = len(sample) == data.rows  # The sample is all of the rows.
        self.sample = Points(points.z, points.y, points.weight / (points.weight.sum() or 1))

    def reduce(self, summarise: Callable[[Points], S]) -> S:
        if self.whole:
            return self.sample.reduce(summarise)
        return self.data.reduce(partial(self.basis.summarise, summarise), "fitting")


def _whitening(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt in the terms' order, so that of collinear terms the last is the one left out."""
    axes, kept = np.zeros_like(covariance), np.zeros(len(covariance), bool)
    for k, variance in enumerate(np.diag(covariance)):
        shared = covariance[k, :k] @ axes[:k, :k]
        left = variance - shared @ shared
        if left > _UNEXPLAINED * variance:
            axes[: k + 1, k], kept[k] = np.append(-axes[:k, :k] @ shared, 1) / np.sqrt(left), True
    return axes[:, kept], kept


def _central_row(sample: Terms, axes: np.ndarray) -> np.ndarray:
    """Unlike the mean, no outlier drags it away; unlike the medians, it obeys the columns' linear ties."""
    x = sample.x if sample.weight is None or not sample.weight.any() else sample.x[sample.weight > 0]
    x = x[:: 1 + len(x) // 1000]
    z = (x - x[0]) @ axes
    return x[np.abs(z - np.median(z, axis=0)).sum(axis=1).argmin()].copy()


@dataclass(frozen=True)
class Planes:
    """A linear score for each class."""

    coefficients: np.ndarray  # (classes, 1 + terms); the intercept is first

    @staticmethod
    def of(coefficients: np.ndarray, classes: int) -> "Planes":
        """If there is a row too few, the first class is the reference."""
        return Planes(np.pad(coefficients, ((classes - len(coefficients), 0), (0, 0))))

    def scores(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coefficients[:, 1:].T + self.coefficients[:, 0]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"coefficients": self.coefficients}

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], terms: int, classes: int) -> "Planes":
        coefficients = modelfile.take(arrays, "coefficients", np.float64, (classes, 1 + terms))
        if not np.all(np.abs(coefficients) < 1e200):
            raise modelfile.damaged("its coefficients are not finite")
        return Planes(coefficients)


def term_names(data: Dataset, classes: tuple[str, ...]) -> list[dict[str, str]]:
    """What begins each row of a table of those classes' coefficients."""
    named = [{"class": name} if len(data.classes) > 2 else {} for name in classes]
    return [{**each, "term": term} for each in named for term in ("intercept", *data.terms)]
