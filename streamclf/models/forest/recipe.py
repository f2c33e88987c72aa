"""How many trees each chunk gets, and of what shape. What is left open follows the input's size."""

from dataclasses import dataclass
from math import ceil, sqrt

from streamclf.models.settings import StreamParameters

TREES = 25
TREE_BUDGET = 200
BOOTSTRAP_SHARE = 0.632  # The share of distinct rows in a bootstrap sample.

# A small input gets more work per row: longer boosting, and several forests, each on its own shuffle.
WORK = 20_000_000  # Rows times trees.
MAX_BOOSTED_TREES = 150
MAX_REPEATS = 10
LONG_BOOSTING = 100  # With this many trees a forest does better to learn half of the base afresh.


@dataclass(frozen=True)
class Recipe:
    counts: tuple[int, ...]  # Trees for each chunk, or for each repeat.
    repeats: int  # How many times the input is shuffled and learned afresh.
    budget: int
    rate: float  # 0 for a random forest.
    depth: int
    leaf_size: int
    row_share: float
    column_share: float | None
    shrunk: (
        int  # Number of trailing inputs that are member logits, if boosting starts from them shrunk by half.
    )
    stride: int  # One in so many of a chunk's rows reaches its forest.
    grouped: bool = False  # Whether neighbouring rows may be copies of each other.

    @staticmethod
    def choose(
        parameters: StreamParameters, rows: int, chunks: int, can_repeat: bool, most_rows: int
    ) -> "Recipe":
        """`rows` are learned in `chunks`, and a tree sees up to `most_rows`.

        `can_repeat` says that they are one chunk, which is in memory.
        """
        chunk_rows = max(rows / chunks, 1)
        boosted = parameters.boosting() != 0
        # Each boosted tree walks all of its chunk, so a chunk far larger than a tree's rows is thinned first.
        stride = 2 if boosted and not parameters.forest.row_share and chunk_rows > 4 * most_rows else 1
        chunk_rows /= stride
        row_share = parameters.forest.row_share or min(
            0.5 if boosted else BOOTSTRAP_SHARE, most_rows / chunk_rows
        )
        tree_rows = row_share * chunk_rows
        repeats, rate, budget = 1, 0.0, parameters.forest.tree_budget or TREE_BUDGET
        if boosted:
            affordable = WORK / tree_rows
            trees = parameters.forest.trees or int(min(max(affordable / chunks, TREES), MAX_BOOSTED_TREES))
            if can_repeat:
                budget = parameters.forest.tree_budget or MAX_REPEATS * MAX_BOOSTED_TREES
                repeats = chunks = max(1, min(2 * ceil(affordable / trees / 2), MAX_REPEATS, budget // trees))
            trees = min(trees, budget)
            rate = parameters.boosting() or min(8 / trees, 0.3)
            # A boosted forest is only good whole, so the budget goes to the latest chunks.
            counts = [trees * (chunk >= chunks - budget // trees) for chunk in range(chunks)]
        else:
            each, spare = divmod(min(budget, (parameters.forest.trees or TREES) * chunks), chunks)
            counts = [each + (chunk >= chunks - spare) for chunk in range(chunks)]
        shrunk = (len(parameters.member_names()) - 1) * (boosted and max(counts) >= LONG_BOOSTING)
        depth = parameters.forest.depth or (6 if boosted else 10)
        leaf_size = parameters.forest.leaf_size or max(1, round(sqrt(tree_rows) / 3))
        return Recipe(
            tuple(counts),
            repeats,
            budget,
            rate,
            depth,
            leaf_size,
            row_share,
            parameters.forest.column_share,
            shrunk,
            stride,
        )

    def columns(self, inputs: int) -> int:
        """How many of the inputs are tried at a split."""
        if self.column_share is not None:
            return max(1, round(self.column_share * inputs))
        return min(inputs, ceil(sqrt(inputs) * 1.8))
