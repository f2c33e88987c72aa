"""CatBoost in memory, with the categorical columns declared and its defaults.

A leading number sets how many trees it grows.
"""

import sys
from functools import partial

import catboost
import pandas as pd

from bench.peers.command_line import Table, main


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
    return model.fit(_pool(features, labels))


if __name__ == "__main__":
    trees = int(sys.argv.pop(1)) if sys.argv[1].isdigit() else None
    main(partial(_fit, trees), lambda model, table: model.predict_proba(_pool(*table.declared()))[:, 1])
