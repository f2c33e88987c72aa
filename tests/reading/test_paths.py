import gc
import gzip
import io
import os
import subprocess
import sys
import threading

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamclf.errors import StreamclfError
from tests.reading.readback import (
    HEADER,
    all_rows,
    as_csv,
    numbered_rows,
    opened,
    pieces_of,
    rows_of,
    serial,
    written,
)


def test_folders_and_patterns_match_columns_by_name(tmp_path):
    written(tmp_path / "day_2.csv", "a,b\n1,2\n")
    written(tmp_path / "day_3.csv", "a,b\n")
    written(tmp_path / "day_10.csv.gz", gzip.compress(b"extra;B;A\n0;4;3\n"))
    pq.write_table(pa.table({"b": ["6"], "a": ["5"]}), tmp_path / "day_11.parquet")
    written(tmp_path / "_SUCCESS", "")
    written(tmp_path / "README.md", "Clicks by day")
    for path in (tmp_path, tmp_path / "day_*", f"file://{tmp_path}"):
        source = opened(path)
        assert all_rows(source) == rows_of(source.sample()) == [["1", "2"], ["3", "4"], ["5", "6"]]
        assert sum(piece.share for piece in pieces_of(source)) == pytest.approx(1)


def test_a_column_that_one_file_lacks_matters_only_if_it_is_read(tmp_path):
    source = opened(written(tmp_path / "1", "a,b\n1,2\n"), written(tmp_path / "2", "a,c\n3,4\n"))
    assert rows_of(source.sample()) == [["1", "2"]]
    assert all_rows(source, ["a"]) == [["1"], ["3"]]
    with pytest.raises(StreamclfError, match="2: no column 'b'"):
        all_rows(source)


@pytest.mark.parametrize(
    ("name", "message"), [("x.csv", "no such file"), ("*.csv", "no data files"), ("", "no data files")]
)
def test_nothing_there(tmp_path, name, message):
    with pytest.raises(StreamclfError, match=message):
        opened(tmp_path / name)


def test_parts_do_not_depend_on_the_working_folder(tmp_path, monkeypatch):
    written(tmp_path / "t[1].csv", "a,b\n1,2\n")
    monkeypatch.chdir(tmp_path)
    source = opened("t[1].csv")
    monkeypatch.chdir(tmp_path.parent)
    assert source.name == "t[1].csv"
    assert all_rows(source) == [["1", "2"]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_kept_while_it_is_needed(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(b"a,b\n1,2\n"))))
    (part,) = opened("-", temp_dir=str(tmp_path)).parts(serial)
    gc.collect()
    assert [piece.read(["b"]).place(0) for piece in part.pieces()] == ["standard input, line 2"]
    assert len(list(tmp_path.iterdir())) == 1
    del part
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=written, args=(tmp_path / "pipe", "a,b\n1,2\n"), daemon=True).start()
    assert all_rows(opened(tmp_path / "pipe")) == [["1", "2"]]


def test_urls(tmp_path):
    rows = numbered_rows(300)
    folder = f"memory://{tmp_path.name}"
    memory = fsspec.filesystem("memory")
    memory.pipe(f"{folder}/1.csv", as_csv([HEADER, *rows[:200]]).encode())
    memory.pipe(f"{folder}/2.csv.gz", gzip.compress(as_csv([HEADER, *rows[200:]]).encode()))
    for url in (folder, f"{folder}/*.csv*"):
        assert all_rows(opened(url, piece_bytes=200)) == rows
    assert opened(f"{folder}/1.csv").slice_index(serial) is None
    with pytest.raises(StreamclfError, match="no such file"):
        opened(f"{folder}/3.csv")
    with pytest.raises(StreamclfError, match="nowhere"):
        opened("nowhere://t.csv")


def test_reading_imports_nothing_slow(tmp_path):
    written(tmp_path / "1.csv", "a,b\n1,2\n3\n4,5\n")
    pq.write_table(pa.table({"a": ["1"], "b": ["2"]}), tmp_path / "2.parquet")
    script = """
import sys
from streamclf.reading import Reading, open_source
source = open_source(sys.argv[1:], Reading(skip_bad_rows=True, piece_bytes=4))
source.sample()
for part in source.parts(lambda function, items: list(map(function, items))):
    for piece in part.pieces():
        piece.read(["a"]).place(0)
print(sorted({"pandas", "fsspec", "dask"} & set(sys.modules)))
"""
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[]"
