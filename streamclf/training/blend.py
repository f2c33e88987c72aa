"""Stage 4. Fit the blend on half of the held-out rows, score on the rest, and then learn both."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics import BinaryScores
from streamclf.metrics.loss import logit_losses, row_losses
from streamclf.metrics.standings import PairedDifference
from streamclf.models.blend import (
    GROWN_SPREAD,
    LOOSE_SPREAD,
    WEIGHT_SPREAD,
    fit_blend,
    has_moved,
    intercept_change,
)
from streamclf.models.ensemble import Ensemble, Learners
from streamclf.models.forest.bag import Bag
from streamclf.models.logits import logit_of, sigmoid, softmax
from streamclf.models.online import Member, OnlineLearner, copied
from streamclf.models.softmax import Softmax
from streamclf.running.allocator import give_back
from streamclf.running.graph import Graph
from streamclf.running.scheduler import Scheduler
from streamclf.training.calibration import Calibration, keep_mean, probed
from streamclf.training.state import Config, State

FIGURES = ("log_loss", "auc", "predicted_over_observed")
BEYOND_NOISE = 0.2  # Of a gain, that its 95% interval must exceed: so two and a half standard errors.
LEAST_JUDGED_ROWS = 100  # On fewer, a member that has seen no rare class yet wins by luck.


class Scored(NamedTuple):
    blend_rows: int
    y: np.ndarray  # Of the rows that did not fit the blend.
    weight: np.ndarray
    probabilities: dict[str, np.ndarray]  # By model. Empty if no row has any weight.


def blend(config: Config, state: State, bags: dict[str, Bag]) -> tuple[Ensemble, Scored]:
    give_back()
    graph, learners, earlier, rate = Graph(), state.learners, state.earlier, state.progress.base_rate
    rows = graph.call(state.preparer.held_out_block, state.features, state.progress.held_out)
    progress, parameters = state.progress, state.parameters
    learned = [
        graph.call(
            _learn_held_out,
            name,
            learner,
            rows,
            state.calibration,
            rate,
            config.scheduler.in_place,
            bool(progress.unseen),
        )
        for name, learner in zip([*learners.members, ""], learners.chains(), strict=False)
    ]
    names: dict[str, Any] = dict.fromkeys(learners.members)
    kept = earlier.blend if earlier and config.online_only else None
    outline = Ensemble(
        state.features,
        Learners(names, None),
        bags,
        kept,
        parameters.grows and not parameters.boosts,
    )
    compared = None if config.in_place else earlier
    finished = graph.call(
        _blend,
        config.kind,
        outline,
        learned,
        rows,
        state.calibration,
        rate,
        compared,
        progress.weights,
        progress.unseen,
    )
    return config.scheduler.run(graph, [finished])[0][0]


def _learn_held_out(
    name: str,
    learner: OnlineLearner,
    rows: Block,
    calibration: Calibration,
    base_rate: float,
    in_place: bool,
    has_learned: bool,
) -> tuple[OnlineLearner, np.ndarray]:
    """The learner having learned the rows, and what it said of them before that."""
    learner = learner if in_place else copied(learner)
    has_mean = isinstance(learner, Member) and not isinstance(learner, Softmax)
    if isinstance(learner, Member) and has_mean:
        calibration.set_mean(name, learner, rows, base_rate)
    known = learner.predict(rows)
    if not has_learned:
        learner.learn(rows)
    # A timed log's latest rows may have a rate of their own, which is then kept.
    if (
        isinstance(learner, Member)
        and has_mean
        and not (calibration.timed and has_moved(known, rows.y, rows.weight))
    ):
        calibration.set_mean(name, learner, rows, base_rate)
    calibration.fill_unseen(learner)
    return learner, known


def _blend(
    kind: str,
    outline: Ensemble,
    learned: list[tuple[OnlineLearner, np.ndarray]],
    rows: Block,
    calibration: Calibration,
    base_rate: float,
    earlier: Ensemble | None,
    weights: dict[str, float],
    out_of_fold: dict[str, np.ndarray],
) -> tuple[Ensemble, Scored]:
    """The `outline` lacks only its learners, and its blend unless an earlier one is kept."""
    ensemble = replace(outline, learners=outline.learners.replaced([learner for learner, _ in learned]))
    known, half, trust = [output for _, output in learned], 0, 0.0
    constant = (
        np.float64(logit_of(np.array(base_rate), 1e-9)) if ensemble.constant is None else ensemble.constant
    )
    if out_of_fold:
        half, rest = len(rows) // 2, out_of_fold
        ensemble.blend = np.array([weights[name] for name in ("intercept", *rest)])
        if (better := _better(constant, ensemble, rest, rows[half:])) is not None:
            ensemble.blend = better
    else:
        logits = ensemble.logits_from(rows, known)
        if outline.blend is None and (
            ensemble.needs_blend or _better(constant, ensemble, logits, rows) is not None
        ):
            half = len(rows) // 2
            trust = _fit(ensemble, logits, rows, half, calibration, constant, weights)
        rest = _part(logits, slice(half, None))
    unseen, table = rows[half:], {"constant": np.broadcast_to(constant, (len(rows) - half, *constant.shape))}
    table |= ({"earlier": earlier.predict(unseen)} if earlier else {}) | rest | {kind: ensemble.blended(rest)}
    to_probabilities = sigmoid if ensemble.constant is None else softmax
    probabilities = {name: to_probabilities(logit.astype(np.float64)) for name, logit in table.items()}
    some = probed(rows)
    if trust and ensemble.blend is not None and rows.weight[some].any():
        ensemble.blend[0] -= trust * _move(ensemble, [own[some] for own in known], rows[some])
    if outline.blend is None:
        calibration.allow_for_next_day(ensemble, rows[some])
    return ensemble, Scored(half, unseen.y, unseen.weight, probabilities if unseen.weight.any() else {})


def _fit(
    ensemble: Ensemble,
    logits: dict[str, np.ndarray],
    rows: Block,
    half: int,
    calibration: Calibration,
    constant: Any,
    weights: dict[str, float],
) -> float:
    """Give the ensemble its blend. Return how far its mean prediction follows these rows, from 0 to 1."""
    # The bags hold what the online members know already.
    grown = np.array([name in ensemble.bags or not ensemble.bags for name in logits])
    prior = (
        np.array([weights[name] for name in logits])
        if len(ensemble.bags) > 1 and weights
        else grown / grown.sum()
    )
    spreads = np.where(grown & (len(ensemble.bags) > 1), GROWN_SPREAD, WEIGHT_SPREAD)
    fit = partial(
        fit_blend,
        [own[:half] for own in logits.values()],
        rows.y[:half],
        rows.weight[:half],
        prior,
        constant=ensemble.constant,
    )
    judge = partial(_better, constant, ensemble, _part(logits, slice(half, None)), rows[half:])
    offset = weights["intercept"] if len(ensemble.bags) > 1 and weights else 0
    online = [logits[name] for name in ensemble.learners.members]
    if calibration.anchor and online and rows.weight.any():  # Only their mean prediction has been set.
        expected = np.einsum("m,mr->r", prior, np.array(list(logits.values())))
        offset = intercept_change(expected, np.mean(online, axis=0), rows.weight)
    ensemble.blend, trust = fit(spreads, offset)
    if (better := judge()) is not None and not better[1:].any():  # The members may be of use, if less sure.
        ensemble.blend, trust = fit(LOOSE_SPREAD)
        better = judge()
    if better is not None:
        ensemble.blend = better
        return 0.0
    return keep_mean(ensemble, logits, rows, half, trust) if calibration.anchor else trust


def _better(
    constant: Any, ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block
) -> np.ndarray | None:
    """The blend that stands for the constant or for one member, if one of those wins beyond noise."""
    blends = np.diag([1.0 if constant.ndim else constant, *np.ones(len(logits))])
    own, constants = (
        logit_losses(rows.y, ensemble.blended(logits)),
        np.broadcast_to(constant, (len(rows), *constant.shape)),
    )
    best, most = None, 0.0
    for blend, logit in zip(blends, [constants, *logits.values()], strict=True):
        gain = PairedDifference.of(own - logit_losses(rows.y, logit), rows.weight).report()
        is_plain = len(rows) >= LEAST_JUDGED_ROWS and (gain["low"] or 0) > BEYOND_NOISE * (
            gain["difference"] or 0
        )
        if is_plain and gain["difference"] > most:
            best, most = blend, gain["difference"]
    return best


def _move(ensemble: Ensemble, known: list[np.ndarray], rows: Block) -> float:
    """How far learning the rows moved the blend's mean prediction, which had already allowed for their rate.

    Only the members' means are carried over: the rest of what they now say of the rows is in-sample.
    """
    moved = list(known)
    for place, member in enumerate(ensemble.learners.members.values() if len(known) > 1 else ()):
        moved[place] = known[place] + np.float32(
            intercept_change(known[place], member.predict(rows), rows.weight)
        )
    before, after = (ensemble.blended(ensemble.logits_from(rows, own)) for own in (known, moved))
    return intercept_change(before, after, rows.weight)


def _part(logits: dict[str, np.ndarray], rows: slice) -> dict[str, np.ndarray]:
    return {name: logit[rows] for name, logit in logits.items()}


def score_table(scored: Scored, scheduler: Scheduler) -> list[dict[str, Any]]:
    """A row of figures for each model."""
    reports = scheduler.map(partial(figures, scored.y, scored.weight), list(scored.probabilities.values()))
    return [{"model": name, **report} for name, report in zip(scored.probabilities, reports, strict=True)]


def figures(y: np.ndarray, weight: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    if probability.ndim == 2:
        mean = partial(np.average, weights=weight.astype(np.float64))
        return {
            "log_loss": float(mean(row_losses(y.astype(np.intp), probability))),
            "accuracy": float(mean(probability.argmax(axis=1) == y)),
        }
    report = BinaryScores.of(y, probability, weight).report()
    return {figure: report[figure] for figure in FIGURES}
