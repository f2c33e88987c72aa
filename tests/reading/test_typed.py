"""Parquet files, tables in memory and the Dask DataFrame."""

import gzip
import pickle
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamclf
from streamclf.errors import StreamclfError
from streamclf.reading import table_source
from streamclf.reading.frame import to_dask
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

ROWS = [[row, None if row % 5 == 0 else f"site{row % 7}", row / 2] for row in range(1000)]
TABLE = pa.table(
    {
        "id": [row[0] for row in ROWS],
        "site": pa.array([row[1] for row in ROWS]).dictionary_encode(),
        "price": [row[2] for row in ROWS],
        "__index_level_0__": range(1000),
    }
)


@pytest.mark.parametrize("group_rows", [7, 300, 1000])
def test_parquet_comes_in_bounded_pieces(tmp_path, group_rows):
    pq.write_table(TABLE, tmp_path / "t", row_group_size=group_rows)
    source = opened(tmp_path / "t", piece_bytes=3200)
    pieces = pieces_of(source)
    assert source.columns == ("id", "site", "price")
    assert all_rows(source) == rows_of(source.sample()) == ROWS
    assert len(pieces) < 100
    assert max(piece.read([]).table.num_rows for piece in pieces) <= 100
    assert sum(piece.share for piece in pieces) == pytest.approx(1)
    last = pieces[-1].read(["ID"])
    assert last.place(last.table.num_rows - 1).endswith("t, row 1000")


def test_pieces_of_a_row_group_can_be_read_in_any_order(tmp_path):
    pq.write_table(TABLE, tmp_path / "t")
    (part,) = opened(tmp_path / "t", piece_bytes=1000).parts(serial)
    pieces = list(enumerate(part.pieces()))
    expected = [rows_of(piece.read(["id", "price"])) for _, piece in pieces]
    generator = random.Random(0)
    for at, piece in generator.choices(pieces, k=200):
        width = generator.choice([1, 2, 2, 2])
        assert rows_of(piece.read(["id", "price"][:width])) == [row[:width] for row in expected[at]]


def test_files_may_type_a_column_differently(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [1]}), tmp_path / "1")
    written(tmp_path / "2", "a,b\nx,2\n")
    assert rows_of(opened(tmp_path).sample()) == [["1", "1"], ["x", "2"]]
    assert all_rows(opened(tmp_path)) == [[1, 1], ["x", "2"]]


def test_truncated_parquet(tmp_path):
    pq.write_table(TABLE, tmp_path / "t")
    with pytest.raises(StreamclfError, match="cut: the Parquet data is truncated"):
        opened(written(tmp_path / "cut", (tmp_path / "t").read_bytes()[:-20]))


def test_a_table_in_memory():
    source = table_source(TABLE, piece_bytes=2000)
    assert all_rows(source) == rows_of(source.sample()) == ROWS
    assert len(pickle.dumps(source.parts(serial)[3])) < TABLE.nbytes / 4
    assert source.parts(serial)[0].read(["price"]).place(2) == "the table, row 3"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_as_a_dask_frame(tmp_path, pack):
    rows = numbered_rows(500)
    frame = to_dask(opened(written(tmp_path / "t", pack(as_csv([HEADER, *rows]).encode())), piece_bytes=150))
    assert frame.npartitions > 1
    assert frame.compute().to_numpy().tolist() == rows
    assert frame["site"].compute().tolist() == [row[1] for row in rows]
    assert len(frame) == 500


def test_parquet_as_a_dask_frame_keeps_its_types(tmp_path):
    pq.write_table(TABLE, tmp_path / "t")
    frame = to_dask(opened(tmp_path / "t", piece_bytes=8000))
    assert str(frame.dtypes["price"]) == "double[pyarrow]"
    assert frame["price"].sum().compute() == sum(row[2] for row in ROWS)


@pytest.mark.parametrize("storage", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}])
def test_parquet_strings_read_as_dictionaries_hold_the_same_cells(tmp_path, storage):
    rows = range(30_000)
    table = pa.table({"Site": [["a", "b", None][row // 50 % 3] for row in rows], "id": list(map(str, rows))})
    table = table.append_column("echoed", table["Site"])
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=7000, **storage)
    (part,) = opened(tmp_path / "t.parquet").parts(serial)
    (piece,) = part.pieces()
    found = piece.read(table.column_names, coded={"Site", "id"}).table
    assert [pa.types.is_dictionary(kind) for kind in found.schema.types] == [not storage, False, False]
    assert found.to_pydict() == table.to_pydict()


def test_a_kept_parquet_column_keeps_its_type_though_the_model_reads_dictionaries(tmp_path):
    sites = [["a", "b", None][row % 3] for row in range(3000)]
    table = pa.table({"site": sites, "app": sites[::-1], "click": [int(site == "a") for site in sites]})
    pq.write_table(table, tmp_path / "t.parquet")
    model = streamclf.train(tmp_path / "t.parquet", streamclf.Spec(label="click"), "linear")
    streamclf.predict(model, tmp_path / "t.parquet", tmp_path / "out.parquet", keep=["Site"])
    assert pq.read_table(tmp_path / "out.parquet").column(0).equals(table["site"])
    assert streamclf.evaluate(model, tmp_path / "t.parquet", slices=["site"])["auc"] == 1
