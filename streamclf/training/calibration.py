"""Keep the mean prediction where it belongs.

A member's last few hundred rows move its mean prediction by several per cent at random, and a small update's
own rate is hardly surer. So the mean is set on the latest day or more, and pooled with what was known before.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder, clock_tokens
from streamclf.features.rows import Rows
from streamclf.models.blend import PLAIN_MOVE, has_moved, intercept_change, intercept_gap
from streamclf.models.ensemble import ONLINE_MEMBERS, Ensemble
from streamclf.models.history import Span, joined
from streamclf.models.logits import logit_of, sigmoid
from streamclf.models.online import Member, OnlineLearner, slot_shift
from streamclf.reading import SLICE_ROWS
from streamclf.running.graph import Graph
from streamclf.training import late
from streamclf.training.order import DAY, slice_count, timely
from streamclf.training.plan import Plan
from streamclf.training.preparation import Preparer
from streamclf.training.sample import Sample
from streamclf.training.state import Config, State

PROBE_ROWS, LEAST_PROBE_ROWS, LEAST_ROWS = 50_000, 1000, 200  # A mean is measured on some of the rows.
ANCHORED_SPREAD = 0.015  # Of the logit of the mean prediction, once that has been set.
THURSDAY = 3  # The weekday of day 0.
# Fisher information about the logit of a rate, rows * p * (1 - p): one over its variance.
WANTED_INFORMATION = 2500
STEADY_INFORMATION = 100_000  # After so much, the steps are too small to matter.
MOST_EARLIER_INFORMATION = 1200  # A true rate drifts, however well it was known.
# The log's weekday holds one value for a whole day. In a log of fewer days than this, it learns as if it had
# so many rows behind it, or it would take up whatever the other weights had yet to learn on its one day.
STEADY_DAYS, STEADY_ROWS = 13, 500_000


class Anchor(NamedTuple):
    rows: Block
    means: dict[str, float]  # What each member should predict for them on average.


@dataclass(frozen=True)
class Calibration:
    timed: bool
    anchor: Anchor | None
    stand_ins: np.ndarray  # uint32 (tokens, 2); an hour or weekday that the sample lacks, and its latest
    # The field and token of the next weekday, and how its rate compares by the log's history.
    next_day: tuple[int, int, float] | None

    def set_mean(self, name: str, member: Member, held_out: Block, base_rate: float) -> None:
        if self.anchor:
            rows, mean = self.anchor.rows, self.anchor.means[name]
        else:
            rows, mean = held_out[probed(held_out)], base_rate
            if self.timed or np.count_nonzero(rows.weight) < LEAST_PROBE_ROWS:
                return
        member.add_to_intercept(intercept_gap(member.predict(rows), mean, rows.weight))

    def fill_unseen(self, learner: OnlineLearner) -> None:
        """In a short log a weekday does some of the intercept's work, which another day must not lose."""
        unseen, seen = (self.stand_ins >> slot_shift(learner.table)).T
        learner.table[unseen] = learner.table[seen]

    def allow_for_next_day(self, ensemble: Ensemble, rows: Block) -> None:
        """A weekday's weight takes up some of any change in the rate that day, though most changes last."""
        if self.next_day is None or not rows.weight.any():
            return
        (weekday, token, ratio), later = self.next_day, replace(rows, tokens=rows.tokens.copy())
        later.tokens[:, weekday] = token
        mean = np.average(sigmoid(ensemble.predict(rows)), weights=rows.weight)
        gap = intercept_gap(ensemble.predict(later), min(mean * ratio, (1 + mean) / 2), rows.weight)
        if ensemble.blend is not None:
            ensemble.blend[0] += gap
        else:
            next(iter(ensemble.learners.members.values())).add_to_intercept(gap)


