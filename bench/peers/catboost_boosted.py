"""CatBoost in memory, with the categorical columns declared: its defaults, or what suits a deadline.

A leading number sets how many trees it grows.
"""

import sys
from functools import partial
from typing import Any

import catboost
import numpy as np
import pandas as pd

from bench.peers.command_line import Table, main

# The default rate is meant for 1,000 trees, and combinations of columns take most of a tree's time.
_HURRIED = {"iterations": 100_000, "learning_rate": 0.5, "max_ctr_complexity": 1}


class _Clock:
    def __init__(self, table: Table) -> None:
        self.table = table

    def after_iteration(self, _: Any) -> bool:
        return not self.table.out_of_time()


def _pool(features: pd.DataFrame, labels: pd.Series) -> catboost.Pool:
    """CatBoost wants every category to be text or an integer, blanks included."""
    names = list(features.select_dtypes("category"))
    blank = [name for name in names if features[name].hasnans]
    filled = {
        name: features[name].cat.rename_categories(str).cat.add_categories("").fillna("") for name in blank
    }
    return catboost.Pool(features.assign(**filled), labels, cat_features=names)


def _fit(trees: int | None, table: Table) -> catboost.CatBoostClassifier:
    features, labels = table.declared()
    model = catboost.CatBoostClassifier(trees, verbose=False, allow_writing_files=False)
    if table.deadline is None:
        return model.fit(_pool(features, labels))
    # A fifth of the rows leaves time for more trees, and 2% are held out.
    lots = np.random.default_rng(0).random(len(labels))
    data, validation = (
        _pool(features[rows], labels[rows]) for rows in ((lots >= 0.02) & (lots < 0.22), lots < 0.02)
    )
    return model.set_params(**_HURRIED).fit(data, eval_set=validation, callbacks=[_Clock(table)])


if __name__ == "__main__":
    trees = int(sys.argv.pop(1)) if sys.argv[1].isdigit() else None
    main(partial(_fit, trees), lambda model, table: model.predict_proba(_pool(*table.declared()))[:, 1])
