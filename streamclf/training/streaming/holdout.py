"""The end of training: fit the blend on half of the held-out rows, score on the rest, then learn both."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics import BinaryScores
from streamclf.metrics.loss import logit_losses
from streamclf.metrics.standings import PairedDifference
from streamclf.models.blend import has_moved, level_change, level_gap
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.bag import Bag
from streamclf.models.logits import logit_of, sigmoid
from streamclf.models.online import Member, OnlineLearner, copied, slot_shift
from streamclf.running.scheduler import Scheduler
from streamclf.training.guard import FIGURES

BEYOND_NOISE = 0.2  # Of a gain, that its 95% interval must exceed: so two and a half standard errors.
ANCHORED_SPREAD = 0.015  # Of the logit of the mean prediction, once that has been set.
LEAST_JUDGED_ROWS = 100  # On fewer, a member that has seen no rare class yet wins by luck.
PROBE_ROWS, LEAST_PROBE_ROWS = 50_000, 1000  # Levels are measured on some of the held-out rows.


class Scored(NamedTuple):
    y: np.ndarray
    weight: np.ndarray
    probabilities: dict[str, np.ndarray]  # By model. Empty if no row has any weight.


class Anchor(NamedTuple):
    rows: Block
    means: dict[str, float]  # What each member should predict for them on average.
    offset: float  # What the earlier forests needed, on the new rows, to keep the members' mean prediction.


class NextDay(NamedTuple):
    """A weekday's weight takes up some of any change in the rate that day, though most changes last."""

    field: int  # Of the log's weekday.
    token: int
    ratio: float  # Of that day's rate to the last one's, going by the log's history.


class Lesson(NamedTuple):
    learner: OnlineLearner  # Having learned the held-out rows.
    known: np.ndarray  # What it said of them before that.
    move: float  # How far they moved its level, as a logit.


@dataclass(frozen=True)
class Finish:
    """The tasks: each online learner has `learn` to itself, and `blend` joins them."""

    kind: str
    learners: tuple[str, ...]
    base_rate: float  # The share of positives among the rows learned so far: the constant baseline.
    timed: bool
    stand_ins: np.ndarray  # As in `Setup`.
    next_day: NextDay | None

    def learn(
        self, name: str, learner: OnlineLearner, held_out: Block, anchor: Anchor | None, in_place: bool
    ) -> Lesson:
        learner, probe = learner if in_place else copied(learner), held_out[_probed(held_out)]
        self._set_mean(name, learner, probe, anchor)
        known, move = learner.predict(held_out), 0.0
        learner.learn(held_out)
        # A timed log's latest rows may have a rate of their own, which is then kept.
        if not (self.timed and isinstance(learner, Member) and has_moved(known, held_out.y, held_out.weight)):
            self._set_mean(name, learner, probe, anchor)
        if len(self.learners) > 1 and isinstance(learner, Member) and probe.weight.any():
            move = level_change(known[_probed(held_out)], learner.predict(probe), probe.weight)
        unseen, seen = (self.stand_ins >> slot_shift(learner.table)).T
        learner.table[unseen] = learner.table[seen]
        return Lesson(learner, known, move)

    def _set_mean(self, name: str, learner: OnlineLearner, probe: Block, anchor: Anchor | None) -> None:
        """The last few hundred rows that a member learned move its mean prediction by several per cent."""
        if not isinstance(learner, Member):
            return
        if anchor:
            learner.raise_level(
                level_gap(learner.predict(anchor.rows), anchor.means[name], anchor.rows.weight)
            )
        elif np.count_nonzero(probe.weight) >= LEAST_PROBE_ROWS and not self.timed:
            learner.raise_level(level_gap(learner.predict(probe), self.base_rate, probe.weight))

    def blend(
        self,
        lessons: list[Lesson],
        held_out: Block,
        bag: Bag | None,
        blend: np.ndarray | None,
        earlier: Ensemble | None,
        anchor: Anchor | None,
    ) -> tuple[Ensemble, dict[str, Any], Scored]:
        """Fit the blend unless one is given. Return too the counts of rows, and those left to be scored."""
        by_name = dict(zip(self.learners, lessons, strict=True))
        ensemble = Ensemble({name: lesson.learner for name, lesson in by_name.items()}, bag, blend)
        logits = ensemble.logits_from(held_out, {name: lesson.known for name, lesson in by_name.items()})
        half, trust = 0, 0.0
        if blend is None and (ensemble.needs_blend or self._better(ensemble, logits, held_out) is not None):
            half = len(held_out) // 2
            first, second = (
                (_part(logits, rows), held_out[rows]) for rows in (slice(half), slice(half, None))
            )
            trust = ensemble.fit_blend(*first, anchor.offset if anchor else 0)
            better = self._better(ensemble, *second)
            if better is not None and not better[1:].any():  # The members may be of some use, if less sure.
                trust = ensemble.fit_blend(*first, loose=True)
                better = self._better(ensemble, *second)
            if better is not None:
                ensemble.blend, trust = better, 0.0
            elif anchor:
                trust = _keep_mean(ensemble, logits, held_out, half, trust)
        scored = self._scored(ensemble, _part(logits, slice(half, None)), held_out[half:], earlier)
        _allow_for_moves(ensemble, by_name, logits, held_out, trust)
        if self.next_day and blend is None:
            _allow_for_next_day(ensemble, held_out[_probed(held_out)], self.next_day)
        return ensemble, {"blend_rows": half, "table_rows": len(held_out) - half}, scored

    def _better(self, ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block) -> np.ndarray | None:
        """The blend that stands for the constant or for one member, if one of those wins beyond noise."""
        blends = np.diag([float(logit_of(np.array(self.base_rate), 1e-9)), *np.ones(len(logits))])
        own = logit_losses(rows.y > 0, ensemble.blended(logits))
        best, most = None, 0.0
        for blend, logit in zip(blends, [np.full(len(rows), blends[0, 0]), *logits.values()], strict=True):
            gain = PairedDifference.of(own - logit_losses(rows.y > 0, logit), rows.weight).report()
            is_plain = len(rows) >= LEAST_JUDGED_ROWS and (gain["low"] or 0) > BEYOND_NOISE * (
                gain["difference"] or 0
            )
            if is_plain and gain["difference"] > most:
                best, most = blend, gain["difference"]
        return best

    def _scored(
        self, ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block, earlier: Ensemble | None
    ) -> Scored:
        probabilities = {"constant": np.full(len(rows), self.base_rate)}
        probabilities |= {"earlier": sigmoid(earlier.predict(rows))} if earlier else {}
        probabilities |= {name: sigmoid(logit.astype(np.float64)) for name, logit in logits.items()}
        probabilities[self.kind] = sigmoid(ensemble.blended(logits))
        return Scored(rows.y, rows.weight, probabilities if rows.weight.any() else {})


