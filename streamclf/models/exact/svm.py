"""The linear support vector machine: |w|^2 / 2 + C sum(weight * hinge), with a free intercept.

Newton's method follows a smoothed hinge as the smoothing shrinks. On many rows, only those near the margin
take part: the loss of any other is linear, or zero, as long as it stays on its side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from streamclf.models.exact.contract import ExactParameters, Stored
from streamclf.models.exact.newton import (
    Minimum,
    Points,
    Problem,
    Quadratic,
    Second,
    minimise,
    signs,
    soft_hinge,
)
from streamclf.models.exact.planes import Planes, term_names
from streamclf.models.parameters import parameter

_SMOOTHINGS = [4.0**-k for k in range(10)]  # Down to 4e-6.
_ROUGH = 3  # How many of them are enough for a start.
# Where the rows near the margin do not settle it, these take a pass a step. They end at 2e-4.
_STREAMED = (_SMOOTHINGS[2:4], _SMOOTHINGS[4:7])
_ROUNDS = 6
_GAP = 1e-9  # The share of the objective by which the result may miss the minimum.

Reduce = Callable[[Callable[[Points], Quadratic]], Quadratic]


@dataclass(frozen=True)
class SVMParameters(ExactParameters):
    has_probabilities: ClassVar[bool] = False

    C: float = parameter(1.0, "Weight of the hinge loss against the L2 penalty.", 1e-12, 1e12)

    def fit(self, data: Stored) -> tuple[Planes, dict[str, Any]]:
        problem, classes = Problem(data, self.C), len(data.classes)
        penalty, first = problem.basis.penalty(self.C, np.eye(1)), int(classes == 2)
        minima = [_solve(problem, penalty, positive) for positive in range(first, classes)]
        estimates = np.array([found.point for found in minima]) @ problem.basis.to_terms().T
        rows = zip(term_names(data, data.classes[first:]), estimates.ravel().tolist(), strict=True)
        return Planes.of(estimates, classes), {
            "coefficients": [{**names, "estimate": estimate} for names, estimate in rows],
            "converged": all(found.converged for found in minima),
        }

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Planes:
        return Planes.restore(arrays, terms, classes)


def _solve(problem: Problem, penalty: Quadratic, positive: int) -> Minimum:
    zero = np.zeros_like(penalty.gradient)
    if problem.whole:
        return _follow(problem.reduce, penalty, positive, zero, _SMOOTHINGS)
    found = _follow(problem.sample.reduce, penalty, positive, zero, _SMOOTHINGS[:_ROUGH])
    for smoothings in _STREAMED:
        if exact := _near_margin(problem, penalty, positive, found.point):
            return exact
        found = _follow(problem.reduce, penalty, positive, found.point, smoothings)
    return _near_margin(problem, penalty, positive, found.point) or found


def _follow(
    reduce: Reduce, rest: Quadratic, positive: int, point: np.ndarray, smoothings: list[float]
) -> Minimum:
    """Minimise the rows' loss plus `rest` at each smoothing in turn."""

    def objective(smoothing: float, point: np.ndarray) -> Quadratic:
        total = reduce(partial(soft_hinge, positive, 1, smoothing, Second.HESSIAN, point)) + rest.at(point)
        total.hessian[0, 0] += 1e-10  # With no row on the margin, a range of intercepts is as good.
        return total

    found: list[Minimum] = []
    for smoothing in smoothings:
        if len(found) > 1:  # The minimum moves nearly in proportion to the smoothing.
            point = point + (point - found[-2].point) / 4
        found.append(minimise(partial(objective, smoothing), point, smoothing / 20, 200))
        point = found[-1].point
    return found[-1]


@dataclass(frozen=True)
class _Split:
    """Rows, by where they lie against the margin of one plane."""

    loss: float  # Of them all.
    inside: Quadratic  # The loss of those well inside the margin, which is linear.
    near: tuple[Points, ...]  # Emptied once `room` is overdrawn.
    count: int
    room: int

    @staticmethod
    def of(positive: int, point: np.ndarray, band: float, room: int, rows: Points) -> "_Split":
        sign = signs(positive, rows)
        short = 1 - sign * (point @ rows.z)
        weight, near = rows.weight * (short > band), rows.take(np.flatnonzero(np.abs(short) <= band))
        inside = Quadratic(weight.sum(), -(rows.z @ (sign * weight)), np.zeros(()))
        return _Split(rows.weight @ np.maximum(short, 0), inside, (near,), len(near.y), room)

    def __add__(self, other: "_Split") -> "_Split":
        count = self.count + other.count
        near = self.near + other.near if count <= self.room else ()
        return _Split(self.loss + other.loss, self.inside + other.inside, near, count, self.room)


def _near_margin(problem: Problem, penalty: Quadratic, positive: int, point: np.ndarray) -> Minimum | None:
    """Solve on the rows near the margin, a pass a round. Gives up if too many lie there, or it strays.

    With the other rows held to their sides the loss is a lower bound, so a minimum at which it equals the
    true loss is the true minimum.
    """
    sample, room = problem.sample, problem.held_rows
    distances = np.abs(1 - signs(positive, sample) * (point @ sample.z))
    band = float(np.quantile(distances, min(1, 0.7 * room / problem.data.rows)))
    found, bound, best = None, 0.0, np.inf
    for _ in range(_ROUNDS):
        split = problem.reduce(partial(_Split.of, positive, point, band, room))
        value = split.loss + penalty.at(point).value
        if found and found.converged and split.loss - bound <= _GAP * value:
            return found
        if not 0 < split.count <= room or value > best:
            break
        near = Points(
            *(np.hstack([vars(part)[name] for part in split.near]) for name in ("z", "y", "weight"))
        )
        smoothings = [each for each in _SMOOTHINGS[:-3] if each < band / 10] + _SMOOTHINGS[-3:]
        found = _follow(near.reduce, penalty + split.inside, positive, point, smoothings)
        band = min(band, max(band / 4, 10 * float(np.linalg.norm(found.point - point))))
        point, best = found.point, value
        short = 1 - signs(positive, near) * (point @ near.z)
        bound = near.weight @ np.maximum(short, 0) + split.inside.value + split.inside.gradient @ point
    return None
