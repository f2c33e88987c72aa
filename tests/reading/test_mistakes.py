import gzip
import zipfile

import pytest

from streamclf.errors import StreamclfError
from streamclf.reading import Reading
from streamclf.reading.options import MAX_COLUMNS, MAX_ROW_BYTES
from tests.reading.readback import (
    HEADER,
    all_rows,
    as_csv,
    numbered_rows,
    opened,
    pieces_of,
    rows_of,
    written,
)

every_way = pytest.mark.parametrize(
    ("pack", "piece_bytes"), [(bytes, 7), (bytes, 1 << 20), (gzip.compress, 7), (gzip.compress, 1 << 20)]
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf\n \n", "the file is empty"),
        (b"a,b\n", "no rows"),
        (b"a,b, a\n1,2,3\n", "duplicate column name: 'a'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        (b'[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]\n', "one object on each line"),
        (b"<!DOCTYPE html>\n<p>a, b</p>\n", "not a table"),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding"),
        (b"a,b\n1,2\n\xe9,3\n", "line 3: not valid utf-8.*--encoding"),
        (b"a,b,c\n1,2\n", "line 2: expected 3 fields but found 2"),
        (b"a,b\n1,2,3,4\n1,2,3,4\n", "line 2: expected 2 fields but found 4"),
        (b"," * MAX_COLUMNS + b"\n", "limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_message_names_file_and_cause(tmp_path, content, message):
    with pytest.raises(StreamclfError, match=f"bad.csv.*{message}"):
        all_rows(opened(written(tmp_path / "bad.csv", content)))


@every_way
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_ragged_row_gives_its_line(tmp_path, pack, piece_bytes, line_end):
    text = 'Title\na,b\n1,"two\nlines"\n\n  \n3,4\n\n5,6,7\n8,9\n'.replace("\n", line_end)
    with pytest.raises(StreamclfError, match=r"line 9: expected 2 fields but found 3.*--skip-bad-rows"):
        all_rows(opened(written(tmp_path / "t", pack(text.encode())), piece_bytes=piece_bytes))


def test_skipped_rows_stay_in_place_as_nulls(tmp_path):
    path = written(tmp_path / "t", "a,b\n0\n1,2\n\n \n3,4,5\n6,7\n8,9\n10\n")
    batch = pieces_of(opened(path, skip_bad_rows=True))[0].read(["b"])
    assert rows_of(batch) == [[None], ["2"], [None], ["7"], ["9"], [None]]
    assert batch.malformed.tolist() == [0, 2, 5]
    assert batch.place(2) == f"{path}, line 6"


@every_way
def test_an_open_quote_does_not_swallow_the_rest(tmp_path, pack, piece_bytes):
    path = written(tmp_path / "t", pack(b'a,b\n1,"2,0"\n3,"4\n5,6\n'))
    with pytest.raises(StreamclfError, match="line 3: a quote is opened and never closed"):
        all_rows(opened(path, piece_bytes=piece_bytes, skip_bad_rows=True))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("encoding", "place"), [("utf-8", "t, line 30002"), ("ascii", "t")])
def test_a_bad_byte_far_into_the_file(tmp_path, pack, encoding, place):
    path = written(tmp_path / "t", pack(as_csv([HEADER, *numbered_rows(30_000)]).encode() + b"1,caf\xe9,0\n"))
    with pytest.raises(StreamclfError, match=f"{place}: not valid {encoding}.*--encoding"):
        all_rows(opened(path, encoding=encoding, piece_bytes=100_000), ["id"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("filler", [b"xx", b"x\n"])
def test_an_endless_row_is_refused(tmp_path, pack, filler):
    data = b"a,b\n" + b"1,2\n" * 50 + b'3,"' + filler * (MAX_ROW_BYTES // 2 + 9999)
    with pytest.raises(StreamclfError, match="line 52: a row is longer than the limit of 16 MB"):
        all_rows(opened(written(tmp_path / "t", pack(data)), piece_bytes=1 << 20))


def test_a_missing_column_suggests_the_near_name(tmp_path):
    with pytest.raises(StreamclfError, match=r"t: no column 'clik'. Did you mean 'click'\?"):
        all_rows(opened(written(tmp_path / "t", "id,click\n1,0\n")), ["clik"])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_changes_in_mid_run(tmp_path, pack):
    path = written(tmp_path / "t", pack(as_csv([HEADER, *numbered_rows(100)]).encode()))
    parts = opened(path, piece_bytes=100).parts(lambda function, items: list(map(function, items)))
    pieces = (piece for part in parts for piece in part.pieces())
    next(pieces).read(["id"])
    with path.open("ab") as file:
        file.write(pack(b"1,a,0\n"))
    with pytest.raises(StreamclfError, match="changed while it was being read"):
        [piece.read(["id"]) for piece in pieces]


def test_a_zip_of_several_tables(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("train.csv", "a,b\n1,2\n")
        archive.writestr("test.csv", "a,b\n1,2\n")
    with pytest.raises(StreamclfError, match="one table, not 2 files"):
        opened(tmp_path / "t.zip")


@pytest.mark.parametrize("options", [{"encoding": "utf-9"}, {"encoding": "hex"}, {"separator": "::"}])
def test_impossible_options(options):
    with pytest.raises(StreamclfError):
        Reading(**options)
