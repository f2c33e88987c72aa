"""The online and per-chunk drivers: blocks through the online learners, and a forest for each chunk.

Blocks are read in parallel. Each online learner is a chain of tasks, one after another, beside the other learners'
chains. What they knew before each row is gathered into chunks, whose trees grow in parallel.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import getitem
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import FeatureMap
from streamclf.metrics import log_loss
from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.fitting import ForestParameters, fit_trees, trees_per_chunk
from streamclf.models.forest.trees import Trees
from streamclf.models.online import OnlineLearner, StreamParameters
from streamclf.training.graph import Graph, back
from streamclf.training.job import Observer
from streamclf.training.plan import Plan
from streamclf.training.preparation import Prepared, Preparer
from streamclf.training.scheduler import Threads

BLOCKS_PER_GRAPH = 512
CHUNKS_IN_MEMORY = 2

ReadBlock = Callable[[Graph, np.ndarray, list[TaskRef]], TaskRef]


@dataclass
class State:
    """Everything that has been learned so far."""

    learners: dict[str, Any]
    trees: list[Trees] = field(default_factory=list)
    held_out: list[Any] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Passes:
    plan: Plan
    read: ReadBlock
    preparer: Preparer
    features: FeatureMap
    parameters: StreamParameters
    chunk_rows: int | None
    scheduler: Threads
    observer: Observer

    def run(self, state: State) -> None:
        runs, chunks_per_run = self.plan.chunks(self.chunk_rows, self.parameters.holdout)
        trees = [0] * len(runs) * chunks_per_run
        if isinstance(self.parameters, ForestParameters) and "statistics" in state.learners:
            trees = trees_per_chunk(self.parameters, len(trees))
        progress = _Progress(self.observer, self.plan.rows * self.parameters.passes)
        for pass_number in range(self.parameters.passes):
            blocks = self.plan.blocks(pass_number)
            leg = _Leg(self, state, pass_number, progress)
            for number, run in enumerate(runs):
                chunks = range(number * chunks_per_run, (number + 1) * chunks_per_run)
                counts = {chunk: trees[chunk] for chunk in chunks if pass_number == 0}
                leg.add_run([blocks[block] for block in run], counts)
                if len(leg.steps) >= BLOCKS_PER_GRAPH or run is runs[-1]:
                    leg.compute()
                    leg = _Leg(self, state, pass_number, progress)


class _Leg:
    """One graph's worth of a pass."""

    def __init__(self, passes: Passes, state: State, pass_number: int, progress: "_Progress") -> None:
        self.passes, self.state, self.pass_number, self.progress = passes, state, pass_number, progress
        self.graph = Graph()
        # A second pass would show the statistics each row's own label.
        self.learners = {
            n: learner for n, learner in state.learners.items() if not pass_number or n != "statistics"
        }
        self.steps: list[TaskRef] = []
        self.held_out: list[TaskRef] = []
        self.forests: list[TaskRef] = []

    def add_run(self, blocks: list[np.ndarray], tree_counts: dict[int, int]) -> None:
        graph, passes = self.graph, self.passes
        names, inputs = tuple(self.learners), []
        for slices in blocks:
            gates = back(self.steps, passes.scheduler.threads + 1) + back(self.forests, CHUNKS_IN_MEMORY)
            rows = passes.read(graph, slices, gates)
            prepared = graph.call(passes.preparer.prepare, passes.features, rows, slices, self.pass_number)
            known = []
            for name, learner in self.learners.items():
                learned = graph.call(_learn, learner, prepared)
                self.learners[name] = graph.call(getitem, learned, 0)
                known.append(graph.call(getitem, learned, 1))
            step = graph.call(_measure, prepared, names, known)
            if self.pass_number == 0:
                self.held_out.append(graph.call(_held_out, prepared))
            if any(tree_counts.values()):
                inputs.append(graph.call(_describe, prepared, names, known))
            self.steps.append(graph.call(_after, step, after=self.held_out[-1:] + inputs[-1:]))
        if inputs:
            self._add_forests(graph.call(Chunk.join, inputs), tree_counts)

    def _add_forests(self, rows: TaskRef, tree_counts: dict[int, int]) -> None:
        passes, grown = self.passes, []
        for place, (chunk, count) in enumerate(tree_counts.items()):
            size = max(1, count // (2 * passes.scheduler.threads))
            for first in range(0, count, size):
                numbers, seed = range(first, min(first + size, count)), (passes.plan.seed, chunk)
                grown.append(
                    self.graph.call(_grow, rows, place, len(tree_counts), passes.parameters, seed, numbers)
                )
        self.forests.append(self.graph.call(_concatenate, grown))

    def compute(self) -> None:
        wanted = [*self.learners.values(), *self.held_out, *self.forests, *self.steps]
        results = iter(
            self.passes.scheduler.run(self.graph, wanted, dict.fromkeys(self.steps, self.progress.add))
        )
        self.state.learners |= {name: next(results) for name in self.learners}
        self.state.held_out += [next(results) for _ in self.held_out]
        self.state.trees += [tree for _ in self.forests for tree in next(results)]
        if self.pass_number == 0:
            for step in results:
                self.state.tally.update(step)


def _learn(learner: OnlineLearner, prepared: Prepared) -> tuple[OnlineLearner, np.ndarray]:
    return learner, learner.learn(prepared.block)


def _measure(prepared: Prepared, names: tuple[str, ...], known: list[np.ndarray]) -> dict[str, float]:
    block = prepared.block
    weight = float(block.weight.sum(dtype=np.float64))
    step = {
        **prepared.tally,
        "weight": weight,
        "positive_weight": float(block.weight[block.y > 0].sum(dtype=np.float64)),
    }
    if weight and names[0] != "statistics":
        step["loss"] = log_loss(block.y, known[0], block.weight) * weight
    return step


def _after(step: Any) -> Any:
    return step


def _held_out(prepared: Prepared) -> Any:
    return prepared.held_out


def _describe(prepared: Prepared, names: tuple[str, ...], known: list[np.ndarray]) -> Chunk:
    return Chunk.of(prepared.block, dict(zip(names, known, strict=True)))


def _grow(
    rows: Chunk, place: int, places: int, parameters: ForestParameters, seed: tuple[int, int], numbers: range
) -> list[Trees]:
    chunk = rows[len(rows) * place // places : len(rows) * (place + 1) // places]
    return fit_trees(chunk, parameters, seed, numbers)


def _concatenate(groups: list[list[Trees]]) -> list[Trees]:
    return [tree for group in groups for tree in group]


@dataclass
class _Progress:
    observer: Observer
    rows: int
    total: Counter[str] = field(default_factory=Counter)

    def add(self, step: dict[str, float]) -> None:
        self.total.update(step)
        done = sum(self.total[kind] for kind in ("rows", "bad_rows", "blank_labels"))
        loss = self.total["loss"] / self.total["weight"] if "loss" in self.total else None
        self.observer.progress("training", done / self.rows, done, loss)
