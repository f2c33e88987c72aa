"""Partitioned folders, Delta tables, and what lies beside the data."""

import gzip
import json
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import streamclf
from streamclf import Reading, Spec, StreamclfError
from tests.reading.readback import all_rows, opened, rows_of, serial


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def partition(frame, root, key, suffix):
    for value, rows in frame.groupby(key):
        path = root / f"{key}={value}" / f"part{suffix}"
        path.parent.mkdir(parents=True)
        write = pd.DataFrame.to_parquet if suffix == ".parquet" else pd.DataFrame.to_csv
        write(rows.drop(columns=key), path, index=False)
    return root


@pytest.mark.parametrize(("key", "suffix"), [("slot", ".csv"), ("slot", ".parquet"), ("click", ".csv.gz")])
def test_a_partitioned_table_is_the_flat_one(tmp_path, clicks, train, predicted, key, suffix):
    frame = clicks(1500).sort_values(key, kind="stable")
    folder = partition(frame, tmp_path / "log", key, suffix)
    model = train(folder)
    assert predicted(model, folder).equals(predicted(train(frame), frame))


def test_folder_values(tmp_path):
    rows = {"c=a%2Fb%20%C3%A9/_k=1/0": 1, "c=__HIVE_DEFAULT_PARTITION__/_k=2/0": 2, "c=x.html/_k=3/0": 3}
    put(tmp_path, {name: f"a,b\n{row},0\n" for name, row in rows.items()})
    expected = [["2", "0", None, "2"], ["1", "0", "a/b é", "1"], ["3", "0", "x.html", "3"]]
    for path in (tmp_path, tmp_path / "*", tmp_path / "**" / "0"):
        assert all_rows(opened(path)) == expected
    assert all_rows(opened(tmp_path / "c=x.html/_k=3/0"), ["C"]) == [["x.html"]]
    one_slice = opened(tmp_path).slice_index(serial).take([0])
    assert rows_of(one_slice.read(["_k", "a"])) == [["2", "2"], ["1", "1"], ["3", "3"]]


def test_a_stored_column_wins_and_a_distant_folder_gives_none(tmp_path):
    put(tmp_path, {"run=1/data/a=9/0.csv": "a,b\n1,2\n"})
    assert all_rows(opened(tmp_path / "run=1/data")) == [["1", "2"]]


def test_a_model_does_not_need_a_folder_of_one_value(tmp_path, clicks, train, predicted):
    frame = clicks(300)
    model = train(partition(frame.assign(run=3), tmp_path / "log", "run", ".csv") / "run=3")
    assert len(predicted(model, frame)) == 300


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_split_keeps_the_folders_columns(tmp_path, clicks, suffix):
    frame = clicks(200)
    result = streamclf.split(partition(frame, tmp_path / "log", "site", suffix), tmp_path / "out", "1:1")
    read = pd.read_csv if suffix == ".csv" else pd.read_parquet
    both = pd.concat([read(each["path"]) for each in result["outputs"]]).sort_values("id")
    assert both[frame.columns].values.tolist() == frame.values.tolist()


