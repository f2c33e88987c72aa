"""scikit-learn's discriminants and neighbours. Two leading arguments give the model and how many columns."""

import sys
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from bench.peers.command_line import Table, main

_MODELS = {
    "lda": ("discriminant_analysis", "LinearDiscriminantAnalysis"),
    "qda": ("discriminant_analysis", "QuadraticDiscriminantAnalysis"),
    "knn": ("neighbors", "KNeighborsClassifier"),
}


def _read(table: Table, columns: int) -> tuple[np.ndarray, pd.Series]:
    names = [f"x{number}" for number in range(1, columns + 1)]
    rows = pd.read_csv(table.path, engine="pyarrow", usecols=[table.label, *names])
    return rows[names].to_numpy(), rows[table.label]


def _fit(kind: str, columns: int, table: Table) -> Any:
    module, name = _MODELS[kind]
    model = getattr(import_module(f"sklearn.{module}"), name)(**({"n_jobs": -1} if kind == "knn" else {}))
    return model.fit(*_read(table, columns))


def _predict(columns: int, model: Any, table: Table) -> Any:
    return model.predict_proba(_read(table, columns)[0])[:, 1]


if __name__ == "__main__":
    kind, columns = sys.argv.pop(1), int(sys.argv.pop(1))
    main(partial(_fit, kind, columns), partial(_predict, columns))
