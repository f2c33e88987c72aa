"""Stage 3. Grow trees and perceptrons on the chunks, from what the online learners knew before their rows.

A long input gives each bag one member, which goes on from chunk to chunk; `folds` has the way of a short one.
A random forest is grown afresh on each chunk.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import Block
from streamclf.metrics import log_loss
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk, input_count
from streamclf.models.forest.random import Recipe, fit_random_trees
from streamclf.models.forest.trees import Trees
from streamclf.models.growing import EFFORTS, MOST_ROUNDS, PERCEPTRONS, TREES, Grower
from streamclf.models.online import OnlineLearner
from streamclf.models.settings import EnsembleParameters
from streamclf.running.graph import DEFERRED, Graph
from streamclf.training.state import Config, State

WATCHED_SHARE, MOST_WATCHED = 0.1, 30_000  # Of a chunk's rows: kept from its members, to tell when to stop.
MOST_FOLDS, LEAST_FOLDED_ROWS = 10, 200
STREAMING_WORK = 1.5  # Times a fold's, for a chunk.
LEAST_VARIED_ROWS = 2000  # On fewer, deep trees and perceptrons seldom repay their time.
LIGHT_ROUNDS = 400  # An earlier forest with fewer stays a light one.
LEAST_UPDATE_SHARE = 0.25  # Of a first training's work on a light forest.
# Where brief boosting on the sample saves less of the loss than this, as on most click logs, a long input
# gives the forest only so many rows in all, from every chunk alike, and little work on each.
LEAST_PROMISE, LIGHT_ROWS, LIGHT_WORK, TRIAL_WORK = 0.015, 3_000_000, 1.2e9, 0.05e9


@dataclass(frozen=True)
class Growth:
    """What is to be grown."""

    random: Recipe | None = None  # For random forests, which then are all.
    grower: Grower | None = None
    names: tuple[str, ...] = ()
    stride: int = 1  # One in so many of a chunk's rows reaches them.
    folds: int = 0  # If not 0, the input is one block, and is learned up to so many times.
    out_of_fold: bool = False  # Whether all folds but the first learn the held-out rows too.


def choose(config: Config, state: State, sample: Any) -> Growth:
    """`sample` is a shuffled `Block` of rows that are not held out, unless an earlier model goes on."""
    parameters, plan, earlier = state.parameters, state.sample.plan, state.earlier
    if config.online_only or state.learners.statistics is None:
        return Growth()
    if not parameters.boosts:
        held = len(earlier.bags["forest"].trees) if earlier and "forest" in earlier.bags else 0
        chunks = len(plan.chunks) * plan.forests_per_chunk
        return Growth(Recipe.choose(parameters.forest, plan.learned_rows, chunks, plan.sizes.tree, held))
    assert isinstance(parameters, EnsembleParameters)
    classes, members = len(state.sample.classes), len(state.learners.members)
    grower = Grower.of(parameters, config.encoder, state.features, classes, members, plan.sizes.tree)
    names = list(earlier.bags) if earlier else grower.candidates()
    if plan.timed and config.drops_members:
        # The clock's statistics move from day to day. A perceptron extrapolates from them, and only the
        # forest follows the online members' mean prediction.
        names = ["forest"] if plan.whole else [name for name in names if name in TREES]
    if plan.whole:
        if config.drops_members and plan.rows < LEAST_VARIED_ROWS:
            names = names[:2] if "shallow-trees" in names else names[:1]
        # A timed log is judged on its latest rows, and further passes must not learn the held-out ones.
        out_of_fold = (
            not (earlier or plan.timed)
            and parameters.passes == parameters.negative_rate == 1
            and plan.rows >= LEAST_FOLDED_ROWS
        )
        folds = max(len(bag.members) for bag in earlier.bags.values()) if earlier else MOST_FOLDS
        return Growth(None, grower, tuple(names), folds=min(folds, MOST_FOLDS), out_of_fold=out_of_fold)
    grower = replace(grower, streaming=True)
    if earlier:  # A forest that has stayed small has had little to add.
        is_light = (
            names == ["forest"] and len(earlier.bags["forest"].members[-1]) < LIGHT_ROUNDS * grower.outputs
        )
    else:
        is_light = parameters.effort == "low" or not config.scheduler.call(
            _is_promising, grower, state.learners.chains(), sample
        )
    if config.drops_members:
        # With so many rows to come, a perceptron's own features will pay; and statistics only for categories.
        trees = (
            "forest"
            if is_light or len(grower.derived) < state.features.fields or "deep-trees" not in names
            else "deep-trees"
        )
        names = [trees, *(["mlp"] if "mlp" in names and not is_light else [])]
    if not (is_light and names == ["forest"]):
        if not plan.chunk_rows:  # Several members at work on a chunk need more memory than a light forest.
            halved = replace(plan, chunk_rows=plan.sized(plan.sizes.chunk, plan.chunk_columns) // 2)
            state.sample = replace(state.sample, plan=halved)
        return Growth(None, grower.with_work(STREAMING_WORK * grower.effort.member_work), tuple(names))
    share = grower.effort.member_work / EFFORTS["normal"].member_work
    share *= max(plan.rows / (plan.rows + config.history.counts["rows"]), LEAST_UPDATE_SHARE)
    stride = max(
        1,
        round(plan.learned_rows / plan.sized(LIGHT_ROWS) / share),
        -(-plan.learned_rows // len(plan.chunks) // (4 * plan.sizes.tree)),
    )
    return Growth(None, grower.with_work(share * LIGHT_WORK / len(plan.chunks)), ("forest",), stride)


def _is_promising(grower: Grower, chains: list[OnlineLearner], sample: Block) -> bool:
    """Whether brief boosting on the sample adds much to the first online member."""
    if len(sample) < LEAST_FOLDED_ROWS or not grower.online_members:
        return True
    *logits, statistics = (_small_copy(own).progressive(sample) for own in (chains[0], chains[-1]))
    chunk = Chunk.of(sample, statistics, logits * grower.online_members)[len(sample) // 4 :]
    watched = len(chunk) * 3 // 4
    y, weight = chunk.y[watched:], chunk.weight[watched:]
    brief = replace(
        grower.with_work(TRIAL_WORK * grower.outputs), parameters=replace(grower.parameters, boost_rate=0.3)
    )
    before = log_loss(y, chunk.base[watched:], weight)
    return (
        log_loss(y, brief.grow("forest", chunk, watched, None, 0).logits, weight)
        < (1 - LEAST_PROMISE) * before
    )


def _small_copy(learner: Any) -> Any:
    """Of a learner that has learned nothing, with a table that is quick to fill."""
    arrays = {name: own.copy() for name, own in learner.arrays().items() if name != "table"}
    return type(learner)(**arrays, table=np.zeros_like(learner.table[: max(len(learner.table) // 4, 2)]))


class Chunks:
    """The tasks that grow on some chunks of a long input."""

    def __init__(self, graph: Graph, state: State, threads: int) -> None:
        self._graph, self._state, self._threads = graph, state, threads
        self.stride = state.growth.stride
        self._latest = {
            name: [earlier_member(state, name, -1), *state.progress.members.get(name, ())][-1]
            for name in state.growth.names
        }
        self._random: list[TaskRef] = []

    def wants(self, chunk: int) -> bool:
        return bool(self._latest or self._tree_counts(chunk))

    def add(self, chunk: int, blocks: list[TaskRef]) -> TaskRef:
        """Each of `blocks` gives a part of a `Chunk`. Return a task that is ready once that can be let go."""
        graph, growth, plan = self._graph, self._state.growth, self._state.sample.plan
        rows, grown = graph.call(Chunk.join, blocks), []
        for name, member in self._latest.items():
            seed = plan.seed + (chunk << 32)
            grown.append(graph.call(_go_on, growth.grower, name, rows, member, seed, priority=DEFERRED))
            self._latest[name] = grown[-1]
        for forest, count in self._tree_counts(chunk).items():
            size = max(1, count // (2 * self._threads))
            for first in range(0, count, size):
                numbers, seeds = range(first, min(first + size, count)), (plan.seed, forest)
                grown.append(
                    graph.call(
                        _grow_random,
                        rows,
                        plan.forests_per_chunk,
                        growth.random,
                        seeds,
                        numbers,
                        priority=DEFERRED,
                    )
                )
                self._random.append(grown[-1])
        return graph.call(len, grown)

    def results(self) -> list[TaskRef]:
        return self._random or [own for own in self._latest.values() if isinstance(own, TaskRef)]

    def keep(self, results: list[Any]) -> None:
        members = self._state.progress.members
        if self._random:
            members.setdefault("forest", []).extend(chain.from_iterable(results))
        else:
            members |= {
                name: [own] for name, own in zip(self._latest, results, strict=False) if own is not None
            }

    def _tree_counts(self, chunk: int) -> dict[int, int]:
        """From the number of each of the chunk's random forests to its trees."""
        recipe, each = self._state.growth.random, self._state.sample.plan.forests_per_chunk
        return (
            {n: recipe.counts[n] for n in range(chunk * each, (chunk + 1) * each) if recipe.counts[n]}
            if recipe
            else {}
        )


