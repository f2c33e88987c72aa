"""What is settled on a sample before the first pass: classes, hold-out, bins, crosses and learning rates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder, clock_tokens
from streamclf.features.labels import choose_classes
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.crosses import find_crosses
from streamclf.models.encoding import EncodingParameters
from streamclf.models.ensemble import ONLINE_LEARNERS, learner_names
from streamclf.models.history import Span
from streamclf.models.linear import Linear, LinearParameters
from streamclf.models.network.learner import FEWER_BITS
from streamclf.models.online import (
    BITS,
    GROUPED_ROWS,
    MAX_BITS,
    Member,
    OnlineLearner,
    StreamParameters,
    copied,
    positive_share,
)
from streamclf.running.graph import Graph
from streamclf.training.order import DAY, Holdout, moments
from streamclf.training.preparation import SIDES, Preparer
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.plan import Plan
from streamclf.training.streaming.sample import Sample
from streamclf.training.vocabularies import for_encoding, grouped

CROSSES = ((100_000, 64), (500_000, 32), (np.inf, 8))  # Up to so many rows, so many crosses.
CROSS_LAG = 0.1  # With a declared time, a cross must still help this share of the log later.
# The log's weekday holds one value for a whole day. In a log of fewer days than this, it learns as if it had
# so many rows behind it, or it would take up whatever the other weights had yet to learn on its one day.
STEADY_DAYS, STEADY_ROWS = 13, 500_000
_NO_STAND_INS = np.empty((0, 2), np.uint32)
LEAST_BITS, LEAST_EXACT_BITS = 18, 4


@dataclass(frozen=True)
class Setup:
    preparer: Preparer
    features: FeatureMap
    parameters: StreamParameters  # With the table size settled.
    span: Span  # Of the sample.
    stand_ins: (
        np.ndarray
    )  # uint32 (tokens, 2); an hour or weekday that the sample lacks, and the latest it has


def settle_classes(job: Job, sample: Sample) -> tuple[str, ...]:
    if job.previous or job.versus:
        return job.previous.classes if job.previous else SIDES
    roles = job.encoder.roles
    return choose_classes(sample.labels if job.labels is None else job.labels, roles.positive, roles.label)


def set_up(
    job: Job, sample: Sample, classes: tuple[str, ...], until: int | None
) -> tuple[Setup, dict[str, Any]]:
    """Also start the online learners. On a cluster they are futures."""
    encoder, plan, scheduler, versus = job.encoder, sample.plan, job.data.scheduler, job.versus
    preparer, span = _prepare(job, sample, classes, until)
    known = (
        versus.vocabularies
        if versus
        else for_encoding(job.data, encoder, job.parameters, job.labels, job.observer)
    )
    known = grouped(known, job.parameters, sample.store, preparer, scheduler)

    graph, threads = Graph(), scheduler.threads if scheduler.in_place else 1
    trial = graph.call(_Trial.of, sample.rows, plan, preparer)
    uncrossed = graph.call(_Trial.features, trial, encoder, job.parameters, known)
    crossed = graph.call(_Trial.crossed, trial, uncrossed, job.parameters.crosses, threads)
    [features], [block] = scheduler.run(graph, [crossed], keep=[graph.call(_Trial.block, trial, crossed)])

    bits = _table_bits(job.parameters, features, plan.rows, versus.most_bits if versus else BITS)
    graph, parameters = Graph(), replace(job.parameters, bits=bits)
    names, weight = learner_names(parameters), plan.rows * float(features.weight_unit[0])
    hashed = features.encoding == "hash"
    is_short = bool(span) and span[1] - span[0] < STEADY_DAYS * DAY
    steady = (
        clock_tokens(encoder.roles.time)[1]
        if encoder.roles.time and hashed and is_short
        else np.empty(0, np.uint32)
    )
    stand_ins = scheduler.call(_stand_ins, sample.rows, preparer, plan, encoder) if hashed else _NO_STAND_INS
    started = [graph.call(_start, name, parameters, block, weight, steady) for name in names]
    learners = dict(zip(names, scheduler.run(graph, [], keep=started)[1], strict=True))
    return Setup(preparer, features, parameters, span, stand_ins), learners


def carry_over(
    job: Job, sample: Sample, classes: tuple[str, ...], until: int | None
) -> tuple[Setup, dict[str, Any]]:
    """As `set_up`, where an earlier model has settled everything but the hold-out."""
    previous, scheduler = job.previous, job.data.scheduler
    assert previous is not None
    preparer, span = _prepare(job, sample, classes, until)
    learners = dict(previous.streamed.ensemble.learners)
    if not job.in_place:
        graph = Graph()
        copies = [graph.call(copied, learner) for learner in learners.values()]
        learners = dict(zip(learners, scheduler.run(graph, [], keep=copies)[1], strict=True))
    return Setup(preparer, previous.streamed.features, job.parameters, span, _NO_STAND_INS), learners


def _prepare(job: Job, sample: Sample, classes: tuple[str, ...], until: int | None) -> tuple[Preparer, Span]:
    plan = sample.plan
    fingerprinted = plan.rows * (sample.fingerprints is None)
    rate = job.parameters.negative_rate
    preparer = Preparer(
        classes, Holdout.choose(plan.holdout_share, None), plan.seed, rate, plan.times, until, fingerprinted
    )
    return job.data.scheduler.call(_with_holdout, preparer, sample.rows, plan)


def _with_holdout(preparer: Preparer, sample: Rows, plan: Plan) -> tuple[Preparer, Span]:
    codes = preparer.split(sample, plan.sample)[0]
    if plan.holds_out_latest:
        known = moments(plan.timely(sample))[codes >= 0] if plan.whole else plan.heads
        preparer = replace(preparer, holdout=Holdout.choose(plan.holdout_share, known))
    return preparer, preparer.span(sample, codes)


def _stand_ins(sample: Rows, preparer: Preparer, plan: Plan, encoder: Encoder) -> np.ndarray:
    """In a short log a weekday does some of the intercept's work, which must not be lost on another day."""
    codes, order, _ = preparer.split(sample, plan.sample)
    pairs = [_NO_STAND_INS]
    for name, _ in encoder.roles.times if len(order) else ():
        for part, tokens in zip(("hour", "weekday"), clock_tokens(name), strict=True):
            column = sample.tokens[:, encoder.token_names.index(f"{name}.{part}")]
            unseen = np.setdiff1d(tokens[:-1], column[codes >= 0])
            pairs.append(np.column_stack([unseen, np.full_like(unseen, column[order[-1]])]))
    return np.concatenate(pairs)


