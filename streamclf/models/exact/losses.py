"""The losses of some rows, with their derivatives by the coefficients.

The derivatives use `np.dot`: where the result is small, `@` holds the GIL however many rows there are.
"""

from enum import Enum, auto

import numpy as np

from streamclf.models.exact.basis import Points
from streamclf.models.exact.newton import Quadratic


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
