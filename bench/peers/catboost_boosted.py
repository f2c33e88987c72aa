"""CatBoost in memory, with the categorical columns declared: its defaults, or what suits a deadline."""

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


def run(share: float) -> None:
    """Given a deadline, learn from this share of the rows."""

    def fit(table: Table) -> catboost.CatBoostClassifier:
        features, labels = table.declared()
        model = catboost.CatBoostClassifier(verbose=False, allow_writing_files=False)
        if table.deadline is None:
            return model.fit(_pool(features, labels))
        lots = np.random.default_rng(0).random(len(labels))
        data, validation = (
            _pool(features[rows], labels[rows]) for rows in ((lots >= 0.02) & (lots < share), lots < 0.02)
        )
        return model.set_params(**_HURRIED).fit(data, eval_set=validation, callbacks=[_Clock(table)])

    main(fit, lambda model, table: model.predict_proba(_pool(*table.declared()))[:, 1])


if __name__ == "__main__":
    run(share=1)