def _keep_mean(
    ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block, half: int, trust: float
) -> float:
    """The members' mean was set on far more rows than the blend's `half`, which may move it only a little."""
    members = [own for name, own in logits.items() if name != "forest"]
    if ensemble.blend is None or not members or half < LEAST_PROBE_ROWS or not rows.weight[:half].any():
        return trust
    logit, y, weight = np.mean(members, axis=0), rows.y[:half], rows.weight[:half]
    if has_moved(logit[:half], y, weight):
        return trust
    probability = sigmoid(logit)
    information = np.sum(weight * probability[:half] * (1 - probability[:half])) + ANCHORED_SPREAD**-2
    move = np.sum(weight * (y - probability[:half])) / information
    ensemble.blend[0] += level_change(ensemble.blended(logits), logit + move, rows.weight)
    return float(1 - ANCHORED_SPREAD**-2 / information)


def _allow_for_moves(
    ensemble: Ensemble, lessons: dict[str, Lesson], logits: dict[str, np.ndarray], rows: Block, trust: float
) -> None:
    """The blend and its members have both followed these rows' level, and must not correct for it twice.

    Only the members' levels are carried over: the rest of what they now say of the rows is in-sample.
    """
    some = _probed(rows)
    if ensemble.blend is None or not (trust and rows.weight[some].any()):
        return
    moved = {
        name: known[some] + np.float32(move) if move else known[some]
        for name, (_, known, move) in lessons.items()
    }
    before, after = map(ensemble.blended, (_part(logits, some), ensemble.logits_from(rows[some], moved)))
    ensemble.blend[0] -= trust * level_change(before, after, rows.weight[some])


def _allow_for_next_day(ensemble: Ensemble, rows: Block, next_day: NextDay) -> None:
    if not rows.weight.any():
        return
    later = replace(rows, tokens=rows.tokens.copy())
    later.tokens[:, next_day.field] = next_day.token
    mean = np.average(sigmoid(ensemble.predict(rows)), weights=rows.weight)
    gap = level_gap(ensemble.predict(later), min(mean * next_day.ratio, (1 + mean) / 2), rows.weight)
    if ensemble.blend is not None:
        ensemble.blend[0] += gap
    elif isinstance(member := next(iter(ensemble.learners.values())), Member):
        member.raise_level(gap)


def _probed(rows: Block) -> slice:
    return slice(None, None, 1 + len(rows) // PROBE_ROWS)


def _part(logits: dict[str, np.ndarray], rows: slice) -> dict[str, np.ndarray]:
    return {name: logit[rows] for name, logit in logits.items()}


def score_table(scored: Scored, scheduler: Scheduler) -> list[dict[str, Any]]:
    """For two classes: a row of figures for each model."""
    reports = scheduler.map(partial(_figures, scored.y, scored.weight), list(scored.probabilities.values()))
    return [{"model": name, **report} for name, report in zip(scored.probabilities, reports, strict=True)]


def _figures(y: np.ndarray, weight: np.ndarray, probability: np.ndarray) -> dict[str, float]:
    report = BinaryScores.of(y, probability, weight).report()
    return {figure: report[figure] for figure in FIGURES}


class ClassTable:
    """The table for many classes, built a class at a time in memory that does not grow with them."""

    def __init__(self) -> None:
        self._weight = np.empty(0)
        # By model, (3, rows): the sum of the probabilities, the true class's, and the best of the others.
        self._running: dict[str, np.ndarray] = {}

    def add(self, scored: Scored) -> None:
        y, self._weight, probabilities = scored
        for name, probability in probabilities.items():
            total, own, rival = self._running.setdefault(name, np.zeros((3, len(y))))
            total += probability
            own += probability * y
            np.maximum(rival, probability * (y == 0), out=rival)

    def rows(self) -> list[dict[str, Any]]:
        weight = self._weight.astype(np.float64)
        return [
            {
                "model": name,
                "log_loss": float(np.average(np.log(total / own), weights=weight)),
                "accuracy": float(np.average(own > rival, weights=weight)),
            }
            for name, (total, own, rival) in self._running.items()
        ]
