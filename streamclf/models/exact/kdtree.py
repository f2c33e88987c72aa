"""A k-d tree whose leaves are all of one size and depth, so that NumPy builds it a level at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_SAMPLED = 16  # Of a node's rows, to find the term in which they spread most.
_CELLS_AT_ONCE = 1 << 16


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

    def homes(self, queries: np.ndarray) -> np.ndarray:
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
