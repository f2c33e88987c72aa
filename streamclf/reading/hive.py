"""Columns whose value is the same in all of a file, and is written in its path as `key=value`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from streamclf.reading.names import folded
from streamclf.reading.source import Batch

_FOLDER = re.compile(r"([^=]+)=([^=]*=*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(folder_name: str) -> bool:
    return _FOLDER.fullmatch(folder_name) is not None


@dataclass(frozen=True)
class Partition:
    """The columns that a file has without storing them. Values are text, as in a CSV file."""

    values: tuple[tuple[str, str | None], ...] = ()

    @staticmethod
    def of(folder_names: Iterable[str]) -> "Partition":
        """From the outermost folder inwards. Of two with one key, the inner counts."""
        values: dict[str, tuple[str, str | None]] = {}
        for found in filter(None, map(_FOLDER.fullmatch, folder_names)):
            key, value = unquote(found[1]).strip(), unquote(found[2])
            values[folded(key)] = key, None if value in (_NULL, "") else value
        return Partition(tuple(pair for key, pair in values.items() if key))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(key for key, _ in self.values)

    def without(self, columns: Iterable[str]) -> "Partition":
        dropped = set(map(folded, columns))
        return Partition(tuple(pair for pair in self.values if folded(pair[0]) not in dropped))

    def stored(self, columns: Sequence[str]) -> Sequence[str]:
        """Those of `columns` that have to be read from the file."""
        own = set(map(folded, self.columns))
        return [name for name in columns if folded(name) not in own] if own else columns

    def completed(self, batch: Batch, columns: Sequence[str]) -> Batch:
        """A batch of the `stored` columns, with the rest of `columns` in their places."""
        if batch.table.num_columns == len(columns):
            return batch
        values = {folded(key): value for key, value in self.values}
        stored, present = iter(batch.table.columns), np.ones(batch.table.num_rows, bool)
        present[batch.malformed] = False
        arrays = [
            _repeated(values[folded(name)], present) if folded(name) in values else next(stored)
            for name in columns
        ]
        return replace(batch, table=pa.Table.from_arrays(arrays, list(columns)))


def _repeated(value: str | None, present: np.ndarray) -> pa.Array:
    """Built from buffers, as `pa.repeat` imports pandas."""
    if value is None:
        return pa.nulls(len(present), pa.string())
    cell = value.encode(errors="replace")
    offsets = np.arange(len(present) + 1, dtype=np.int32) * len(cell)
    buffers = [np.packbits(present, bitorder="little"), offsets, cell * len(present)]
    return pa.Array.from_buffers(pa.string(), len(present), list(map(pa.py_buffer, buffers)))
