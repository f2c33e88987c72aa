"""What is settled on a sample before the first pass: classes, hold-out, bins, crosses and learning rates."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.block import Block, FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes
from streamclf.features.rows import Rows
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.crosses import find_crosses
from streamclf.models.encoding import EncodingParameters
from streamclf.models.ensemble import ONLINE_LEARNERS, learner_names
from streamclf.models.linear import Linear, LinearParameters
from streamclf.models.network.learner import FEWER_BITS
from streamclf.models.online import BITS, MAX_BITS, OnlineLearner, StreamParameters
from streamclf.training.history import History, Span
from streamclf.training.model import Model
from streamclf.training.order import Holdout, moments, sorted_by_label
from streamclf.training.preparation import ManyClasses, Preparer, SortedByLabel, UnseenClass
from streamclf.training.streaming.plan import SAMPLE_ROWS, Plan

CROSSES = ((100_000, 64), (500_000, 32), (np.inf, 8))  # Up to so many rows, so many crosses.
CROSS_LAG = 0.1  # With a declared time, a cross must still help this share of the log later.
LEAST_BITS, LEAST_EXACT_BITS = 18, 4


@dataclass(frozen=True)
class Setup:
    preparer: Preparer
    features: FeatureMap
    parameters: StreamParameters  # With the table size settled.
    span: Span  # Of the sample.


def set_up(
    sample: Rows,
    plan: Plan,
    encoder: Encoder,
    parameters: StreamParameters,
    labels: set[str] | None,
    remixed: bool,
    vocabularies: tuple[Vocabulary, ...] = (),
    most_bits: int = BITS,
) -> tuple[Setup, dict[str, OnlineLearner]]:
    """`labels` are all of the input's, or None to go by the sample."""
    roles = encoder.roles
    if labels is None and len(sample.label_names) > 2:
        raise ManyClasses(len(sample.label_names))
    _check_mixed(sample, plan, remixed)
    if labels is None and len(sample.label_names) < 2 and not plan.whole:
        raise UnseenClass
    classes = choose_classes(
        sample.label_names.values() if labels is None else labels, roles.positive, roles.label
    )
    preparer = Preparer(classes, _holdout(sample, plan), plan.seed, parameters.negative_rate)
    codes, order, _ = preparer.split(sample, plan.sample)
    # Out of time order: the few slices from each hour may hold runs of one label, which favour a high rate.
    order = np.random.default_rng(plan.seed).permutation(np.sort(order))[: plan.sized(2 * SAMPLE_ROWS)]

    features = FeatureMap.fit(sample.take(order), [name in roles.integer for name in encoder.number_names])
    if isinstance(parameters, EncodingParameters) and parameters.encoding != "hash":
        features = features.coded(sample.take(order), parameters.encoding, vocabularies)
        bits = features.level_bits + FEWER_BITS * ("network" in parameters.member_names())
        if bits > MAX_BITS:
            raise StreamclfError("The columns have too many levels for one table. Lower -p top.")
        parameters = replace(parameters, bits=max(bits, parameters.bits or LEAST_EXACT_BITS))
    asked = features.parse_crosses(parameters.cross, encoder)
    features = features.with_crosses(asked)
    block = features.transform(sample, order, codes)
    count = parameters.crosses
    if count is None:
        count = next(count for rows, count in CROSSES if plan.rows <= rows)
    if count and len(block):
        found = _crosses(block, count, None if sample.time is None or not plan.lag else sample.time[order])
        features = features.with_crosses(list(dict.fromkeys(asked + found)))
        block = features.transform(sample, order, codes)

    if parameters.bits is None:
        wanted = max((plan.rows * features.fields * 4).bit_length(), LEAST_BITS)
        room = parameters.member_names() == ("linear",)  # Its table is the only one.
        parameters = replace(parameters, bits=min(wanted, most_bits + room))
    learners = {name: ONLINE_LEARNERS[name].start(parameters, block) for name in learner_names(parameters)}
    if isinstance(linear := learners.get("linear"), Linear):
        assert isinstance(parameters, LinearParameters)
        linear.penalise(parameters, plan.rows * float(features.weight_unit[0]))
    return Setup(preparer, features, parameters, preparer.span(sample, codes)), learners


def carry_over(
    sample: Rows,
    plan: Plan,
    previous: Model,
    parameters: StreamParameters,
    learned: History,
    in_place: bool,
    remixed: bool,
) -> tuple[Setup, dict[str, OnlineLearner]]:
    """As `set_up`, where an earlier model has settled everything but the hold-out."""
    preparer = Preparer(
        previous.classes, _holdout(sample, plan), plan.seed, parameters.negative_rate, learned
    )
    span = preparer.span(sample, preparer.split(sample, plan.sample)[0])
    _check_mixed(sample, plan, remixed)
    learners = previous.streamed.ensemble.learners
    return Setup(
        preparer, previous.streamed.features, parameters, span
    ), learners if in_place else copy.deepcopy(learners)


def _check_mixed(sample: Rows, plan: Plan, remixed: bool) -> None:
    assert sample.label is not None
    if not (plan.whole or remixed) and sorted_by_label(sample.label):
        raise SortedByLabel


def _holdout(sample: Rows, plan: Plan) -> Holdout:
    exact = plan.whole and plan.heads is not None
    return Holdout.choose(plan.holdout_share, moments(sample) if exact else plan.heads)


def _crosses(sample: Block, count: int, times: np.ndarray | None) -> list[tuple[int, ...]]:
    logits = Linear.start(LinearParameters(bits=20), sample).learn(sample)
    if times is None:
        return find_crosses(sample, logits, count)
    by_time = np.argsort(times, kind="stable")
    return find_crosses(sample[by_time], logits[by_time], count, int(CROSS_LAG * len(sample)))
