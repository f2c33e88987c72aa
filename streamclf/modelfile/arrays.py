"""How a model names its arrays, and checks those that it is given back."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from streamclf.errors import StreamclfError


def damaged(why: str) -> StreamclfError:
    """The error for a model file whose contents make no sense."""
    return StreamclfError(f"The model file is damaged: {why.rstrip('.')}. Copy it again, or train it anew.")


def take(
    arrays: Mapping[str, np.ndarray], name: str, dtype: DTypeLike, shape: Sequence[int | None]
) -> np.ndarray:
    """Return an array of a loaded model if it has this type and shape. A length of None fits any."""
    if name not in arrays:
        raise damaged(f"the array {name!r} is missing")
    array = arrays[name]
    if array.dtype != dtype:
        raise damaged(f"the array {name!r} holds {array.dtype}, not {np.dtype(dtype)}")
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = str(tuple(shape)).replace("None", "any")
        raise damaged(f"the array {name!r} has shape {array.shape}, not {wanted}")
    return array


def nest(groups: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Name each array `group/name`."""
    return {f"{prefix}/{name}": array for prefix, arrays in groups.items() for name, array in arrays.items()}


def group(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays that `nest` put under `prefix`, by their own names."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
