"""Fit a forest to one chunk."""

from dataclasses import dataclass

import numpy as np

from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.grower import grow_tree
from streamclf.models.forest.trees import MAX_DEPTH, Trees
from streamclf.models.logits import sigmoid
from streamclf.models.online import StreamParameters
from streamclf.models.parameters import parameter

BOOTSTRAP_SHARE = 0.632  # The share of distinct rows in a bootstrap sample.
ROWS_PER_TREE = 250_000  # More rows than this cost more time than they gain.
RESIDUAL_L2 = 5.0


@dataclass(frozen=True)
class ForestParameters(StreamParameters):
    trees: int = parameter(25, "trees per chunk", 1, 10_000)
    depth: int = parameter(10, "greatest depth of a tree", 1, MAX_DEPTH)
    leaf_size: int | None = parameter(None, "fewest rows in a leaf; by default, by the chunk's size", 1)
    column_share: float | None = parameter(None, "share of inputs tried at a split; by default, sqrt", 0, 1)
    row_share: float | None = parameter(None, "share of a chunk's rows that a tree sees", 1e-6, 1)
    tree_budget: int = parameter(160, "most trees in the model, shared among the chunks", 1, 100_000)

    def member_names(self) -> tuple[str, ...]:
        return ("forest",)


def trees_per_chunk(parameters: ForestParameters, chunks: int) -> list[int]:
    """Share the budget evenly. What is left over goes to the latest chunks, whose inputs are the freshest."""
    each, spare = divmod(min(parameters.tree_budget, parameters.trees * chunks), chunks)
    return [each + (chunk >= chunks - spare) for chunk in range(chunks)]


def fit_trees(
    chunk: Chunk, parameters: ForestParameters, seed: tuple[int, ...], numbers: range
) -> list[Trees]:
    """Fit the chunk's trees with these `numbers`. Each is the same whichever others are fitted with it.

    A forest that stands alone predicts probabilities; otherwise its leaves are Newton steps from the base logit.
    """
    if not chunk.weight.any():
        return []
    if len(chunk.base):
        probability = sigmoid(chunk.base)
        gradient = (chunk.y - probability) * chunk.weight
        hessian, l2 = probability * (1 - probability) * chunk.weight, RESIDUAL_L2
    else:
        gradient, hessian, l2 = chunk.y * chunk.weight, chunk.weight, 0.0
    inputs = chunk.bins.shape[1]
    share = parameters.column_share
    columns = int(np.ceil(np.sqrt(inputs))) if share is None else max(1, round(share * inputs))
    row_share = parameters.row_share or min(BOOTSTRAP_SHARE, ROWS_PER_TREE / len(chunk))
    leaf_size = parameters.leaf_size or max(1, round(np.sqrt(row_share * len(chunk)) / 5))

    trees = []
    for number in numbers:
        random = np.random.default_rng((*seed, number))
        rows = np.flatnonzero(random.random(len(chunk), np.float32) < row_share)
        rows = rows if len(rows) else np.arange(len(chunk))
        trees.append(
            grow_tree(
                chunk.bins,
                rows,
                gradient[rows],
                hessian[rows],
                depth=parameters.depth,
                leaf_size=leaf_size,
                columns=columns,
                l2=l2,
                seed=int(random.integers(1 << 32)),
            )
        )
    return trees
