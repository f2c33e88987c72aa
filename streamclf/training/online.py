"""Stage 2. Pass the blocks through the online learners, and hand each chunk to the forests as it fills.

Blocks are read in parallel. Each learner is a chain of tasks beside the other learners' chains. A pass is cut
into several Dask graphs, and between two of them `State` is all that there is.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import Block
from streamclf.features.rows import Rows
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.forest.chunk import Chunk
from streamclf.models.history import Span, span_of
from streamclf.models.online import Member, OnlineLearner, copied
from streamclf.models.replicas import caught_up, changes, contents, excerpt, slots_of, union
from streamclf.running.allocator import give_back
from streamclf.running.graph import BRIEF, CHAINED, Graph, back
from streamclf.running.job import Status
from streamclf.running.scheduler import Scheduler
from streamclf.training import forests
from streamclf.training.curve import Curve, block_losses, extend
from streamclf.training.fading import HalfLife
from streamclf.training.folds import learn_folds
from streamclf.training.preparation import Prepared
from streamclf.training.state import Config, State

CHUNKS_PER_CHECKPOINT = 8  # The most that a killed job loses.
MAX_BLOCKS_PER_SHARD = 16


@dataclass(frozen=True)
class Step:
    """How one block is learned."""

    keep: float = 1.0  # How much of the earlier evidence still counts.
    forested: bool = False
    stride: int = 1  # What the learner knew is wanted for one row in so many.
    lag: int = 0  # If not 0, rows are scored this many at a time before any of them is learned.


class Summary(NamedTuple):
    """What is kept of a block once it has been learned."""

    tally: Counter[str]
    span: Span
    losses: Curve
    fingerprints: Fingerprints


class _Chain(NamedTuple):
    """One learner's tasks as they stand after a round."""

    learner: Any
    replicas: Sequence[TaskRef] = ()  # Each shard's own copy, as it left it.
    news: TaskRef | None = None  # What brings a replica up to the learner.


