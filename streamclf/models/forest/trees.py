"""Trees as flat arrays, and prediction with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.jit import kernel

MAX_DEPTH = 32
MAX_COLUMNS = 1 << 24
LEAF = 255  # No bin exceeds this threshold, so a leaf, which is its own left child, keeps its rows.
ROWS_TOGETHER = 64  # Rows that walk a tree in step, so that their loads overlap.


@dataclass(frozen=True)
class Trees:
    """Trees whose leaf values are summed. A row goes right when its bin exceeds the threshold."""

    nodes: np.ndarray  # uint64; left child within the tree << 32 | column << 8 | threshold
    values: np.ndarray  # float32, one per node
    sizes: np.ndarray  # int64 (trees, 2); nodes, depth
    gains: np.ndarray  # (columns,); how much the splits on each column lowered the training loss

    def __len__(self) -> int:
        return len(self.sizes)

    def predict(self, bins: np.ndarray) -> np.ndarray:
        total = np.zeros(len(bins), np.float32)
        self.add_to(total, bins)
        return total

    def add_to(self, total: np.ndarray, bins: np.ndarray) -> None:
        """Add each row's leaf values to its entry of `total`."""
        _walk(self.nodes, self.values, self.sizes, bins, total)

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


@kernel
def _walk(
    nodes: np.ndarray, values: np.ndarray, sizes: np.ndarray, bins: np.ndarray, total: np.ndarray
) -> None:
    at = np.empty(ROWS_TOGETHER, np.uint64)
    stride = 16 * ROWS_TOGETHER  # These rows and one tree stay in the cache together.
    for first in range(0, len(bins), stride):
        root = 0
        for tree in range(len(sizes)):
            own, leaves = nodes[root:], values[root:]
            root += sizes[tree, 0]
            for start in range(first, min(first + stride, len(bins)), ROWS_TOGETHER):
                rows, sums = bins[start : start + ROWS_TOGETHER], total[start : start + ROWS_TOGETHER]
                for k in range(len(rows)):
                    at[k] = 0
                for _ in range(sizes[tree, 1]):
                    for k in range(len(rows)):
                        node = own[at[k]]
                        right = rows[k, np.uint32(node) >> np.uint32(8)] > np.uint8(node)
                        at[k] = (node >> np.uint64(32)) + np.uint64(right)
                for k in range(len(rows)):
                    sums[k] += leaves[at[k]]
