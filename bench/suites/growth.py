"""Time and peak memory in training when a table has ten times the columns, or fields ten times as long."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job
from bench.plan import Check, Plan, Results, under
from bench.programs import STREAMCLF
from bench.suites.memory import LIMITS_GB
from streamclf.atomic import atomic_output

# Columns, and bytes in a categorical field. Each table has as many cells as the others.
_SHAPES = {"40 columns": (40, 8), "400 columns": (400, 8), "80-byte fields": (40, 80)}
_VALUES, _CELLS_AT_ONCE = 100_000, 2_000_000


def plan(space: Workspace) -> Plan:
    cells = 8 * space.size.medium
    tables = {name: _table(space, cells // shape[0], *shape) for name, shape in _SHAPES.items()}

    def training(model: str, data: Dataset, *needs: Job) -> Job:
        options = "--label", data.label, "--model", model, "-o", space.scratch / "growth.model"
        return Job((STREAMCLF, "train", data.path, *options), data.rows, data.path, needs, once=True)

    compiling = training("ensemble", _table(space, 20_000, 40, 8))
    entries = {
        f"`{model}`, {name}": Entry(training(model, data, compiling))
        for model in LIMITS_GB
        for name, data in tables.items()
    }
    data = f"Synthetic tables of {cells:,} cells. Half the columns are numbers; the rest have 8-byte values."
    return Plan(data, entries, _checks)


def _table(space: Workspace, rows: int, columns: int, length: int) -> Dataset:
    path = space.data_dir / f"growth-{rows}x{columns}x{length}.csv"
    if not path.exists():
        random, step = np.random.default_rng(0), _CELLS_AT_ONCE // columns
        values = pa.array([f"v{value:0{length - 1}x}" for value in range(_VALUES)])
        with atomic_output(path) as file:
            for start in range(0, rows, step):
                codes = (_VALUES ** random.random((columns, min(step, rows - start)))).astype(int) - 1
                logit = np.sin(codes[1:8:2]).sum(axis=0) + np.log1p(codes[0]) / 4 - 3
                table = {f"c{n}": values.take(own) if n % 2 else own / 8 for n, own in enumerate(codes)}
                table["click"] = (random.logistic(size=len(logit)) < logit).astype(int)
                options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
                pyarrow.csv.write_csv(pa.table(table), file, options)
    return Dataset(path, "click", rows, avazu_columns=False)


def _checks(results: Results) -> list[Check]:
    return [
        under(f"`{model}`, {name}, peak memory", results[f"`{model}`, {name}"].peak_gb, limit, "GB")
        for model, limit in LIMITS_GB.items()
        for name in _SHAPES
    ]
