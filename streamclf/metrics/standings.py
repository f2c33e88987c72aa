"""Several models measured on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from streamclf.metrics.binary import BinaryScores
from streamclf.metrics.classes import ClassScores
from streamclf.metrics.loss import row_losses
from streamclf.metrics.paired import PairedDifference


@dataclass(frozen=True)
class Outputs:
    values: np.ndarray  # (rows, classes)
    are_probabilities: bool = True

    def take(self, rows: np.ndarray) -> "Outputs":
        return replace(self, values=self.values.take(rows, axis=0))


@dataclass(frozen=True, eq=False)
class Standings:
    """A summary that adds up: each model's scores, and the difference in log loss of each pair."""

    rows: int
    scores: dict[str, Any]  # BinaryScores for two classes with probabilities, and otherwise ClassScores.
    differences: dict[tuple[str, str], PairedDifference]  # The first's loss less the second's.

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        outputs: Mapping[str, Outputs],
        weight: np.ndarray | None,
        threshold: float,
        group: np.ndarray | None = None,
    ) -> "Standings":
        scores = {
            name: BinaryScores.of(y, np.ascontiguousarray(each.values[:, 1]), weight, threshold)
            if each.are_probabilities and each.values.shape[1] == 2
            else ClassScores.of(y, each.values, weight, each.are_probabilities)
            for name, each in outputs.items()
        }
        names = [name for name, each in outputs.items() if each.are_probabilities]
        losses = {name: row_losses(y, outputs[name].values) for name in names if len(names) > 1}
        pairs = combinations(names, 2)
        return cls(
            len(y),
            scores,
            {(b, a): PairedDifference.of(losses[b] - losses[a], weight, group) for a, b in pairs},
        )

    def __add__(self, other: "Standings") -> "Standings":
        return Standings(
            self.rows + other.rows,
            {name: each + other.scores[name] for name, each in self.scores.items()},
            {pair: each + other.differences[pair] for pair, each in self.differences.items()},
        )

    def figures(self, name: str, classes: Sequence[str]) -> dict[str, Any]:
        figures = self.scores[name].report()
        if "per_class" in figures:
            named = zip(classes, figures["per_class"], strict=True)
            figures["per_class"] = [{"class": label, **each} for label, each in named]
        return figures

    def report(self, classes: Sequence[str]) -> dict[str, Any]:
        return {
            "models": [{"model": name, **self.figures(name, classes)} for name in self.scores],
            "differences": [
                {"model": model, "against": against, **each.report()}
                for (model, against), each in self.differences.items()
            ],
        }
