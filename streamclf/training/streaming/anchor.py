"""Where the online members' mean prediction belongs.

A member's last few hundred rows move its mean prediction by several per cent at random, and a small update's
own rate is hardly surer. So the mean is set on the latest day or more, and pooled with what was known before.
"""

from typing import Any

import numpy as np

from streamclf.features.encoder import clock_tokens
from streamclf.features.rows import Rows
from streamclf.models.blend import PLAIN_MOVE, level_gap
from streamclf.models.ensemble import ONLINE_LEARNERS, Ensemble
from streamclf.models.logits import logit_of, sigmoid
from streamclf.reading import SLICE_ROWS
from streamclf.running.graph import Graph
from streamclf.training import late
from streamclf.training.order import DAY, slice_count, timely
from streamclf.training.streaming.holdout import Anchor, NextDay
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.plan import WHOLE_ROWS
from streamclf.training.streaming.sample import Sample
from streamclf.training.streaming.setup import Setup

PROBE_ROWS, LEAST_ROWS = 50_000, 200
# Fisher information about the logit of a rate, rows * p * (1 - p): one over its variance.
WANTED_INFORMATION = 2500
THURSDAY = 3  # The weekday of day 0.
STEADY_INFORMATION = 100_000  # After so much, the steps are too small to matter.
MOST_EARLIER_INFORMATION = 1200  # A true rate drifts, however well it was known.


def find_anchor(job: Job, sample: Sample, setup: Setup, rates: np.ndarray) -> Any:
    """An `Anchor` or None, or on a cluster its future. The earlier model must not have been changed yet."""
    plan, graph = sample.plan, Graph()
    slices, rows = plan.sample, sample.rows
    if not plan.whole and plan.heads is not None and len(rates) and rates[:, 2].any():
        rate = rates[:, 2].sum() / rates[:, 1].sum()
        if plan.rows * rate * (1 - rate) > STEADY_INFORMATION and not job.previous:
            return None
        latest = np.argsort(plan.heads[:, 0], kind="stable")
        latest = latest[plan.heads[latest, 1] > 0]
        latest = latest[-slice_count(_window(plan.heads[latest, 0], rate, SLICE_ROWS)) :]
        slices = np.sort(latest[:: 1 + len(latest) * SLICE_ROWS // plan.sized(WHOLE_ROWS)])
        rows = sample.read(graph, slices, []) if len(slices) else None
    elif not (job.previous or (plan.whole and plan.timed)):
        return None
    if rows is None:
        return None
    earlier, information = None, 0.0
    if job.previous:
        seen, positives = (job.previous.training[name] for name in ("rows", "positives"))
        earlier = job.previous.streamed.ensemble
        information = min(positives * (1 - positives / max(seen, 1)), MOST_EARLIER_INFORMATION)
    anchor = graph.call(_anchor, rows, slices, setup, earlier, information)
    return job.data.scheduler.run(graph, [], keep=[anchor])[1][0]


def find_next_day(job: Job, setup: Setup, rates: np.ndarray) -> NextDay | None:
    time = job.encoder.roles.time
    if not (time and len(rates) and setup.features.encoding == "hash"):
        return None
    if (ratio := late.next_day_ratio(late.joined(job.history.rates, rates))) is None:
        return None
    hour = (int(rates[-1, 0]) // DAY + 1 + THURSDAY) % 7 * 24
    return NextDay(job.encoder.token_names.index(f"{time}.weekday"), int(clock_tokens(time)[1][hour]), ratio)


def _window(times: np.ndarray, rate: float, rows_each: int = 1) -> int:
    """How many of the latest rows set the mean. `times` are in order."""
    day = int(np.count_nonzero(times > times[-1:] - DAY)) * rows_each
    return int(max(day, WANTED_INFORMATION / max(rate * (1 - rate), 1e-9)))


def _anchor(
    rows: Rows, slices: np.ndarray, setup: Setup, earlier: Ensemble | None, known: float
) -> Anchor | None:
    """`known` is the information that the `earlier` model has of the rate."""
    codes, order, _ = setup.preparer.split(rows, slices)
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight.astype(np.float64)
    order = order[weight[order] > 0]
    if len(order) < LEAST_ROWS:
        return None
    rate = np.average(codes[order], weights=weight[order])
    if (times := timely(rows, setup.preparer.times).time) is not None:
        order = order[-_window(times[order], rate) :]
    effective = weight[order].sum() ** 2 / np.sum(weight[order] ** 2)
    rate = (np.average(codes[order], weights=weight[order]) * effective + 0.5) / (effective + 1)
    information = effective * rate * (1 - rate)
    probe = setup.features.transform(rows, order[:: 1 + len(order) // PROBE_ROWS], codes)
    if earlier is None or not known:
        return Anchor(probe, dict.fromkeys(ONLINE_LEARNERS, rate), 0.0)
    logits = earlier.member_logits(probe)
    forest = logits.pop("forest", None)
    expected = {name: np.average(sigmoid(own), weights=probe.weight) for name, own in logits.items()}
    means = {}
    for name, mean in expected.items():
        move = logit_of(rate, 1e-9) - logit_of(mean, 1e-9)
        plain = 1 - PLAIN_MOVE**2 / max(move**2 * information, 1e-9)
        means[name] = float(
            sigmoid(logit_of(mean, 1e-9) + move * max(information / (information + known), plain))
        )
    if forest is None or not expected:
        return Anchor(probe, means, 0.0)
    return Anchor(probe, means, level_gap(forest, float(np.mean([*expected.values()])), probe.weight))
