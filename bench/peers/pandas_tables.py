"""The work of `streamclf profile` and `streamclf split`, in pandas."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def _profile(frame: pd.DataFrame) -> None:
    print(frame["click"].value_counts())
    for name, column in frame.items():
        levels = frame["click"].groupby(column, sort=False).agg(["size", "mean"])
        print(name, column.isna().mean(), len(levels), levels.nlargest(5, "size"))
        if pd.api.types.is_numeric_dtype(column) and name not in ("id", "click", "hour"):
            shares = [0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1]
            print(column.quantile(shares), column.groupby(frame["click"]).quantile(shares))


def _split(frame: pd.DataFrame, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    quarter = np.random.default_rng(0).permutation(len(frame)) % 4
    for name, rows in {"train": quarter < 2, "validation": quarter == 2, "test": quarter == 3}.items():
        frame[rows].to_csv(folder / f"{name}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--split", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    frame = pd.read_csv(given.data, engine="pyarrow")
    if given.split:
        _split(frame, given.split)
    else:
        _profile(frame)


if __name__ == "__main__":
    main()
