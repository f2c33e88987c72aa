import bz2
import csv
import datetime
import decimal
import gzip
import io
import pickle
import subprocess
import sys
import uuid
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamclf import writing
from streamclf.atomic import atomic_output
from streamclf.errors import StreamclfError
from streamclf.writing import parquet

TABLE = pa.table({"id": ["001", "=1+1", None], "probability": [1 / 3, None, 1e-300]})
TEXT = b"id,probability\n001,0.333333333\n'=1+1,\n,1e-300\n"


def save(path, *tables, schema=None):
    table_format = pickle.loads(pickle.dumps(writing.format_for(path, ["probability"])))
    with writing.open_table(path, schema) as writer:
        for table in tables:
            writer.write(pickle.loads(pickle.dumps(table_format.render(table))))
    return path.read_bytes()


def body(column, name="x"):
    return writing.format_for("-", ["probability"]).render(pa.table({name: column})).body


def as_shown(cell):
    runs = cell.startswith("=") or (cell.startswith(("+", "-", "@")) and any(mark in cell for mark in "(|!"))
    return "'" + cell if runs else cell


def by_the_csv_module(row, delimiter):
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow([as_shown(cell or "") for cell in row])
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


@settings(deadline=None, derandomize=True, database=None)
@given(st.data(), st.sampled_from([("csv", ","), ("tsv", "\t")]), st.integers(1, 3))
def test_any_text_in_any_chunks_matches_the_csv_module(tmp_path_factory, data, dialect, width):
    text = st.text("a1 é,\t\"'\r\n=+-@(|!", max_size=5)
    names = data.draw(st.lists(text, min_size=width, max_size=width))
    rows = data.draw(st.lists(st.tuples(*[st.none() | text] * width), max_size=20))
    kind = data.draw(st.sampled_from([pa.string(), pa.large_string(), pa.binary(), pa.string_view()]))
    table = pa.table([pa.array([row[at] for row in rows], kind) for at in range(width)], names)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=4)))
    chunks = [table[start:stop] for start, stop in pairwise([0, *cuts, len(rows)])]
    if data.draw(st.booleans()):
        chunks = [pa.concat_tables(chunks)]
    written = save(tmp_path_factory.getbasetemp() / f"cells.{dialect[0]}", *chunks)
    assert written == b"".join(by_the_csv_module(row, dialect[1]) for row in [names, *rows])


@pytest.mark.parametrize("odd", ["x", "a,b", 'a"b', "a\rb", "a\nb", "=a", "+a(b)", "-a|b", "@a!b"])
def test_one_odd_cell_among_plain_ones_of_every_length(tmp_path, odd):
    plain = ["-1234567890abcdefghij"[:length] or None for length in range(21)]
    rows = list(zip(plain, [*plain[:9], odd, *plain[10:]], plain[::-1], strict=True))
    table = pa.table([list(column) for column in zip(*rows, strict=True)], ["a", "b", "c"])
    expected = b"".join(by_the_csv_module(row, ",") for row in [table.column_names, *rows])
    assert save(tmp_path / "cells.csv", table) == expected


@pytest.mark.parametrize(
    ("name", "decode"),
    [
        ("out", bytes),
        ("OUT.CSV.GZ", gzip.decompress),
        ("out.tsv.bz2", lambda data: bz2.decompress(data).replace(b"\t", b",")),
        ("out.csv.zst", lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read()),
    ],
)
def test_text_formats(tmp_path, name, decode):
    assert decode(save(tmp_path / name, TABLE[:0], TABLE[:1], TABLE[1:])) == TEXT
    assert decode(save(tmp_path / name, TABLE[:0])) == b"id,probability\n"
    assert decode(save(tmp_path / name, schema=TABLE.schema)) == b"id,probability\n"


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([2**64 - 1], pa.uint64()), b"18446744073709551615\n"),
        (
            [12345678901.0, 0.1234567890123, -2.5, 1e30, float("inf")],
            b"12345678901\n0.1234567890123\n-2.5\n1e+30\ninf\n",
        ),
        ([True], b"true\n"),
        ([datetime.date(2014, 10, 21)], b"2014-10-21\n"),
        ([decimal.Decimal("1.50")], b"1.50\n"),
        (pa.array(["a,b", None, "a,b"]).dictionary_encode(), b'"a,b"\n""\n"a,b"\n'),
        (pa.array([bytes(16), None], pa.uuid()), f'{uuid.UUID(int=0)}\n""\n'.encode()),
        ([b"\xff\x00"], b"\xff\x00\n"),
        ([None], b'""\n'),
    ],
)
def test_typed_columns_are_echoed_exactly(column, expected):
    assert body(column) == expected


