"""Blend and calibrate members: a logistic regression on their logits, fitted to held-out rows."""

import numpy as np

from streamclf.models.logits import sigmoid

# How firmly the weights are held to a plain mean, and the intercept to zero, as a Gaussian prior's precision.
# It matters only for a hold-out of a few thousand rows or fewer.
PRIOR_PRECISION = 100.0


def fit_blend(logits: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the intercept, then one weight for each column of `logits`."""
    x = np.column_stack([np.ones(len(y)), logits])
    prior = np.append(0, np.full(logits.shape[1], 1 / logits.shape[1]))

    def objective(blend: np.ndarray) -> float:
        logit = x @ blend
        return weight @ (np.logaddexp(0, logit) - y * logit) + PRIOR_PRECISION / 2 * np.sum(
            (blend - prior) ** 2
        )

    blend, loss = prior, objective(prior)
    for _ in range(50):
        probability = sigmoid(x @ blend)
        gradient = x.T @ (weight * (probability - y)) + PRIOR_PRECISION * (blend - prior)
        hessian = (x.T * (weight * probability * (1 - probability))) @ x + PRIOR_PRECISION * np.eye(
            len(prior)
        )
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-6:
            break
        while (lowered := objective(blend - step)) > loss:
            step /= 2
        blend, loss = blend - step, lowered
    return blend
