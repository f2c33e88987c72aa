"""What the Python peers share: their arguments, their columns, and saving and loading a model."""

import argparse
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

from bench.columns import is_quantity


@dataclass(frozen=True)
class Table:
    path: str
    label: str
    avazu: bool
    deadline: float | None = None  # When to stop learning, in seconds since the epoch.

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    def wants(self, column: str) -> bool:
        return not (self.avazu and column == "id")

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Avazu's timestamp becomes the hour of the day, which means something tomorrow too."""
        features = rows.drop(columns=self.label)
        return features.assign(hour=features["hour"].astype(int) % 100) if self.avazu else features

    def read(self, **options: Any) -> Any:
        return pd.read_csv(self.path, usecols=self.wants, **options)

    def declared(self) -> tuple[pd.DataFrame, pd.Series]:
        """All the features, with the categorical columns declared, and the labels. Arrow parses them."""
        rows = (
            pd.read_parquet(self.path)
            if self.path.endswith(".parquet")
            else pd.read_csv(self.path, engine="pyarrow")
        )
        features = self.features(rows[list(filter(self.wants, rows))])
        categories = {name: "category" for name in features if not is_quantity(name)}
        return features.astype(categories), rows[self.label]


def main(fit: Callable[[Table], Any], predict: Callable[[Any, Table], Any]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("model", type=Path)
    parser.add_argument("--label", required=True)
    parser.add_argument("--avazu", action="store_true", help="the file has Avazu's id and hour columns")
    parser.add_argument("--predict", metavar="OUT", help="load the model and predict, rather than train")
    parser.add_argument("--seconds", type=float, help="stop boosting this long after the process started")
    arguments = parser.parse_args()
    deadline = arguments.seconds and psutil.Process().create_time() + arguments.seconds
    table = Table(arguments.data, arguments.label, arguments.avazu, deadline)
    if arguments.predict is None:
        arguments.model.write_bytes(pickle.dumps(fit(table)))
    else:
        probability = predict(pickle.loads(arguments.model.read_bytes()), table)
        names = ["probability"] if probability.ndim == 1 else [f"p_{k}" for k in range(probability.shape[1])]
        pyarrow.csv.write_csv(pa.table(list(probability.reshape(-1, len(names)).T), names), arguments.predict)
