"""LightGBM in memory, boosting until the loss on a tenth of the rows stops falling."""

import lightgbm
import numpy as np

from bench.peers.command_line import Table, main

_SETTINGS = {
    "objective": "binary",
    "num_leaves": 127,
    "learning_rate": 0.1,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1,
    "early_stopping_round": 30,
    "verbosity": -1,
}


def _fit(table: Table) -> lightgbm.Booster:
    features, labels = table.declared()
    held = np.random.default_rng(0).random(len(labels)) < 0.1
    data = lightgbm.Dataset(features[~held], labels[~held])
    return lightgbm.train(_SETTINGS, data, 3000, [data.create_valid(features[held], labels[held])])


if __name__ == "__main__":
    main(_fit, lambda model, table: model.predict(table.declared()[0]))