def test_what_lies_under_a_null_is_not_written():
    hidden = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\2"), *pa.array(["a", "b"]).buffers()[1:]])
    assert body(hidden) == b'""\nb\n'


def test_a_long_cell_of_quotes():
    assert body(['"' * 1_000_000]) == b'"' * 2_000_002 + b"\n"


def test_other_values_under_the_name_probability_are_not_clipped():
    assert body([-3.5, 7.0], "probability") == b"-3.5\n7\n"


def save_parquet(path, group_bytes, *chunks):
    table_format = parquet.ParquetFormat(group_bytes)
    with atomic_output(path) as file, table_format.writer(file, None) as writer:
        for chunk in chunks:
            writer.write(table_format.render(chunk))


@pytest.mark.parametrize("group_bytes", [1, 1 << 20])
def test_parquet_is_exact(tmp_path, group_bytes):
    path = tmp_path / "out.parquet"
    save_parquet(path, group_bytes, TABLE[:0], TABLE[:1], TABLE[1:])
    assert pq.read_table(path).equals(TABLE)
    assert pq.read_metadata(path).num_row_groups == (2 if group_bytes == 1 else 1)
    save_parquet(path, group_bytes, TABLE[:0])
    assert pq.read_table(path).equals(TABLE[:0])


@pytest.mark.filterwarnings("error")
def test_parquet_joins_types_only_without_loss(tmp_path):
    path = tmp_path / "out.parquet"
    save_parquet(path, 1, pa.table({"id": [1]}), pa.table({"id": ["2"]}))
    with pytest.raises(StreamclfError, match="'id' is int64 in one input and string in another"):
        save_parquet(path, 1, pa.table({"id": [1]}), pa.table({"id": ["002"]}))
    assert pq.read_table(path).to_pydict() == {"id": [1, 2]}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_chunks_must_have_the_same_columns(tmp_path, name):
    with pytest.raises(ValueError, match="same columns"):
        save(tmp_path / name, TABLE, TABLE.select([1, 0]))
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_written_is_refused():
    with pytest.raises(StreamclfError, match=r"cannot write \.xlsx"):
        writing.format_for("out.xlsx")
    with pytest.raises(StreamclfError, match="'x' holds list"):
        body([[1, 2]])


def test_standard_output_and_no_pandas(tmp_path):
    typed = TABLE.append_column("n", [[1.0, 2.5, None]]).append_column("d", TABLE["id"].dictionary_encode())
    code = """
import pickle, sys
from streamclf import metrics, modelfile, writing
plain, typed = pickle.load(sys.stdin.buffer)
for path, table in [("-", plain), ("a.csv", typed), ("a.parquet", typed)]:
    with writing.open_table(path) as writer:
        writer.write(writing.format_for(path, ["probability"]).render(table))
modelfile.write("model", {}, {"a": [0] * 99 + [1]})
modelfile.read("model")
assert not {"pandas", "sklearn", "fsspec"} & set(sys.modules)
"""
    tables = pickle.dumps((TABLE, typed))
    assert subprocess.check_output([sys.executable, "-c", code], input=tables, cwd=tmp_path) == TEXT
