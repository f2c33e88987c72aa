"""Time one use of the Python interface, and print the seconds that the use itself took."""

import argparse
import timeit
from collections.abc import Callable
from statistics import median
from typing import Any

import dask.dataframe  # noqa: F401  A program pays for its imports once, so they are not timed.
import pandas as pd
from sklearn.feature_extraction import FeatureHasher

import streamclf

HASHED_ROWS = 200_000


def _fit(path: str, frame: bool) -> float:
    model = streamclf.EnsembleClassifier(spec="avazu")
    return timeit.timeit(lambda: model.fit(streamclf.read(path) if frame else path), number=1)


def _features(path: str, rows: int) -> pd.DataFrame:
    return pd.read_csv(path, nrows=rows).drop(columns=["id", "click"])


def _typical(call: Callable[[], Any], repeats: int) -> float:
    call()
    return median(timeit.repeat(call, number=1, repeat=repeats))


def _hash(path: str, peer: bool) -> float:
    rows = _features(path, HASHED_ROWS)
    if not peer:
        return _typical(lambda: streamclf.FeatureHasher().transform(rows), 5)

    def tokens() -> Any:
        return zip(*((f"{name}=" + rows[name].astype(str)).tolist() for name in rows), strict=True)

    return _typical(lambda: FeatureHasher(input_type="string").transform(tokens()), 3)


def _one_row(path: str, model_path: str, form: str) -> float:
    model, frame = streamclf.load(model_path), _features(path, 1)
    row = {"pandas": frame, "dict": frame.to_dict("records")[0], "NumPy": frame.to_numpy()}[form]
    return _typical(lambda: model.predict_proba(row), 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("use", choices=["path", "frame", "hasher", "peer", "pandas", "dict", "NumPy"])
    parser.add_argument("data")
    parser.add_argument("model", nargs="?")
    given = parser.parse_args()
    if given.use in ("path", "frame"):
        print(_fit(given.data, given.use == "frame"))
    elif given.use in ("hasher", "peer"):
        print(_hash(given.data, given.use == "peer"))
    else:
        print(_one_row(given.data, given.model, given.use))


if __name__ == "__main__":
    main()
