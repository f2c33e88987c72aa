"""Compare encodings, penalties, forests, networks and the ensemble on one sample of an Avazu log."""

import argparse
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

import streamclf
from bench import report
from bench.datasets import Workspace, read_column
from bench.process import ROOT
from streamclf.features.spec import load_spec

CHUNKS = 10
CLASSIC = {"encoding": "ordinal", "trees": 25, "tree_budget": 25 * CHUNKS, "holdout": 0}
HEADER = ("Model", "Parameters", "Rows", "Time (s)", "Log loss", "AUC")


def _trials() -> Iterator[tuple[str, dict[str, Any], int]]:
    """Each model, its parameters, and how many chunks' worth of rows it learns from."""
    for encoding in ("ordinal", "onehot", "dummy", "hash"):
        yield "linear", {"encoding": encoding}, CHUNKS
    for penalty, strength in product(("l1", "l2"), (0.001, 0.01, 0.1, 1)):
        yield "linear", {"encoding": "onehot", "penalty": penalty, "C": strength}, CHUNKS
    for depth, leaf_size in product((6, 10, 14), (20, 200)):
        yield "forest", {"depth": depth, "leaf_size": leaf_size, "tree_budget": 50}, CHUNKS
    for hidden in ("8", "32,16", "64,32"):
        yield "network", {"hidden": hidden}, CHUNKS
    for chunks in (1, 5, CHUNKS):
        yield "forest", CLASSIC, chunks
    yield "fm", {}, CHUNKS
    yield "ensemble", {}, CHUNKS


def _split(log: Path, rows: int, train: Path, test: Path) -> None:
    """Draw about `rows` from before the last day, and a fifth as many from it. Only this reads the log."""
    day = read_column(log, "hour") // 100
    last = day == day.max()
    if last.all():
        sys.exit(f"{log} covers one day. The study tests on the last day, so it needs at least two.")
    lots = np.random.default_rng(0).random(len(day))
    masks = ~last & (lots < rows / np.sum(~last)), last & (lots < rows / 5 / np.sum(last))
    schema = pa.schema(dict.fromkeys(pyarrow.csv.open_csv(log).schema.names, pa.string()))
    plain, done = pyarrow.csv.WriteOptions(quoting_style="none"), 0
    with (
        pyarrow.csv.CSVWriter(train, schema, write_options=plain) as early,
        pyarrow.csv.CSVWriter(test, schema, write_options=plain) as late,
    ):
        for batch in pyarrow.csv.open_csv(
            log, convert_options=pyarrow.csv.ConvertOptions(column_types=schema)
        ):
            for writer, mask in zip((early, late), masks, strict=True):
                writer.write(batch.filter(mask[done : done + len(batch)]))
            done += len(batch)


def _measure(train: Path, test: Path) -> Iterator[tuple[str, ...]]:
    chunk_rows = -(-len(read_column(train, "click")) // CHUNKS)
    spec = load_spec("avazu")
    for kind, parameters, chunks in _trials():
        reading = streamclf.Reading(sample=chunks * chunk_rows if chunks < CHUNKS else None)
        running = streamclf.Running(chunk_rows=chunk_rows if kind == "forest" else None)
        start = time.perf_counter()
        model = streamclf.train(train, spec, kind, parameters, reading=reading, running=running)
        seconds, scores = time.perf_counter() - start, streamclf.evaluate(model, test)
        named = " ".join(f"`{name}={value}`" for name, value in parameters.items())
        if parameters is CLASSIC:
            named = f"the classic recipe, {chunks} of {CHUNKS} chunks"
        figures = (
            f"{model.training['rows']:,}",
            f"{seconds:.1f}",
            f"{scores['log_loss']:.4f}",
            f"{scores['auc']:.4f}",
        )
        print(kind, named, *figures, file=sys.stderr)
        yield f"`{kind}`", named, *figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.study", description=__doc__)
    add = parser.add_argument
    add("--avazu", type=Path, metavar="PATH", help="Avazu's train.csv or train.gz (default: a synthetic log)")
    add("--rows", type=int, default=800_000, help="about how many to learn from (default: 800000)")
    add("--data-dir", type=Path, default=ROOT / "data" / "bench", help="keeps generated data between runs")
    add("--page", type=Path, default=ROOT / "docs" / "benchmarks.md", help="the page whose table to rewrite")
    given = parser.parse_args()
    if given.avazu and not given.avazu.is_file():
        parser.error(f"{given.avazu} is not a file")
    given.data_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=given.data_dir) as folder:
        space = Workspace("full", given.data_dir, given.data_dir, Path(folder))
        train, test = space.scratch / "train.csv", space.scratch / "test.csv"
        _split(given.avazu or space.log(given.rows * 5 // 4).path, given.rows, train, test)
        table = report.table(HEADER, _measure(train, test))
    command = shlex.join(["--rows", str(given.rows), *(["--avazu", given.avazu.name] if given.avazu else [])])
    body = (
        f"{'Rows of an Avazu file' if given.avazu else 'Synthetic Avazu-shaped rows'}, tested on the last "
        "day. The classic recipe is ordinal codes, 25 trees per chunk and their plain mean. Times are of "
        f"training alone, in one process.\n\n{table}\n\n"
        f"<sub>`python -m bench.study {command}`, {date.today()}; {report.hardware()}.</sub>"
    )
    print(body)
    report.rewrite(given.page, "study", body)


if __name__ == "__main__":
    main()
