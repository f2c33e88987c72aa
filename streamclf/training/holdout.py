"""The end of training: fit the blend on half of the held-out rows, score on the rest, then learn both."""

from typing import Any

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics import BinaryScores
from streamclf.models.ensemble import Ensemble
from streamclf.models.logits import sigmoid

FIGURES = ("log_loss", "auc", "predicted_over_observed")


def finish(
    ensemble: Ensemble, held_out: Block, kind: str, base_rate: float
) -> tuple[Ensemble, dict[str, Any]]:
    """`base_rate` is the share of positives among the rows learned so far: the constant baseline."""
    unblended = ensemble.needs_blend and ensemble.blend is None
    half = len(held_out) // 2 if unblended else 0
    blend_rows, table_rows = held_out[:half], held_out[half:]
    if unblended:
        ensemble.fit_blend(blend_rows)

    table = []
    if table_rows.weight.any():
        logits = ensemble.member_logits(table_rows)
        probabilities = {"constant": np.full(len(table_rows), base_rate)}
        probabilities |= {name: sigmoid(logit.astype(np.float64)) for name, logit in logits.items()}
        probabilities[kind] = sigmoid(ensemble.blended(logits))
        for name, probability in probabilities.items():
            report = BinaryScores.of(table_rows.y, probability, table_rows.weight).report()
            table.append({"model": name, **{figure: report[figure] for figure in FIGURES}})

    ensemble.learn_last(held_out)
    return ensemble, {"blend_rows": len(blend_rows), "table_rows": len(table_rows), "table": table}
