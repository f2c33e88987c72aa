"""dask-ml's `Incremental` around scikit-learn's SGD logistic regression, on hashed `column=value` tokens."""

from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse
from dask_ml.wrappers import Incremental
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

from bench.peers.command_line import Table, main

_SLOTS = 2**22


def _hashed(rows: pd.DataFrame, table: Table) -> Any:
    features = table.features(rows).astype(str)
    tokens = zip(*((f"{name}=" + features[name]).tolist() for name in features), strict=True)
    return FeatureHasher(_SLOTS, input_type="string").transform(tokens)


def _arrays(table: Table) -> tuple[da.Array, da.Array]:
    rows = dd.read_csv(table.path, dtype=str, usecols=table.wants, blocksize="16MB")
    features = da.concatenate(
        [
            da.from_delayed(
                dask.delayed(_hashed)(part, table), (np.nan, _SLOTS), meta=scipy.sparse.csr_matrix((0, 0))
            )
            for part in rows.to_delayed()
        ],
        allow_unknown_chunksizes=True,
    )
    return features, rows[table.label].astype(int).to_dask_array()


def _fit(table: Table) -> SGDClassifier:
    learner = SGDClassifier("log_loss", alpha=1e-7, learning_rate="constant", eta0=0.005, random_state=0)
    return Incremental(learner, shuffle_blocks=False).fit(*_arrays(table), classes=[0, 1]).estimator_


def _predict(learner: SGDClassifier, table: Table) -> Any:
    return learner.predict_proba(_hashed(table.read(dtype=str), table))[:, 1]


if __name__ == "__main__":
    main(_fit, _predict)
