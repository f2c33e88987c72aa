"""k nearest neighbours. A class's probability is its share of the neighbours' weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.models.exact.contract import Dataset, ExactParameters, Fitted
from streamclf.models.exact.kept import check_kept, keep_rows, restore_rows
from streamclf.models.exact.neighbours import Search
from streamclf.models.parameters import parameter

MAX_ROWS = 1_000_000
NEIGHBOURS_AT_ONCE = 1 << 19
_LEAST_SHARE = 1e-15  # Its logarithm is the score of a class with no votes.


@dataclass(frozen=True)
class Neighbours:
    x: np.ndarray  # (rows, terms)
    y: np.ndarray  # int16 (rows,)
    weight: np.ndarray  # (rows,); positive
    k: int
    classes: int

    @cached_property
    def _search(self) -> Search:
        return Search(self.x, self.k)

    def scores(self, x: np.ndarray) -> np.ndarray:
        votes = np.empty((len(x), self.classes))
        size = max(1, NEIGHBOURS_AT_ONCE // self.k)
        for start in range(0, len(x), size):
            own = votes[start : start + size]
            nearest = self._search.nearest(x[start : start + size])
            cells = self.y[nearest] + self.classes * np.arange(len(own))[:, None]
            own[:] = np.bincount(cells.ravel(), self.weight[nearest].ravel(), own.size).reshape(own.shape)
        return np.log(np.maximum(votes / votes.sum(axis=1, keepdims=True), _LEAST_SHARE))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"x": self.x, "y": self.y, "weight": self.weight}


@dataclass(frozen=True)
class KNNParameters(ExactParameters):
    reads_once: ClassVar[bool] = True

    k: int = parameter(5, "How many of the nearest training rows vote.", 1, MAX_ROWS)

    def check_size(self, rows: int, terms: int) -> None:
        check_kept("knn", MAX_ROWS, rows, terms)

    def fit(self, data: Dataset) -> tuple[Fitted, dict[str, Any]]:
        x, y, weight = keep_rows(data, self.check_size)
        if self.k > len(x):
            raise StreamclfError(
                f"Parameter k is {self.k:,}, but only {len(x):,} training rows can vote. Lower it with -p k."
            )
        return Neighbours(x, y, weight, self.k, len(data.classes)), {"kept_rows": len(x)}

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        x, y, weight = restore_rows(arrays, terms, classes)
        if self.k > len(x):
            raise modelfile.damaged("it has fewer rows than neighbours")
        return Neighbours(x, y, weight, self.k, classes)
