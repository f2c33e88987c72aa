"""Blend and calibrate members: a logistic regression on their logits, fitted to rows they had not learned."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamclf.metrics.loss import logit_losses
from streamclf.models.logits import sigmoid, softmax

# Standard deviations of a Gaussian prior. They matter only for a few thousand rows or fewer.
INTERCEPT_SPREAD = 0.04
WEIGHT_SPREAD = 0.06
GROWN_SPREAD = 0.2  # Which of the trees and perceptrons suit a table is far less sure.
LEAST_WEIGHT = 0.05
LOOSE_SPREAD = 1.0  # For a second try, where the expected weights do plainly worse than a constant.
PLAIN_MOVE = 4.0  # Standard errors.


def fit_blend(
    logits: Sequence[np.ndarray],
    y: np.ndarray,
    weight: np.ndarray,
    expected: np.ndarray,
    spreads: np.ndarray | float = WEIGHT_SPREAD,
    offset: float = 0,
    constant: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """The intercept and then a weight for each of `logits`, shrunk towards `offset` and the `expected` ones.

    With many classes the intercept weighs the `constant`'s logits. Return too how far the mean prediction
    follows these rows, from 0 to 1.
    """
    if constant is None:
        # Centred, so that a change of weights does not move the mean, which has a prior of its own.
        centres = np.array([own.sum(dtype=np.float64) for own in logits]) / max(len(y), 1)
        x = np.stack([np.ones(len(y)), *(own - centre for own, centre in zip(logits, centres, strict=True))])
    else:
        centres, x = (
            np.zeros(len(logits)),
            np.stack([np.broadcast_to(constant, logits[0].shape), *logits]).astype(np.float64),
        )
    prior, spread, trust = np.append(offset + expected @ centres, expected), INTERCEPT_SPREAD, 0.0
    if constant is None:
        spread, trust = (
            (LOOSE_SPREAD, 1.0)
            if np.min(spreads) >= LOOSE_SPREAD
            else _intercept_prior(_logits(x, prior), y, weight)
        )
    precision = np.append(spread, np.broadcast_to(spreads, len(expected))) ** -2

    def objective(blend: np.ndarray) -> float:
        return np.sum(weight * logit_losses(y, _logits(x, blend))) + np.sum(
            precision / 2 * (blend - prior) ** 2
        )

    blend, loss = prior, objective(prior)
    for _ in range(50):
        gradient, hessian = _derivatives(x, _logits(x, blend), y, weight)
        gradient += precision * (blend - prior)
        step = np.linalg.solve(hessian + np.diag(precision), gradient)
        if step @ gradient < 1e-3:
            break
        while (lowered := objective(blend - step)) > loss:
            step /= 2
        blend, loss = blend - step, lowered
    return np.append(blend[0] - blend[1:] @ centres, blend[1:]), trust


def weigh(
    logits: Mapping[str, np.ndarray],
    y: np.ndarray,
    weight: np.ndarray,
    grown: list[str],
    constant: np.ndarray | None,
    keep: int = 1,
) -> dict[str, float]:
    """The blend by name, without those of the `grown` that earn no weight. At least `keep` of them stay."""
    while True:
        is_grown = np.array([name in grown for name in logits])
        spreads = np.where(is_grown, GROWN_SPREAD, WEIGHT_SPREAD)
        blend = fit_blend(list(logits.values()), y, weight, is_grown / len(grown), spreads, 0, constant)[0]
        weights = dict(zip(["intercept", *logits], blend.tolist(), strict=True))
        least = min(grown, key=weights.__getitem__)
        if len(grown) <= keep or weights[least] >= LEAST_WEIGHT:
            return weights
        grown, logits = (
            [name for name in grown if name != least],
            {n: own for n, own in logits.items() if n != least},
        )


def _logits(x: np.ndarray, blend: np.ndarray) -> np.ndarray:
    # Not `@`, here or below: BLAS rounds differently with each number of threads, and the model must not.
    return np.einsum("i...,i->...", x, blend)


def _derivatives(
    x: np.ndarray, logits: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if logits.ndim == 1:
        probability = sigmoid(logits)
        curved = x * (weight * probability * (1 - probability))
        return np.einsum("ir,r->i", x, weight * (probability - y)), np.einsum("ir,jr->ij", curved, x)
    probabilities = softmax(logits)
    centred = x - np.einsum("irk,rk->ir", x, probabilities)[:, :, None]
    gradient = -np.einsum("ir,r->i", centred[:, np.arange(len(y)), y.astype(np.intp)], weight)
    return gradient, np.einsum("irk,jrk->ij", centred * (probabilities * weight[:, None]), centred)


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
