"""Between logits and probabilities. SciPy has both, but importing it takes longer than a small job."""

import numpy as np

LOGIT_LIMIT = 30.0  # Probabilities stay strictly between 0 and 1 in float64.


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logit, -LOGIT_LIMIT, LOGIT_LIMIT)))


def logit_of(probability: np.ndarray, margin: float) -> np.ndarray:
    """The logit of probabilities that are first kept `margin` away from 0 and 1."""
    kept = np.clip(probability, margin, 1 - margin)
    return np.log(kept / (1 - kept))


def softmax(scores: np.ndarray) -> np.ndarray:
    """(rows, classes): probabilities, none of them exactly 0."""
    if scores.shape[1] == 2:
        logit = scores[:, 1] - scores[:, 0]
        return np.column_stack([sigmoid(-logit), sigmoid(logit)])
    highest = np.asfortranarray(scores).max(axis=1, keepdims=True)  # NumPy is slow along a short row.
    odds = np.exp(np.maximum(scores - highest, -LOGIT_LIMIT))
    return odds / odds.sum(axis=1, keepdims=True)
