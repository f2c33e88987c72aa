"""Random forests: how many trees each chunk gets, of what shape, and the fit of each."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.grower import bin_spans, grow_tree
from streamclf.models.forest.trees import Trees
from streamclf.models.logits import sigmoid
from streamclf.models.settings import ForestParameters

TREES, TREE_BUDGET, DEPTH = 25, 200, 10
BOOTSTRAP_SHARE = 0.632  # The share of distinct rows in a bootstrap sample.
RESIDUAL_L2 = 5.0


@dataclass(frozen=True)
class Recipe:
    counts: tuple[int, ...]  # Trees for each chunk.
    budget: int
    depth: int
    leaf_size: int
    row_share: float
    column_share: float | None

    @staticmethod
    def choose(own: ForestParameters, rows: int, chunks: int, most_rows: int, held: int) -> "Recipe":
        """`rows` are learned in `chunks`, and a tree sees up to `most_rows`. The bag has `held` trees."""
        chunk_rows, budget = max(rows / chunks, 1), own.tree_budget or max(TREE_BUDGET, held)
        row_share = own.row_share or min(BOOTSTRAP_SHARE, most_rows / chunk_rows)
        each, spare = divmod(min(budget, (own.trees or TREES) * chunks), chunks)
        counts = tuple(each + (chunk >= chunks - spare) for chunk in range(chunks))
        leaf_size = own.leaf_size or max(1, round(sqrt(row_share * chunk_rows) / 3))
        return Recipe(counts, budget, own.depth or DEPTH, leaf_size, row_share, own.column_share)


def columns_tried(inputs: int, share: float | None, factor: float = 1.8) -> int:
    """How many of the inputs are tried at a split."""
    return min(inputs, ceil(sqrt(inputs) * factor)) if share is None else max(1, round(share * inputs))


def fit_random_trees(chunk: Chunk, recipe: Recipe, seed: tuple[int, ...], numbers: range) -> list[Trees]:
    """Fit the chunk's trees with these `numbers`. Each is the same whichever others are fitted with it."""
    if not chunk.weight.any():
        return []
    spans = bin_spans(chunk.bins.T, np.zeros(chunk.bins.shape[1], bool))
    return [_fit_tree(chunk, spans, recipe, np.random.default_rng((*seed, n))) for n in numbers]


def _fit_tree(chunk: Chunk, spans: np.ndarray, recipe: Recipe, random: np.random.Generator) -> Trees:
    """Without a base the leaves are probabilities; with one, Newton steps from it."""
    drawn = np.flatnonzero(random.random(len(chunk), np.float32) < recipe.row_share)
    drawn = drawn if len(drawn) else np.arange(len(chunk))
    y, weight = chunk.y.take(drawn), chunk.weight.take(drawn)
    gradient, hessian, l2 = y * weight, weight, 0.0
    if len(chunk.base):
        probability = sigmoid(chunk.base.take(drawn))
        gradient, hessian, l2 = (
            (y - probability) * weight,
            probability * (1 - probability) * weight,
            RESIDUAL_L2,
        )
    return grow_tree(
        chunk.bins,
        drawn,
        chunk.varying,
        spans,
        gradient,
        hessian,
        depth=recipe.depth,
        leaf_size=recipe.leaf_size,
        columns=columns_tried(len(chunk.varying), recipe.column_share),
        l2=l2,
        seed=int(random.integers(1 << 32)),
    )
