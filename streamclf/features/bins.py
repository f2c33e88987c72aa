"""Numbers as learners want them: a fine bin for trees, a coarse level for tokens and a standard score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.jit import inlined, kernel, prefetch
from streamclf.simd import LANES, count_at_most, load, splat

BINS = 256  # Bin 0 is for a missing value.
LEVELS = 24
SCORE_LIMIT = 5.0
TILE_ROWS, CELLS_PER_LINE = 32, 16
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

    def transform(
        self, numbers: np.ndarray, limit: float = SCORE_LIMIT, order: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows at `order`: the bins (uint8) and clipped standard scores (float32, 0 where missing)."""
        order = np.arange(len(numbers)) if order is None else order
        bins = np.empty((len(order), numbers.shape[1]), np.uint8)
        scores = np.empty(bins.shape, np.float32)
        if bins.size:
            coarse_edges = self.edges[:, ::_GROUP].copy()
            centres, factors = np.tile(self.scales.T, TILE_ROWS)
            _transform(
                numbers, order, coarse_edges, self.edges, centres, factors, np.float32(limit), bins, scores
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
def _last_reached(low: Any, high: Any, value: Any) -> int:
    """The place of the last edge that `value` reaches in the two halves of a group."""
    return count_at_most(low, value) + count_at_most(high, value) - 1


@kernel
def _transform(
    numbers: np.ndarray,
    order: np.ndarray,
    coarse_edges: np.ndarray,
    edges: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    limit: np.float32,
    bins: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`centres` and `factors` are for each cell of a tile. A column's edges stay in cache for the tile."""
    columns, tile, reached = (
        numbers.shape[1],
        np.empty(len(centres), np.float32),
        np.empty(len(centres), np.uint8),
    )
    for first in range(0, len(order), TILE_ROWS):
        rows = min(TILE_ROWS, len(order) - first)
        own_bins, own_scores = bins[first : first + rows].ravel(), scores[first : first + rows].ravel()
        for at in range(rows):
            ahead = order[min(first + at + TILE_ROWS, len(order) - 1)] * columns
            for column in range(0, columns + CELLS_PER_LINE - 1, CELLS_PER_LINE):
                prefetch(numbers, ahead + min(column, columns - 1))
            source = np.uint64(order[first + at])
            for column in range(columns):
                tile[np.uint64(at * columns + column)] = numbers[source, column]
        # Only this loop, which has no branch once vectorised, sees missing values.
        for cell in range(rows * columns):
            value = tile[cell]
            score = (value - centres[cell]) * factors[cell]
            own_scores[cell] = min(max(score if score == score else np.float32(0), -limit), limit)
            own_bins[cell], tile[cell] = value != value, value if value == value else np.float32(-np.inf)
        for column in range(columns):
            low, high = load(coarse_edges, column * _GROUP), load(coarse_edges, column * _GROUP + LANES)
            for at in range(rows):
                own = np.uint64(at * columns + column)
                reached[own] = _GROUP * _last_reached(low, high, splat(tile[own]))
            for at in range(rows):
                own = np.uint64(at * columns + column)
                group = column * BINS + reached[own]
                reached[own] += _last_reached(
                    load(edges, group), load(edges, group + LANES), splat(tile[own])
                )
        for cell in range(rows * columns):
            own_bins[cell] = 0 if own_bins[cell] else reached[cell]
