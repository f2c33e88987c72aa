"""Keeps what is loaded, and what is predicted, finite."""

from collections.abc import Sequence

import numpy as np

from streamclf import modelfile

_LARGEST = 1e300  # The difference of two such scores is still finite.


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
