"""Stage 3. Grow a forest on each chunk, from what the online learners knew before its rows, and bag them."""

from dataclasses import replace
from itertools import chain

from dask.task_spec import TaskRef

from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk, input_count
from streamclf.models.forest.fitting import fit_boosted_forest, fit_random_trees
from streamclf.models.forest.recipe import TREES, Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.settings import StreamParameters
from streamclf.running.graph import DEFERRED, Graph
from streamclf.training.plan import Plan
from streamclf.training.state import State

LEAST_FORESTS = 4  # Boosted ones that the bag has room for, so that one update does not replace it whole.


def choose_recipe(parameters: StreamParameters, plan: Plan, bag: Bag | None) -> Recipe | None:
    """`bag` is the one that the forests are to join, if there is one."""
    if "forest" not in parameters.member_names():
        return None
    rows, count, own = plan.learned_rows, len(plan.chunks) * plan.forests_per_chunk, parameters.forest
    recipe = Recipe.choose(parameters, rows, count, plan.whole and count == 1 and not bag, plan.sizes.tree)
    if bag:  # The default budget follows the input's size, so it is raised to what the bag already holds.
        budget = own.tree_budget or max(recipe.budget, sum(map(len, bag.members)))
        if recipe.rate and own.trees is None:
            trees = min(max(recipe.counts), max(budget // LEAST_FORESTS, TREES))
            recipe = Recipe.choose(
                replace(parameters, forest=replace(own, trees=trees)), rows, count, False, plan.sizes.tree
            )
        recipe = replace(recipe, budget=budget)
    return replace(recipe, grouped=plan.grouped)


def tree_counts(recipe: Recipe | None, plan: Plan, chunk: int) -> dict[int, int]:
    """From the number of each of the chunk's forests to its trees."""
    numbers = range(chunk * plan.forests_per_chunk, (chunk + 1) * plan.forests_per_chunk)
    return {n: recipe.counts[n] for n in numbers if recipe.counts[n]} if recipe else {}


def add_tasks(
    graph: Graph, recipe: Recipe, plan: Plan, chunk: int, blocks: list[TaskRef], threads: int
) -> TaskRef:
    """The task that gives the chunk's members of the bag. Each of `blocks` gives a part of a `Chunk`."""
    rows, grown = graph.call(Chunk.join, blocks), []
    for forest, count in tree_counts(recipe, plan, chunk).items():
        size = count if recipe.rate else max(1, count // (2 * threads))
        for first in range(0, count, size):
            numbers, seed = range(first, min(first + size, count)), (plan.seed, forest)
            grown.append(
                graph.call(_grow, rows, plan.forests_per_chunk, recipe, seed, numbers, priority=DEFERRED)
            )
    return graph.call(_concatenate, grown)


def bag(state: State) -> Bag | None:
    """The earlier forests and the new ones, as far as the budget goes."""
    earlier = state.earlier.bag if state.earlier else None
    if state.recipe is None:
        return earlier
    logits = len(state.learners.members)
    # The chunks that were given trees may have had no row to learn from.
    blank = Trees.constant(0 if logits else state.progress.base_rate, input_count(state.features, logits))
    return Bag.of(
        [*(earlier.members if earlier else ()), *state.progress.trees] or [blank], state.recipe.budget
    )


def _grow(rows: Chunk, cuts: int, recipe: Recipe, seed: tuple[int, int], numbers: range) -> list[Trees]:
    place = seed[1] % cuts
    chunk = rows[len(rows) * place // cuts : len(rows) * (place + 1) // cuts]
    return (fit_boosted_forest if recipe.rate else fit_random_trees)(chunk, recipe, seed, numbers)


def _concatenate(groups: list[list[Trees]]) -> list[Trees]:
    return list(chain.from_iterable(groups))
