"""Coordinates in which the terms are uncorrelated and of one size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from streamclf.models.exact.contract import S, Stored, Terms
from streamclf.models.exact.moments import Moments, check_weights
from streamclf.models.exact.newton import Quadratic

HELD_CELLS = 1 << 22  # The most of a design matrix that stays in memory.
SAMPLE_ROWS = 100_000
_ROWS_AT_ONCE = 8192
_UNEXPLAINED = 1e-12  # A term is aliased if earlier ones explain all but this share of its variance.
_MOST_GAIN = 100  # How much the axes may magnify a term's rounding error, if they are applied to sums.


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


Loss = Callable[[np.ndarray, Points], Quadratic]  # Of the rows at a point, in any linear coordinates.


@dataclass(frozen=True)
class Basis:
    origin: np.ndarray  # (terms,)
    axes: np.ndarray  # (terms, kept terms)
    weight: float  # Of all rows.

    def points(self, rows: Terms) -> Points:
        z = np.empty((1 + self.axes.shape[1], len(rows)))
        z[0] = 1
        np.matmul(self.axes.T, (rows.x - self.origin).T, out=z[1:])
        return self._weighed(z, rows)

    def centred(self, rows: Terms) -> Points:
        """The rows from the origin, but still along the terms' own axes."""
        z = np.empty((1 + len(self.origin), len(rows)))
        z[0] = 1
        np.subtract(rows.x.T, self.origin[:, None], out=z[1:])
        return self._weighed(z, rows)

    def _weighed(self, z: np.ndarray, rows: Terms) -> Points:
        return Points(z, rows.y, (np.ones(len(rows)) if rows.weight is None else rows.weight) / self.weight)

    def to_terms(self) -> np.ndarray:
        """The matrix that takes a point to the intercept and the terms' coefficients."""
        return np.block([[1, -self.origin @ self.axes], [np.zeros((len(self.axes), 1)), self.axes]])

    def penalty(self, C: float | None, mixing: np.ndarray) -> Quadratic:
        """|coefficients|^2 / 2C per unit of weight. `mixing` ties several classes' coefficients together."""
        ridge = np.pad(self.axes.T @ self.axes, (1, 0)) / (C * self.weight if C else np.inf)
        return Quadratic(0.0, np.zeros(len(mixing) * len(ridge)), np.kron(mixing, ridge))


class Problem:
    """A data set in its basis. Making one takes a pass over the rows."""

    def __init__(self, data: Stored, C: float | None) -> None:
        moments = data.reduce(partial(Moments.of, len(data.classes)), "scaling")
        check_weights(data, moments.weights)
        weight = float(moments.weights.sum())
        covariance = moments.total().scatters[0] / weight
        variance = np.diag(covariance)
        axes, kept = _whitening(covariance)
        self.aliased = {int(k): "collinear" if variance[k] else "constant" for k in np.flatnonzero(~kept)}
        if C:  # A penalty shares the effect out among collinear terms, so all of them stay.
            axes, _ = _whitening(covariance + np.diag(1 / (C * weight) + 100 * _UNEXPLAINED * variance))
            axes[variance == 0] = 0
            axes = axes[:, variance > 0]
        self._well_conditioned = np.all(np.sqrt(variance) @ np.abs(axes) < _MOST_GAIN)
        self.data, self.held_rows = data, HELD_CELLS // (1 + len(data.terms))
        sample = data.sample(min(SAMPLE_ROWS, self.held_rows))
        self.basis = Basis(_central_row(sample, axes), axes, weight)
        points = self.basis.points(sample)
        self.whole = len(sample) == data.rows  # The sample is all of the rows.
        self.sample = Points(points.z, points.y, points.weight / (points.weight.sum() or 1))

    def reduce(self, summarise: Callable[[Points], S]) -> S:
        if self.whole:
            return self.sample.reduce(summarise)
        return self.data.reduce(partial(_of_terms, self.basis.points, summarise), "fitting")

    def loss(self, loss: Loss, point: np.ndarray) -> Quadratic:
        """Turning each row to the axes costs more than its loss, so the sum is turned if that is as exact."""
        if self.whole or not self._well_conditioned:
            return self.reduce(partial(loss, point))
        turn = np.pad(self.basis.axes, (1, 0))
        turn[0, 0] = 1
        turn = np.kron(np.eye(len(point) // turn.shape[1]), turn)
        total = self.data.reduce(
            partial(_of_terms, self.basis.centred, partial(loss, turn @ point)), "fitting"
        )
        hessian = turn.T @ total.hessian @ turn if total.hessian.ndim else total.hessian
        return Quadratic(total.value, total.gradient @ turn, hessian)


def _of_terms(place: Callable[[Terms], Points], summarise: Callable[[Points], S], rows: Terms) -> S:
    return summarise(place(rows))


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
