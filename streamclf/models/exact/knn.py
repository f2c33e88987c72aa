"""k nearest neighbours by Euclidean distance. A class's probability is its share of the neighbours' weight.

Queries that lie close together walk a k-d tree as a group, a query to a lane. The tree's boxes rule out whole
leaves, which is what counts with few terms. In a leaf, float32 products give a lower bound on each distance,
which is what counts with many. Only the rows that are left are measured, so the result is as exact as float64
differences. Of rows that tie, the earlier ones win.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.jit import borrowed, inlined, kernel
from streamclf.models.exact.contract import Dataset, ExactParameters, Fitted
from streamclf.models.exact.kept import check_kept, keep_rows, restore_rows
from streamclf.models.parameters import parameter
from streamclf.simd import LANES, count_at_most, load, splat, store

MAX_ROWS = 1_000_000
NEIGHBOURS_AT_ONCE = 1 << 19
_LEAST_SHARE = 1e-15  # Its logarithm is the score of a class with no votes.

_SAMPLED = 16  # Of a node's rows, to find the term in which they spread most.
_CELLS_AT_ONCE = 1 << 16

_GROUP, _BLOCK = 2 * LANES, 4  # Queries and rows at once. Their products fill eight registers.
_LEAF_ROWS_PER_TERM = 12  # With more terms a box costs more to test, and rules out less.
_LARGEST_SQUARE = 1e30


@dataclass(frozen=True)
class Neighbours:
    x: np.ndarray  # (rows, terms)
    y: np.ndarray  # int16 (rows,)
    weight: np.ndarray  # (rows,); positive
    k: int
    classes: int

    @cached_property
    def _search(self) -> "Search":
        return Search(self.x, self.k)

    def scores(self, x: np.ndarray) -> np.ndarray:
        votes = np.empty((len(x), self.classes))
        size = max(1, NEIGHBOURS_AT_ONCE // self.k)
        for start in range(0, len(x), size):
            own = votes[start : start + size]
            nearest = self._search.nearest(x[start : start + size])
            cells = self.y[nearest] + self.classes * np.arange(len(own))[:, None]
            own[:] = np.bincount(cells.ravel(), self.weight[nearest].ravel(), own.size).reshape(own.shape)
        return np.log(np.maximum(votes / votes.sum(axis=1, keepdims=True), _LEAST_SHARE))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"x": self.x, "y": self.y, "weight": self.weight}


@dataclass(frozen=True)
class KNNParameters(ExactParameters):
    reads_once: ClassVar[bool] = True

    k: int = parameter(5, "How many of the nearest training rows vote.", 1, MAX_ROWS)

    def check_size(self, rows: int, terms: int) -> None:
        check_kept("knn", MAX_ROWS, rows, terms)

    def fit(self, data: Dataset) -> tuple[Fitted, dict[str, Any]]:
        x, y, weight = keep_rows(data, self.check_size)
        if self.k > len(x):
            raise StreamclfError(
                f"Parameter k is {self.k:,}, but only {len(x):,} training rows can vote. Lower it with -p k."
            )
        return Neighbours(x, y, weight, self.k, len(data.classes)), {"kept_rows": len(x)}

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        x, y, weight = restore_rows(arrays, terms, classes)
        if self.k > len(x):
            raise modelfile.damaged("it has fewer rows than neighbours")
        return Neighbours(x, y, weight, self.k, classes)


@dataclass(frozen=True)
class KDTree:
    """The root is node 1, node n has the children 2n and 2n + 1, and the later half are the leaves."""

    members: np.ndarray  # int64 (leaves, size); the rows' numbers, filled up with numbers past the last row
    terms: np.ndarray  # int64 (leaves,); the term by which each inner node divides its rows
    cuts: np.ndarray  # (leaves,); the least value that it sends to its second child
    boxes: np.ndarray  # (2 * leaves, 2, terms); the least and the greatest values under each node
    firsts: np.ndarray  # int64 (2 * leaves,); the earliest row under each node

    @staticmethod
    def of(x: np.ndarray, least: int, multiple: int) -> "KDTree":
        """A leaf holds a `multiple` of rows, and at `least` so many if `x` does."""
        leaves = 1 << max((len(x) // least).bit_length() - 1, 0)
        members = np.arange(leaves * multiple * math.ceil(len(x) / leaves / multiple))[None]
        terms, cuts = np.zeros(leaves, np.int64), np.zeros(leaves)
        while len(members) < leaves:
            level, half = slice(len(members), 2 * len(members)), members.shape[1] // 2
            rows = members % len(x)
            terms[level] = x[rows[:, :: max(2 * half // _SAMPLED, 1)]].var(axis=1).argmax(axis=1)
            values = x.take(rows * x.shape[1] + terms[level, None])
            order = np.argpartition(values, half, axis=1)
            cuts[level] = values[np.arange(len(order)), order[:, half]]
            members = np.take_along_axis(members, order, axis=1).reshape(-1, half)
        ends = [(rows.min(axis=1), rows.max(axis=1)) for rows in by_leaf(x, members)]
        lows, highs = map(np.concatenate, zip(*ends, strict=True))
        boxes = np.stack([_by_node(np.minimum, lows), _by_node(np.maximum, highs)], axis=1)
        return KDTree(members, terms, cuts, boxes, _by_node(np.minimum, members.min(axis=1)))

    def leaves_of(self, queries: np.ndarray) -> np.ndarray:
        """The node of the leaf in which each query falls."""
        nodes, each = np.ones(len(queries), np.int64), np.arange(len(queries))
        for _ in range(len(self.members).bit_length() - 1):
            nodes = 2 * nodes + (queries[each, self.terms[nodes]] >= self.cuts[nodes])
        return nodes


def by_leaf(x: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """The members' rows as (leaves, size, terms), a few leaves at a time, to spare a copy of them all."""
    for some in np.array_split(members, min(len(members), 1 + x.size // _CELLS_AT_ONCE)):
        yield x.take(some, axis=0, mode="wrap")


def _by_node(combine: np.ufunc, leaves: np.ndarray) -> np.ndarray:
    """From a value for each leaf to one for each node. Node 0 is not used."""
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])


