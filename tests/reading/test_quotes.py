import gzip

import pytest

from streamclf.errors import StreamclfError
from tests.reading.readback import all_rows, as_csv, opened, pieces_of, rows_of, serial, written

HEADER = ["y", "x", "text"]
every_way = pytest.mark.parametrize(
    ("pack", "piece_bytes"), [(bytes, 3000), (bytes, 1 << 23), (gzip.compress, 3000)]
)


def table(rows, cells):
    """`cells` has the text of some rows."""
    return [[str(row % 2), f"{row / 7:.3f}", cells.get(row, f"item {row}")] for row in range(rows)]


def unquoted(rows, separator):
    return "".join(separator.join(row) + "\n" for row in [HEADER, *rows]).encode()


def as_spark(rows):
    def cell(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if set(text) & set('",\n') else text

    return unquoted([map(cell, row) for row in rows], ",")


@every_way
@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize(
    "cells", [{100: '"best', 500: 'tv 55"'}, {100: '"best'}, {0: '"a', 1: 'b"'}, {9: '"a', 700: '"b" c'}]
)
def test_stray_quotes_are_text(tmp_path, pack, piece_bytes, separator, cells):
    rows = table(800, cells)
    assert (
        all_rows(opened(written(tmp_path / "t", pack(unquoted(rows, separator))), piece_bytes=piece_bytes))
        == rows
    )


@every_way
@pytest.mark.parametrize(
    "cells",
    [
        {299: '24"', 699: '32" tv'},
        {5: '24"'},
        {5: '32" tv'},
        {7: 'say "hi", ok', 8: "\\N", 9: "C:\\a,\\", 10: '\\"\nb', 11: "C:\\"},
    ],
)
def test_backslash_escapes(tmp_path, pack, piece_bytes, cells):
    rows = table(800, cells)
    assert all_rows(opened(written(tmp_path / "t", pack(as_spark(rows))), piece_bytes=piece_bytes)) == rows


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("write", "cells", "quote"),
    [
        (as_spark, {20_000: '24"', 20_400: '32" tv'}, '\\"'),
        (as_spark, {20_000: '32" tv'}, '\\"'),
        (as_spark, {20_000: '24"'}, '\\"'),
        (lambda rows: unquoted(rows, "\t"), {20_000: '"best', 20_001: '55"'}, "none"),
        (lambda rows: unquoted(rows, "\t"), {20_000: '"best'}, "none"),
    ],
)
def test_rows_deep_in_a_file_are_never_swallowed(tmp_path, pack, write, cells, quote):
    rows = table(21_000, cells)
    path = written(tmp_path / "t", pack(write(rows)))
    options = {"piece_bytes": 100_000, "skip_bad_rows": True}
    for read in (all_rows, lambda source: [piece.count() for piece in pieces_of(source)]):
        with pytest.raises(StreamclfError, match="line 20002: ") as raised:
            read(opened(path, **options))
        assert "--quote" in str(raised.value) and quote in str(raised.value)
    assert all_rows(opened(path, quote=quote, **options)) == rows


def test_slices_refuse_swallowed_rows_too(tmp_path):
    path = written(tmp_path / "t", unquoted(table(21_000, {20_000: '"best', 20_400: '55"'}), "\t"))
    with pytest.raises(StreamclfError, match="line 20002: a quote makes one field of 401 lines"):
        rows_of(opened(path).slice_index(serial).take([78]).read(["y"]))


@pytest.mark.parametrize("row", [3, 20_000])
@pytest.mark.parametrize("text", ["12 Main St\nSpringfield, IL, 62701", "a\nb\nc", "C:\\", 'a\\",\nb'])
def test_proper_quoting_is_kept(tmp_path, row, text):
    rows = table(21_000, {row: text})
    assert all_rows(opened(written(tmp_path / "t", as_csv([HEADER, *rows])))) == rows


def test_a_stated_quote(tmp_path):
    rows = table(50, {3: 'a,"b', 4: "it's\n1,2.5,c"})
    path = written(tmp_path / "t", as_csv([HEADER, *rows], quotechar="'"))
    assert all_rows(opened(path, quote="'", piece_bytes=100)) == rows
    with pytest.raises(StreamclfError, match="--quote must be"):
        opened(path, quote="ab")