@dataclass(frozen=True)
class _Trial:
    """The sample's rows that are not held out, shuffled. The features are fitted to them."""

    rows: Rows
    codes: np.ndarray
    plan: Plan

    @staticmethod
    def of(sample: Rows, plan: Plan, preparer: Preparer) -> "_Trial":
        codes, order, _ = preparer.split(sample, plan.sample)
        # Out of time order: the few slices from an hour may hold runs of one label, and favour a high rate.
        order = np.random.default_rng(plan.seed).permutation(np.sort(order))
        if sample.group is not None:
            order = order[np.argsort(sample.group[order], kind="stable")]
        order = order[: plan.trial_rows]
        return _Trial(sample.take(order), codes[order], plan)

    def block(self, features: FeatureMap) -> Block:
        return features.transform(self.rows, None, self.codes)

    def features(
        self, encoder: Encoder, parameters: StreamParameters, vocabularies: tuple[Vocabulary, ...]
    ) -> FeatureMap:
        features = FeatureMap.fit(self.rows, encoder.has_token)
        if isinstance(parameters, EncodingParameters) and parameters.encoding != "hash":
            features = features.coded(self.rows, parameters.encoding, vocabularies)
        return features.with_crosses(features.parse_crosses(parameters.cross, encoder))

    def crossed(self, features: FeatureMap, count: int | None, threads: int) -> FeatureMap:
        if count is None:
            count = next(count for rows, count in CROSSES if self.plan.rows <= rows)
        if not (count and len(self.rows)):
            return features
        block, lag = self.block(features), 0
        logits = Linear.start(LinearParameters(bits=20), block).progressive(block)
        if self.plan.grouped:
            lag = GROUPED_ROWS
        if self.rows.time is not None and self.plan.lag:
            by_time = np.argsort(self.rows.time, kind="stable")
            block, logits, lag = block[by_time], logits[by_time], int(CROSS_LAG * len(block))
        asked = [tuple(field for field in cross if field >= 0) for cross in features.crosses.tolist()]
        found = find_crosses(block, logits, count, lag, threads)
        return features.with_crosses(list(dict.fromkeys(asked + found)))


def _table_bits(parameters: StreamParameters, features: FeatureMap, rows: int, most: int) -> int:
    members = parameters.member_names()
    if features.encoding != "hash":
        bits = features.level_bits + FEWER_BITS * ("network" in members)
        if bits > MAX_BITS:
            raise StreamclfError("The columns have too many levels for one table. Lower -p top.")
        return max(bits, parameters.bits or LEAST_EXACT_BITS)
    wanted = max((rows * features.fields * 4).bit_length(), LEAST_BITS)
    return parameters.bits or min(wanted, most + (members == ("linear",)))  # Its table is the only one.


def _start(
    name: str, parameters: StreamParameters, sample: Block, weight: float, steady: np.ndarray
) -> OnlineLearner:
    """`weight` is that of a whole pass."""
    learner = ONLINE_LEARNERS[name].start(parameters, sample)
    if isinstance(learner, Member):
        learner.steady(steady, STEADY_ROWS * positive_share(sample) * (1 - positive_share(sample)))
    if isinstance(learner, Linear):
        assert isinstance(parameters, LinearParameters)
        learner.penalise(parameters, weight)
    return learner
