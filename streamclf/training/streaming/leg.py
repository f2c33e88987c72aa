"""One leg of a pass, as a Dask graph.

Blocks are read in parallel. Each online learner is a chain of tasks beside the other learners' chains.
What they knew before each row is gathered into chunks, whose forests grow in parallel.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import FeatureMap
from streamclf.features.rows import Rows
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.fitting import fit_boosted_forest, fit_random_trees
from streamclf.models.forest.recipe import Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.history import Span
from streamclf.models.online import blended, copied
from streamclf.running.graph import BRIEF, DEFERRED, Graph, back
from streamclf.running.scheduler import Scheduler
from streamclf.training.preparation import Prepared, Preparer
from streamclf.training.store import ReadBlock
from streamclf.training.streaming.curve import Curve, block_losses
from streamclf.training.streaming.plan import Plan
from streamclf.training.streaming.rounds import Step, add_round, cut_rounds


class Account(NamedTuple):
    """What is told of a block once it has been learned."""

    tally: Counter[str]
    span: Span
    losses: Curve
    fingerprints: Fingerprints


@dataclass(frozen=True)
class Course:
    """What all the legs of a training share."""

    plan: Plan
    read: ReadBlock
    preparer: Preparer
    features: FeatureMap
    recipe: Recipe | None
    shards: int
    scheduler: Scheduler
    on_block: Callable[[Account], None]
    keeps: Mapping[int, float]  # `Step.keep` for those blocks of the first pass before which evidence fades.


class Leg:
    def __init__(self, course: Course, pass_number: int, learners: dict[str, Any], runs: range) -> None:
        self._course, self._pass = course, pass_number
        self._recipe = None if pass_number else course.recipe
        self._gates: list[TaskRef] = []  # By block: ready once nothing needs the block any more.
        self.graph = Graph()
        self.accounts: list[TaskRef] = []  # Each gives a list.
        self.held_out: list[TaskRef] = []
        self.forests: list[TaskRef] = []
        deals = self._recipe.deals if self._recipe else 1
        self.learners = self._add_deals(learners, deals) if deals > 1 else self._add_runs(learners, runs)

    def _add_deals(self, start: dict[str, Any], deals: int) -> dict[str, Any]:
        """Learn a one-block input several times afresh, each in its own order, and take the mean."""
        graph, in_place = self.graph, self._course.scheduler.in_place
        mean: dict[str, Any] = {}
        for deal in range(deals):
            gate, share = back(self.forests, self._course.scheduler.threads + 1), 1 / (deal + 1)
            fresh = {name: graph.call(copied, own, after=gate) for name, own in start.items()}
            for name, learner in self._add_runs(fresh, range(1), deal).items():
                mean[name] = graph.call(blended, mean[name], learner, share, in_place) if deal else learner
        del self.accounts[1:], self.held_out[1:]
        return mean

    def _add_runs(self, learners: dict[str, Any], runs: range, deal: int = 0) -> dict[str, Any]:
        course, plan, scheduler = self._course, self._course.plan, self._course.scheduler
        slices, learners = plan.blocks(self._pass), dict(learners)
        waiting = [run for run in runs if self._tree_counts(run + deal)]
        forested = {number for run in waiting for number in plan.runs[run]}
        inputs: dict[int, TaskRef] = {}
        blocks = range(plan.runs[runs[0]].start, plan.runs[runs[-1]].stop)
        for shards in cut_rounds(blocks, course.shards, scheduler.blocks_per_task):
            numbers = sorted(chain.from_iterable(shards))
            # Beyond this round: work for every thread, and blocks on their way to the next tasks.
            ahead = len(numbers) + 2 * max(scheduler.threads, scheduler.blocks_per_task)
            prepared = {n: self._add_block(slices[n], ahead - at, deal) for at, n in enumerate(numbers)}
            work = [
                ([prepared[n] for n in own], tuple(self._step(n, forested) for n in own)) for own in shards
            ]
            known = {}
            for name in learners:
                learners[name], known[name] = add_round(self.graph, learners[name], work, scheduler.in_place)
            for at, shard in enumerate(shards):
                digest = self._add_digest(*work[at], {name: own[at] for name, own in known.items()})
                inputs |= {n: self.graph.item(digest, 2 + k) for k, n in enumerate(shard) if n in forested}
            while waiting and plan.runs[waiting[0]][-1] in inputs:
                run = waiting.pop(0)
                self._add_forests(
                    self.graph.call(Chunk.join, [inputs[n] for n in plan.runs[run]]), run + deal
                )
        return learners

    def _step(self, number: int, forested: set[int]) -> Step:
        keep = 1.0 if self._pass else self._course.keeps.get(number, 1.0)
        if self._recipe and number in forested:
            return Step(keep, True, self._recipe.stride, self._course.plan.lag)
        return Step(keep)

    def _add_block(self, slices: np.ndarray, ahead: int, deal: int) -> TaskRef:
        course = self._course
        gates = back(self._gates, ahead) + back(self.forests, course.scheduler.chunks_in_memory)
        rows = course.read(self.graph, slices, gates)
        return self.graph.then(
            rows, course.preparer.prepare, course.features, slices, self._pass + (deal << 10)
        )

    def _add_digest(
        self, blocks: list[TaskRef], steps: tuple[Step, ...], known: dict[str, TaskRef]
    ) -> TaskRef:
        digest = self.graph.call(_digest, blocks, steps, tuple(known), list(known.values()), priority=BRIEF)
        self.accounts.append(self.graph.item(digest, 0))
        self._gates += self.accounts[-1:] * len(blocks)
        if not self._pass:
            self.held_out.append(self.graph.item(digest, 1))
        return digest

    def _tree_counts(self, run: int) -> dict[int, int]:
        """The trees to grow for each chunk of a run."""
        counts, cuts = self._recipe.counts if self._recipe else (), self._course.plan.chunks_per_run
        return {run * cuts + at: own for at, own in enumerate(counts[run * cuts : (run + 1) * cuts]) if own}

    def _add_forests(self, rows: TaskRef, run: int) -> None:
        plan, recipe, grown = self._course.plan, self._recipe, []
        assert recipe is not None
        for chunk, count in self._tree_counts(run).items():
            size = count if recipe.rate else max(1, count // (2 * self._course.scheduler.threads))
            for first in range(0, count, size):
                numbers, seed = range(first, min(first + size, count)), (plan.seed, chunk)
                grown.append(
                    self.graph.call(
                        _grow, rows, plan.chunks_per_run, recipe, seed, numbers, priority=DEFERRED
                    )
                )
        self.forests.append(self.graph.call(_concatenate, grown))


def _digest(
    blocks: list[Prepared], steps: tuple[Step, ...], names: tuple[str, ...], known: list[list[np.ndarray]]
) -> tuple[Any, ...]:
    """All that outlives some blocks: their accounts, their held-out rows, then each one's forest inputs."""
    accounts, chunks = [], []
    for prepared, step, *outputs in zip(blocks, steps, *known, strict=True):
        block, by_name = prepared.block, dict(zip(names, outputs, strict=True))
        logits = [own for name, own in by_name.items() if name != "statistics"]
        losses = block_losses(block, logits, step.stride) if logits and block.weight.any() else []
        accounts.append(Account(prepared.tally, prepared.span, losses, prepared.fingerprints))
        chunks.append(Chunk.of(block[:: step.stride], by_name) if step.forested else None)
    return accounts, Rows.join([prepared.held_out for prepared in blocks]), *chunks


def _grow(rows: Chunk, cuts: int, recipe: Recipe, seed: tuple[int, int], numbers: range) -> list[Trees]:
    place = seed[1] % cuts
    chunk = rows[len(rows) * place // cuts : len(rows) * (place + 1) // cuts]
    return (fit_boosted_forest if recipe.rate else fit_random_trees)(chunk, recipe, seed, numbers)


def _concatenate(groups: list[list[Trees]]) -> list[Trees]:
    return list(chain.from_iterable(groups))
