"""LightGBM's boosted trees with their defaults, in memory, with the categorical columns declared."""

from typing import Any

import lightgbm
import numpy as np

from bench.peers.command_line import Table, main

_SETTINGS = {"objective": "binary", "verbosity": -1}


def fit(table: Table) -> lightgbm.Booster:
    features, labels = table.declared()
    if table.deadline is None:
        several = {"objective": "multiclass", "num_class": labels.max() + 1} if labels.max() > 1 else {}
        return lightgbm.train(_SETTINGS | several, lightgbm.Dataset(features, labels))
    losses: list[float] = []

    def watch_clock(state: Any) -> None:
        losses.append(state.evaluation_result_list[0][2])
        if table.out_of_time():
            raise lightgbm.EarlyStopException(int(np.argmin(losses)), state.evaluation_result_list)

    held = np.random.default_rng(0).random(len(labels)) < 0.02
    data = lightgbm.Dataset(features[~held], labels[~held])
    validation = data.create_valid(features[held], labels[held])
    return lightgbm.train(_SETTINGS, data, 100_000, [validation], callbacks=[watch_clock])


if __name__ == "__main__":
    main(fit, lambda model, table: model.predict(table.declared()[0]))
