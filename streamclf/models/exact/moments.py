"""Each class's weight, mean and scatter, merged by the update of Chan, Golub and LeVeque, which is stable."""

from dataclasses import dataclass

import numpy as np

from streamclf.models.exact.contract import Terms


@dataclass(frozen=True)
class Moments:
    weights: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, terms)
    scatters: np.ndarray  # (classes, terms, terms); weighted sums of the deviations' products

    @staticmethod
    def of(classes: int, rows: Terms) -> "Moments":
        terms = rows.x.shape[1]
        moments = Moments(np.zeros(classes), np.zeros((classes, terms)), np.zeros((classes, terms, terms)))
        for k in np.flatnonzero(np.bincount(rows.y)):
            own = np.flatnonzero(rows.y == k)
            x, weight = (
                rows.x.take(own, axis=0),
                np.ones(len(own)) if rows.weight is None else rows.weight[own],
            )
            moments.weights[k] = weight.sum()
            if moments.weights[k]:
                origin = x[0].copy()  # So that a constant column has exactly no scatter.
                x -= origin
                offset = weight @ x / moments.weights[k]
                x -= offset
                if rows.weight is not None:
                    x *= np.sqrt(weight)[:, None]
                moments.means[k], moments.scatters[k] = origin + offset, x.T @ x
        return moments

    def __add__(self, other: "Moments") -> "Moments":
        weights = self.weights + other.weights
        share = np.divide(other.weights, weights, out=np.zeros_like(weights), where=weights > 0)
        gap = other.means - self.means
        between = (self.weights * share)[:, None, None] * gap[:, :, None] * gap[:, None, :]
        return Moments(weights, self.means + share[:, None] * gap, self.scatters + other.scatters + between)