@pytest.mark.parametrize("time", ["day", None])
def test_a_period_leaves_other_folders_unopened(tmp_path, clicks, train, time):
    frame = clicks(400).assign(day=lambda rows: "2024-03-0" + (rows.id // 100 + 1).astype(str))
    folder = partition(frame, tmp_path / "log", "day", ".parquet")
    put(folder, {f"day=2024-03-0{day}/part.parquet": b"PAR1\x15 cut short" for day in (1, 4)})
    reading = Reading(since="2024-03-02", until="2024-03-04")
    model = train(folder, roles={"time": time}, reading=reading)
    assert model.training["rows"] == streamclf.evaluate(model, folder, reading=reading)["rows"] == 200
    one_day = Reading(since="2024-03-03", until="2024-03-04")
    assert train(folder, roles={"time": time}, reading=one_day).training["rows"] == 100


def test_a_period_goes_by_the_rows_own_time(tmp_path):
    put(tmp_path, {"day=2024-03-01/0.csv": "at,x\n2024-03-01 09:00,1\n2024-03-01 15:00,2\n"})
    put(tmp_path, {"day=2024-03-02/0.csv": "at,x\n2024-03-02 09:00,3\n2024-03-02 15:00,4\n"})
    for spec in (Spec(), Spec(time="at")):
        assert streamclf.profile(tmp_path, spec, reading=Reading(since="2024-03-01T12:00"))["rows"] == 3


@pytest.fixture
def delta(tmp_path):
    path = tmp_path / "table"
    write_deltalake(path, pa.table({"a": [1, 2, 3], "c": ["x/y", "x/y", None]}), partition_by=["c"])
    DeltaTable(path).delete("a = 1")
    return path


def test_a_delta_table_has_only_its_live_rows(delta):
    for paths in ([delta], [delta / "*"], [delta / "**/*.parquet"], sorted(delta.glob("c=*/*"))):
        assert all_rows(opened(*paths)) == [[3, None], [2, "x/y"]]
    write_deltalake(delta, pa.table({"a": [4], "c": ["z"], "new": ["n"]}), mode="append", schema_mode="merge")
    assert all_rows(opened(delta), ["a", "new"]) == [[3, None], [2, None], [4, "n"]]


def test_a_delta_table_needs_its_extra(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(StreamclfError, match=r"streamclf\[delta\]"):
        opened(delta)


def test_delta_features_that_change_the_files_meaning_are_refused(tmp_path):
    table = pa.table({"a": [1, 2]})
    write_deltalake(tmp_path / "m", table, configuration={"delta.columnMapping.mode": "name"})
    with pytest.raises(StreamclfError, match="column mapping"):
        opened(tmp_path / "m")
    write_deltalake(tmp_path / "v", table, configuration={"delta.enableDeletionVectors": "true"})
    assert all_rows(opened(tmp_path / "v")) == [[1], [2]]
    (log,) = (tmp_path / "v/_delta_log").glob("*.json")
    *actions, added = map(json.loads, log.read_text().splitlines())
    vector = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1}
    added["add"]["deletionVector"] = vector | {"sizeInBytes": 34, "cardinality": 1}
    log.write_text("\n".join(map(json.dumps, [*actions, added])))
    with pytest.raises(StreamclfError, match="deletion vectors"):
        opened(tmp_path / "v")


@pytest.mark.parametrize(
    ("marker", "word"),
    [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi"), ("_UNFINISHED", "_UNFINISHED")],
)
def test_folders_that_are_refused(tmp_path, marker, word):
    put(tmp_path / "t", {marker: "", "data/0.csv": "a,b\n1,2\n"})
    for path in ("", "t", "t/*", "t/data", "t/**/*.csv"):
        with pytest.raises(StreamclfError, match=word):
            opened(tmp_path / path)


def test_what_lies_beside_the_data_is_not_read(tmp_path):
    rows = "a,b\n1,2\n"
    put(tmp_path, {"0.csv": "", "1.csv.gz": gzip.compress(b""), "2.csv": rows, "_temporary/0/2.csv": rows})
    put(tmp_path, {"_SUCCESS": "{}"})
    for paths in (sorted(tmp_path.iterdir()), sorted(tmp_path.rglob("*.csv"))):  # As a shell expands them.
        assert all_rows(opened(*paths)) == [["1", "2"]]
    put(tmp_path, {"desktop.ini": "[.ShellClassInfo]\nx=1\n"})
    for path in ("", "*", "**", "**/*.csv", "_temp*/*/*"):
        assert all_rows(opened(tmp_path / path)) == [["1", "2"]]


def test_an_empty_path_is_not_the_working_folder():
    with pytest.raises(StreamclfError, match="no such file"):
        opened("")


def test_a_pattern_within_a_zip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("two.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("d/1.csv", "a,b\n1,2\n")
        archive.writestr("d/2.csv", "a,b\n3,4\n")
    for url in ("zip://d/*.csv::two.zip", "zip://d::two.zip", "zip://::two.zip"):
        assert all_rows(opened(url)) == [["1", "2"], ["3", "4"]]