class Search:
    def __init__(self, x: np.ndarray, k: int) -> None:
        self._x, self._k = np.require(x, requirements=("C", "W")), k
        self._centre = np.median(x[:: len(x) // 1000 + 1], axis=0)
        self._tree = KDTree.of(self._x, max(_LEAF_ROWS_PER_TERM * x.shape[1], 2 * k), _BLOCK)
        approximate = (
            self._approximate(some.reshape(-1, x.shape[1])) for some in by_leaf(x, self._tree.members)
        )
        self._blocks = np.concatenate([_interleaved(np.column_stack(each), _BLOCK) for each in approximate])
        # Some members only fill up a leaf, and NaN is within no limit.
        self._blocks[:, -1][self._tree.members.reshape(-1, _BLOCK) >= len(x)] = np.nan

    def _approximate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In float32: centred rows, and their squared lengths less all that rounding can lose."""
        centred = x - self._centre
        squares = np.einsum("ij,ij->i", centred, centred)
        huge = squares > _LARGEST_SQUARE  # These are never ruled out.
        centred[huge] = 0
        squares = np.where(huge, -1e37, squares * (1 - (x.shape[1] + 8) * 2.0**-22) - 1e-30)
        return centred.astype(np.float32), squares.astype(np.float32)

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The numbers of the k rows nearest each query, in no order."""
        tree, query_leaves = self._tree, self._tree.leaves_of(queries)
        order = np.argsort(query_leaves, kind="stable")
        queries = queries[order]
        approximate, squares = self._approximate(queries)
        factors = np.column_stack([-2 * approximate, np.ones_like(squares)])
        distances = np.full((len(queries), self._k), np.inf)
        nearest = np.zeros(distances.shape, np.int64)
        rows = self._x, self._blocks, tree.members, tree.boxes, tree.firsts
        groups = _interleaved(queries, _GROUP), _interleaved(factors, _GROUP), squares, query_leaves[order]
        _walk(*rows, *groups, distances, nearest)
        return nearest[np.argsort(order)]


def _interleaved(values: np.ndarray, count: int) -> np.ndarray:
    """From (rows, terms) to (rows / count, terms, count), filled up with zeros."""
    filled = np.pad(values, ((0, -len(values) % count), (0, 0)))
    return filled.reshape(-1, count, values.shape[1]).transpose(0, 2, 1).copy()


@kernel
def _walk(
    x: np.ndarray,
    blocks: np.ndarray,
    members: np.ndarray,
    boxes: np.ndarray,
    firsts: np.ndarray,
    queries: np.ndarray,
    factors: np.ndarray,
    squares: np.ndarray,
    query_leaves: np.ndarray,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Fill each query's max-heap, (queries, k), of squared `distances` and the `nearest` rows' numbers.

    `blocks` is (members / 4, terms + 1, 4) and `factors` (groups, terms + 1, lanes). A row's product with a
    query, plus the query's entry in `squares`, is at most their squared distance.
    """
    blocks, boxes, queries, factors = borrowed(blocks), borrowed(boxes), borrowed(queries), borrowed(factors)
    distances, nearest, (leaves, size) = borrowed(distances), borrowed(nearest), members.shape
    visitor, stack = np.full(2 * leaves, -1), np.empty(64 + _GROUP, np.int64)
    gaps, limits = np.empty(_GROUP), np.empty(_GROUP, np.float32)
    bounds = np.empty((_BLOCK, _GROUP), np.float32)
    for group in range(len(queries)):
        first, own, own_factors = group * _GROUP, queries[group], factors[group]
        count = min(_GROUP, len(query_leaves) - first)
        for lane in range(_GROUP):
            limits[lane] = np.inf if lane < count else -np.inf
            stack[1 + lane] = query_leaves[first + min(lane, count - 1)]
        stack[0], height = 1, 1 + count  # The root comes last: the queries' own leaves first set limits.
        while height:
            height -= 1
            node = stack[height]
            if visitor[node] == group:
                continue
            visitor[node], reached = group, False
            _box_distances(boxes[node], own, gaps)
            for lane in range(count):
                reached |= _beats_worst(distances, nearest, first + lane, gaps[lane], firsts[node])
            if not reached:
                continue
            if node < leaves:
                stack[height], stack[height + 1], height = 2 * node + 1, 2 * node, height + 2
                continue
            for start in range(0, size, _BLOCK):
                block = blocks[((node - leaves) * size + start) // _BLOCK]
                if not _any_candidate(block, own_factors, limits, bounds):
                    continue
                for place in range(_BLOCK):
                    for lane in range(count):
                        if bounds[place, lane] <= limits[lane]:
                            query, row, distance = first + lane, members[node - leaves, start + place], 0.0
                            for term in range(x.shape[1]):
                                distance += (own[term, lane] - x[row, term]) ** 2
                            if _beats_worst(distances, nearest, query, distance, row):
                                _replace_worst(distances[query], nearest[query], distance, row)
                                limits[lane] = distances[query, 0] - squares[query]


@inlined
def _box_distances(box: np.ndarray, queries: np.ndarray, gaps: np.ndarray) -> None:
    """Summed in the same order as a distance, so that rounding never puts a box beyond a row in it."""
    for lane in range(len(gaps)):
        gaps[lane] = 0
    for term in range(len(queries)):
        low, high = box[0, term], box[1, term]
        for lane in range(len(gaps)):
            value = queries[term, lane]
            gaps[lane] += (value - min(max(value, low), high)) ** 2


@inlined
def _any_candidate(block: np.ndarray, factors: np.ndarray, limits: np.ndarray, bounds: np.ndarray) -> bool:
    """Whether any of four rows may be within a query's limit. If so, `bounds` has their products."""
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0)
    for term in range(len(factors)):
        f0, f1 = load(factors, term * _GROUP), load(factors, term * _GROUP + LANES)
        a, b, c, d = block[term, 0], block[term, 1], block[term, 2], block[term, 3]
        a0, a1, b0, b1 = a0 + f0 * a, a1 + f1 * a, b0 + f0 * b, b1 + f1 * b
        c0, c1, d0, d1 = c0 + f0 * c, c1 + f1 * c, d0 + f0 * d, d1 + f1 * d
    if not _any_within(a0, b0, c0, d0, load(limits, 0)) | _any_within(a1, b1, c1, d1, load(limits, LANES)):
        return False
    for place, products in enumerate((a0, a1, b0, b1, c0, c1, d0, d1)):
        store(bounds, place * LANES, products)
    return True


@inlined
def _any_within(a: Any, b: Any, c: Any, d: Any, limits: Any) -> bool:
    first = (count_at_most(a, limits) > 0) | (count_at_most(b, limits) > 0)
    return first | (count_at_most(c, limits) > 0) | (count_at_most(d, limits) > 0)


@inlined
def _beats_worst(distances: np.ndarray, nearest: np.ndarray, query: int, distance: float, row: int) -> bool:
    worst = distances[np.uint64(query), 0]
    return (distance < worst) | ((distance == worst) & (row < nearest[np.uint64(query), 0]))


@inlined
def _replace_worst(distances: np.ndarray, nearest: np.ndarray, distance: float, row: int) -> None:
    place, child, k = 0, 1, len(nearest)
    while child < k:
        if child + 1 < k and (distances[child], nearest[child]) < (distances[child + 1], nearest[child + 1]):
            child += 1
        if (distances[child], nearest[child]) < (distance, row):
            break
        distances[place], nearest[place] = distances[child], nearest[child]
        place, child = child, 2 * child + 1
    distances[place], nearest[place] = distance, row
