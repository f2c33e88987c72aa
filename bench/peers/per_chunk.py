"""The usual out-of-core recipe: pandas reads a million rows, a forest fits them, and forests are averaged."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bench.peers.command_line import Table, main

_CHUNK_ROWS = 1_000_000

TREES = 25
DEPTH = 20
MIN_SPLIT_ROWS = 100

# The values behind each text column's ordinal codes, and the forest fitted on those codes.
Member = tuple[dict[str, pd.Index], Any]


def run(fit_forest: Callable[[np.ndarray, np.ndarray], Any], score: Callable[[Any, np.ndarray], Any]) -> None:
    def fit(table: Table) -> list[Member]:
        members = []
        for chunk in table.read(chunksize=_CHUNK_ROWS):
            features, levels = table.features(chunk), {}
            for name in features.select_dtypes(exclude="number"):
                features[name], levels[name] = pd.factorize(features[name])
            members.append((levels, fit_forest(features.to_numpy(np.float32), chunk[table.label].to_numpy())))
        return members

    def predict(members: list[Member], table: Table) -> np.ndarray:
        features = table.features(table.read(dtype=dict.fromkeys(members[0][0], str)))
        total = np.zeros(len(features))
        for levels, forest in members:
            codes = {name: values.get_indexer(features[name]) for name, values in levels.items()}
            total += score(forest, features.assign(**codes).to_numpy(np.float32))
        return total / len(members)

    main(fit, predict)
