"""A scikit-learn random forest per chunk, on every core."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from bench.peers.per_chunk import DEPTH, MIN_SPLIT_ROWS, TREES, run


def _fit(features: np.ndarray, labels: np.ndarray) -> RandomForestClassifier:
    return RandomForestClassifier(
        TREES, max_depth=DEPTH, min_samples_split=MIN_SPLIT_ROWS, n_jobs=-1, random_state=0
    ).fit(features, labels)


if __name__ == "__main__":
    run(_fit, lambda forest, features: forest.predict_proba(features)[:, 1])
