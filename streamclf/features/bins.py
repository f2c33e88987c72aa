"""Numbers as learners want them: a fine bin for trees, a coarse level for tokens and a standard score."""

from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.jit import inlined, kernel
from streamclf.simd import LANES, count_at_most, load, splat

BINS = 256  # Bin 0 is for a missing value.
LEVELS = 24
SCORE_LIMIT = 5.0
_GROUP = 2 * LANES  # A value is placed among so many groups of edges, then among the edges of its group.


@dataclass(frozen=True)
class Bins:
    edges: np.ndarray  # float32 (columns, BINS); bin b holds values from edges[b] up to edges[b + 1]
    levels: np.ndarray  # uint8 (columns, BINS); the level of each bin
    scales: np.ndarray  # float32 (columns, 2); centre, and one over the spread

    @staticmethod
    def fit(numbers: np.ndarray) -> "Bins":
        """Cut each column of a sample at its quantiles."""
        columns = numbers.shape[1]
        edges = np.full((columns, BINS), np.nan, np.float32)  # No value reaches an edge that is NaN.
        edges[:, :2] = -np.inf
        levels = np.zeros((columns, BINS), np.uint8)
        scales = np.zeros((columns, 2), np.float32)
        for column, values in enumerate(numbers.T):
            values = np.sort(values[np.isfinite(values)])
            if len(values) == 0:
                continue
            cuts = _cuts(values, BINS - 1)
            edges[column, 2 : 2 + len(cuts)] = cuts
            levels[column, 1:] = 1 + np.searchsorted(_cuts(values, LEVELS), edges[column, 1:], side="right")
            tail = len(values) // 200
            bulk = values[tail : len(values) - tail].astype(np.float64)
            spread = bulk.std() or values.std(dtype=np.float64)
            scales[column] = bulk.mean(), 1 / spread if spread > 1e-30 else 0
        return Bins(edges, levels, scales)

    def standardising(self, numbers: np.ndarray) -> "Bins":
        """With the plain mean and standard deviation of a sample, tails and all."""
        scales = self.scales.copy()
        for column, values in enumerate(numbers.T):
            values = values[np.isfinite(values)].astype(np.float64)
            if len(values) and values.std() > 1e-30:
                scales[column] = values.mean(), 1 / values.std()
        return Bins(self.edges, self.levels, scales)

    def transform(self, numbers: np.ndarray, limit: float = SCORE_LIMIT) -> tuple[np.ndarray, np.ndarray]:
        """Return the bins (uint8) and the clipped standard scores (float32, 0 where missing)."""
        bins = np.empty(numbers.shape, np.uint8)
        scores = np.empty(numbers.shape, np.float32)
        if numbers.size:
            _transform(
                numbers,
                self.edges[:, ::_GROUP].copy(),
                self.edges,
                self.scales,
                np.float32(limit),
                bins,
                scores,
            )
        return bins, scores

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], columns: int) -> "Bins":
        return Bins(
            modelfile.take(arrays, "edges", np.float32, (columns, BINS)),
            modelfile.take(arrays, "levels", np.uint8, (columns, BINS)),
            modelfile.take(arrays, "scales", np.float32, (columns, 2)),
        )


def _cuts(values: np.ndarray, groups: int) -> np.ndarray:
    """Where sorted `values` are cut into at most `groups` groups: midway between neighbours that differ."""
    starts = 1 + np.flatnonzero(values[1:] != values[:-1])
    if len(starts) >= groups:
        # Spaced half by rows and half by distinct values, so that one common value cannot use the cuts up.
        position = starts / len(values) + np.arange(1, len(starts) + 1) / len(starts)
        chosen = np.searchsorted(position, np.arange(1, groups) * position[-1] / groups)
        starts = starts[chosen[np.diff(chosen, prepend=-1) > 0]]
    below, above = values[starts - 1], values[starts]
    return np.maximum(below / 2 + above / 2, np.nextafter(below, above))


@inlined
def _last_reached(edges: np.ndarray, first: int, value: np.float32) -> int:
    """The place of the last edge that `value` reaches in the group from `first`, or 0 if it is NaN."""
    reached = count_at_most(load(edges, first), splat(value))
    return max(reached + count_at_most(load(edges, first + LANES), splat(value)) - 1, 0)


@kernel
def _transform(
    numbers: np.ndarray,
    coarse_edges: np.ndarray,
    edges: np.ndarray,
    scales: np.ndarray,
    limit: np.float32,
    bins: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(numbers.shape[0]):
        for column in range(numbers.shape[1]):
            value = numbers[row, column]
            group = _GROUP * _last_reached(coarse_edges, column * _GROUP, value)
            bins[row, column] = group + _last_reached(edges, column * BINS + group, value)
            score = (value - scales[column, 0]) * scales[column, 1]
            scores[row, column] = min(max(score, -limit), limit) if score == score else 0
