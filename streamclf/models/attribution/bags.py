"""What each input of a `Chunk` adds to a bag's outputs, summed by a contrast of (rows, outputs)."""

import numpy as np

from streamclf.jit import kernel
from streamclf.models.attribution.rescale import multipliers, relu
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.trees import LEAF, MAX_COLUMNS, Trees, add_leaves, by_column
from streamclf.models.mlp import Perceptron

TILE_ROWS = 960  # Their parts stay in the cache for all the trees.
# A step down a tree: the node that it left, the input that chose it, and the change in the nodes' value.
_STEP = np.dtype([("parent", np.uint32), ("input", np.uint32), ("change", np.float32)])


class TreeParts:
    """Path attribution (Saabas): each split is credited with the change in the mean that it makes."""

    def __init__(self, bag: Bag) -> None:
        self.trees, self.members = bag.trees, len(bag.members)
        self.steps = _steps(self.trees)
        self.numbers = np.arange(self.trees.sizes[:, 0].max(), dtype=np.float32)

    def add(self, bins: np.ndarray, contrast: np.ndarray, parts: np.ndarray) -> None:
        for start in range(0, len(bins), TILE_ROWS):
            tile = slice(start, start + TILE_ROWS)
            scales = np.ascontiguousarray(contrast[tile].T / self.members)
            columns = by_column(bins[tile])
            _add_paths(
                self.trees.nodes, self.trees.sizes, self.numbers, self.steps, columns, scales, parts[tile]
            )


class PerceptronParts:
    """By the rescale rule. The embedding is centred, so the reference is a row of zeros."""

    def __init__(self, bag: Bag) -> None:
        self.members: tuple[Perceptron, ...] = bag.members

    def add(self, bins: np.ndarray, contrast: np.ndarray, parts: np.ndarray) -> None:
        for member in self.members:
            terms, (first, *later) = member.embed(bins, np.arange(len(bins))), member.layers(member.weights)
            hidden = terms @ first[:-1] + first[-1]
            slopes = multipliers(hidden, first[-1], later, relu, contrast / len(self.members))
            _add_terms(terms * (slopes @ first[:-1].T), member.sources, parts)


def _steps(trees: Trees) -> np.ndarray:
    """The step that leads to each node. A root's leads from itself, and changes nothing."""
    counts, inner = trees.sizes[:, 0], np.flatnonzero(trees.nodes & 255 != LEAF)
    roots = np.repeat(np.cumsum(counts) - counts, counts)[inner]
    steps, left = np.zeros(len(trees.nodes), _STEP), roots + (trees.nodes[inner] >> 32).astype(np.int64)
    for child in (left, left + 1):
        steps["parent"][child] = inner - roots
        steps["input"][child] = (trees.nodes[inner] >> 8) % MAX_COLUMNS
        steps["change"][child] = trees.values[child] - trees.values[inner]
    return steps


@kernel
def _add_paths(
    nodes: np.ndarray,
    sizes: np.ndarray,
    numbers: np.ndarray,
    steps: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
    parts: np.ndarray,
) -> None:
    """A tree whose values are its nodes' `numbers` predicts each row's leaf, from which the row climbs."""
    leaves, root = np.empty((1, len(parts)), np.float32), 0
    for tree in range(len(sizes)):
        leaves[:] = 0
        add_leaves(nodes[root:], numbers, sizes[tree : tree + 1], columns, leaves)
        own, scale, depth = steps[root:], scales[tree % len(scales)], sizes[tree, 1]
        for row in range(len(parts)):
            at, times = np.uint32(leaves[0, row]), scale[row]
            for _ in range(depth):
                step = own[at]
                parts[row, step.input] += step.change * times
                at = step.parent
        root += sizes[tree, 0]


@kernel
def _add_terms(terms: np.ndarray, sources: np.ndarray, parts: np.ndarray) -> None:
    for row in range(len(terms)):
        for term in range(len(sources)):
            parts[row, np.uint64(sources[term])] += terms[row, term]
