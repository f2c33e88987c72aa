"""The files that `write_log` writes."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from streamclf.errors import StreamclfError
from streamclf.synth import SHAPES, write_log


@pytest.mark.parametrize(("shape", "digest"), [("avazu", "a7f9a36afbd12367"), ("criteo", "b2ab954e1b971df7")])
def test_the_generator_is_frozen(tmp_path, shape, digest):
    """Published figures, and settings chosen on generated logs, hold only while these bytes do."""
    write_log(tmp_path / "log.txt", shape, 1000)
    assert hashlib.sha256((tmp_path / "log.txt").read_bytes()).hexdigest()[:16] == digest


def test_block_size_changes_nothing(tmp_path):
    write_log(tmp_path / "whole.csv.gz", rows=3000)
    whole = pd.read_csv(tmp_path / "whole.csv.gz")
    blocks = []
    observer = SimpleNamespace(progress=lambda stage, done, rows: blocks.append(rows - sum(blocks)))
    write_log(tmp_path / "cut.csv", rows=3000, block_rows=701, observer=observer)
    assert blocks == [701, 701, 701, 701, 196]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "cut.csv"), whole)


def test_gzip_bytes_repeat(tmp_path):
    for name in ("a.csv.gz", "b.csv.gz"):
        write_log(tmp_path / name, rows=10)
    assert (tmp_path / "a.csv.gz").read_bytes() == (tmp_path / "b.csv.gz").read_bytes()


@pytest.mark.parametrize("shape", SHAPES)
def test_parquet_holds_what_the_text_holds(tmp_path, shape):
    write_log(tmp_path / "log.parquet", shape, 500, truth_column=True)
    write_log(tmp_path / "log.tsv", shape, 500, truth_column=True)
    parquet = pd.read_parquet(tmp_path / "log.parquet")
    header = 0 if SHAPES[shape].header else None
    text = pd.read_csv(
        tmp_path / "log.tsv", sep="\t", header=header, names=parquet.columns, dtype=parquet.dtypes.to_dict()
    )
    pd.testing.assert_frame_equal(parquet, text)


def test_the_floor_is_the_log_loss_of_the_written_truth(tmp_path):
    summary = write_log(tmp_path / "log.csv", rows=2000, truth_column=True, truth_path=tmp_path / "truth.csv")
    rows = pd.read_csv(tmp_path / "log.csv")
    assert summary.floor == pytest.approx(log_loss(rows.click, rows.true_probability), abs=1e-12)
    assert summary.click_rate == rows.click.mean()
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "truth.csv").true_probability, rows.true_probability)


def test_omitting_the_label_changes_nothing_else(tmp_path):
    write_log(tmp_path / "with.csv", rows=200)
    write_log(tmp_path / "without.csv", rows=200, label=False)
    expected = pd.read_csv(tmp_path / "with.csv").drop(columns="click")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "without.csv"), expected)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("log.csv", {"shape": "avasu"}, "Did you mean 'avazu'"),
        ("log.csv", {"rows": 0}, "rows is 0"),
        ("log.csv", {"days": 0}, "days is 0"),
        ("log.csv", {"first_day": -1}, "first_day is -1"),
        ("log.xlsx", {}, "cannot tell the format"),
        ("log.csv", {"truth_path": "truth.json"}, "cannot tell the format"),
        ("log.csv", {"truth_path": "log.csv"}, "other than the log"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(tmp_path, monkeypatch, name, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StreamclfError, match=message):
        write_log(name, **arguments)
    assert not list(tmp_path.iterdir())
