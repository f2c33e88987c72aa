"""Blend and calibrate members: a logistic regression on their logits, fitted to held-out rows."""

import numpy as np

from streamclf.models.logits import sigmoid

# Standard deviations of a Gaussian prior. They matter only for a hold-out of a few thousand rows or fewer.
INTERCEPT_SPREAD = 0.04
WEIGHT_SPREAD = 0.06


def fit_blend(logits: np.ndarray, y: np.ndarray, weight: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the intercept, then a weight for each column of `logits`, shrunk towards the `expected` ones."""
    x = np.column_stack([np.ones(len(y)), logits])
    prior = np.append(0, expected)
    precision = np.append(INTERCEPT_SPREAD, np.full(len(expected), WEIGHT_SPREAD)) ** -2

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
    return blend


def _logits(x: np.ndarray, blend: np.ndarray) -> np.ndarray:
    # Not `@`, here or above: BLAS rounds differently with each number of threads, and the model must not.
    return np.einsum("ri,i->r", x, blend)


def level_change(before: np.ndarray, after: np.ndarray, weight: np.ndarray) -> float:
    """The constant which, added to the logits `before`, gives the mean probability of those `after`."""
    target = np.average(sigmoid(after.astype(np.float64)), weights=weight)
    change = 0.0
    for _ in range(10):
        probability = sigmoid(before.astype(np.float64) + change)
        slope = np.average(probability * (1 - probability), weights=weight)
        change += np.clip((target - np.average(probability, weights=weight)) / slope, -1, 1)
    return change


def trust(y: np.ndarray, weight: np.ndarray) -> float:
    """How far, from 0 to 1, an intercept fitted on half of these rows follows them and not its prior."""
    share = np.average(y, weights=weight)
    information = weight.sum(dtype=np.float64) / 2 * share * (1 - share)
    return float(information / (information + INTERCEPT_SPREAD**-2))
