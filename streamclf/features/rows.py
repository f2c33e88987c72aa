"""Encoded rows: what is left of a table once its text has been hashed and parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

NO_LABEL = 0
NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Rows:
    """One entry per input row. Every array is C-contiguous; one that does not apply is None."""

    tokens: np.ndarray  # uint32 (rows, token columns)
    numbers: np.ndarray  # float (rows, number columns); NaN where missing, and possibly infinite
    bad: np.ndarray  # bool (rows,); malformed or unreadable rows, whose other entries mean nothing
    label: np.ndarray | None = None  # uint32 (rows,); a key of `label_names`, or NO_LABEL where blank
    weight: np.ndarray | None = None  # float (rows,)
    time: np.ndarray | None = None  # int64 (rows,); the declared time in epoch seconds, or NO_TIME
    label_names: dict[int, str] = field(default_factory=dict)
    group: np.ndarray | None = None  # uint32 (rows,); the declared group's token, or 0 where it is missing
    copy: np.ndarray | None = None  # bool (rows,); a further copy of a row whose weight is a count

    def __len__(self) -> int:
        return len(self.bad)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def take(self, index: np.ndarray) -> "Rows":
        arrays = {name: array.take(index, axis=0) for name, array in self.arrays.items()}
        return Rows(**arrays, label_names=self.label_names)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        arrays = {name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays}
        return Rows(
            **arrays, label_names={key: name for part in parts for key, name in part.label_names.items()}
        )
