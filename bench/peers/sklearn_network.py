"""scikit-learn's neural network on hashed columns, a chunk at a time."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction import FeatureHasher
from sklearn.neural_network import MLPClassifier

from bench.peers.command_line import Table, main

_HASHER = FeatureHasher(1 << 14, input_type="string", alternate_sign=False, dtype=np.float32)


def _hashed(features: pd.DataFrame) -> Any:
    columns = ((f"{name}=" + features[name].astype(str)).tolist() for name in features)
    return _HASHER.transform(zip(*columns, strict=True))


def _fit(table: Table) -> MLPClassifier:
    model = MLPClassifier((32, 16), batch_size=128, random_state=0)
    for chunk in table.read(dtype=str, chunksize=100_000):
        model.partial_fit(_hashed(table.features(chunk)), chunk[table.label].astype(int), classes=[0, 1])
    return model


def _predict(model: MLPClassifier, table: Table) -> Any:
    return model.predict_proba(_hashed(table.features(table.read(dtype=str))))[:, 1]


if __name__ == "__main__":
    main(_fit, _predict)
