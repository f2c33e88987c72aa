"""A dataset in Vowpal Wabbit's two input formats. Converting is never counted in its time."""

import sys
from pathlib import Path
from string import ascii_letters

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bench.datasets import Dataset
from bench.process import measure
from streamclf.atomic import atomic_output

COMMAND = (sys.executable, "-m", "bench.peers.vowpal_wabbit", "--quiet")
BITS = ("-b", "22")


def text_file(data: Dataset, folder: Path) -> Path:
    """One namespace, and one letter before each value to tell columns apart: the least for it to parse."""
    path = folder / f"{data.name}.vw"
    if _is_stale(path, data.path):
        print(f"converting to {path}", file=sys.stderr)
        names = pyarrow.csv.open_csv(data.path).schema.names
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with atomic_output(path) as file:
            for batch in pyarrow.csv.open_csv(data.path, convert_options=as_text):
                file.write(_lines(batch, data))
    return path


def cache_file(data: Dataset, folder: Path) -> Path:
    text = text_file(data, folder)
    path = text.with_suffix(".vwcache")
    if _is_stale(path, text):
        print(f"converting to {path}", file=sys.stderr)
        # It writes under another name and renames when done, so an interrupted run leaves no cache.
        measure([*COMMAND, *BITS, "--noop", "--kill_cache", "--data", text, "--cache_file", path])
    return path


def _is_stale(path: Path, source: Path) -> bool:
    return not path.exists() or path.stat().st_mtime < source.stat().st_mtime


def _lines(batch: pa.RecordBatch, data: Dataset) -> pa.Buffer:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    parts = [pc.if_else(pc.equal(columns.pop(data.label), "1"), "1 |", "-1 |")]
    if data.avazu_columns:
        del columns["id"]
        columns["hour"] = pc.utf8_slice_codeunits(columns["hour"], 6)
    for index, column in enumerate(columns.values()):
        parts += [f" {ascii_letters[index]}", column]
    lines = pc.binary_join_element_wise(*parts, "\n", "")
    _, offsets, characters = lines.buffers()
    return characters[: np.frombuffer(offsets, np.int32)[len(lines)]]
