"""Fit a random forest, or a small boosted one, to one chunk."""

import numpy as np

from streamclf.metrics import log_loss
from streamclf.models.forest.chunk import LOGIT_BINS_PER_UNIT, Chunk
from streamclf.models.forest.grower import grow_tree
from streamclf.models.forest.recipe import Recipe
from streamclf.models.forest.trees import Trees, by_column
from streamclf.models.logits import sigmoid

RESIDUAL_L2 = 5.0
WATCHED_SHARE = 0.1  # Of a chunk's rows: kept from the boosted trees, to tell when to stop.
MAX_WATCHED_ROWS = 30_000
STRETCHES = 200  # Grouped rows are watched a stretch at a time, so that copies stay on one side.
OVERRUN = 1.3  # The mean of several forests gains from more trees than is best for one.


def fit_random_trees(chunk: Chunk, recipe: Recipe, seed: tuple[int, ...], numbers: range) -> list[Trees]:
    """Fit the chunk's trees with these `numbers`. Each is the same whichever others are fitted with it."""
    if not chunk.weight.any():
        return []
    rows = np.arange(len(chunk))
    return [
        _fit_tree(chunk, chunk.bins, chunk.base, rows, recipe, np.random.default_rng((*seed, n)))
        for n in numbers
    ]


def fit_boosted_forest(chunk: Chunk, recipe: Recipe, seed: tuple[int, ...], numbers: range) -> list[Trees]:
    """Fit trees one after another, each to what the base and those before it leave, while that helps."""
    if not chunk.weight.any():
        return []
    random = np.random.default_rng(seed)
    lots = random.random(len(chunk), np.float32)
    if recipe.grouped:
        lots = np.repeat(lots[:STRETCHES], -(-len(chunk) // STRETCHES))[: len(chunk)]
    is_watched = lots < min(WATCHED_SHARE, MAX_WATCHED_ROWS / len(chunk))
    rows = np.flatnonzero(~is_watched) if not is_watched.all() else np.arange(len(chunk))
    watched = np.flatnonzero(is_watched)
    y, weight = chunk.y[watched], chunk.weight[watched]
    logits, columns = chunk.base.copy(), by_column(chunk.bins)
    trees = _shrinkage(chunk, recipe.shrunk)
    for tree in trees:
        tree.add_to(logits, columns)
    best, least = len(trees), np.inf
    while len(trees) < min(len(numbers), 10 + 2 * best):
        trees.append(_fit_tree(chunk, columns.T, logits, rows, recipe, random).scaled(recipe.rate))
        trees[-1].add_to(logits, columns)
        if (loss := log_loss(y, logits[watched], weight)) < least:
            best, least = len(trees), loss
    return [Trees.join(trees[: 1 + int(OVERRUN * best)])]


def _shrinkage(chunk: Chunk, members: int) -> list[Trees]:
    """Trees that pull the base halfway back to its mean, by the bins of the members' logits."""
    inputs = chunk.bins.shape[1]
    return [
        Trees.lookup(
            column,
            (chunk.bins[:, column].mean() - np.arange(256)) / (2 * members * LOGIT_BINS_PER_UNIT),
            inputs,
        )
        for column in range(inputs - members, inputs)
    ]


def _fit_tree(
    chunk: Chunk,
    bins: np.ndarray,
    logits: np.ndarray,
    rows: np.ndarray,
    recipe: Recipe,
    random: np.random.Generator,
) -> Trees:
    """Without `logits` the leaves are probabilities; with them, Newton steps from them."""
    drawn = rows.compress(random.random(len(rows), np.float32) < recipe.row_share)
    drawn = drawn if len(drawn) else rows.copy()
    y, weight = chunk.y.take(drawn), chunk.weight.take(drawn)
    if len(logits):
        probability = sigmoid(logits.take(drawn))
        gradient, hessian, l2 = (
            (y - probability) * weight,
            probability * (1 - probability) * weight,
            RESIDUAL_L2,
        )
    else:
        gradient, hessian, l2 = y * weight, weight, 0.0
    return grow_tree(
        bins,
        drawn,
        chunk.varying,
        gradient,
        hessian,
        depth=recipe.depth,
        leaf_size=recipe.leaf_size,
        columns=recipe.columns(len(chunk.varying)),
        l2=l2,
        seed=int(random.integers(1 << 32)),
    )
