"""What an exact model is given, and what it gives back."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from streamclf import modelfile
from streamclf.models.parameters import Parameters

S = TypeVar("S")

_LARGEST = 1e300  # The difference of two such scores is still finite.


@dataclass(frozen=True)
class Terms:
    """Some labelled rows. There is at least one, and every value is finite."""

    x: np.ndarray  # float64 (rows, terms), C-contiguous; there is no column for an intercept
    y: np.ndarray  # int16 (rows,); an index into the classes
    weight: np.ndarray | None  # float64 (rows,)
    count: np.ndarray | None = None  # int64 (rows,); the trials that each stands for. `weight` includes it.

    def __len__(self) -> int:
        return len(self.y)


class Dataset(Protocol):
    """Rows that can be read once."""

    terms: tuple[str, ...]  # "age", "age=(missing)", "job=admin"
    columns: tuple[str, ...]  # The input column behind each term.
    classes: tuple[str, ...]
    inverse_probability: bool  # The weights are inverse probabilities, not counts of rows.
    tally: Counter[str]  # Of the last pass, as `features.labels.tally` gives it.

    def reduce(self, summarise: Callable[[Terms], S], stage: str) -> S:
        """Summarise all the rows, a few at a time and in parallel, and add the summaries in order with `+`.

        `summarise` must pickle, as a `partial` of a module's function does. `stage` is shown as progress.
        """


class Stored(Dataset, Protocol):
    """Rows that have been counted, and can be read again and again."""

    rows: int
    held_cells: int  # The most of a design matrix that a model may keep in memory.

    def sample(self, rows: int) -> Terms:
        """About so many rows from all over the input, or all of them."""


class Fitted(Protocol):
    def scores(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes), finite. If the model has probabilities, they are the softmax of these."""

    def arrays(self) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class ExactParameters(Parameters):
    reads_once: ClassVar[bool] = False  # `fit` needs only a `Dataset`, so nothing need be spilled.
    has_probabilities: ClassVar[bool] = True

    def check_size(self, rows: int, terms: int) -> None:
        """Refuse an input that has at least so many, without waiting for the rest of it to be read."""

    def fit(self, data: Stored) -> tuple[Fitted, dict[str, Any]]:
        """Return the model, and the facts for `inspect` as plain data."""
        raise NotImplementedError

    def restore(self, arrays: dict[str, np.ndarray], terms: int, classes: int) -> Fitted:
        raise NotImplementedError


def take_finite(
    arrays: dict[str, np.ndarray], name: str, shape: Sequence[int | None], largest: float = _LARGEST
) -> np.ndarray:
    array = modelfile.take(arrays, name, np.float64, shape)
    if not array.size or not -largest <= array.min() <= array.max() <= largest:
        raise modelfile.damaged(f"the array {name!r} is empty or out of range")
    return array


def finite_scores(scores: np.ndarray) -> np.ndarray:
    """A row that is absurdly far from the training rows can overflow."""
    return np.fmin(np.fmax(scores, -_LARGEST), _LARGEST)
