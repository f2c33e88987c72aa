"""Encoded rows: what is left of a table once its text has been hashed and parsed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.features.items import Items
from streamclf.reading.batches import typed_batch
from streamclf.reading.source import Batch

NO_LABEL = 0
NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Rows:
    """One entry per input row, or per outcome of its trials.

    Every array is C-contiguous; one that does not apply is None.
    """

    tokens: np.ndarray  # uint32 (rows, token columns)
    numbers: np.ndarray  # float (rows, number columns); NaN where missing, and possibly infinite
    bad: np.ndarray  # bool (rows,); malformed or unreadable rows, whose other entries mean nothing
    label: np.ndarray | None = None  # uint32 (rows,); a key of `label_names`, or NO_LABEL where blank
    weight: np.ndarray | None = None  # float (rows,)
    time: np.ndarray | None = None  # int64 (rows,); the declared time in epoch seconds, or NO_TIME
    label_names: dict[int, str] = field(default_factory=dict)
    group: np.ndarray | None = None  # uint32 (rows,); the declared group's token, or 0 where it is missing
    copy: np.ndarray | None = None  # bool (rows,); a further copy of a row whose weight is a count
    items: Items | None = None  # Of the text and list columns, if there are any.
    # These two are of a piece as it was read. Taking or joining rows leaves them behind.
    cells: Batch | None = None  # The columns that the encoder was to `keep`, as they were written.
    words: Counter[str] = field(default_factory=Counter)  # By numeric column, cells of text taken as missing.
    count: np.ndarray | None = None  # int64 (rows,); the trials that each stands for. `weight` includes it.

    def __len__(self) -> int:
        return len(self.bad)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Those that have an entry for each row."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def all_arrays(self) -> dict[str, np.ndarray]:
        ragged = vars(self.items) if self.items else {}
        return self.arrays | {f"item_{name}": array for name, array in ragged.items()}

    @staticmethod
    def restore(all_arrays: dict[str, np.ndarray], label_names: dict[int, str]) -> "Rows":
        arrays: dict[str, Any] = dict(all_arrays)
        ragged = {name.removeprefix("item_"): arrays.pop(name) for name in all_arrays if "item_" in name}
        return Rows(**arrays, label_names=label_names, items=Items(**ragged) if ragged else None)

    @property
    def kept(self) -> Batch:
        """The `cells`, or a batch of no columns if none was kept."""
        return self.cells or typed_batch(pa.table({}), "", 0)

    def take(self, index: np.ndarray) -> "Rows":
        arrays: dict[str, Any] = {name: array.take(index, axis=0) for name, array in self.arrays.items()}
        return Rows(**arrays, label_names=self.label_names, items=self.items and self.items.take(index))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        arrays: dict[str, Any] = {
            name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays
        }
        label_names = {key: name for part in parts for key, name in part.label_names.items()}
        ragged = [part.items for part in parts if part.items]
        return Rows(**arrays, label_names=label_names, items=Items.join(ragged) if ragged else None)
