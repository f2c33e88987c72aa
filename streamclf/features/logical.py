"""Typed columns whose storage is not their meaning: durations, UUIDs, and pandas' periods and intervals."""

import json
from dataclasses import replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from streamclf.features.cells import (
    TICKS_PER_SECOND,
    arrow_column,
    as_text,
    is_number,
    is_text,
    null_mask,
    raw_values,
    text_array,
    whole,
)
from streamclf.reading.source import Batch

_INT64 = pa.int64()
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}


def logical_values(batch: Batch) -> Batch:
    """Durations as seconds, whatever their unit, and the others as the text that their CSV holds."""
    table = batch.table
    for at, kind in enumerate(table.schema.types):
        # A period is stored as an int64.
        if (is_text(kind) or is_number(kind)) and (kind != _INT64 or not table.field(at).metadata):
            continue
        field = table.field(at)
        if (array := _converted(table.column(at), field.metadata or {})) is not None:
            table = table.set_column(at, field.name, array)
    return batch if table is batch.table else replace(batch, table=table)


def _converted(column: Any, metadata: dict[bytes, bytes]) -> pa.Array | None:
    """None for a column that is right as it is."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if is_text(kind.value_type):
            return None
        array = whole(column)
        values = _converted(array.dictionary, metadata)
        return None if values is None else values.take(array.indices)
    if pa.types.is_duration(kind):
        array = whole(column)
        return arrow_column(raw_values(array) / TICKS_PER_SECOND[kind.unit], ~null_mask(array))
    if pa.types.is_string_view(kind):
        return as_text(whole(column))
    # Unless pandas has been imported, its types are known only from the field's metadata.
    name = getattr(kind, "extension_name", None) or metadata.get(b"ARROW:extension:name", b"").decode()
    if name not in ("arrow.uuid", "pandas.period", "pandas.interval"):
        return None
    array = whole(column)
    array = getattr(array, "storage", array)
    if name == "arrow.uuid":
        return text_array([str(UUID(bytes=cell)) if cell else "" for cell in array.to_pylist()])
    is_registered = isinstance(kind, pa.ExtensionType)
    details = json.loads(
        kind.__arrow_ext_serialize__() if is_registered else metadata[b"ARROW:extension:metadata"]
    )
    return (
        _periods(array, details["freq"]) if name == "pandas.period" else _intervals(array, details["closed"])
    )


def _periods(ordinals: pa.Array, frequency: str) -> pa.Array:
    import pandas as pd  # Only it knows its frequencies.

    present = ~null_mask(ordinals)
    distinct, codes = np.unique(raw_values(ordinals) * present, return_inverse=True)
    names = text_array([str(pd.Period(ordinal=each, freq=frequency)) for each in distinct.tolist()])
    return names.take(arrow_column(codes, present))


def _intervals(ends: pa.Array, closed: str) -> pa.Array:
    left, right = _BRACKETS[closed]
    cells = ends.to_pylist()
    return text_array([f"{left}{cell['left']}, {cell['right']}{right}" if cell else "" for cell in cells])
