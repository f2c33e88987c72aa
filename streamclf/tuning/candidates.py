"""From a grid, as it is typed, to checked sets of parameters."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.models.kinds import parameters_for

MAX_CANDIDATES = 1000

Grid = Mapping[str, str | Iterable[Any]]

_RANGE = re.compile(r"([-+.\de]+):([-+.\de]+)", re.IGNORECASE)


@dataclass(frozen=True)
class _Range:
    """Log-uniform if it is all above 0, and otherwise uniform. Both ends are included."""

    low: float
    high: float

    def rvs(self, random_state: np.random.RandomState) -> float:
        is_integer = isinstance(self.low, int)
        low, high, share = self.low, self.high + is_integer, random_state.uniform()
        value = low * (high / low) ** share if low > 0 else low + share * (high - low)
        return min(max(math.floor(value) if is_integer else float(f"{value:.3g}"), self.low), self.high)


def list_candidates(
    kind: str, grid: Grid, fixed: Mapping[str, Any], trials: int | None, seed: int
) -> list[dict[str, Any]]:
    """Every combination, the last name varying fastest, or `trials` random ones. None comes twice."""
    for name in grid.keys() & fixed.keys():
        raise StreamclfError(f"Parameter {name} is given to both --grid and -p. Choose one.")
    if trials is not None and not 1 <= trials <= MAX_CANDIDATES:
        raise StreamclfError(f"--trials is {trials}; it must be from 1 to {MAX_CANDIDATES:,}.")
    axes = {name: _axis(name, given, partial(_typed, kind, fixed, name)) for name, given in grid.items()}
    lists = [axis for axis in axes.values() if isinstance(axis, list)]
    size = math.prod(map(len, lists)) if len(lists) == len(axes) else math.inf
    if size <= (trials or MAX_CANDIDATES):
        rows = list(itertools.product(*lists))
    elif trials:
        from sklearn.model_selection import ParameterSampler

        draws = ParameterSampler(axes, trials, random_state=seed % 2**32)
        rows = [tuple(draw[name] for name in axes) for draw in draws]
    else:
        cause = "a range" if size == math.inf else f"{size:,} candidates, and the limit is {MAX_CANDIDATES:,}"
        raise StreamclfError(f"The grid has {cause}. Give --trials N to draw N candidates at random.")
    candidates = [dict(zip(axes, row, strict=True)) for row in dict.fromkeys(rows)]
    for candidate in candidates:
        parameters_for(kind, {**fixed, **candidate})
    return candidates


def _typed(kind: str, fixed: Mapping[str, Any], name: str, value: Any) -> Any:
    return parameters_for(kind, {**fixed, name: value}).to_json()[name]


def _axis(name: str, given: str | Iterable[Any], typed: Callable[[Any], Any]) -> list[Any] | _Range:
    if isinstance(given, str):
        if ends := _RANGE.fullmatch(given.strip()):
            low, high = map(typed, ends.groups())
            if not isinstance(low, str):
                if low >= high:
                    raise StreamclfError(f"The range {name}={given} must go from low to high.")
                return _Range(low, high)
        given = [_with_commas(value.strip()) for value in given.split(",")]
    if not isinstance(given, Iterable) or not (values := list(dict.fromkeys(map(typed, given)))):
        raise StreamclfError(f"The grid has no list of values for {name}.")
    return values


def _with_commas(value: str) -> str:
    """Commas separate a grid's values, so a value that has commas is written 64x32 or linear+forest."""
    if re.fullmatch(r"\d+(x\d+)+", value):
        return value.replace("x", ",")
    return value if re.fullmatch(r"\+?[-.\d]+(e\+\d+)?", value, re.IGNORECASE) else value.replace("+", ",")
