"""Passes over the input: blocks through the online learners, and a forest for each chunk.

Blocks are read in parallel. Each online learner is a chain of tasks beside the other learners' chains.
What they knew before each row is gathered into chunks, whose forests grow in parallel. A pass is cut into
legs, each one Dask graph; between legs `State` is all that there is.
"""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import FeatureMap
from streamclf.features.rows import Rows
from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.fitting import fit_boosted_forest, fit_random_trees
from streamclf.models.forest.recipe import Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.online import blended
from streamclf.running.graph import Graph, back
from streamclf.running.scheduler import Scheduler
from streamclf.training.history import Span, span_of
from streamclf.training.preparation import Prepared, Preparer
from streamclf.training.streaming.curve import Curve, block_losses, extend
from streamclf.training.streaming.plan import Plan
from streamclf.training.streaming.rounds import Step, add_round, cut_rounds

RUNS_PER_LEG = 32
RUNS_PER_SHORT_LEG = 8  # The most that a killed job loses, given a checkpoint.

ReadBlock = Callable[[Graph, np.ndarray, list[TaskRef]], TaskRef]
Counts = dict[str, Any]
ENDS = ("earliest", "latest")  # A block's span travels with its counts.


@dataclass
class State:
    """Everything that has been learned so far. On a cluster, learners and held-out rows are futures."""

    learners: dict[str, Any]
    trees: list[Trees] = field(default_factory=list)
    held_out: list[Any] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # Of the first pass.
    curve: Curve = field(default_factory=list)  # Likewise.
    span: Span = ()
    runs_done: int = 0  # Over all passes.


@dataclass(frozen=True)
class Passes:
    plan: Plan
    read: ReadBlock
    preparer: Preparer
    features: FeatureMap
    recipe: Recipe | None
    shards: int
    scheduler: Scheduler
    on_block: Callable[[Counts], None]
    keeps: Mapping[int, float]  # `Step.keep` for those blocks of the first pass before which evidence fades.

    def legs(self, passes: int, done: int, checkpointed: bool) -> Iterator[tuple[int, range]]:
        """Each leg's pass, and its runs of blocks, after the runs that are `done`."""
        runs = len(self.plan.runs)
        while done < passes * runs:
            if self.shards > 1:  # A leg's end cuts a round short, so a checkpoint must not move it.
                size = max(RUNS_PER_SHORT_LEG, self.shards)
            else:
                size = min(max(done, 1), RUNS_PER_SHORT_LEG) if checkpointed else RUNS_PER_LEG
            pass_number, first = divmod(done, runs)
            leg = range(first, min(first + size, runs))
            yield pass_number, leg
            done += len(leg)

    def run_leg(self, state: State, pass_number: int, runs: range) -> None:
        leg = _Leg(self, pass_number)
        # A second pass would show the statistics each row's own label.
        learners = {
            name: own for name, own in state.learners.items() if not pass_number or name != "statistics"
        }
        if self.recipe and self.recipe.deals > 1 and not pass_number:
            learners = leg.add_deals(learners, self.recipe.deals)
        else:
            learners = leg.add_runs(learners, runs)
        watchers = dict.fromkeys(leg.steps, self.on_block)
        results, kept = self.scheduler.run(
            leg.graph, leg.steps + leg.forests, keep=[*learners.values(), *leg.held_out], watchers=watchers
        )
        state.learners |= dict(zip(learners, kept, strict=False))
        state.held_out += kept[len(learners) :]
        state.trees += chain.from_iterable(results[len(leg.steps) :])
        for counts in results[: len(leg.steps) * (not pass_number)]:
            state.span = span_of([*state.span, *(int(counts.pop(end)) for end in ENDS if end in counts)])
            extend(state.curve, counts.get("losses", []))
            state.tally.update({name: own for name, own in counts.items() if name != "losses"})
        state.runs_done += len(runs)


