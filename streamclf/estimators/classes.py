"""A model's classes, which are canonical text, as the values that the user knows them by."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from streamclf.features.labels import canonical_label
from streamclf.reading import Source


def checked_labels(y: Any) -> Any:
    """Refuse what scikit-learn refuses in an array. A series may hold blanks, as a file may."""
    if isinstance(y, pd.Series | pa.Array | pa.ChunkedArray) or hasattr(y, "__dask_graph__"):
        return y
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_classification_targets(y)
    return y


def label_values(classes: Sequence[str], seen: Iterable[Any] = ()) -> list[Any]:
    """For each class the value among `seen` that means it, or else its text in the type that suits all."""
    known = {canonical_label(str(value)): value for value in reversed(list(seen)) if value is not None}
    if any(isinstance(known.get(name), str) for name in classes):
        return [known.get(name, name) for name in classes]
    return [known.get(name, value) for name, value in zip(classes, _typed(classes), strict=True)]


def spellings(classes: Sequence[str], source: Source, label: str) -> list[str]:
    """How the first rows of a file write labels that are words."""
    if not isinstance(_typed(classes)[0], str):
        return []
    return [
        str(cell).strip() for cell in source.sample().table.column(label).unique().drop_null().to_pylist()
    ]


def in_order(values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The values as scikit-learn sorts them, and where each is among the model's classes."""
    array = np.array(values, object if isinstance(values[0], str) else None)
    order = np.argsort(array)
    return array[order], order


def _typed(classes: Sequence[str]) -> list[Any]:
    if set(classes) == {"false", "true"}:
        return [name == "true" for name in classes]
    for kind in (int, float):
        with suppress(ValueError):
            values = [kind(name) for name in classes]
            if [canonical_label(str(value)) for value in values] == list(classes):
                return values
    return list(classes)
