"""From paths to batches of Arrow columns. `streamclf.reading.frame` gives them as a Dask DataFrame."""

from streamclf.reading.opening import open_source
from streamclf.reading.options import Reading
from streamclf.reading.source import (
    SAMPLE_ROWS,
    SLICE_ROWS,
    Batch,
    ParallelMap,
    Part,
    Piece,
    SliceIndex,
    Source,
)
from streamclf.reading.tables import table_source

__all__ = [
    "SAMPLE_ROWS",
    "SLICE_ROWS",
    "Batch",
    "ParallelMap",
    "Part",
    "Piece",
    "Reading",
    "SliceIndex",
    "Source",
    "open_source",
    "table_source",
]
