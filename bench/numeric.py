"""A synthetic table of numbers for the exact models, kept between runs."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.datasets import Dataset, Workspace
from streamclf.atomic import atomic_output

COLUMNS = tuple(f"x{number}" for number in range(1, 21))
_SEED = 2718
_ROWS_AT_ONCE = 100_000


def numeric_table(space: Workspace, rows: int, draw: int = 0) -> Dataset:
    """Correlated normal columns and a label `y` from a logistic model. Another draw gives other rows."""
    path = space.data_dir / f"numeric-seed{_SEED}-draw{draw}-{rows}.csv"
    if not path.exists():
        print(f"generating {path}", file=sys.stderr)
        world, dice, width = (
            np.random.default_rng(_SEED),
            np.random.default_rng([_SEED, 1, draw]),
            len(COLUMNS),
        )
        mixing = np.eye(width) + world.normal(0, 0.1, (width, width))
        slopes, means = world.normal(0, 0.3, width), world.normal(0, 1, width)
        with atomic_output(path) as file:
            file.write(",".join(["y", *COLUMNS]).encode() + b"\n")
            for start in range(0, rows, _ROWS_AT_ONCE):
                x = mixing @ dice.standard_normal((width, min(_ROWS_AT_ONCE, rows - start)))
                y = slopes @ x - 1 > dice.logistic(size=x.shape[1])
                table = pa.table([y.astype(np.int8), *np.round(x + means[:, None], 5)], ["y", *COLUMNS])
                text = pa.BufferOutputStream()
                pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
                file.write(text.getvalue())
    return Dataset(path, "y", rows, avazu_columns=False)
