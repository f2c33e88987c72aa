"""What the Python peers share: their arguments, their columns, and saving and loading a model."""

import argparse
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Table:
    path: str
    label: str
    avazu: bool

    def wants(self, column: str) -> bool:
        return not (self.avazu and column == "id")

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Avazu's timestamp becomes the hour of the day, which means something tomorrow too."""
        features = rows.drop(columns=self.label)
        return features.assign(hour=features["hour"].astype(int) % 100) if self.avazu else features

    def read(self, **options: Any) -> Any:
        return pd.read_csv(self.path, usecols=self.wants, **options)


def main(fit: Callable[[Table], Any], predict: Callable[[Any, Table], Any]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("model", type=Path)
    parser.add_argument("--label", required=True)
    parser.add_argument("--avazu", action="store_true", help="the file has Avazu's id and hour columns")
    parser.add_argument("--predict", metavar="OUT", help="load the model and predict, rather than train")
    arguments = parser.parse_args()
    table = Table(arguments.data, arguments.label, arguments.avazu)
    if arguments.predict is None:
        arguments.model.write_bytes(pickle.dumps(fit(table)))
    else:
        probability = predict(pickle.loads(arguments.model.read_bytes()), table)
        pd.DataFrame({"probability": probability}).to_csv(arguments.predict, index=False)
