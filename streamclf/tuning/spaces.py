"""What is searched when no grid is given."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.models.kinds import parameters_for
from streamclf.tuning.candidates import list_candidates

_SHRINKAGE = {"shrinkage": [0.001, 0.01, 0.1, 0.3, 0.7]}
# For each kind of model, the values that are tried besides the defaults.
SPACES: dict[str, Mapping[str, list[Any]]] = {
    "ensemble": {"depth": [4, 9], "boost_rate": [0.02, 0.15], "crosses": [0], "leaf_size": [3, 100]},
    "linear": {"C": [0.01, 0.1, 1], "crosses": [16], "passes": [3]},
    "forest": {"depth": [6, 16], "leaf_size": [3, 100], "column_share": [0.5]},
    "fm": {"rank": [4, 16], "vector_rate": [0.08, 0.6], "passes": [3]},
    "network": {"hidden": ["16", "64,32"], "adam_rate": [0.002, 0.02], "passes": [3]},
    "glm": {"C": [0.001, 0.01, 0.1, 1, 10]},
    "svm": {"C": [0.001, 0.01, 0.1, 10]},
    "lda": _SHRINKAGE,
    "qda": _SHRINKAGE,
    "knn": {"k": [1, 15, 50, 150]},
    "kernel-lda": {"degree": [1, 3], "kernel": ["rbf"], "scale": [0.1]},
}


def default_candidates(
    kind: str, fixed: Mapping[str, Any], trials: int | None, seed: int
) -> list[dict[str, Any]]:
    """The defaults, then each value in turn with the rest at theirs; or up to `trials` random combinations.

    The defaults come first, so that they win a tie.
    """
    start = parameters_for(kind, fixed).to_json()
    changes = []
    for name, values in SPACES[kind].items():
        for value in () if name in fixed else values:
            with suppress(StreamclfError):  # It does not go with a fixed value, as crosses with an encoding.
                changes.append((name, parameters_for(kind, {**fixed, name: value}).to_json()[name]))
    if not changes:
        raise StreamclfError(
            f"There is nothing to search, as -p settles {', '.join(SPACES[kind])}. Give --grid NAME=V1,V2."
        )
    defaults = {name: start[name] for name, _ in changes}
    if trials is None:
        return [defaults, *(defaults | {name: value} for name, value in changes)]
    grid = {name: [start[name], *(value for own, value in changes if own == name)] for name in defaults}
    drawn = list_candidates(kind, grid, fixed, trials, seed)
    return [defaults, *(own for own in drawn if own != defaults)][:trials]