class _Leg:
    def __init__(self, passes: Passes, pass_number: int) -> None:
        self.passes, self.pass_number = passes, pass_number
        self.graph = Graph()
        self.steps: list[TaskRef] = []  # A block's counts, ready once nothing needs the block any more.
        self.held_out: list[TaskRef] = []
        self.forests: list[TaskRef] = []

    def add_deals(self, start: dict[str, Any], deals: int) -> dict[str, Any]:
        """Learn a one-block input several times afresh, each in its own order, and take the mean."""
        graph = self.graph
        mean: dict[str, Any] = {}
        for deal in range(deals):
            gate = back(self.forests, self.passes.scheduler.threads + 1)
            learners = {
                name: graph.call(copy.deepcopy, learner, after=gate) for name, learner in start.items()
            }
            for name, learner in self.add_runs(learners, range(1), deal).items():
                mean[name] = graph.call(blended, mean[name], learner, 1 / (deal + 1)) if deal else learner
        del self.steps[1:], self.held_out[1:]
        return mean

    def add_runs(self, learners: dict[str, Any], runs: range, deal: int = 0) -> dict[str, Any]:
        graph, passes, plan, scheduler = self.graph, self.passes, self.passes.plan, self.passes.scheduler
        slices, names, learners = plan.blocks(self.pass_number), tuple(learners), dict(learners)
        stride = passes.recipe.stride if passes.recipe else 1
        keeps = {} if self.pass_number else passes.keeps
        forested = [run for run in runs if self._tree_counts(run + deal)]
        inputs: dict[int, TaskRef | None] = {block: None for run in forested for block in plan.runs[run]}
        blocks = range(plan.runs[runs[0]].start, plan.runs[runs[-1]].stop)
        for shards in cut_rounds(blocks, passes.shards, scheduler.blocks_per_task):
            numbers = sorted(chain.from_iterable(shards))
            prepared = {}
            for place, number in enumerate(numbers):
                gates = back(self.steps, max(2 * scheduler.threads + 1, 2 * len(numbers)) - place)
                gates += back(self.forests, scheduler.chunks_in_memory)
                rows = passes.read(graph, slices[number], gates)
                shuffle = self.pass_number + (deal << 10)
                prepared[number] = graph.call(
                    passes.preparer.prepare, passes.features, rows, slices[number], shuffle
                )
            work = [
                [
                    (prepared[number], Step(keeps.get(number, 1.0), plan.lag * (number in inputs), stride))
                    for number in shard
                ]
                for shard in shards
            ]
            known = {}
            for name in names:
                learners[name], known[name] = add_round(graph, learners[name], work, scheduler.in_place)
            for place, number in enumerate(numbers):
                index, shard = divmod(place, len(shards))
                seen = (prepared[number], names, [known[name][shard] for name in names], index)
                uses = []
                if not self.pass_number:
                    uses.append(graph.call(_held_out, prepared[number]))
                    self.held_out.append(uses[-1])
                if number in inputs:
                    uses.append(graph.call(_forest_inputs, *seen, stride))
                    inputs[number] = uses[-1]
                self.steps.append(graph.call(_count, *seen, after=uses))
                if forested and number == plan.runs[forested[0]][-1]:
                    run = forested.pop(0)
                    self._add_forests(graph.call(Chunk.join, [inputs[n] for n in plan.runs[run]]), run + deal)
        return learners

    def _tree_counts(self, run: int) -> dict[int, int]:
        """The trees to grow for each chunk of a run."""
        recipe, cuts = self.passes.recipe, self.passes.plan.chunks_per_run
        if recipe is None or self.pass_number:
            return {}
        return {
            chunk: recipe.counts[chunk]
            for chunk in range(run * cuts, (run + 1) * cuts)
            if recipe.counts[chunk]
        }

    def _add_forests(self, rows: TaskRef, run: int) -> None:
        passes, recipe, grown = self.passes, self.passes.recipe, []
        assert recipe is not None
        for chunk, count in self._tree_counts(run).items():
            size = count if recipe.rate else max(1, count // (2 * passes.scheduler.threads))
            for first in range(0, count, size):
                numbers = range(first, min(first + size, count))
                grown.append(
                    self.graph.call(
                        _grow, rows, passes.plan.chunks_per_run, recipe, (passes.plan.seed, chunk), numbers
                    )
                )
        self.forests.append(self.graph.call(_concatenate, grown))


def _count(prepared: Prepared, names: tuple[str, ...], known: list[list[np.ndarray]], index: int) -> Counts:
    block = prepared.block
    weight = float(block.weight.sum(dtype=np.float64))
    counts: Counts = {
        **prepared.tally,
        **dict(zip(ENDS, prepared.span, strict=False)),
        "weight": weight,
        "positive_weight": float(np.sum(block.weight * block.y, dtype=np.float64)),
    }
    if weight and names[0] != "statistics":
        logits = [own[index] for name, own in zip(names, known, strict=True) if name != "statistics"]
        counts["losses"] = block_losses(block, logits)
    return counts


def _held_out(prepared: Prepared) -> Rows:
    return prepared.held_out


def _forest_inputs(
    prepared: Prepared, names: tuple[str, ...], known: list[list[np.ndarray]], index: int, stride: int
) -> Chunk:
    return Chunk.of(
        prepared.block[::stride], {name: own[index][::stride] for name, own in zip(names, known, strict=True)}
    )


def _grow(rows: Chunk, cuts: int, recipe: Recipe, seed: tuple[int, int], numbers: range) -> list[Trees]:
    place = seed[1] % cuts
    chunk = rows[len(rows) * place // cuts : len(rows) * (place + 1) // cuts]
    return (fit_boosted_forest if recipe.rate else fit_random_trees)(chunk, recipe, seed, numbers)


def _concatenate(groups: list[list[Trees]]) -> list[Trees]:
    return list(chain.from_iterable(groups))
