"""Stage 1. Settle on the sample the hold-out, the bins, the crosses and the rates, and start the learners."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.crosses import FEW, find_crosses
from streamclf.models.ensemble import ONLINE_MEMBERS, Ensemble, Learners
from streamclf.models.history import Span
from streamclf.models.linear import Linear
from streamclf.models.network.learner import FEWER_BITS
from streamclf.models.online import GROUPED_ROWS, Member, copied, positive_share
from streamclf.models.settings import MAX_BITS, LinearAlone, StreamParameters
from streamclf.models.softmax import ClassStatistics, Softmax
from streamclf.models.statistics import Statistics
from streamclf.running.graph import Graph
from streamclf.training import calibration, forests
from streamclf.training.order import Holdout, moments
from streamclf.training.plan import Plan
from streamclf.training.preparation import Preparer
from streamclf.training.sample import Sample
from streamclf.training.state import Config, State
from streamclf.training.vocabularies import grouped

CROSSES = ((100_000, 64), (500_000, 32), (np.inf, 8))  # Up to so many rows, so many crosses.
CROSS_LAG = 0.1  # In a timed log, a cross must still help this share of the log later.
LEAST_BITS, LEAST_EXACT_BITS = 18, 4


def survey(config: Config, sample: Sample, start: Ensemble | tuple[Vocabulary, ...]) -> State:
    """`start` is an ensemble to go on from, or else the vocabularies that the encoding needs."""
    plan, parameters = sample.plan, config.parameters
    preparer = Preparer(
        sample.classes,
        Holdout.choose(plan.holdout_share, None),
        plan.seed,
        parameters.negative_rate,
        plan.times,
        plan.until,
        fingerprinted=plan.rows * (sample.fingerprints is None),
    )
    preparer, span = config.scheduler.call(_with_holdout, preparer, sample.rows, plan)
    if isinstance(start, Ensemble):
        earlier, features, learners, trial = start, start.features, _own_copy(config, start.learners), None
    else:
        earlier, (parameters, features, learners, trial) = (
            None,
            _start_afresh(config, sample, preparer, span, start),
        )
    state = State(
        sample=sample,
        parameters=parameters,
        preparer=preparer,
        span=span,
        features=features,
        learners=learners,
        growth=forests.Growth(),
        earlier=earlier,
    )
    state.growth = forests.choose(config, state, trial)
    state.calibration = calibration.prepare(config, state)
    return state


def _with_holdout(preparer: Preparer, sample: Rows, plan: Plan) -> tuple[Preparer, Span]:
    codes = preparer.split(sample, plan.sample)[0]
    if plan.holds_out_latest:
        known = moments(plan.timely(sample))[codes >= 0] if plan.whole else plan.heads
        preparer = replace(preparer, holdout=Holdout.choose(plan.holdout_share, known))
    return preparer, preparer.span(sample, codes)


def _own_copy(config: Config, learners: Learners) -> Learners:
    if config.in_place:
        return learners
    graph = Graph()
    copies = [graph.call(copied, learner) for learner in learners.chains()]
    return learners.replaced(config.scheduler.run(graph, [], keep=copies)[1])


def _start_afresh(
    config: Config, sample: Sample, preparer: Preparer, span: Span, vocabularies: tuple[Vocabulary, ...]
) -> tuple[StreamParameters, FeatureMap, Learners, Any]:
    """The last is the block on which they were tried, or on a cluster its future."""
    encoder, plan, scheduler, parameters = config.encoder, sample.plan, config.scheduler, config.parameters
    vocabularies = grouped(vocabularies, parameters.categories, sample.store, preparer, scheduler)
    graph, threads = Graph(), scheduler.threads if scheduler.in_place else 1
    trial = graph.call(_Trial.of, sample.rows, plan, preparer)
    uncrossed = graph.call(_Trial.features, trial, encoder, parameters, vocabularies)
    crossed = graph.call(_Trial.crossed, trial, uncrossed, parameters.crosses, len(sample.classes), threads)
    [features], [block] = scheduler.run(graph, [crossed], keep=[graph.call(_Trial.block, trial, crossed)])

    parameters = replace(parameters, bits=_table_bits(parameters, features, plan.rows, config.most_bits))
    graph, names = Graph(), [name for name in parameters.member_names() if name in ONLINE_MEMBERS]
    weight, steady = (
        plan.rows * float(features.weight_unit[0]),
        calibration.steady_tokens(encoder, features, span),
    )
    started = [graph.call(_start_member, name, parameters, block, weight, steady) for name in names]
    statistics: Callable[..., Statistics] = Statistics.start
    if (classes := len(sample.classes)) > 2:
        graph, statistics = Graph(), partial(ClassStatistics.of_classes, classes=classes)
        started = [graph.call(Softmax.start, parameters, block, classes, weight)]
    if parameters.grows:
        started.append(graph.call(statistics, parameters, block))
    chains = scheduler.run(graph, [], keep=started)[1]
    return (
        parameters,
        features,
        Learners(dict(zip(names, chains, strict=False)), None).replaced(chains),
        block,
    )


def _start_member(
    name: str, parameters: StreamParameters, sample: Block, weight: float, steady: np.ndarray
) -> Member:
    """`weight` is that of a whole pass."""
    member, share = ONLINE_MEMBERS[name].start(parameters, sample), positive_share(sample)
    member.steady(steady, calibration.STEADY_ROWS * share * (1 - share))
    if isinstance(member, Linear):
        member.penalise(parameters.linear, weight)
    return member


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
        features = FeatureMap.fit(self.rows, encoder.has_token, encoder)
        if parameters.categories.encoding != "hash":
            features = features.coded(self.rows, parameters.categories.encoding, vocabularies)
        return features.with_crosses(features.parse_crosses(parameters.cross, encoder))

    def crossed(self, features: FeatureMap, count: int | None, classes: int, threads: int) -> FeatureMap:
        if count is None:
            count = next(count for rows, count in CROSSES if self.plan.rows <= rows)
        if not (count and len(self.rows)):
            return features
        block, lag = self.block(features), 0
        if classes > 2:  # Every class's crosses cost every class a rate, so they are few, and shared.
            order = np.argsort(-np.bincount(self.codes, minlength=classes), kind="stable")
            block = replace(block, y=np.isin(self.codes, order[::2]).astype(np.float32))
            count = count if count <= FEW else max(FEW, 2 * count // classes)
        logits = Linear.start(LinearAlone(bits=20), block).progressive(block)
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
    wanted = max((rows * features.terms * 4).bit_length(), LEAST_BITS)
    return parameters.bits or min(wanted, most + (members == ("linear",)))  # Its table is the only one.
