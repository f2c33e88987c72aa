"""Newton's method with step control, for the convex objectives of the GLM and the SVM."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_FLAT = 1e-10  # Curvature along a step, and the gain from it, per unit of weight.
_ROUNDING = 1e-13
_SETTLED = 1e-3
_SHORTENINGS = 40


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
