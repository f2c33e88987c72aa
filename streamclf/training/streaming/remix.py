"""A further round of mixing, for input that is sorted by label, or not by its time or its groups.

A slice of input that is sorted by label holds one class, and whatever else its rows share, such as an hour,
would seem to predict it. So the blocks are shuffled and spilled, and a slice of the spill then holds rows
from all over the input. Rows that have an order are put in it within each block, so that a slice of the spill
covers a narrow span, and the slices can be taken in turn.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import getitem
from uuid import uuid4

import numpy as np
from dask.task_spec import TaskRef

from streamclf.features.rows import Rows
from streamclf.running.graph import Graph, back
from streamclf.running.job import Observer
from streamclf.running.scheduler import Scheduler
from streamclf.running.spill import Spill
from streamclf.training.order import LOT_BITS, moments, shuffled, slice_count, timely
from streamclf.training.store import ReadBlock, SpillStore, Store, Written, spill_rows
from streamclf.training.streaming.plan import Plan

MAX_EARLY_ROWS = 4096  # More than this are not stragglers: the log is not in time order.


def remix(
    read: ReadBlock,
    plan: Plan,
    recode: Callable[[Rows], Rows] | None,
    spill: Spill,
    scheduler: Scheduler,
    observer: Observer,
) -> Store:
    """`recode` may change the number of a block's rows."""
    if (
        plan.heads is not None and plan.timed
    ):  # Where time falls within a slice, the slice goes with the earlier time.
        earliest = plan.heads.copy()
        earliest[:-1, 0] = np.minimum(plan.heads[:-1, 0], plan.heads[1:, 0])
        plan = replace(plan, heads=earliest)
    graph, blocks, early = Graph(), plan.blocks(), None
    written: list[TaskRef] = []
    for number, slices in enumerate(blocks):
        rows = graph.then(read(graph, slices, back(written, 2 * scheduler.threads)), timely, plan.times)
        if plan.heads is not None and plan.timed:
            until = plan.heads[slices, 0].max() if slices is not blocks[-1] else np.iinfo(np.int64).max
            both = graph.call(_defer, rows, early, until)
            rows, early = graph.call(getitem, both, 0), graph.call(getitem, both, 1)
        rows = graph.call(recode, rows) if recode else rows
        block = graph.call(
            _spill_shuffled, spill, rows, plan.seed, number, len(slices) / slice_count(plan.rows)
        )
        written.append(graph.call(_in_turn, block, after=written[-1:]))
    remixed = SpillStore("mixing", observer)
    scheduler.run(graph, [], watchers=dict.fromkeys(written, remixed.add))
    return remixed


def _defer(rows: Rows, early: Rows | None, until: int) -> tuple[Rows, Rows | None]:
    """Hold back the end of a slice that runs on into a later timestamp, until that timestamp's block."""
    rows = Rows.join([early, rows]) if early else rows
    assert rows.time is not None
    later = np.flatnonzero(rows.time > until)
    if not 0 < len(later) <= MAX_EARLY_ROWS:
        return rows, None
    return rows.take(np.flatnonzero(rows.time <= until)), rows.take(later)


def _spill_shuffled(spill: Spill, rows: Rows, seed: int, number: int, share: float) -> Written:
    lots = np.random.default_rng((seed, number)).integers(1 << LOT_BITS, size=len(rows), dtype=np.uint64)
    ordered = rows.time is not None or rows.group is not None
    order = shuffled(lots, moments(rows)[:, 0] if ordered else None, np.ones(len(rows), bool))
    return spill_rows(spill, rows.take(order), uuid4().hex, share, number == 0)


def _in_turn(written: Written) -> Written:
    return written
