"""Tables that a Python program passes, awkward Parquet types, and outputs that must lose nothing."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import streamclf
from streamclf import Spec, StreamclfError
from tests.reading.readback import all_rows, opened, pieces_of

FORMS = {
    "pandas": lambda frame, path: frame,
    "arrow": lambda frame, path: pq.read_table(path),
    "dask": lambda frame, path: dd.from_pandas(frame, npartitions=3),
    "polars": lambda frame, path: pl.read_parquet(path),
    "lazy": lambda frame, path: pl.scan_parquet(path),
    "dataset": lambda frame, path: ds.dataset(path),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_table_gives_what_its_file_does(tmp_path, clicks, write, predicted, form):
    frame = clicks(600)
    path = write(frame, ".parquet")
    data, spec = FORMS[form](frame, path), Spec(label="click")
    expected = streamclf.LinearClassifier(label="click", bits=12).fit(path)
    fitted = streamclf.LinearClassifier(label="click", bits=12).fit(data)
    assert np.array_equal(np.asarray(fitted.predict_proba(data)), expected.predict_proba(path))
    model = streamclf.train(data, spec, "linear", {"bits": 12})
    assert streamclf.evaluate(model, data)["log_loss"] == pytest.approx(
        streamclf.evaluate(expected.model_, path)["log_loss"]
    )
    assert streamclf.profile(data, spec)["columns"] == streamclf.profile(path, spec)["columns"]
    streamclf.predict(fitted, data, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").equals(predicted(expected.model_, path))
    halves = streamclf.split(data, tmp_path / "parts", "1:1")["outputs"]
    assert sorted(row[0] for row in all_rows(opened(*(half["path"] for half in halves)))) == list(range(600))


def test_a_stream_takes_labels_by_position(clicks):
    frame = clicks(600)
    rows = frame.drop(columns="click")
    lazy, held = (
        streamclf.LinearClassifier(bits=12).fit(X, frame.click) for X in (pl.from_pandas(rows).lazy(), rows)
    )
    assert np.array_equal(lazy.predict_proba(rows), held.predict_proba(rows))


def test_what_is_neither_a_table_nor_a_model(clicks, tmp_path):
    with pytest.raises(StreamclfError, match="ndarray is not a table with named columns"):
        streamclf.profile(np.ones((3, 2)))
    with pytest.raises(StreamclfError, match="LinearClassifier is not a trained model"):
        streamclf.predict(streamclf.LinearClassifier(), clicks(5), tmp_path / "out.csv")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_no_rows_give_a_header_alone(tmp_path, clicks, write, train, suffix):
    model, empty = train(clicks(300)), write(clicks(0), suffix)
    assert streamclf.predict(model, empty, tmp_path / "out.csv")["rows"] == 0
    streamclf.predict(model, empty, f"{tmp_path}/out/")
    for path in (tmp_path / "out.csv", *(tmp_path / "out").iterdir()):
        assert path.read_text() == "id,probability\n"


def test_an_input_is_never_replaced(tmp_path, clicks, train, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    path = tmp_path / "logs/mine.csv"
    clicks(300).to_csv(path, index=False)
    (tmp_path / "link").symlink_to("logs")
    model, before = train(path), path.read_bytes()
    spellings = ["~/logs/mine.csv", "link/mine.csv", f"file://{path}", f"simplecache::file://{path}"]
    for data in [*spellings, "~/lo*", streamclf.read(path), ds.dataset(path, format="csv")]:
        for output in spellings:
            with pytest.raises(StreamclfError, match="also an input"):
                streamclf.predict(model, data, output)
    for call in (
        lambda output: streamclf.values(model, path, output),
        lambda output: streamclf.split(path, [output, "other.csv"], "1:1"),
        lambda output: streamclf.write_profile(streamclf.profile(path), output),
        lambda output: streamclf.write_report(model, path, output),
    ):
        with pytest.raises(StreamclfError, match="also an input"):
            call(spellings[0])
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv.zst", "out.parquet"])
def test_a_flipped_bit_in_our_output_is_noticed(tmp_path, name):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(4000)})
    path = tmp_path / name
    streamclf.split(frame, [path, tmp_path / "rest.csv"], "1:1")
    whole = path.read_bytes()
    for at in range(len(whole) // 4, len(whole) // 2, 499):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(StreamclfError, match="corrupt"):
            all_rows(opened(path))


def test_far_dates_and_string_views_come_through(tmp_path):
    never = datetime.datetime(9999, 12, 31)
    words = pa.array(["a", None, "longer than twelve bytes", "a"], pa.string_view())
    table = pa.table({"until": pa.array([never] * 4, pa.timestamp("us")), "word": words})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    for data in (tmp_path / "t.parquet", table):
        streamclf.split(data, tmp_path / "out", "1:1")
        rows = all_rows(opened(tmp_path / "out"))
        assert sorted(rows, key=str) == sorted(([never, word] for word in words.to_pylist()), key=str)
        assert streamclf.profile(data)["columns"][1]["distinct"] == 2


def test_long_coded_strings_come_in_bounded_pieces(tmp_path):
    codes = pa.array(np.arange(5000, dtype=np.int32) % 3)
    text = pa.DictionaryArray.from_arrays(codes, [letter * 4500 for letter in "abc"])
    pq.write_table(pa.table({"text": text}), tmp_path / "t.parquet", store_schema=False)
    tables = [piece.read(["text"]).table for piece in pieces_of(opened(tmp_path, piece_bytes=4 << 20))]
    assert sum(map(len, tables)) == 5000
    assert max(table.nbytes for table in tables) < 5 << 20
