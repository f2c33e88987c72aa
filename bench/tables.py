"""Synthetic tables that are not click logs, kept between runs. Another draw gives other rows."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.datasets import SEED, Dataset, Workspace
from streamclf.atomic import atomic_output

NUMBERS = tuple(f"x{number}" for number in range(1, 21))
_VALUES, _CELLS_AT_ONCE = 100_000, 2_000_000


def numeric(space: Workspace, rows: int, draw: int = 0) -> Dataset:
    """Correlated normal columns and a label from a logistic model."""
    rows = space.rows(rows)
    world, dice, width = np.random.default_rng(SEED), np.random.default_rng([SEED, 1, draw]), len(NUMBERS)
    mixing = np.eye(width) + world.normal(0, 0.1, (width, width))
    slopes, means = world.normal(0, 0.3, width), world.normal(0, 1, width)

    def block(count: int) -> pa.Table:
        x = mixing @ dice.standard_normal((width, count))
        y = slopes @ x - 1 > dice.logistic(size=count)
        return pa.table([y.astype(np.int8), *np.round(x + means[:, None], 5)], ["y", *NUMBERS])

    path = space.data_dir / f"numeric-seed{SEED}-draw{draw}-{rows}.csv"
    _write(path, rows, width, block)
    return Dataset(path, "y", rows)


def mixed(
    space: Workspace, rows: int, draw: int = 0, columns: int = 20, length: int = 8, classes: int = 2
) -> Dataset:
    """Skewed numbers and categories of `length` bytes by turns. The first eight columns decide the label."""
    rows = space.rows(rows)
    path = space.data_dir / f"mixed-draw{draw}-{rows}x{columns}x{length}-{classes}.csv"
    _write_mixed(path, rows, draw, columns, classes, lambda value: f"v{value:0{length - 1}x}", "none")
    return Dataset(path, "y", rows, classes=classes)


def urls(space: Workspace, rows: int, draw: int = 0) -> Dataset:
    """Like `mixed`, in eight columns whose categories are quoted URLs of 120 to 300 bytes, with commas."""

    def url(value: int) -> str:
        token = f"{value * 0x9E3779B97F4A7C15 % 2**64:016x}"
        query = f"tags=a{value % 7},b{value % 31},c{value % 101}&session={token * (3 + value % 12)}"
        return f"https://www.site{value % 997}.example/articles/{value}/index.html?{query}"

    rows = space.rows(rows)
    path = space.data_dir / f"urls-draw{draw}-{rows}.csv"
    _write_mixed(path, rows, draw, 8, 2, url, "needed")
    return Dataset(path, "y", rows)


def _write_mixed(
    path: Path, rows: int, draw: int, columns: int, classes: int, text: Callable[[int], str], quoting: str
) -> None:
    if path.exists():
        return
    dice, values = np.random.default_rng([SEED, 2, draw]), pa.array(map(text, range(_VALUES)))

    def block(count: int) -> pa.Table:
        codes = (_VALUES ** dice.random((columns, count))).astype(int) - 1
        logits = [np.zeros(count)] + [
            np.sin(k * codes[1:8:2]).sum(axis=0) + np.log1p(codes[2 * (k - 1) % 8]) / 4 - 2.5
            for k in range(1, classes)
        ]
        label = np.argmax(logits + dice.gumbel(size=(classes, count)), axis=0)
        cells = [values.take(own) if n % 2 else own / 8 for n, own in enumerate(codes)]
        return pa.table([label, *cells], ["y", *(f"{'xc'[n % 2]}{n}" for n in range(columns))])

    _write(path, rows, columns, block, quoting)


def _write(
    path: Path, rows: int, columns: int, block: Callable[[int], pa.Table], quoting: str = "none"
) -> None:
    if path.exists():
        return
    print(f"generating {path}", file=sys.stderr)
    step = _CELLS_AT_ONCE // columns
    with atomic_output(path) as file:
        for start in range(0, rows, step):
            table, text = block(min(step, rows - start)), pa.BufferOutputStream()
            if not start:
                file.write(",".join(table.column_names).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
            pyarrow.csv.write_csv(table, text, options)
            file.write(text.getvalue())
