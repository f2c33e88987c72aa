"""Whatever `csv` writes or reads, cut anywhere, comes back as the same cells."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile

import pyarrow as pa
import pytest

from streamclf.errors import StreamclfError
from streamclf.reading import SAMPLE_ROWS
from streamclf.reading.scanner import row_ends
from streamclf.reading.syntax import Syntax
from tests.reading.readback import (
    AWKWARD,
    HEADER,
    all_rows,
    as_csv,
    awkward_rows,
    numbered_rows,
    opened,
    pieces_of,
    rows_of,
    serial,
    written,
)


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("__MACOSX/._t.csv", b"\0")
        writer.writestr("t.csv", data)
    return archive.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd, zipped]


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_at_any_piece_size(tmp_path, seed):
    generator = random.Random(seed)
    header = [f"c{at}" for at in range(generator.randint(2, 5))]
    rows = awkward_rows(seed, generator.randint(1, 60), len(header))
    line_end = generator.choice(["\n", "\r\n", "\r"])
    text = as_csv(
        [header, *rows],
        delimiter=generator.choice(",;\t|"),
        lineterminator=line_end,
        quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    data = (generator.choice(["", "\ufeff"]) + text.removesuffix(generator.choice(["", line_end]))).encode()
    for content in (data, gzip.compress(data)):
        path = written(tmp_path / "t", content)
        for piece_bytes in (generator.randint(1, 40), 1 << 20):
            source = opened(path, piece_bytes=piece_bytes)
            assert source.columns == tuple(header)
            assert all_rows(source) == rows
            assert rows_of(source.sample()) == rows


@pytest.mark.parametrize("seed", range(60))
def test_random_text_is_split_as_csv_splits_it(tmp_path, seed):
    generator = random.Random(seed)
    noise = "".join(generator.choices('ab,"\n\r \0', weights=[9, 9, 4, 2, 3, 1, 1, seed % 2], k=600))
    text = "x,y\n" + f"1,{'2' * 20}\n" * 250 + noise + "\n"
    if list(csv.reader(io.StringIO(text + "end", newline="")))[-1] != ["end"]:
        text += '"\n'
    lines = io.StringIO(text, newline="")
    expected, start = [], 0
    for record in csv.reader(lines):
        if text[start : lines.tell()].strip(", \r\n"):
            expected.append(record if len(record) == 2 else [None, None])
        start = lines.tell()
    assert len(row_ends(text.encode(), Syntax()).ends) == len(expected)
    source = opened(
        written(tmp_path / "t", text), quote='"', piece_bytes=generator.randint(50, 300), skip_bad_rows=True
    )
    assert all_rows(source) == expected[1:]
    assert source.slice_index(serial).rows == len(expected) - 1


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_come_in_bounded_pieces(tmp_path, pack):
    rows = numbered_rows(3000)
    source = opened(written(tmp_path / "t", pack(as_csv([HEADER, *rows]).encode())), piece_bytes=4000)
    pieces = pieces_of(source)
    assert all_rows(source) == rows
    assert max(piece.read(["id"]).table.num_rows for piece in pieces) < 400
    assert sum(piece.share for piece in pieces) == pytest.approx(1)
    assert source.slice_index(serial) is None


@pytest.mark.parametrize("pack", PACKERS[:4])
def test_concatenated_archives_are_read_to_the_end(tmp_path, pack):
    path = written(tmp_path / "t", pack(b"a,b\n1,2\n") + pack(b"3,4\n"))
    assert all_rows(opened(path)) == [["1", "2"], ["3", "4"]]


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_truncated_archives_are_refused(tmp_path, pack, kept):
    data = pack(as_csv([HEADER, *numbered_rows(25_000)]).encode())
    with pytest.raises(StreamclfError, match=r"cut: .* truncated or corrupt"):
        all_rows(opened(written(tmp_path / "cut", data[: int(kept * len(data))])))


def test_a_wrong_gzip_checksum_is_refused(tmp_path):
    data = bytearray(gzip.compress(b"a,b\n1,2\n"))
    data[-6] ^= 1
    with pytest.raises(StreamclfError, match="truncated or corrupt"):
        opened(written(tmp_path / "t", data))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-32", "utf-8-sig"])
def test_a_stated_encoding(tmp_path, encoding):
    rows = [[f"café{at}", "€\r\n"] for at in range(50)]
    path = written(tmp_path / "t", as_csv([["né", "b"], *rows]).encode(encoding))
    source = opened(path, encoding=encoding, piece_bytes=33)
    assert source.columns == ("né", "b")
    assert all_rows(source) == rows


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("filler", ["x", "x\n"])
def test_a_megabyte_field(tmp_path, pack, filler):
    rows = [["1", filler * (1 << 20)], ["2", "y"]]
    path = written(tmp_path / "t", pack(as_csv([["a", "b"], *rows]).encode()))
    assert all_rows(opened(path, piece_bytes=100_000)) == rows


def test_columns_come_as_they_are_asked_for(tmp_path):
    (piece,) = pieces_of(opened(written(tmp_path / "t", "a,b,c\n001,NA, 1.0\n,null,\n")))
    batch = piece.read(["C", "a", "b", "a"])
    assert batch.table.column_names == ["C", "a", "b", "a"]
    assert {(column.type, column.num_chunks) for column in batch.table.columns} == {(pa.string(), 1)}
    assert rows_of(batch) == [[" 1.0", "001", "NA", "001"], ["", "", "null", ""]]
    assert piece.read([]).table.shape == (2, 0)


def test_the_sample_is_the_first_rows_across_files(tmp_path):
    rows = numbered_rows(SAMPLE_ROWS + 500)
    first = written(tmp_path / "1", as_csv([HEADER, *rows[:100]]))
    second = written(tmp_path / "2", gzip.compress(as_csv([HEADER, *rows[100:]]).encode()))
    sample = opened(first, second).sample()
    assert rows_of(sample) == rows[:SAMPLE_ROWS]
    assert sample.place(100) == f"{second}, line 2"


@pytest.mark.parametrize("seed", range(12))
def test_the_parsers_blocks_may_end_anywhere(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("streamclf.reading.parsing._BLOCK_BYTES", 72 + 23 * seed)
    dice = random.Random(seed)
    cells = AWKWARD + ["\r\n"] * seed
    rows = [[str(row), *("".join(dice.choices(cells, k=3)) for _ in "ab")] for row in range(40 * seed + 20)]
    path = written(tmp_path / "t.csv", as_csv([["n", "a", "b"], *rows]))
    assert all_rows(opened(path, separator=",")) == rows
