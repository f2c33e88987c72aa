"""How the GLM and the SVM are fitted: Newton's method, on whitened terms, and the losses that it minimises.

The derivatives use `np.dot`: where the result is small, `@` holds the GIL however many rows there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial, reduce
from operator import add

import numpy as np

from streamclf.models.exact.contract import S, Stored, Terms
from streamclf.models.exact.moments import Moments, check_weights

_FLAT = 1e-10  # Curvature along a step, and the gain from it, per unit of weight.
_ROUNDING = 1e-13
_SETTLED = 1e-3
_SHORTENINGS = 40

SAMPLE_ROWS = 100_000
_ROWS_AT_ONCE = 8192
_UNEXPLAINED = 1e-12  # A term is aliased if earlier ones explain all but this share of its variance.
_MOST_GAIN = 100  # How much the axes may magnify a term's rounding error, if they are applied to sums.


@dataclass(frozen=True)
class Quadratic:
    """A function's value and derivatives at one point. Those of two sets of rows add up."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )

    def at(self, point: np.ndarray) -> "Quadratic":
        """This quadratic, given at zero, somewhere else."""
        pull = self.hessian @ point
        return Quadratic(self.value + point @ (self.gradient + pull / 2), self.gradient + pull, self.hessian)


Objective = Callable[[np.ndarray], Quadratic]


@dataclass(frozen=True)
class Minimum:
    point: np.ndarray
    there: Quadratic  # If converged, from one negligible step before `point`.
    steps: int
    converged: bool


def inverse(hessian: np.ndarray) -> np.ndarray:
    """A flat direction gets a large, finite value."""
    scale = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-100))
    values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
    vectors *= scale[:, None]
    return (vectors / np.maximum(values, 1e-14)) @ vectors.T


def minimise(
    objective: Objective,
    point: np.ndarray,
    tolerance: float,
    max_steps: int,
    *,
    smooth: bool = False,
    may_level_out: bool = False,
) -> Minimum:
    """Step until a step is shorter than `tolerance`. The objective is a mean over rows, in a `Basis`.

    Near a `smooth` minimum, a step that changed the Hessian by a share r is followed by one that changes it
    by about r^2, which need not be evaluated if that is negligible. An unpenalised likelihood `may_level_out`
    without ending. Each step then gains 1/e of what the last did, and the search gives up.
    """
    here, last_gain, change = objective(point), np.inf, None
    for steps in range(1, max_steps + 1):
        inverted = inverse(here.hessian)
        step = -inverted @ here.gradient
        gain, length = float(-here.gradient @ step), float(np.linalg.norm(step))
        stalled = last_gain / 10 < gain < _FLAT
        if may_level_out and stalled and gain < _FLAT * length**2:
            break
        settled = change is not None and gain < _FLAT and np.linalg.norm(inverted @ change) < _SETTLED
        if settled or length < tolerance or (stalled and gain < _ROUNDING**2 * here.value):
            return Minimum(point + step, here, steps, True)
        # A flat start can ask for a step of any length.
        share = min(1.0, 10 * (1 + float(np.linalg.norm(point))) / length)
        for _ in range(_SHORTENINGS):
            there = objective(point + share * step)
            rise = there.value - here.value
            if rise <= _ROUNDING * abs(here.value) - 1e-4 * share * gain:
                break
            share *= max(0.1, share * gain / (2 * (rise + share * gain)))  # To the parabola's lowest point.
        else:
            break
        change = there.hessian - here.hessian if smooth and share == 1 else None
        point, here, last_gain = point + share * step, there, gain
    return Minimum(point, here, steps, False)


@dataclass(frozen=True)
class Points:
    """Rows in a `Basis`."""

    z: np.ndarray  # (1 + kept terms, rows); the first coordinate is 1
    y: np.ndarray
    weight: np.ndarray  # Shares of the weight of all rows.
    count: np.ndarray | None = None  # As in `Terms`.

    def take(self, rows: slice | np.ndarray) -> "Points":
        count = None if self.count is None else self.count[rows]
        return Points(self.z[:, rows], self.y[rows], self.weight[rows], count)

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
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        return Points(z, rows.y, weight / self.weight, rows.count)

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
        self.data, self.held_rows = data, data.held_cells // (1 + len(data.terms))
        sample = data.sample(min(SAMPLE_ROWS, self.held_rows))
        self.basis = Basis(_central_row(sample, axes), axes, weight)
        points = self.basis.points(sample)
        self.whole = len(sample) == data.rows  # The sample is all of the rows.
        self.sample = Points(points.z, points.y, points.weight / (points.weight.sum() or 1), points.count)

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


class Second(Enum):
    """What takes the Hessian's place."""

    HESSIAN = auto()
    SCORES = auto()  # The sum of each row's gradient times itself: the filling of a sandwich estimate.
    NOTHING = auto()


def signs(positive: int, rows: Points) -> np.ndarray:
    return (rows.y == positive) * 2.0 - 1


def soft_hinge(
    positive: int, margin: float, smoothing: float, second: Second, point: np.ndarray, rows: Points
) -> Quadratic:
    """s log(1 + exp((margin - y score) / s)), of one class against the rest.

    With margin 0 and s = 1 it is the log loss. With margin 1 it tends to the hinge as s shrinks.
    """
    sign = signs(positive, rows)
    short = (margin - sign * (point @ rows.z)) / smoothing
    odds = np.exp(-np.minimum(np.abs(short), 200))  # Beyond, products would be slow denormal numbers.
    likelier = 1 / (1 + odds)
    value = smoothing * rows.weight @ (np.maximum(short, 0) + np.log1p(odds))
    slope = -sign * rows.weight * likelier * np.maximum(odds, short > 0)
    gradient = np.dot(rows.z, slope)
    if second is Second.NOTHING:
        return Quadratic(value, gradient, np.zeros(()))
    if rows.count is not None:  # Each trial has a score of its own.
        slope /= np.sqrt(rows.count)
    root = slope if second is Second.SCORES else likelier * np.sqrt(rows.weight * odds / smoothing)
    scaled = rows.z * root
    return Quadratic(value, gradient, np.dot(scaled, scaled.T))


def multinomial(second: Second, point: np.ndarray, rows: Points) -> Quadratic:
    """The log loss. `point` has the coefficients of each class but the first, one after another."""
    width, own = len(rows.z), (rows.y, np.arange(len(rows.y)))
    scores = np.pad(point.reshape(-1, width) @ rows.z, ((1, 0), (0, 0)))
    scores -= scores.max(axis=0)
    odds = np.exp(np.maximum(scores, -200))
    total = odds.sum(axis=0)
    value, p = rows.weight @ (np.log(total) - scores[own]), odds / total
    slope = p.copy()
    slope[own] -= 1
    p, slope = p[1:], slope[1:] * rows.weight
    gradient = np.dot(slope, rows.z.T).ravel()
    if second is Second.NOTHING:
        return Quadratic(value, gradient, np.zeros(()))
    blocks = np.empty((len(p), width, len(p), width))
    for j, k in zip(*np.triu_indices(len(p)), strict=True):
        factor = slope[j] * slope[k] if second is Second.SCORES else rows.weight * p[j] * ((j == k) - p[k])
        blocks[j, :, k] = blocks[k, :, j] = np.dot(rows.z * factor, rows.z.T)
    return Quadratic(value, gradient, blocks.reshape(len(point), -1))
