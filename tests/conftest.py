import gzip
from itertools import count
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

import streamclf
from streamclf.reading import Reading, open_source

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
START = 1_700_006_400  # A midnight, in epoch seconds.


@pytest.fixture(scope="session")
def real_data() -> Path:
    """The folder of real data sets that data/README.md describes."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return REAL_DATA


@pytest.fixture(scope="session")
def clicks():
    """Draw a log in time order, always from the same world. With `hours`, it has a column `time`."""

    def draw(rows, seed=0, hours=0):
        random = np.random.default_rng(seed)
        site, slot, price = (
            random.integers(40, size=rows),
            random.integers(6, size=rows),
            random.normal(size=rows),
        )
        logit = -1.3 + np.sin(site) + 0.2 * slot * (price > 0) + 0.5 * price
        frame = pd.DataFrame(
            {
                "id": np.arange(rows),
                "click": (random.logistic(size=rows) < logit).astype(int),
                "site": np.array([f"s{number}" for number in range(40)])[site],
                "slot": slot,
                "price": price.round(3),
            }
        )
        return frame.assign(time=START + frame.id * hours // rows * 3600) if hours else frame

    return draw


@pytest.fixture
def write(tmp_path):
    """Write a frame to a new file, and return its path."""
    numbers = count()

    def write(frame, suffix=".csv"):
        path = tmp_path / f"table{next(numbers)}{suffix}"
        if suffix == ".parquet":
            frame.to_parquet(path, index=False, row_group_size=7001)
            return path
        text = pa.BufferOutputStream()
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(quoting_style="none"))
        path.write_bytes(gzip.compress(text.getvalue(), 1) if suffix.endswith(".gz") else text.getvalue())
        return path

    return write


@pytest.fixture
def in_pieces():
    """Open a file so that it is read in many small pieces."""
    return lambda path, **options: open_source([str(path)], Reading(piece_bytes=16_384, **options))


@pytest.fixture
def train(write):
    """Train on a frame or on files, with small tables and low effort. `roles` are settings of the spec."""

    def train(data, kind="linear", parameters=None, roles=None, **options):
        data = write(data) if isinstance(data, pd.DataFrame) else data
        spec = streamclf.Spec(label="click", **(roles or {}))
        small = {"bits": 16} | ({"effort": "low"} if kind == "ensemble" else {})
        return streamclf.train(data, spec, kind, small | (parameters or {}), **options)

    return train


@pytest.fixture
def predicted(write, tmp_path):
    """What `predict` writes for a frame or for files, as a frame."""

    def predicted(model, data, **options):
        data = write(data) if isinstance(data, pd.DataFrame) else data
        streamclf.predict(model, data, tmp_path / "predictions.csv", **options)
        return pd.read_csv(tmp_path / "predictions.csv", skip_blank_lines=False)

    return predicted


@pytest.fixture
def many_blocks():
    """Treat tens of thousands of rows as a large input: blocks of 32 slices, and two blocks to a chunk."""
    sizes = {"whole": 8192, "block": 8192, "sample": 8192, "chunk": 16_384, "round_share": 1}
    with dask.config.set({"streamclf.sizes": sizes}):
        yield


@pytest.fixture
def saved(tmp_path):
    """The bytes of a model's file."""

    def saved(model):
        model.save(tmp_path / "saved.model")
        return (tmp_path / "saved.model").read_bytes()

    return saved
