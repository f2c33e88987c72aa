"""A dataset in Vowpal Wabbit's two input formats. Converting is never counted in its time."""

import sys
from itertools import chain, product
from pathlib import Path
from string import ascii_letters

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bench.columns import is_numbered_quantity
from bench.datasets import Dataset
from bench.process import measure
from streamclf.atomic import atomic_output

COMMAND = (sys.executable, "-m", "bench.peers.vowpal_wabbit", "--quiet")
BITS = ("-b", "22")


def letters(data: Dataset) -> dict[str, str]:
    """The letter that stands for each feature column, or past 52 columns the two letters."""
    unused = (data.label, "id") if data.avazu_columns else (data.label,)
    names = [name for name in pyarrow.csv.open_csv(data.path).schema.names if name not in unused]
    marks = chain(ascii_letters, map("".join, product(ascii_letters, repeat=2)))
    return dict(zip(names, marks, strict=False))


def text_file(data: Dataset, folder: Path, namespaces: bool = False) -> Path:
    """One letter before each value tells columns apart: the least for it to parse.

    Interactions need `namespaces`, which makes each letter a namespace too. Text and lists always are.
    """
    path = folder / f"{data.name}{'-namespaces' * namespaces}.vw"
    if _is_stale(path, data.path):
        print(f"converting to {path}", file=sys.stderr)
        names = pyarrow.csv.open_csv(data.path).schema.names
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        marks = {
            name: f" |{mark} {mark}" if namespaces else f" {mark}" for name, mark in letters(data).items()
        }
        for name in data.text + data.lists:  # Last, as a namespace lasts until the next.
            marks[name] = f" |{marks.pop(name)[-1]} "
        with atomic_output(path) as file:
            for batch in pyarrow.csv.open_csv(data.path, convert_options=as_text):
                file.write(_lines(batch, data, marks))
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


def _binned(counts: pa.Array) -> pa.Array:
    """The usual treatment of Criteo's counts: above 2, the whole part of the squared logarithm."""
    values = pc.if_else(pc.equal(counts, ""), "-9", counts).cast(pa.float64()).to_numpy()
    return pa.array(np.where(values > 2, 2 + np.log(values.clip(1)) ** 2, values).astype(int)).cast(
        pa.string()
    )


def _lines(batch: pa.RecordBatch, data: Dataset, marks: dict[str, str]) -> pa.Buffer:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    labels = (-1, 1) if data.classes == 2 else range(1, data.classes + 1)
    parts = [pa.array(f"{label} |" for label in labels).take(columns.pop(data.label).cast(pa.int64()))]
    if data.avazu_columns or data.text:
        columns["hour"] = pc.utf8_slice_codeunits(columns["hour"], 6)
    columns |= {name: pc.replace_substring(columns[name], "|", " ") for name in data.lists}
    for name, mark in marks.items():
        # After a colon it expects a feature's value.
        cells = columns[name]
        parts += [
            mark,
            _binned(cells) if is_numbered_quantity(name) else pc.replace_substring(cells, ":", "_"),
        ]
    lines = pc.binary_join_element_wise(*parts, "\n", "")
    _, offsets, characters = lines.buffers()
    return characters[: np.frombuffer(offsets, np.int32)[len(lines)]]
