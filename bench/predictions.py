"""The harness scores every program's predictions itself, from the file that the program wrote."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.datasets import Dataset, read_column, read_text_column
from bench.process import CommandFailed

# Vowpal Wabbit writes six decimals, and a forest can say exactly 0. Neither should cost an infinite loss.
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Predictions:
    path: Path
    test: Dataset
    vowpal_wabbit: bool = False  # Its file has no header, and `class:probability` for several classes.

    def score(self) -> dict[str, float]:
        """The log loss, and the last class's predicted count over its observed one."""
        labels, probabilities = self._labels(), self._read()
        if len(probabilities) != len(labels):
            raise CommandFailed(f"{self.path} has {len(probabilities)} rows for {len(labels)} labels.")
        if self.test.classes == 2:
            probabilities = np.hstack([1 - probabilities, probabilities])
        own = probabilities[np.arange(len(labels)), labels].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        calibration = probabilities[:, -1].sum() / np.sum(labels == self.test.classes - 1)
        return {"log_loss": float(-np.log(own).mean()), "calibration": float(calibration)}

    def _labels(self) -> np.ndarray:
        if names := self.test.class_names:
            return np.array(list(map(names.index, read_text_column(self.test.path, self.test.label))))
        return read_column(self.test.path, self.test.label).astype(int)

    def _read(self) -> np.ndarray:
        classes = self.test.class_names or range(self.test.classes)
        names = ["probability"] if self.test.classes == 2 else [f"p_{k}" for k in classes]
        if self.vowpal_wabbit:
            text = self.path.read_text()
            return np.fromstring(re.sub(r"\b\d+:", "", text), sep=" ").reshape(-1, len(names))
        return np.column_stack([read_column(self.path, name) for name in names])