def learn(config: Config, state: State) -> None:
    plan, observer, checkpoint = state.sample.plan, config.observer, config.checkpoint
    passes, chunks = config.parameters.passes if state.learners.members else 1, len(plan.chunks)
    if checkpoint and checkpoint.resume(state):
        share = state.progress.chunks_done / chunks / passes
        observer.note(Status(f"Resuming from the checkpoint, {share:.0%} of the way."))
    half_life = HalfLife.parse(config.parameters.half_life, config.encoder.roles)
    keeps = half_life.keeps(plan, config.history.span, state.span) if half_life else {}
    if half_life and plan.whole and not state.earlier:
        observer.note("This input is one block, so half_life takes effect from the first update.")
    shown = Counter({"rows": plan.rows * state.progress.chunks_done // chunks})

    def show(summaries: list[Summary]) -> None:
        for summary in summaries:
            shown["rows"] += summary.tally["entries"]
            for _, loss, weight in summary.losses:
                shown.update({"loss": loss, "weight": weight})
            rows, mean = (
                min(shown["rows"], plan.rows * passes),
                shown["weight"] and shown["loss"] / shown["weight"],
            )
            observer.progress("training", rows / plan.rows / passes, rows, mean or None)

    give_back()  # The survey's arrays were of other sizes than the blocks will be.
    if state.growth.folds and not state.progress.chunks_done:
        learn_folds(config, state)
        shown["rows"] = plan.rows
        if checkpoint:
            checkpoint.save(state)
    while (done := state.progress.chunks_done) < passes * chunks:
        size = min(max(done, 1), CHUNKS_PER_CHECKPOINT) if checkpoint else plan.sizes.graph
        if (shards := config.data.running.shards or 1) > 1:
            size = max(
                CHUNKS_PER_CHECKPOINT, shards
            )  # A graph's end cuts a round short, so it must not move.
        number, first = divmod(done, chunks)
        _Pass(config, state, number, keeps).run(range(first, min(first + size, chunks)), show)
        if checkpoint:
            checkpoint.save(state)
    state.progress.held_out = _joined(state.progress.held_out, config.scheduler)


def _joined(parts: list[Any], scheduler: Scheduler) -> list[Any]:
    """As one part, so that the many are let go before the next stage makes its own copy of the rows."""
    give_back()
    graph = Graph()
    return scheduler.run(graph, [], keep=[graph.call(Rows.join, parts)])[1]


class _Pass:
    """Builds and runs one graph of a pass. Only the first pass holds rows out and grows forests."""

    def __init__(self, config: Config, state: State, number: int, keeps: Mapping[int, float]) -> None:
        self.state, self.number, self.plan = state, number, state.sample.plan
        self.scheduler, self.shards = config.scheduler, config.data.running.shards or 1
        self.keeps, self.graph = {} if number else keeps, Graph()
        self.chunks = forests.Chunks(self.graph, state, self.scheduler.threads)
        self.gates: list[TaskRef] = []  # By block: ready once nothing needs the block any more.
        self.summaries: list[TaskRef] = []  # Each gives a list.
        self.held_out: list[TaskRef] = []
        self.forests: list[TaskRef] = []

    def run(self, chunks: range, show: Callable[[list[Summary]], None]) -> None:
        learners, progress = self.state.learners, self.state.progress
        # A second pass would show the statistics each row's own label.
        chains: list[Any] = list(learners.members.values()) if self.number else learners.chains()
        chains = self._add_chunks(chains, chunks)
        results, kept = self.scheduler.run(
            self.graph,
            self.summaries + self.chunks.results(),
            keep=chains + self.held_out,
            watchers=dict.fromkeys(self.summaries, show),
        )
        self.state.learners = learners.replaced(kept[: len(chains)])
        progress.held_out += kept[len(chains) :]
        self.chunks.keep(results[len(self.summaries) :])
        progress.chunks_done += len(chunks)
        summaries = list(chain.from_iterable(() if self.number else results[: len(self.summaries)]))
        progress.fingerprints = Fingerprints.join(
            [progress.fingerprints, *(own.fingerprints for own in summaries)]
        )
        for summary in summaries:
            progress.tally.update(summary.tally)
            progress.span = span_of([*progress.span, *summary.span])
            extend(progress.curve, summary.losses)

    def _add_chunks(self, chains: list[Any], chunks: range) -> list[Any]:
        graph, plan, scheduler, slices = self.graph, self.plan, self.scheduler, self.plan.blocks(self.number)
        waiting = [chunk for chunk in chunks if not self.number and self.chunks.wants(chunk)]
        forested = {number for chunk in waiting for number in plan.chunks[chunk]}
        inputs: dict[int, TaskRef] = {}
        states = [_Chain(learner) for learner in chains]
        blocks = range(plan.chunks[chunks[0]].start, plan.chunks[chunks[-1]].stop)
        for shards in cut_rounds(blocks, self.shards, scheduler.blocks_per_task, plan.sizes.round_share):
            numbers = sorted(chain.from_iterable(shards))
            # Beyond this round: work for every thread, and blocks on their way to the next tasks.
            ahead = len(numbers) + 2 * max(scheduler.threads, scheduler.blocks_per_task)
            prepared = {n: self._add_block(slices[n], ahead - at) for at, n in enumerate(numbers)}
            work = [
                ([prepared[n] for n in own], tuple(self._step(n, forested) for n in own)) for own in shards
            ]
            rounds = [_add_round(graph, own, work, scheduler.in_place) for own in states]
            states = [own for own, _ in rounds]
            for at, shard in enumerate(shards):
                outputs, members = [known[at] for _, known in rounds], len(self.state.learners.members)
                done = graph.call(_summarise, *work[at], outputs, members, priority=BRIEF)
                self.summaries.append(graph.item(done, 0))
                self.gates += self.summaries[-1:] * len(shard)
                self.held_out += [] if self.number else [graph.item(done, 1)]
                inputs |= {n: graph.item(done, 2 + k) for k, n in enumerate(shard) if n in forested}
            while waiting and plan.chunks[waiting[0]][-1] in inputs:
                chunk = waiting.pop(0)
                self.forests.append(self.chunks.add(chunk, [inputs[n] for n in plan.chunks[chunk]]))
        return [own.learner for own in states]

    def _step(self, number: int, forested: set[int]) -> Step:
        keep = self.keeps.get(number, 1.0)
        return Step(keep, True, self.chunks.stride, self.plan.lag) if number in forested else Step(keep)

    def _add_block(self, slices: np.ndarray, ahead: int) -> TaskRef:
        state = self.state
        # Members that go on from chunk to chunk work on one at a time, while the next fills.
        chunks = 2 if state.growth.grower else self.scheduler.chunks_in_memory
        gates = back(self.gates, ahead) + back(self.forests, chunks)
        rows = state.sample.read(self.graph, slices, gates)
        return self.graph.then(rows, state.preparer.prepare, state.features, slices, self.number)


def _summarise(
    blocks: list[Prepared], steps: tuple[Step, ...], known: list[list[np.ndarray]], members: int
) -> tuple[Any, ...]:
    """All that outlives some blocks: their summaries, their held-out rows, then each one's forest inputs."""
    summaries, chunks = [], []
    for prepared, step, *outputs in zip(blocks, steps, *known, strict=True):
        block, logits = prepared.block, outputs[:members]
        losses = block_losses(block, logits, step.stride) if logits and block.weight.any() else []
        summaries.append(Summary(prepared.tally, prepared.span, losses, prepared.fingerprints))
        chunks.append(Chunk.of(block[:: step.stride], outputs[-1], logits) if step.forested else None)
    return summaries, Rows.join([prepared.held_out for prepared in blocks]), *chunks


def cut_rounds(blocks: range, shards: int, unsharded_size: int, share: float) -> list[list[range]]:
    """Cut these blocks of a pass into rounds, and each round into the blocks of each shard.

    A pass starts in one chain, gains shards, and then lengthens them, to move less state per row.
    """
    rounds, start = [], blocks.start
    while start < blocks.stop:
        size = max(int(share * start), 1)
        width, each = min(size, shards), min(max(size // shards, 1), MAX_BLOCKS_PER_SHARD)
        stop = min(start + (each * width if shards > 1 else unsharded_size), blocks.stop)
        rounds.append([range(first, stop, width) for first in range(start, min(start + width, stop))])
        start = stop
    return rounds


def _add_round(
    graph: Graph, start: _Chain, shards: list[tuple[list[TaskRef], tuple[Step, ...]]], in_place: bool
) -> tuple[_Chain, list[TaskRef]]:
    """Return the chain after the round and, for each shard, what it knew before the rows of each block."""
    if len(shards) == 1:
        results = [graph.call(_learn, start.learner, *shards[0], in_place, priority=CHAINED)]
        end = _Chain(graph.item(results[0], 0))
    else:
        sources = [(replica, start.news) for replica in start.replicas] + [(start.learner, None)] * len(
            shards
        )
        results = [
            graph.call(_learn_shard, *source, *own, in_place, priority=CHAINED)
            for source, own in zip(sources, shards, strict=False)
        ]
        keep = float(np.prod([step.keep for _, steps in shards for step in steps]))
        moves = [graph.item(result, 2) for result in results]
        merged = graph.call(_merge, start.learner, moves, keep, in_place, priority=CHAINED)
        end = _Chain(
            graph.item(merged, 0), [graph.item(result, 0) for result in results], graph.item(merged, 1)
        )
    return end, [graph.item(result, 1) for result in results]


def _learn(
    learner: OnlineLearner, blocks: list[Prepared], steps: Sequence[Step], in_place: bool
) -> tuple[OnlineLearner, list[np.ndarray]]:
    learner = learner if in_place else copied(learner)
    known = []
    for prepared, step in zip(blocks, steps, strict=True):
        learner.age(step.keep)
        known.append(_learn_block(learner, prepared.block, step))
    return learner, known


def _learn_shard(
    replica: OnlineLearner, news: Any, blocks: list[Prepared], steps: Sequence[Step], in_place: bool
) -> tuple[OnlineLearner, list[np.ndarray], Any]:
    """With no `news`, the shard is new, and is given the learner itself to copy."""
    replica = replica if news and in_place else copied(replica)
    if news:
        merged, keep = news
        replica = caught_up(replica, *merged)
        replica.age(keep)
    slots = slots_of(replica.table, [prepared.block for prepared in blocks])
    before = contents(replica.table, slots)
    known = [
        _learn_block(replica, prepared.block, step) for prepared, step in zip(blocks, steps, strict=True)
    ]
    return replica, known, changes(replica, slots, before)


def _merge(
    learner: OnlineLearner, shards: list[Any], keep: float, in_place: bool
) -> tuple[OnlineLearner, Any]:
    """Return the learner and the news. Ageing changes every slot, so each replica does that for itself."""
    learner = learner if in_place else copied(learner)
    learner.merge(shards)
    merged = excerpt(learner, union(len(learner.table), [slots for slots, _ in shards]))
    learner.age(keep)
    return learner, (merged, keep)


def _learn_block(learner: OnlineLearner, block: Block, step: Step) -> np.ndarray:
    """Return what the learner knew of one row in `step.stride`, if the loss or a forest wants that."""
    if not (step.forested or isinstance(learner, Member)):
        learner.absorb(block)
        return np.empty(0)
    return learner.progressive(block, step.lag, step.stride)
