"""Log loss: from probabilities, and for training from logits, where those would round to 0 or 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

# A certain, wrong prediction costs 36 nats instead of infinity, as in scikit-learn.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def row_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """-log P(y) of each row. `y` indexes the columns of `probabilities` (rows, classes)."""
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], LEAST_PROBABILITY, dtype=np.float64))


def logit_losses(positive: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """-log P(y) of each row, from the positive class's logit."""
    against = logit * (1.0 - 2.0 * positive)
    return np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(against)))  # np.logaddexp is not vectorised.


def log_loss(y: ArrayLike, logit: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean of -log P(y), in nats. A row is positive where `y > 0`. NaN if the rows have no weight."""
    positive, logit = np.asarray(y) > 0, np.asarray(logit, np.float64)
    if positive.shape != logit.shape:
        raise ValueError(f"The labels have shape {positive.shape} and the logits {logit.shape}.")
    losses = logit_losses(positive, logit)
    if weight is None:
        return float(losses.mean()) if losses.size else math.nan
    weight = np.asarray(weight, np.float64)
    losses[weight == 0] = 0.0  # Even an infinite loss counts for nothing there.
    total = weight.sum()
    return float((losses * weight).sum() / total) if total else math.nan
