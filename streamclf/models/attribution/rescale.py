"""DeepLIFT's rescale rule (Shrikumar et al., 2017): a curve is replaced by its chord from a reference.

Unlike with a gradient, the inputs' parts then add up to the change in the output.
"""

from collections.abc import Callable, Sequence

import numpy as np

Curve = Callable[[np.ndarray], np.ndarray]


def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def chord(rise: np.ndarray, run: np.ndarray) -> np.ndarray:
    """The slope. Where there is no run there is no rise either, and it is 0."""
    return rise / (run + (run == 0))


def through(curve: Curve, x: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The parts of `curve(x)`, given those of `x`, which have the columns as a last axis."""
    run = parts.sum(axis=-1, dtype=np.float64)
    run[np.abs(run) < 1e-6] = 1e-6  # Parts that cancel take the gradient.
    return parts * chord(curve(x.astype(np.float64)) - curve(x - run), run)[..., None]


def multipliers(
    first: np.ndarray, reference: np.ndarray, layers: Sequence[np.ndarray], curve: Curve, contrast: np.ndarray
) -> np.ndarray:
    """(rows, units): the slope of `contrast` times the outputs in each unit of the first hidden layer.

    `first` and `reference` are those units before the `curve`. The later `layers` end in their biases.
    """
    slopes = []
    for layer in layers:
        active, usual = curve(first), curve(reference)
        slopes.append(chord(active - usual, first - reference))
        first, reference = active @ layer[:-1] + layer[-1], usual @ layer[:-1] + layer[-1]
    for layer, slope in zip(layers[::-1], slopes[::-1], strict=True):
        contrast = np.dot(contrast, layer[:-1].T) * slope
    return contrast
