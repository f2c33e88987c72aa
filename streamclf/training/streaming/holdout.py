"""The end of training: fit the blend on half of the held-out rows, score on the rest, then learn both."""

from typing import Any

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics import BinaryScores
from streamclf.models.ensemble import Ensemble
from streamclf.models.logits import sigmoid

FIGURES = ("log_loss", "auc", "predicted_over_observed")

Scored = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]  # y, weights, and each model's probabilities.


def finish(
    ensemble: Ensemble, held_out: Block, kind: str, base_rate: float, timed: bool, one_of_many: bool = False
) -> tuple[Ensemble, dict[str, Any], Scored | None]:
    """`base_rate` is the share of positives among the rows learned so far: the constant baseline.

    For one class of many there is no table. The scored rows are returned instead, for a `ClassTable`.
    """
    steady_rate = None if timed else base_rate  # A timed log's latest rows have a level of their own.
    ensemble.settle_levels(held_out, steady_rate)
    unblended = ensemble.needs_blend and ensemble.blend is None
    half = len(held_out) // 2 if unblended else 0
    blend_rows, table_rows = held_out[:half], held_out[half:]
    trust = ensemble.fit_blend(blend_rows) if unblended else 0.0

    table, scored = [], None
    if table_rows.weight.any():
        logits = ensemble.member_logits(table_rows)
        probabilities = {"constant": np.full(len(table_rows), base_rate)}
        probabilities |= {name: sigmoid(logit.astype(np.float64)) for name, logit in logits.items()}
        probabilities[kind] = sigmoid(ensemble.blended(logits))
        if one_of_many:
            scored = table_rows.y, table_rows.weight, probabilities
        else:
            for name, probability in probabilities.items():
                report = BinaryScores.of(table_rows.y, probability, table_rows.weight).report()
                table.append({"model": name, **{figure: report[figure] for figure in FIGURES}})

    ensemble.learn_last(held_out, trust, steady_rate)
    return ensemble, {"blend_rows": len(blend_rows), "table_rows": len(table_rows), "table": table}, scored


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
