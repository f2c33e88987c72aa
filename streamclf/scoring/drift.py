"""Warn of the columns of an input that no longer look as they did in training."""

from dataclasses import replace
from typing import Any

import numpy as np

from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.models.drift import LEAST_ROWS, Baseline, compare_columns, complaint
from streamclf.reading import SAMPLE_ROWS, SLICE_ROWS
from streamclf.reading.names import folded
from streamclf.running.inputs import Input
from streamclf.running.job import Observer

_SLICES_READ = 32


def changed_columns(
    data: Input, encoder: Encoder, baselines: dict[str, Baseline], observer: Observer, model_name: str = ""
) -> list[dict[str, Any]]:
    """The columns that are now mostly missing or mostly unseen. The observer is told of each."""
    rows = some_rows(data, encoder) if baselines else None
    changed = compare_columns(rows, encoder, baselines) if rows else []
    whose = f"for the model {model_name}, " * bool(model_name)
    for each in changed:
        observer.note(f"Warning: {data.source.name}: {whose}{complaint(each)}.")
    return changed


def some_rows(data: Input, encoder: Encoder) -> Rows | None:
    """From all over plain text. Any other input would have to be read twice, so its first rows serve."""
    if data.reading.since or data.reading.until:  # They may lie outside that span.
        return None
    sample = data.source.sample()
    encoder = replace(encoder, labelled=False, skip_bad_rows=True)
    own = {folded(name): name for name in encoder.columns()}
    names = [own.get(folded(name), name) for name in sample.table.column_names]
    if not set(own.values()) <= set(names):
        return None
    if sample.table.num_rows == SAMPLE_ROWS and (index := data.slice_index()):
        slices = np.unique(np.linspace(0, (index.rows - 1) // SLICE_ROWS, _SLICES_READ).astype(np.int64))
        rows = index.take(slices).rows(encoder)
    else:
        rows = encoder.encode(replace(sample, table=sample.table.rename_columns(names)))
    return rows if np.count_nonzero(~rows.bad) >= LEAST_ROWS else None
