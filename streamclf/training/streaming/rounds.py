"""The online driver's tasks: learn a round of blocks, in one chain or as shards that are then merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import Block
from streamclf.models.online import Member, OnlineLearner, changes, copied
from streamclf.running.graph import CHAINED, Graph
from streamclf.training.preparation import Prepared

# A round's shards do not see each other's rows, which costs little if the round is small beside what has been
# learned. So a pass starts in one chain, gains shards, and then lengthens them, to move less state per row.
ROUND_SHARE = 1 / 8
MAX_BLOCKS_PER_SHARD = 16


def cut_rounds(blocks: range, shards: int, unsharded_size: int) -> list[list[range]]:
    """Cut these blocks of a pass into rounds, and each round into a run of blocks per shard."""
    rounds, start = [], blocks.start
    while start < blocks.stop:
        size = max(int(ROUND_SHARE * start), 1)
        width, each = min(size, shards), min(max(size // shards, 1), MAX_BLOCKS_PER_SHARD)
        stop = min(start + (each * width if shards > 1 else unsharded_size), blocks.stop)
        rounds.append([range(first, stop, width) for first in range(start, min(start + width, stop))])
        start = stop
    return rounds


@dataclass(frozen=True)
class Step:
    """How one block is learned."""

    keep: float = 1.0  # How much of the earlier evidence still counts.
    forested: bool = False
    stride: int = 1  # What the learner knew is wanted for one row in so many.
    lag: int = 0  # If not 0, rows are scored this many at a time before any of them is learned.


def add_round(
    graph: Graph, learner: Any, shards: list[tuple[list[TaskRef], tuple[Step, ...]]], in_place: bool
) -> tuple[TaskRef, list[TaskRef]]:
    """Return the learner after the round and, for each shard, what it knew before the rows of each block."""
    if len(shards) == 1:
        results = [graph.call(_learn, learner, *shards[0], in_place, priority=CHAINED)]
        learner = graph.item(results[0], 0)
    else:
        results = [graph.call(_learn_shard, learner, *own, priority=CHAINED) for own in shards]
        keep = float(np.prod([step.keep for _, steps in shards for step in steps]))
        learner = graph.call(
            _merge, learner, [graph.item(result, 0) for result in results], keep, in_place, priority=CHAINED
        )
    return learner, [graph.item(result, 1) for result in results]


def _learn(
    learner: OnlineLearner, blocks: list[Prepared], steps: Sequence[Step], in_place: bool
) -> tuple[OnlineLearner, list[np.ndarray]]:
    learner = learner if in_place else copied(learner)
    known = []
    for prepared, step in zip(blocks, steps, strict=True):
        learner.age(step.keep)
        known.append(learn_block(learner, prepared.block, step))
    return learner, known


def _learn_shard(snapshot: OnlineLearner, blocks: list[Prepared], steps: Sequence[Step]) -> tuple[Any, Any]:
    shard = copied(snapshot)
    known = [learn_block(shard, prepared.block, step) for prepared, step in zip(blocks, steps, strict=True)]
    return changes(snapshot, shard), known


def _merge(learner: OnlineLearner, shards: list[Any], keep: float, in_place: bool) -> OnlineLearner:
    learner = learner if in_place else copied(learner)
    learner.merge(shards)
    learner.age(keep)
    return learner


def learn_block(learner: OnlineLearner, block: Block, step: Step) -> np.ndarray:
    """Return what the learner knew of one row in `step.stride`, if the loss or a forest wants that."""
    if not (step.forested or isinstance(learner, Member)):
        learner.absorb(block)
        return np.empty(0)
    return learner.progressive(block, step.lag, step.stride)
