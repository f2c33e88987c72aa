"""The end of training: fit the blend on half of the held-out rows, score on the rest, then learn both."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics import BinaryScores
from streamclf.models.blend import level_change, level_gap
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.bag import Bag
from streamclf.models.logits import sigmoid
from streamclf.models.online import Member, OnlineLearner, copied
from streamclf.running.scheduler import Scheduler

FIGURES = ("log_loss", "auc", "predicted_over_observed")
PROBE_ROWS, LEAST_PROBE_ROWS = 50_000, 1000  # Levels are measured on some of the held-out rows.


class Scored(NamedTuple):
    y: np.ndarray
    weight: np.ndarray
    probabilities: dict[str, np.ndarray]  # By model. Empty if no row has any weight.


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

    def learn(self, learner: OnlineLearner, held_out: Block, in_place: bool) -> Lesson:
        learner, probe = learner if in_place else copied(learner), held_out[_probed(held_out)]
        self._settle_level(learner, probe)
        known, move = learner.predict(held_out), 0.0
        learner.learn(held_out)
        self._settle_level(learner, probe)
        if len(self.learners) > 1 and isinstance(learner, Member) and probe.weight.any():
            move = level_change(known[_probed(held_out)], learner.predict(probe), probe.weight)
        return Lesson(learner, known, move)

    def _settle_level(self, learner: OnlineLearner, probe: Block) -> None:
        """The last few hundred rows that a member learned move its level by several per cent at random.

        A timed log's latest rows have a level of their own, which is kept.
        """
        enough = np.count_nonzero(probe.weight) >= LEAST_PROBE_ROWS
        if isinstance(learner, Member) and enough and not self.timed:
            learner.raise_level(level_gap(learner.predict(probe), self.base_rate, probe.weight))

    def blend(
        self, lessons: list[Lesson], held_out: Block, bag: Bag | None, blend: np.ndarray | None
    ) -> tuple[Ensemble, dict[str, Any], Scored]:
        """Fit the blend unless one is given. Return too the counts of rows, and those left to be scored."""
        by_name = dict(zip(self.learners, lessons, strict=True))
        ensemble = Ensemble({name: lesson.learner for name, lesson in by_name.items()}, bag, blend)
        logits = ensemble.logits_from(held_out, {name: lesson.known for name, lesson in by_name.items()})
        half, trust = 0, 0.0
        if ensemble.needs_blend and blend is None:
            half = len(held_out) // 2
            trust = ensemble.fit_blend(_part(logits, slice(half)), held_out[:half])
        scored = self._scored(ensemble, _part(logits, slice(half, None)), held_out[half:])
        _allow_for_moves(ensemble, by_name, logits, held_out, trust)
        return ensemble, {"blend_rows": half, "table_rows": len(held_out) - half}, scored

    def _scored(self, ensemble: Ensemble, logits: dict[str, np.ndarray], rows: Block) -> Scored:
        probabilities = {"constant": np.full(len(rows), self.base_rate)}
        probabilities |= {name: sigmoid(logit.astype(np.float64)) for name, logit in logits.items()}
        probabilities[self.kind] = sigmoid(ensemble.blended(logits))
        return Scored(rows.y, rows.weight, probabilities if rows.weight.any() else {})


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