def probed(rows: Block) -> slice:
    return slice(None, None, 1 + len(rows) // PROBE_ROWS)


def steady_tokens(encoder: Encoder, features: FeatureMap, span: Span) -> np.ndarray:
    if encoder.roles.time and features.encoding == "hash" and span and span[1] - span[0] < STEADY_DAYS * DAY:
        return clock_tokens(encoder.roles.time)[1]
    return np.empty(0, np.uint32)


def prepare(config: Config, state: State) -> Any:
    """A `Calibration`, or on a cluster its future. The earlier model must not have been changed yet."""
    sample, encoder, graph = state.sample, config.encoder, Graph()
    anchor, stand_ins, next_day = None, np.empty((0, 2), np.uint32), None
    binary = len(sample.classes) == 2
    if binary and len(slices := _anchor_slices(sample, state.earlier is not None)):
        seen, positives = config.history.counts["rows"], config.history.counts["positives"]
        known = min(positives * (1 - positives / max(seen, 1)), MOST_EARLIER_INFORMATION)
        rows = sample.rows if slices is sample.plan.sample else sample.read(graph, slices, [])
        anchor = graph.call(_anchor, rows, slices, state.preparer, state.features, state.earlier, known)
    if state.features.encoding == "hash":
        if encoder.roles.times and state.earlier is None:
            stand_ins = graph.call(_stand_ins, sample.rows, state.preparer, sample.plan, encoder)
        time, rates = encoder.roles.time, sample.rates
        if (
            binary
            and time
            and len(rates)
            and (ratio := late.next_day_ratio(joined(config.history.rates, rates)))
        ):
            hour = (int(rates[-1, 0]) // DAY + 1 + THURSDAY) % 7 * 24
            next_day = encoder.token_names.index(f"{time}.weekday"), int(clock_tokens(time)[1][hour]), ratio
    made = graph.call(Calibration, sample.plan.timed, anchor, stand_ins, next_day)
    return config.scheduler.run(graph, [], keep=[made])[1][0]


def keep_mean(
    ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block, half: int, trust: float
) -> float:
    """The members' mean was set on far more rows than the blend's `half`, which may move it only a little."""
    members = [own for name, own in logits.items() if name not in ensemble.bags]
    if ensemble.blend is None or not members or half < LEAST_PROBE_ROWS or not rows.weight[:half].any():
        return trust
    logit, y, weight = np.mean(members, axis=0), rows.y[:half], rows.weight[:half]
    if has_moved(logit[:half], y, weight):
        return trust
    probability = sigmoid(logit)
    information = np.sum(weight * probability[:half] * (1 - probability[:half])) + ANCHORED_SPREAD**-2
    move = np.sum(weight * (y - probability[:half])) / information
    ensemble.blend[0] += intercept_change(ensemble.blended(logits), logit + move, rows.weight)
    return float(1 - ANCHORED_SPREAD**-2 / information)


def _anchor_slices(sample: Sample, is_update: bool) -> np.ndarray:
    """Those on which to set the mean, if it needs setting and the held-out rows will not do."""
    plan, rates = sample.plan, sample.rates
    if plan.whole or plan.heads is None or not rates[:, 2].any():
        return plan.sample if is_update or (plan.whole and plan.timed) else plan.sample[:0]
    rate = rates[:, 2].sum() / rates[:, 1].sum()
    if plan.rows * rate * (1 - rate) > STEADY_INFORMATION and not is_update:
        return plan.sample[:0]
    latest = np.argsort(plan.heads[:, 0], kind="stable")
    latest = latest[plan.heads[latest, 1] > 0]
    latest = latest[-slice_count(_window(plan.heads[latest, 0], rate, SLICE_ROWS)) :]
    return np.sort(latest[:: 1 + len(latest) * SLICE_ROWS // plan.sized(plan.sizes.whole)])


def _window(times: np.ndarray, rate: float, rows_each: int = 1) -> int:
    """How many of the latest rows set the mean. `times` are in order."""
    day = int(np.count_nonzero(times > times[-1:] - DAY)) * rows_each
    return int(max(day, WANTED_INFORMATION / max(rate * (1 - rate), 1e-9)))


def _anchor(
    rows: Rows,
    slices: np.ndarray,
    preparer: Preparer,
    features: FeatureMap,
    earlier: Ensemble | None,
    known: float,
) -> Anchor | None:
    """`known` is the information that the `earlier` model has of the rate."""
    codes, order, _ = preparer.split(rows, slices)
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight.astype(np.float64)
    order = order[weight[order] > 0]
    if len(order) < LEAST_ROWS:
        return None
    rate = np.average(codes[order], weights=weight[order])
    if (times := timely(rows, preparer.times).time) is not None:
        order = order[-_window(times[order], rate) :]
    effective = weight[order].sum() ** 2 / np.sum(weight[order] ** 2)
    rate = (np.average(codes[order], weights=weight[order]) * effective + 0.5) / (effective + 1)
    information = effective * rate * (1 - rate)
    probe = features.transform(rows, order[:: 1 + len(order) // PROBE_ROWS], codes)
    if earlier is None or not known:
        return Anchor(probe, dict.fromkeys(ONLINE_MEMBERS, rate))
    logits = {name: own.predict(probe) for name, own in earlier.learners.members.items()}
    expected = {name: np.average(sigmoid(own), weights=probe.weight) for name, own in logits.items()}
    means = {}
    for name, mean in expected.items():
        move = logit_of(rate, 1e-9) - logit_of(mean, 1e-9)
        plain = 1 - PLAIN_MOVE**2 / max(move**2 * information, 1e-9)
        means[name] = float(
            sigmoid(logit_of(mean, 1e-9) + move * max(information / (information + known), plain))
        )
    return Anchor(probe, means)


def _stand_ins(sample: Rows, preparer: Preparer, plan: Plan, encoder: Encoder) -> np.ndarray:
    codes, order, _ = preparer.split(sample, plan.sample)
    pairs = [np.empty((0, 2), np.uint32)]
    for name, _ in encoder.roles.times if len(order) else ():
        for part, tokens in zip(("hour", "weekday"), clock_tokens(name), strict=True):
            column = sample.tokens[:, encoder.token_names.index(f"{name}.{part}")]
            unseen = np.setdiff1d(tokens[:-1], column[codes >= 0])
            pairs.append(np.column_stack([unseen, np.full_like(unseen, column[order[-1]])]))
    return np.concatenate(pairs)
