"""Trees as flat arrays, and prediction with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.jit import inlined, kernel

MAX_DEPTH = 32
MAX_COLUMNS = 1 << 23
MISSING_RIGHT = 1 << 31  # Such a node takes 1 from a bin before it compares, so bin 0 wraps round to 255.
LEAF = 255  # No bin exceeds this threshold, so a leaf, which is its own left child, keeps its rows.
ROWS_TOGETHER = 64  # Rows that walk a tree in step, so that their loads overlap.
TILE_ROWS = 31 * ROWS_TOGETHER  # They stay in the cache for all the trees. A power of two would alias.


@dataclass(frozen=True)
class Trees:
    """Trees whose leaf values are summed. A row goes right when its bin exceeds the threshold.

    With several outputs, the trees serve them in turn.
    """

    nodes: np.ndarray  # uint64; left child within the tree << 32 | MISSING_RIGHT | column << 8 | threshold
    values: np.ndarray  # float32, one per node
    sizes: np.ndarray  # int64 (trees, 2); nodes, depth
    gains: np.ndarray  # (columns,); how much the splits on each column lowered the training loss

    def __len__(self) -> int:
        return len(self.sizes)

    def predict(self, bins: np.ndarray, outputs: int = 1) -> np.ndarray:
        """(rows,) for one output, or else (rows, outputs)."""
        totals = np.empty((outputs, len(bins)), np.float32)
        for start in range(0, len(bins), TILE_ROWS):
            columns = by_column(bins[start : start + TILE_ROWS])
            tile = np.zeros((outputs, columns.shape[1]), np.float32)
            self.add_to(tile, columns)
            totals[:, start : start + TILE_ROWS] = tile
        return totals[0] if outputs == 1 else totals.T

    def add_to(self, totals: np.ndarray, columns: np.ndarray) -> None:
        """Add each row's leaf values to `totals`, (outputs, rows). `columns` are the bins `by_column`."""
        add_leaves(self.nodes, self.values, self.sizes, columns, totals)

    def first(self, count: int) -> "Trees":
        nodes = self.sizes[:count, 0].sum()
        return Trees(self.nodes[:nodes], self.values[:nodes], self.sizes[:count], self.gains)

    def scaled(self, factor: float) -> "Trees":
        return Trees(self.nodes, self.values * np.float32(factor), self.sizes, self.gains)

    @staticmethod
    def constant(value: float, columns: int) -> "Trees":
        return Trees(
            np.array([LEAF], np.uint64), np.array([value], np.float32), np.array([[1, 0]]), np.zeros(columns)
        )

    @staticmethod
    def lookup(column: int, values: np.ndarray, columns: int) -> "Trees":
        """A full tree that gives `values[bin]` for each of one column's 256 bins."""
        node = np.arange(511)
        level = np.log2(node + 1).astype(np.int64)
        threshold = (2 * (node + 1 - (1 << level)) + 1) * (128 >> level) - 1
        nodes = np.where(node < 255, (2 * node + 1) << 32 | column << 8 | threshold, node << 32 | LEAF)
        leaves = np.append(np.zeros(255), values).astype(np.float32)
        return Trees(nodes.astype(np.uint64), leaves, np.array([[511, 8]]), np.zeros(columns))

    @staticmethod
    def join(parts: Sequence["Trees"]) -> "Trees":
        return Trees(
            np.concatenate([part.nodes for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            np.sum([part.gains for part in parts], axis=0),
        )

    def check(self, columns: int) -> None:
        """Refuse trees from a file if a walk could leave them, or read past a row of `columns` bins."""
        nodes, (counts, depths) = self.nodes, self.sizes.T
        fit = (counts >= 1) & (counts <= len(nodes)) & (depths <= MAX_DEPTH)
        if not (len(nodes) and fit.all() and counts.sum() == len(nodes)):
            raise modelfile.damaged("the trees' sizes do not add up")
        last_child = (nodes >> 32).astype(np.int64) + ((nodes & 255) != LEAF)
        if np.any(last_child >= np.repeat(counts, counts)) or np.any((nodes >> 8) % MAX_COLUMNS >= columns):
            raise modelfile.damaged("a tree points outside itself")


def by_column(bins: np.ndarray) -> np.ndarray:
    """The transpose, contiguous. NumPy's own takes several times as long."""
    columns = np.empty(bins.shape[::-1], np.uint8)
    _transpose(bins, columns)
    return columns


@kernel
def _transpose(bins: np.ndarray, columns: np.ndarray) -> None:
    for start in range(0, len(bins), ROWS_TOGETHER):
        rows = bins[start : start + ROWS_TOGETHER]
        for column in range(len(columns)):
            own = columns[column, start:]
            for k in range(len(rows)):
                own[k] = rows[k, column]


@kernel
def add_leaves(
    nodes: np.ndarray, values: np.ndarray, sizes: np.ndarray, columns: np.ndarray, totals: np.ndarray
) -> None:
    near, far = np.empty(TILE_ROWS, np.uint8), np.empty(ROWS_TOGETHER, np.uint64)
    for first in range(0, totals.shape[1], TILE_ROWS):
        root = 0
        for tree in range(len(sizes)):
            sums = totals[tree % len(totals), first : first + TILE_ROWS]
            own, leaves = nodes[root : root + sizes[tree, 0]], values[root:]
            root += len(own)
            if len(own) <= 256:
                _sweep(own, leaves, columns, first, near, sums)
            else:
                for start in range(0, len(sums), ROWS_TOGETHER):
                    some = sums[start : start + ROWS_TOGETHER]
                    _walk(own, leaves, sizes[tree, 1], columns, first + start, far, some)


@inlined
def _column(node: np.uint64) -> np.uint64:
    return (node >> np.uint64(8)) & np.uint64(MAX_COLUMNS - 1)


@inlined
def _wrap(node: np.uint64) -> np.uint8:
    return np.uint8(np.uint32(node) >> np.uint32(31))


@inlined
def _sweep(
    nodes: np.ndarray, leaves: np.ndarray, columns: np.ndarray, first: int, at: np.ndarray, sums: np.ndarray
) -> None:
    """For a small tree: put each split to all the rows, a vector at a time. Children follow their parent."""
    for k in range(len(sums)):
        at[k] = 0
    for place in range(len(nodes)):
        node = nodes[place]
        here, left, threshold = np.uint8(place), np.uint8(node >> np.uint64(32)), np.uint8(node)
        if threshold != LEAF:
            column, wrap = columns[_column(node), first:], _wrap(node)
            for k in range(len(sums)):
                at[k] += np.uint8(at[k] == here) * np.uint8(
                    left - here + np.uint8(np.uint8(column[k] - wrap) > threshold)
                )
    for k in range(len(sums)):
        sums[k] += leaves[at[k]]


@inlined
def _walk(
    nodes: np.ndarray,
    leaves: np.ndarray,
    depth: int,
    columns: np.ndarray,
    first: int,
    at: np.ndarray,
    sums: np.ndarray,
) -> None:
    for k in range(len(sums)):
        at[k] = 0
    for _ in range(depth):
        for k in range(len(sums)):
            node = nodes[at[k]]
            right = np.uint8(columns[_column(node), np.uint64(first + k)] - _wrap(node)) > np.uint8(node)
            at[k] = (node >> np.uint64(32)) + np.uint64(right)
    for k in range(len(sums)):
        sums[k] += leaves[at[k]]
