"""LightGBM's boosted trees with their defaults, in memory, with the categorical columns declared."""

from typing import Any

import lightgbm
import pandas as pd

from bench.peers.command_line import Table, main

# The quantities in the real samples. Their other columns are categories, even where they hold integers.
_QUANTITIES = {"hour", "month", "day", "sched_dep_time", "sched_arr_time", "distance"}


def _declared(features: pd.DataFrame) -> pd.DataFrame:
    return features.astype({name: "category" for name in features if name not in _QUANTITIES})


def _fit(table: Table) -> lightgbm.Booster:
    rows = table.read()
    data = lightgbm.Dataset(_declared(table.features(rows)), rows[table.label])
    return lightgbm.train({"objective": "binary", "verbosity": -1}, data)


def _predict(model: lightgbm.Booster, table: Table) -> Any:
    return model.predict(_declared(table.features(table.read())))


if __name__ == "__main__":
    main(_fit, _predict)
