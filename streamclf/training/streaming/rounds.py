"""The online driver's tasks: learn a round of blocks, in one chain or as shards that are then merged."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.block import Block
from streamclf.models.online import OnlineLearner, changes
from streamclf.running.graph import Graph
from streamclf.training.preparation import Prepared

# A round's shards do not see each other's rows. Longer rounds move less state per row, and cost little once
# they are small beside what has been learned.
ROUND_SHARE = 0.1
MAX_BLOCKS_PER_SHARD = 16


def cut_rounds(blocks: range, shards: int, unsharded_size: int) -> list[list[range]]:
    """Cut these blocks of a pass into rounds, and each round into a run of blocks per shard."""
    rounds, start = [], blocks.start
    while start < blocks.stop:
        each = (
            min(max(int(ROUND_SHARE * start / shards), 1), MAX_BLOCKS_PER_SHARD)
            if shards > 1
            else unsharded_size
        )
        stop = min(start + each * shards, blocks.stop)
        rounds.append([range(first, stop, shards) for first in range(start, min(start + shards, stop))])
        start = stop
    return rounds


@dataclass(frozen=True)
class Step:
    """How one block is learned."""

    keep: float = 1.0  # How much of the earlier evidence still counts.
    lag: int = 0  # If not 0, rows are scored this many at a time before any of them is learned.
    stride: int = 1  # Only one row in so many needs that.


def add_round(
    graph: Graph, learner: Any, shards: list[list[tuple[TaskRef, Step]]], in_place: bool
) -> tuple[TaskRef, list[TaskRef]]:
    """Return the learner after the round and, for each shard, what it knew before each row of each block."""
    work = [([block for block, _ in shard], tuple(step for _, step in shard)) for shard in shards]
    if len(shards) == 1:
        results = [graph.call(_learn, learner, *work[0], in_place)]
        learner = graph.call(getitem, results[0], 0)
    else:
        results = [graph.call(_learn_shard, learner, *own) for own in work]
        keep = float(np.prod([step.keep for _, steps in work for step in steps]))
        learner = graph.call(
            _merge, learner, [graph.call(getitem, result, 0) for result in results], keep, in_place
        )
    return learner, [graph.call(getitem, result, 1) for result in results]


def _learn(
    learner: OnlineLearner, blocks: list[Prepared], steps: Sequence[Step], in_place: bool
) -> tuple[OnlineLearner, list[np.ndarray]]:
    learner = learner if in_place else copy.deepcopy(learner)
    known = []
    for prepared, step in zip(blocks, steps, strict=True):
        learner.age(step.keep)
        known.append(learn_block(learner, prepared.block, step))
    return learner, known


def _learn_shard(snapshot: OnlineLearner, blocks: list[Prepared], steps: Sequence[Step]) -> tuple[Any, Any]:
    shard = copy.deepcopy(snapshot)
    known = [learn_block(shard, prepared.block, step) for prepared, step in zip(blocks, steps, strict=True)]
    return changes(snapshot, shard), known


def _merge(learner: OnlineLearner, shards: list[Any], keep: float, in_place: bool) -> OnlineLearner:
    learner = learner if in_place else copy.deepcopy(learner)
    learner.merge(shards)
    learner.age(keep)
    return learner


def learn_block(learner: OnlineLearner, block: Block, step: Step) -> np.ndarray:
    if not step.lag or not len(block):
        return learner.learn(block)
    known = []
    for start in range(0, len(block), step.lag):
        rows, wanted = block[start : start + step.lag], slice(-start % step.stride, None, step.stride)
        earlier = learner.predict(rows[wanted])
        known.append(learner.learn(rows))
        known[-1][wanted] = earlier
    return np.concatenate(known)
