"""One use of the Python interface: `python -m bench.python_api USE DATA MODEL`.

It prints the seconds of the call itself, without the imports and whatever prepares its arguments.
"""

import json
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import median
from typing import Any

import streamclf

HASHED_ROWS = 200_000


def _frame(path: str, **options: Any) -> Any:
    return import_module("pandas").read_csv(path, **options)


def _features(path: str, rows: int) -> Any:
    return _frame(path, nrows=rows).drop(columns=["id", "click"])


def _seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    return median(timeit.repeat(call, number=1, repeat=repeats))


def _fit(kind: str, source: Callable[[str], Any], path: str, model_path: str) -> float:
    model = getattr(streamclf, kind)(spec="avazu")
    if source in (_lazy, _changed):
        import_module("dask.dataframe")
    seconds = _seconds(lambda: model.fit(source(path)))
    model.save(model_path)
    return seconds


def _lazy(path: str) -> Any:
    return streamclf.read(path)


def _changed(path: str) -> Any:
    """Filtered, with a new column, and merged with a side table."""
    frame = streamclf.read(path, spec="avazu")
    side = import_module("pandas").DataFrame({"banner_pos": range(8), "is_top": [0, 1] * 4})
    kept = frame[frame.C18 != 1].assign(area=lambda rows: rows.C15 * rows.C16)
    return kept.merge(side.astype("int64[pyarrow]"), on="banner_pos", how="left")


def _compute(path: str, _: str) -> float:
    """Every partition is computed in full, and let go."""
    import_module("dask.dataframe")
    dask = import_module("dask")
    return _seconds(lambda: dask.compute(*map(dask.delayed(len), _changed(path).to_delayed())))


def _whole(path: str) -> Any:
    return _frame(path, engine="pyarrow")


def _predict(path: str, model_path: str) -> float:
    return _seconds(partial(streamclf.load(model_path).predict_proba, _whole(path)))


def _hash(path: str, _: str) -> float:
    return _seconds(partial(streamclf.FeatureHasher().transform, _features(path, HASHED_ROWS)), 7)


def _hash_by_peer(path: str, _: str) -> float:
    rows = _features(path, HASHED_ROWS)
    hasher = import_module("sklearn.feature_extraction").FeatureHasher(input_type="string")

    def tokens() -> Any:
        return zip(*((f"{name}=" + rows[name].astype(str)).tolist() for name in rows), strict=True)

    return _seconds(lambda: hasher.transform(tokens()), 3)


def _one_row(form: Callable[[Any], Any], path: str, model_path: str) -> float:
    return _seconds(partial(streamclf.load(model_path).predict_proba, form(_features(path, 1))), 1000)


_USES: dict[str, Callable[[str, str], float]] = {
    "fit-linear": partial(_fit, "LinearClassifier", str),
    "fit-path": partial(_fit, "EnsembleClassifier", str),
    "fit-read": partial(_fit, "EnsembleClassifier", _lazy),
    "fit-pandas": partial(_fit, "EnsembleClassifier", _whole),
    "fit-changed": partial(_fit, "LinearClassifier", _changed),
    "compute-changed": _compute,
    "predict": _predict,
    "hasher": _hash,
    "peer-hasher": _hash_by_peer,
    "pandas": partial(_one_row, lambda row: row),
    "dict": partial(_one_row, lambda row: row.to_dict("records")[0]),
    "NumPy": partial(_one_row, lambda row: row.to_numpy()),
}

if __name__ == "__main__":
    use, *paths = sys.argv[1:]
    print("measured", json.dumps({"call_seconds": _USES[use](*paths)}))
