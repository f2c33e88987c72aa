"""Log loss: from probabilities, and for training from logits, where those would round to 0 or 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

# A certain, wrong prediction costs 36 nats instead of infinity, as in scikit-learn.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def row_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """-log P(y) of each row. `y` indexes the columns of `probabilities` (rows, classes)."""
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], LEAST_PROBABILITY, dtype=np.float64))


def logit_losses(y: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """-log P(y) of each row, from the positive class's logit, or from (rows, classes) of them."""
    if logit.ndim == 2:
        shifted = logit - np.asfortranarray(logit).max(axis=1, keepdims=True)
        return np.log(np.einsum("rk->r", np.exp(shifted))) - shifted[np.arange(len(y)), y.astype(np.intp)]
    against = logit * (1.0 - 2.0 * (y > 0))
    return np.maximum(against, 0.0) + np.log1p(np.exp(-np.abs(against)))  # np.logaddexp is not vectorised.


def log_loss(y: ArrayLike, logit: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean of -log P(y), in nats. A row is positive where `y > 0`. NaN if the rows have no weight."""
    y, logit = np.asarray(y), np.asarray(logit, np.float64)
    if y.shape != logit.shape[:1] or logit.shape[1:] == (1,):
        raise ValueError(f"The labels have shape {y.shape} and the logits {logit.shape}.")
    losses = logit_losses(y, logit)
    if weight is None:
        return float(losses.mean()) if losses.size else math.nan
    weight = np.asarray(weight, np.float64)
    losses[weight == 0] = 0.0  # Even an infinite loss counts for nothing there.
    total = weight.sum()
    return float((losses * weight).sum() / total) if total else math.nan