def earlier_member(state: State, name: str, place: int) -> Any:
    """The earlier model's member to go on from, unless that is full."""
    if not state.earlier:
        return None
    bag, budget = (
        state.earlier.bags[name],
        state.parameters.forest.tree_budget or MOST_ROUNDS * state.earlier.outputs,
    )
    member = bag.members[place % len(bag.members)]
    return None if bag.has_trees and len(member) > 0.9 * budget else member


def first_watched(rows: int) -> int:
    """Where a chunk's watched rows begin."""
    return rows - min(int(WATCHED_SHARE * rows), MOST_WATCHED)


def _go_on(grower: Grower, name: str, chunk: Chunk, member: Any, seed: int) -> Any:
    return (
        grower.grow(name, chunk, first_watched(len(chunk)), member, seed).member
        if chunk.weight.any()
        else member
    )


def _grow_random(
    rows: Chunk, cuts: int, recipe: Recipe, seed: tuple[int, int], numbers: range
) -> list[Trees]:
    place = seed[1] % cuts
    return fit_random_trees(
        rows[len(rows) * place // cuts : len(rows) * (place + 1) // cuts], recipe, seed, numbers
    )


def bags(state: State) -> dict[str, Bag]:
    """Each new member takes the place of the one that it went on from; random trees, of the oldest."""
    earlier, growth, progress = state.earlier.bags if state.earlier else {}, state.growth, state.progress
    if growth.random:  # The chunks that were given trees may have had no row to learn from.
        logits, old = len(state.learners.members), earlier["forest"].members if "forest" in earlier else ()
        blank = Trees.constant(0 if logits else progress.base_rate, input_count(state.features, logits))
        return earlier | {
            "forest": Bag.of([*old, *progress.members.get("forest", ())] or [blank], growth.random.budget)
        }
    bags = dict(earlier)
    for name, new in progress.members.items():
        old = earlier[name].members[len(new) :] if earlier and growth.folds else ()
        bags[name] = Bag((*old, *new))
        if (budget := state.parameters.forest.tree_budget) and bags[name].has_trees:
            bags[name] = Bag.of(bags[name].members, budget)
    return {name: bags[name] for name in TREES | PERCEPTRONS if name in bags}
