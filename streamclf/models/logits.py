"""Between logits and probabilities. SciPy has both, but importing it takes longer than a small job."""

import numpy as np

LOGIT_LIMIT = 30.0  # Probabilities stay strictly between 0 and 1 in float64.


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logit, -LOGIT_LIMIT, LOGIT_LIMIT)))


def logit_of(probability: np.ndarray, margin: float) -> np.ndarray:
    """The logit of probabilities that are first kept `margin` away from 0 and 1."""
    kept = np.clip(probability, margin, 1 - margin)
    return np.log(kept / (1 - kept))
