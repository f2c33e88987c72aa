"""Blend and calibrate members: a logistic regression on their logits, fitted to held-out rows."""

import numpy as np

from streamclf.models.logits import sigmoid

# Standard deviations of a Gaussian prior. They matter only for a hold-out of a few thousand rows or fewer.
INTERCEPT_SPREAD = 0.04
WEIGHT_SPREAD = 0.06
LOOSE_SPREAD = 1.0  # For a second try, where the expected weights do plainly worse than a constant.
PLAIN_MOVE = 4.0  # Standard errors.


def fit_blend(
    logits: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    expected: np.ndarray,
    offset: float = 0,
    loose: bool = False,
) -> tuple[np.ndarray, float]:
    """Return the intercept and then a weight for each column of `logits`, shrunk towards the `expected` ones.

    `offset` is the expected intercept. Return too how far the mean follows these rows, from 0 to 1.
    """
    # Centred, so that a change of weights does not move the mean, which has a prior of its own.
    centres = logits.sum(axis=0, dtype=np.float64) / max(len(y), 1)
    x = np.column_stack([np.ones(len(y)), logits - centres])
    prior = np.append(offset + expected @ centres, expected)
    spread, trust = _intercept_prior(_logits(x, prior), y, weight)
    spread, trust = (LOOSE_SPREAD, 1.0) if loose else (spread, trust)
    precision = np.append(spread, np.full(len(expected), LOOSE_SPREAD if loose else WEIGHT_SPREAD)) ** -2

    def objective(blend: np.ndarray) -> float:
        logit = _logits(x, blend)
        return np.sum(weight * (np.logaddexp(0, logit) - y * logit)) + np.sum(
            precision / 2 * (blend - prior) ** 2
        )

    blend, loss = prior, objective(prior)
    for _ in range(50):
        probability = sigmoid(_logits(x, blend))
        gradient = np.einsum("ri,r->i", x, weight * (probability - y)) + precision * (blend - prior)
        hessian = np.einsum("ir,rj->ij", x.T * (weight * probability * (1 - probability)), x) + np.diag(
            precision
        )
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-6:
            break
        while (lowered := objective(blend - step)) > loss:
            step /= 2
        blend, loss = blend - step, lowered
    return np.append(blend[0] - blend[1:] @ centres, blend[1:]), trust


def _logits(x: np.ndarray, blend: np.ndarray) -> np.ndarray:
    # Not `@`, here or above: BLAS rounds differently with each number of threads, and the model must not.
    return np.einsum("ri,i->r", x, blend)


def intercept_change(before: np.ndarray, after: np.ndarray, weight: np.ndarray) -> float:
    """The constant which, added to the logits `before`, gives the mean probability of those `after`."""
    return intercept_gap(before, float(np.average(sigmoid(after.astype(np.float64)), weights=weight)), weight)


def intercept_gap(logits: np.ndarray, target: float, weight: np.ndarray) -> float:
    """The constant which, added to the logits, makes `target` their mean probability."""
    change = 0.0
    for _ in range(10):
        probability = sigmoid(logits.astype(np.float64) + change)
        slope = np.average(probability * (1 - probability), weights=weight)
        change += np.clip((target - np.average(probability, weights=weight)) / slope, -1, 1)
    return change


def has_moved(logit: np.ndarray, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the rows' rate is plainly not what the logits foretell."""
    return _intercept_prior(logit, y, weight)[0] > INTERCEPT_SPREAD


def _intercept_prior(logit: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The spread of the intercept's prior, and how far, from 0 to 1, the fit then follows these rows.

    A rate that has plainly moved from what `logit` foretells gets a prior as wide as the move.
    """
    probability = sigmoid(logit)
    information = np.sum(weight * probability * (1 - probability))
    surprise = abs(np.sum(weight * (y - probability)))
    spread = INTERCEPT_SPREAD
    if surprise > PLAIN_MOVE * np.sqrt(information):
        spread = max(spread, surprise / information)
    return spread, float(information / (information + spread**-2))
