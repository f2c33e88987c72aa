"""Count a timed log's positives by time, to tell from when its labels are incomplete."""

from functools import partial

import numpy as np

from streamclf.features.labels import class_codes
from streamclf.features.rows import Rows
from streamclf.reading import SLICE_ROWS
from streamclf.training import late
from streamclf.training.order import deal_blocks
from streamclf.training.store import summarise_blocks
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.plan import BLOCK_ROWS, Plan
from streamclf.training.streaming.sample import Sample

RECENT_POSITIVES = 3000  # A large log's last day is judged by enough slices to hold so many.
LEAST_SLICES, MOST_SLICES = 128, 4096


def complete_rates(job: Job, sample: Sample, classes: tuple[str, ...]) -> tuple[np.ndarray, int | None]:
    """The `late.counts_by_time` of the rows with complete labels, and the time of the first that are not."""
    plan, scheduler = sample.plan, job.data.scheduler
    if not plan.timed or job.versus:
        return np.empty((0, 3)), None
    count = partial(_count, classes, plan)
    counts = scheduler.call(_count, classes, plan, sample.rows, plan.sample)
    if not plan.whole and counts[:, 2].any():
        recent = np.setdiff1d(_recent_slices(plan, counts), plan.sample)
        blocks = deal_blocks(recent, plan.sized(BLOCK_ROWS)) if len(recent) else []
        counts = late.joined(counts, *summarise_blocks(sample.read, blocks, count, scheduler))
    if job.force or not len(counts):
        return counts, None
    earlier = job.history.rates[job.history.rates[:, 0] <= counts[-1, 0]]
    until = late.complete_until(late.joined(earlier, counts))
    # In a first training, most of the log is the best guide to what is usual.
    if until is None or (not job.previous and _share_from(plan, until, counts) > 0.5):
        return counts, None
    return counts[counts[:, 0] < until], until


def _count(classes: tuple[str, ...], plan: Plan, rows: Rows, slices: np.ndarray) -> np.ndarray:
    codes, times = class_codes(rows, classes), plan.timely(rows).time
    assert times is not None
    used = codes >= 0
    return late.counts_by_time(
        times[used], codes[used] > 0, None if rows.weight is None else rows.weight[used]
    )


def _recent_slices(plan: Plan, counts: np.ndarray) -> np.ndarray:
    """Some of the last day's, ever closer together towards its end."""
    assert plan.heads is not None
    order = np.argsort(-plan.heads[:, 0].astype(np.float64), kind="stable")
    order = order[plan.heads[order, 1] > 0]
    day = order[plan.heads[order, 0] > plan.heads[order[:1], 0] - late.DAY] if len(order) else order
    wanted = RECENT_POSITIVES * counts[:, 1].sum() / counts[:, 2].sum() / SLICE_ROWS
    steps = np.linspace(0, 1, int(np.clip(wanted, LEAST_SLICES, MOST_SLICES)), endpoint=False)
    return day[(steps**2 * len(day)).astype(np.intp)] if len(day) else day


def _share_from(plan: Plan, time: int, counts: np.ndarray) -> float:
    assert plan.heads is not None
    if plan.whole:
        return counts[counts[:, 0] >= time, 1].sum() / counts[:, 1].sum()
    return float(np.mean(plan.heads[:, 0] >= time))
