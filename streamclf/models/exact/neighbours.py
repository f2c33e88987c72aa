"""Exact nearest rows by Euclidean distance: a k-d tree for few terms, and blocked products for many."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streamclf.jit import vector_kernel

MOST_TREE_TERMS = 8
LEAST_TREE_ROWS = 5000  # Fewer are scanned in less time than SciPy takes to import.
QUERIES_AT_ONCE, ROWS_AT_ONCE = 256, 512  # Their float32 products stay in a core's cache.
_RUN = 64
_LARGEST_SQUARE = 1e30


def searcher(x: np.ndarray, k: int) -> Callable[[np.ndarray], np.ndarray]:
    """A function from queries to the numbers of the k rows of `x` nearest each, in no order."""
    if x.shape[1] <= MOST_TREE_TERMS and len(x) >= LEAST_TREE_ROWS:
        from scipy.spatial import KDTree

        return partial(_query, KDTree(x, leafsize=24, balanced_tree=False), k)
    return _Scan(x, k)


def _query(tree: Any, k: int, queries: np.ndarray) -> np.ndarray:
    return tree.query(queries, k)[1].reshape(len(queries), k)


class _Scan:
    """Float32 products give a lower bound on each distance. Only rows that it cannot rule out are measured.

    So the result is as exact as float64 differences, and of rows that tie the earlier ones win.
    """

    def __init__(self, x: np.ndarray, k: int) -> None:
        self._x, self._k = np.require(x, requirements=("C", "W")), k
        self._centre = np.median(x[:: len(x) // 1000 + 1], axis=0)
        self._tiles = []
        for start in range(0, len(x), ROWS_AT_ONCE):
            rough, squares = self._rough(x[start : start + ROWS_AT_ONCE])
            self._tiles.append(np.vstack([-2 * rough.T, squares], dtype=np.float32))

    def _rough(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Centred rows, and their squared lengths less all that float32 can lose."""
        centred = x - self._centre
        squares = np.einsum("ij,ij->i", centred, centred)
        huge = squares > _LARGEST_SQUARE  # These are never ruled out.
        centred[huge] = 0
        return centred, np.where(huge, -1e37, squares * (1 - (x.shape[1] + 8) * 2.0**-22) - 1e-30)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        distances = np.full((len(queries), self._k), np.inf)
        nearest = np.zeros((len(queries), self._k), np.int64)
        for start in range(0, len(queries), QUERIES_AT_ONCE):
            own = slice(start, start + QUERIES_AT_ONCE)
            some = queries[own].copy()
            rough, squares = self._rough(some)
            rough = np.column_stack([rough, np.ones(len(rough))]).astype(np.float32)
            for number, tile in enumerate(self._tiles):
                first = number * ROWS_AT_ONCE
                _offer(rough @ tile, squares, some, self._x, first, distances[own], nearest[own])
        return nearest


@vector_kernel
def _offer(
    bounds: np.ndarray,
    squares: np.ndarray,
    queries: np.ndarray,
    x: np.ndarray,
    first: int,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Update each query's max-heap, (queries, k), with the rows of `x` from `first` on.

    `bounds`, (queries, rows), plus the query's entry in `squares` is at most the squared distance.
    """
    k, rows = distances.shape[1], bounds.shape[1]
    for i in range(len(queries)):
        for start in range(0, rows, _RUN):
            limit = np.float32(distances[i, 0] - squares[i])
            if start + _RUN <= rows:
                hopeful = False
                for j in range(_RUN):
                    hopeful |= bounds[i, np.uint64(start + j)] <= limit
                if not hopeful:
                    continue
            for j in range(start, min(start + _RUN, rows)):
                if bounds[i, j] > limit:
                    continue
                distance = 0.0
                for term in range(x.shape[1]):
                    distance += (queries[i, term] - x[first + j, term]) ** 2
                if distance >= distances[i, 0]:
                    continue
                place = 0
                while 2 * place + 1 < k:
                    child = 2 * place + 1
                    if child + 1 < k:
                        left, right = distances[i, child], distances[i, child + 1]
                        if right > left or (right == left and nearest[i, child + 1] > nearest[i, child]):
                            child += 1
                    if distances[i, child] <= distance:
                        break
                    distances[i, place], nearest[i, place] = distances[i, child], nearest[i, child]
                    place = child
                distances[i, place], nearest[i, place] = distance, first + j
