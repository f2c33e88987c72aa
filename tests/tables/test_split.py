import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import chisquare

import streamclf
from streamclf import Reading, Running, Spec, StreamclfError
from streamclf.reading import open_source

WAYS = [{}, {"by": "stratified", "spec": Spec(label="click")}, {"group": "user"}, {"by": "time"}]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": np.arange(8000),
            "click": (random.random(8000) < 0.03).astype("int8"),
            "user": [f"u{each}" for each in (3000 * random.random(8000) ** 3).astype(int)],
            "at": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(500, size=8000), "h"),
        }
    )


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("split") / "log.csv"
    frame.to_csv(path, index=False)
    return path


def split(data, folder, piece_bytes=1 << 20, encoding="utf-8", **settings):
    source = open_source([str(data)], Reading(piece_bytes=piece_bytes, encoding=encoding))
    return [Path(each["path"]) for each in streamclf.split(source, folder, **settings)["outputs"]]


def contents(paths):
    return [path.read_bytes() for path in paths]


@pytest.mark.parametrize("way", WAYS)
def test_every_row_lands_once_however_the_input_is_cut(path, tmp_path, way):
    first = contents(split(path, tmp_path / "a", **way))
    assert contents(split(path, tmp_path / "b", 9000, running=Running(threads=3), **way)) == first
    header, *rows = path.read_bytes().splitlines()
    assert {text.splitlines()[0] for text in first} == {header}
    assert sorted(row for text in first for row in text.splitlines()[1:]) == sorted(rows)
    sizes = [text.count(b"\n") - 1 for text in first]
    assert sizes == pytest.approx([4000, 2000, 2000], abs=20 if way.get("by") == "time" else 2)
    reseeded = contents(split(path, tmp_path / "c", running=Running(seed=1), **way))
    assert (reseeded == first) == (way.get("by") == "time")


def test_each_way_keeps_its_promise(path, frame, tmp_path):
    random, stratified, grouped, timed = (
        list(map(pd.read_csv, split(path, tmp_path, **way))) for way in WAYS
    )
    assert chisquare(np.bincount(random[2].row // 400)).pvalue > 0.001
    assert chisquare(np.bincount(random[2].row % 16)).pvalue > 0.001
    expected = frame.click.sum() * np.array([0.5, 0.25, 0.25])
    assert [part.click.sum() for part in stratified] == pytest.approx(expected, abs=0.99)
    assert sum(part.user.nunique() for part in grouped) == frame.user.nunique()
    assert timed[0]["at"].max() < timed[1]["at"].min() <= timed[1]["at"].max() < timed[2]["at"].min()


@pytest.mark.parametrize("piece_bytes", [37, 1 << 20])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["utf-8", "gzip", "utf-16", "cp1252"])
def test_text_is_copied_byte_for_byte(tmp_path, form, end, piece_bytes):
    header = f"{'' if form in ('utf-16', 'cp1252') else chr(0xFEFF)}My log{end}n; text;x{end}"
    rows = [f' {row:03};"é;""{end}{end}=a";1,50{end}' for row in range(12)]
    encoding = "utf-8" if form == "gzip" else form
    text = (
        (header + "".join(rows[:5]) + f"{end}  {end}" + "".join(rows[5:])).removesuffix(end).encode(encoding)
    )
    (tmp_path / "in").write_bytes(gzip.compress(text) if form == "gzip" else text)
    parts = contents(split(tmp_path / "in", tmp_path / "out", piece_bytes, encoding))
    own = [[row for row in rows if row in part.decode(encoding)] for part in parts]
    assert list(map(len, own)) == [6, 3, 3]
    assert parts == [(header + "".join(each)).encode(encoding) for each in own]


def test_parquet_keeps_its_types(frame, tmp_path):
    frame.to_parquet(tmp_path / "log.parquet", row_group_size=3000)
    paths = split(tmp_path / "log.parquet", tmp_path / "out", ratios=[9, 1], by="time")
    assert [path.name for path in paths] == ["train.parquet", "test.parquet"]
    assert pq.read_table(paths).sort_by("row").equals(pq.read_table(tmp_path / "log.parquet"))


def test_selected_rows_go_to_named_files_of_any_format(path, tmp_path):
    paths = [tmp_path / "a.csv.gz", tmp_path / "b.parquet"]
    streamclf.split(path, paths, "3:1", reading=Reading(since="2024-03-10", sample=400))
    first, second = pd.read_csv(paths[0], dtype=str), pd.read_parquet(paths[1])
    assert (len(first), len(second), len({*first.row, *second.row})) == (300, 100, 400)
    assert first["at"].min() >= "2024-03-10"


def test_bad_rows_stop_it_or_are_counted(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,x\n2,y\n3\n4,z\n5,w\n")
    with pytest.raises(StreamclfError, match="line 4"):
        streamclf.split(tmp_path / "in.csv", tmp_path / "out")
    result = streamclf.split(tmp_path / "in.csv", tmp_path / "out", reading=Reading(skip_bad_rows=True))
    assert result["bad_rows"] == 1
    assert sorted(pd.concat(map(pd.read_csv, (tmp_path / "out").iterdir())).a) == [1, 2, 4, 5]


def test_a_failure_while_writing_leaves_nothing(path, tmp_path):
    class Failing(streamclf.Observer):
        def progress(self, stage, *_):
            if stage == "writing":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        streamclf.split(path, tmp_path / "out", observer=Failing())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ratios": "2:0"}, "above 0"),
        ({"ratios": "1:nan"}, "above 0"),
        ({"by": "stratified"}, "--label"),
        ({"group": "usr"}, "Did you mean 'user'"),
        ({"group": "click"}, "too few"),
        ({"output": ["a.csv", "b.csv"]}, "3 files"),
        ({"output": ["a.csv", "b.csv", "./a.csv"]}, "same file"),
    ],
)
def test_mistakes(path, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StreamclfError, match=message):
        streamclf.split(path, **settings)
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_replaced(path, tmp_path):
    with pytest.raises(StreamclfError, match="also an input"):
        streamclf.split(path, [tmp_path / "a.csv", path], "1:1")
    with pytest.raises(StreamclfError, match="also an input"):
        streamclf.split(open_source([str(path)]), [tmp_path / "a.csv", path], "1:1")
