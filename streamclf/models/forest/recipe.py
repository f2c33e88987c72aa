"""How many trees each chunk gets, and of what shape. What is left open follows the input's size."""

from dataclasses import dataclass
from math import ceil, sqrt

from streamclf.models.encoding import EncodingParameters
from streamclf.models.forest.trees import MAX_DEPTH
from streamclf.models.parameters import parameter

TREES = 25
TREE_BUDGET = 200
BOOTSTRAP_SHARE = 0.632  # The share of distinct rows in a bootstrap sample.
ROWS_PER_TREE = 160_000  # More rows than this cost more time than they gain.

# A small input gets more work per row: longer boosting, and several forests, each on its own shuffle.
WORK = 20_000_000  # Rows times trees.
MAX_BOOSTED_TREES = 150
MAX_DEALS = 10
LONG_BOOSTING = 100  # With this many trees a forest does better to learn half of the base afresh.


@dataclass(frozen=True)
class ForestParameters(EncodingParameters):
    trees: int | None = parameter(None, "trees per chunk; by default 25, or more if boosted", 1, 10_000)
    depth: int | None = parameter(None, "greatest depth; by default 10, or 6 if boosted", 1, MAX_DEPTH)
    leaf_size: int | None = parameter(None, "fewest rows in a leaf; by default, by the chunk's size", 1)
    column_share: float | None = parameter(None, "share of the inputs tried at each split", 0, 1)
    row_share: float | None = parameter(None, "share of a chunk's rows that a tree sees", 1e-6, 1)
    tree_budget: int | None = parameter(None, "most trees kept; by default 200, or 1,500 if small", 1, 1e5)

    def member_names(self) -> tuple[str, ...]:
        return ("forest",)

    def boosting(self) -> float | None:
        """The learning rate of boosted forests, None to choose one, or 0 for random forests."""
        return 0


@dataclass(frozen=True)
class Recipe:
    counts: tuple[int, ...]  # Trees for each chunk, or for each deal.
    deals: int  # How many times the input is shuffled and learned afresh.
    budget: int
    rate: float  # 0 for a random forest.
    depth: int
    leaf_size: int
    row_share: float
    column_share: float | None
    doubted: int  # How many online members' logits, the last inputs, a boosted forest only half believes.
    stride: int  # One in so many of a chunk's rows reaches its forest.
    grouped: bool = False  # Whether neighbouring rows may be copies of each other.

    @staticmethod
    def choose(parameters: ForestParameters, rows: int, chunks: int, can_deal: bool) -> "Recipe":
        """`rows` are learned in `chunks`. `can_deal` says that they are one chunk, which is in memory."""
        chunk_rows = max(rows / chunks, 1)
        boosted = parameters.boosting() != 0
        # Each boosted tree walks all of its chunk, so a chunk far larger than a tree's rows is thinned first.
        stride = 2 if boosted and not parameters.row_share and chunk_rows > 4 * ROWS_PER_TREE else 1
        chunk_rows /= stride
        row_share = parameters.row_share or min(
            0.5 if boosted else BOOTSTRAP_SHARE, ROWS_PER_TREE / chunk_rows
        )
        tree_rows = row_share * chunk_rows
        deals, rate, budget = 1, 0.0, parameters.tree_budget or TREE_BUDGET
        if boosted:
            affordable = WORK / tree_rows
            trees = parameters.trees or int(min(max(affordable / chunks, TREES), MAX_BOOSTED_TREES))
            if can_deal:
                budget = parameters.tree_budget or MAX_DEALS * MAX_BOOSTED_TREES
                deals = chunks = max(1, min(2 * ceil(affordable / trees / 2), MAX_DEALS, budget // trees))
            trees = min(trees, budget)
            rate = parameters.boosting() or min(8 / trees, 0.3)
            # A boosted forest is only good whole, so the budget goes to the latest chunks.
            counts = [trees * (chunk >= chunks - budget // trees) for chunk in range(chunks)]
        else:
            each, spare = divmod(min(budget, (parameters.trees or TREES) * chunks), chunks)
            counts = [each + (chunk >= chunks - spare) for chunk in range(chunks)]
        doubted = (len(parameters.member_names()) - 1) * (boosted and max(counts) >= LONG_BOOSTING)
        depth = parameters.depth or (6 if boosted else 10)
        leaf_size = parameters.leaf_size or max(1, round(sqrt(tree_rows) / 3))
        return Recipe(
            tuple(counts),
            deals,
            budget,
            rate,
            depth,
            leaf_size,
            row_share,
            parameters.column_share,
            doubted,
            stride,
        )

    def columns(self, inputs: int) -> int:
        """How many of the inputs are tried at a split."""
        if self.column_share is not None:
            return max(1, round(self.column_share * inputs))
        return min(inputs, ceil(sqrt(inputs) * 1.8))
