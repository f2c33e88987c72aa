"""The files that benchmarks read: generated logs, kept between runs, and the real samples."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamclf.atomic import atomic_output
from streamclf.synth import SHAPES, write_log
from streamclf.synth.files import Format

# Defaults are never tuned on this world.
SEED = 2718
_REAL = {
    "Avazu": ("clicks/avazu", "click"),
    "Amazon": ("tabular/amazon", "ACTION"),
    "flights": ("tabular/flights", "late"),
}
REAL_NAMES = tuple(_REAL)
_CRITEO_HEADER = ",".join(["click", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))])
SHAPE_DAYS = {"avazu": 10, "criteo": 7}


class Unavailable(Exception):
    """A suite's data is not on this machine."""


# Suites state their rows at the full size. The other sizes divide them by this.
SIZES = {"tiny": 1000, "quick": 10, "full": 1}
K, M = 1_000, 1_000_000


@dataclass(frozen=True)
class Dataset:
    """Rows with a header, and a label that counts from 0 unless `class_names` lists its values."""

    path: Path
    label: str
    rows: int
    avazu_columns: bool = False
    floor: float | None = None  # Known only for a generated log.
    classes: int = 2
    text: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()  # Of two, the positive one is the last.

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]


@dataclass(frozen=True)
class Workspace:
    size: str
    data_dir: Path  # Kept between runs.
    real_dir: Path
    scratch: Path  # Models and predictions, removed after the run.
    only: str = ""  # A regular expression for the names of the rows that will run.
    released: Path | None = None  # The source to compare with.
    checkout: Path | None = None  # The source that `programs.streamclf` runs, if not the installed one.

    @property
    def league_dir(self) -> Path:
        return self.real_dir.parent / "league"

    def rows(self, at_full_size: int) -> int:
        return max(at_full_size // SIZES[self.size], K)

    def log(self, rows: int) -> Dataset:
        """Ten days of synthetic Avazu-shaped rows."""
        return self._generated(rows, first_day=0, days=10)

    def next_day(self, rows: int) -> Dataset:
        """The day after `log`, in the same world."""
        return self._generated(rows, first_day=10, days=1)

    def day(self, number: int, rows: int) -> Dataset:
        """One of the days of `log`, counted from 0."""
        return self._generated(rows, first_day=number, days=1)

    def shaped(self, shape: str, rows: int, draw: int = 0) -> Dataset:
        """As many days as the real log of that shape has. Draw 1 gives other rows of the same days."""
        return self._generated(rows, 0, SHAPES[shape].days, shape, draw)

    def real(self, name: str, part: str) -> Dataset:
        stem, label = _REAL[name]
        path = self.real_dir / f"{stem}_{part}.csv.gz"
        if not path.exists():
            raise Unavailable(f"{path} is absent")
        return Dataset(path, label, len(read_column(path, label)), avazu_columns=name == "Avazu")

    def _generated(
        self, rows: int, first_day: int, days: int, shape: str = "avazu", draw: int = 0
    ) -> Dataset:
        rows = self.rows(rows)
        drawn = f"-draw{draw}" if draw else ""
        path = self.data_dir / f"{shape}-seed{SEED}{drawn}-day{first_day}+{days}-{rows}.csv"
        summary = path.with_suffix(".json")
        if not (path.exists() and summary.exists()):
            print(f"generating {path}", file=sys.stderr)
            floor = write_log(path, shape, rows, SEED, draw=draw, first_day=first_day, days=days).floor
            if shape == "criteo":
                _add_header(path, _CRITEO_HEADER)
            summary.write_text(json.dumps({"floor": floor}))
        formats = SHAPES[shape].formats.items()
        return Dataset(
            path,
            "click" if shape == "criteo" else SHAPES[shape].label,
            rows,
            avazu_columns=shape == "avazu",
            floor=json.loads(summary.read_text())["floor"],
            text=tuple(name for name, style in formats if style == Format.TEXT),
            lists=tuple(name for name, style in formats if style == Format.LIST),
        )


def _add_header(path: Path, header: str) -> None:
    with path.open("rb") as rows, atomic_output(path) as file:
        file.write(f"{header}\n".encode())
        shutil.copyfileobj(rows, file)


def read_column(path: Path, name: str) -> np.ndarray:
    """One numeric column of a CSV file."""
    return _column(path, name, pa.float64()).to_numpy()


def read_text_column(path: Path, name: str) -> list[str]:
    return _column(path, name, pa.string()).to_pylist()


def _column(path: Path, name: str, kind: pa.DataType) -> pa.ChunkedArray:
    options = pyarrow.csv.ConvertOptions(include_columns=[name], column_types={name: kind})
    return pyarrow.csv.read_csv(path, convert_options=options)[name]
