"""A LightGBM random forest per chunk, as near to scikit-learn's as its settings allow."""

import lightgbm
import numpy as np

from bench.peers.per_chunk import DEPTH, MIN_SPLIT_ROWS, TREES, run


def _fit(features: np.ndarray, labels: np.ndarray) -> lightgbm.Booster:
    settings = {
        "boosting": "rf",
        "objective": "binary",
        "max_depth": DEPTH,
        "num_leaves": 1024,
        "min_data_in_leaf": MIN_SPLIT_ROWS // 2,
        "bagging_fraction": 0.632,  # The share of distinct rows in a bootstrap sample.
        "bagging_freq": 1,
        "feature_fraction_bynode": features.shape[1] ** -0.5,
        "seed": 0,
        "verbosity": -1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(features, labels), TREES)


if __name__ == "__main__":
    run(_fit, lambda forest, features: forest.predict(features))
