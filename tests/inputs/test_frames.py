"""Tables in memory, and Dask frames from `read`."""

import gzip
import os

import numpy as np
import pandas as pd
import pytest

import streamclf
from streamclf import Reading, Running, Spec
from streamclf.reading import open_source
from streamclf.reading.frame import to_dask

SPEC = Spec(label="click")


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    site = random.integers(8, size=3000)
    price, click = random.integers(1, 900, size=3000) / 4, (random.random(3000) < site / 8).astype(int)
    return pd.DataFrame({"site": [f"s{each}" for each in site], "price": price, "click": click})


def probabilities(model, data, folder):
    streamclf.predict(model, data, folder / "p.csv")
    return (folder / "p.csv").read_bytes()


@pytest.mark.parametrize(("kind", "parameters"), [("linear", {"bits": 12}), ("glm", {})])
def test_a_table_in_memory_needs_no_temporary_folder(table, tmp_path, kind, parameters):
    table.to_csv(tmp_path / "t.csv", index=False)
    held = streamclf.train(table, SPEC, kind, parameters, running=Running(temp_dir=str(tmp_path / "absent")))
    read = streamclf.train(tmp_path / "t.csv", SPEC, kind, parameters)
    assert probabilities(held, table, tmp_path) == probabilities(read, table, tmp_path)


@pytest.mark.filterwarnings("ignore:Merging dataframes")
def test_a_changed_frame_trains_as_its_rows_do(table, tmp_path):
    def changed(frame):
        kept = frame[frame.price > 20]
        return kept.assign(double=kept.price * 2).merge(side, on="site", how="left")

    side = pd.DataFrame({"site": [f"s{each}" for each in range(8)], "owner": list("aabbccdd")})
    table.to_csv(tmp_path / "t.csv.gz", index=False)
    lazy, whole = changed(streamclf.read(tmp_path / "t.csv.gz")), changed(table)
    models = [streamclf.train(data, SPEC, "linear", {"bits": 12}) for data in (lazy, whole)]
    assert probabilities(models[0], whole, tmp_path) == probabilities(models[1], whole, tmp_path)


def test_a_compressed_file_is_inflated_once(table, tmp_path):
    path, scratch = tmp_path / "t.csv.gz", tmp_path / "scratch"
    scratch.mkdir()
    table.to_csv(path, index=False)
    frame = to_dask(open_source([str(path)], Reading(piece_bytes=4000)), temp_dir=str(scratch))
    assert frame.npartitions > 5
    packed = path.read_bytes()
    path.rename(tmp_path / "moved")
    assert frame.site.compute().tolist() == table.site.tolist()
    # A worker on another machine sees the file, but not its inflated copy.
    (tmp_path / "moved").rename(path)
    (copy,) = scratch.glob("*/input")
    assert copy.read_bytes() == gzip.decompress(packed)
    os.remove(copy)
    assert frame.site.compute().tolist() == table.site.tolist()


def test_an_id_with_spaces_is_never_rewritten(table, tmp_path):
    ids = [f"{1000 + row:,}".replace(",", " ") for row in range(len(table))]
    table.assign(id=ids).to_csv(tmp_path / "t.csv", index=False)
    frame = streamclf.read(tmp_path / "t.csv")
    assert frame["id"].compute().tolist() == ids
    streamclf.predict(streamclf.train(frame, SPEC, "linear", {"bits": 12}), frame, tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv")["id"].tolist() == ids
