"""For the models that have to keep their training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.features.design import LARGEST
from streamclf.models.exact.contract import Dataset, Terms, take_finite
from streamclf.models.exact.moments import check_any_weight

MAX_CELLS = 20_000_000  # Rows times terms: 160 MB.


def check_kept(model: str, most_rows: int, rows: int, terms: int) -> None:
    most = min(most_rows, MAX_CELLS // max(terms, 1))
    if rows > most:
        raise StreamclfError(
            f"{model} keeps its training rows: up to {most_rows:,} of them, and {MAX_CELLS:,} values in all. "
            f"This input has more. Take a sample of it with --sample {most}."
        )


@dataclass(frozen=True)
class _KeptRows:
    """A summary that is the rows themselves. It refuses as soon as there are too many."""

    check: Callable[[int, int], None]
    parts: tuple[Terms, ...]

    def __post_init__(self) -> None:
        self.check(sum(map(len, self.parts)), self.parts[0].x.shape[1])

    def __add__(self, other: "_KeptRows") -> "_KeptRows":
        return _KeptRows(self.check, self.parts + other.parts)


def _keep(check: Callable[[int, int], None], rows: Terms) -> _KeptRows:
    return _KeptRows(check, (rows,))


def keep_rows(data: Dataset, check: Callable[[int, int], None]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terms, class and weight of each row that has some weight. `check` is given the rows and terms."""
    parts = data.reduce(partial(_keep, check), "keeping rows").parts
    x, y = np.concatenate([part.x for part in parts]), np.concatenate([part.y for part in parts])
    weight = np.concatenate([np.ones(len(p)) if p.weight is None else p.weight for p in parts], dtype=float)
    check_any_weight(weight)
    used = slice(None) if weight.all() else weight > 0
    return x[used], y[used].astype(np.int16), weight[used]


def restore_rows(
    arrays: dict[str, np.ndarray], terms: int, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x = take_finite(arrays, "x", (None, terms), 2 * LARGEST)
    y, weight = modelfile.take(arrays, "y", np.int16, (len(x),)), take_finite(arrays, "weight", (len(x),))
    if y.min() < 0 or y.max() >= classes or weight.min() <= 0:
        raise modelfile.damaged("its rows have unknown classes or no weight")
    return x, y, weight
