"""Lines that are not rows of data, and text that is not quite CSV."""

import gzip

import numpy as np
import pytest

import streamclf
from streamclf.errors import StreamclfError
from tests.reading.readback import all_rows, as_csv, opened, rows_of, serial, written

NAMES = ("site", "price", "y")
ROWS = [[f"s{row % 5}", f"{row / 7:.2f}", str(row % 3 % 2)] for row in range(600)]
HEAD, TOP, BOTTOM = as_csv([NAMES]), as_csv(ROWS[:256]), as_csv(ROWS[256:])
MESSY = {
    "joined": HEAD + TOP + HEAD + BOTTOM + HEAD,
    "joined with marks": "\ufeff" + HEAD + TOP + "\ufeff" + HEAD + BOTTOM,
    "joined with titles": "Sales\n" + HEAD + TOP + "Sales\n" + '"Site", PRICE,y\r\n' + BOTTOM,
    "placeholders": "X1,X2,Y\n" + HEAD + TOP + BOTTOM,
    "units": HEAD + ",EUR,\n" + TOP + HEAD + ",EUR,\n" + BOTTOM,
    "descriptions": HEAD + "Web site,Price (EUR),Clicked\n" + TOP + BOTTOM,
    "rule": HEAD + "---,---,---\n" + TOP + BOTTOM,
    "totals": HEAD + TOP + "Subtotal,5,\n" + BOTTOM + 'Total:,"25,671.4",200\n',
    "separators": HEAD + ",,\n" + TOP + " , ,\n,\n" + BOTTOM + ",,\n,,",
}


@pytest.mark.parametrize("text", MESSY.values(), ids=MESSY)
def test_only_the_data_is_read(tmp_path, text):
    for pack in (gzip.compress, bytes):
        for piece_bytes in (500, 1 << 20):
            source = opened(written(tmp_path / "t", pack(text.encode())), piece_bytes=piece_bytes)
            assert source.columns == NAMES
            assert all_rows(source) == ROWS
    index = source.slice_index(serial)
    assert index.rows == len(ROWS)
    assert rows_of(index.heads(np.arange(3)).read(NAMES)) == ROWS[::256]


def test_every_command_gives_the_clean_result(tmp_path):
    results = []
    for text in (HEAD + TOP + BOTTOM, MESSY["units"] + ",,\nTotal,9,200\n"):
        path = written(tmp_path / "t.csv", text)
        model = streamclf.train(path, streamclf.Spec(label="y"), "lda")
        streamclf.predict(model, path, tmp_path / "p.csv")
        results.append((streamclf.evaluate(model, path)["log_loss"], (tmp_path / "p.csv").read_text()))
    assert results[0] == results[1]


def test_a_name_in_a_second_header_may_be_one_of_its_values(tmp_path):
    rows = [["abc"[row % 3], *ROWS[row][1:]] for row in range(50)]
    source = opened(written(tmp_path / "t", as_csv([["X1", "X2", "Y"], ["c", "x", "y"], *rows])))
    assert (source.columns, all_rows(source)) == (("c", "x", "y"), rows)


def test_totals_named_in_a_later_column(tmp_path):
    rows = [row[::-1] for row in ROWS] * 50
    path = written(tmp_path / "t", as_csv([NAMES[::-1], *rows, ["10000", "99.5", "Total"]]))
    assert all_rows(opened(path)) == rows


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ["Total", "1.5", "1"], *ROWS],
        [["Total", "1", "1"], ["Total", "2", "0"], *ROWS, ["Total", "", "1"]],
        [["site", "2.5", "1"], *ROWS, ["price", "2.5", "1"], ["Total War", "", ""]],
        [["s9", "ask", ""], *ROWS],
    ],
)
def test_data_that_resembles_such_lines_is_kept(tmp_path, rows):
    assert all_rows(opened(written(tmp_path / "t", as_csv([NAMES, *rows])))) == rows


def test_lines_are_still_counted(tmp_path):
    with pytest.raises(StreamclfError, match="line 260: expected 3 fields"):
        all_rows(opened(written(tmp_path / "t", HEAD + TOP + HEAD + ",,\n1,2\n" + BOTTOM)))


def test_a_joined_file_with_its_columns_in_another_order(tmp_path):
    with pytest.raises(StreamclfError, match="line 258: a header with the columns in another order"):
        all_rows(opened(written(tmp_path / "t", HEAD + TOP + "y,price,site\n1,2.5,s1\n")))


def test_a_first_row_of_ids_is_data(tmp_path):
    rows = [[f"u{row}", f"ad-{row}"] for row in range(30)]
    assert all_rows(opened(written(tmp_path / "t", as_csv(rows)), names=("user", "ad"))) == rows


@pytest.mark.parametrize("separator", " \x01:")
def test_rare_separators(tmp_path, separator):
    assert all_rows(opened(written(tmp_path / "t", as_csv([NAMES, *ROWS], delimiter=separator)))) == ROWS


def test_one_column_of_phrases_stays_one(tmp_path):
    assert opened(written(tmp_path / "t", "full name\nAda Byron\nAlan Turing\n")).columns == ("full name",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((HEAD + TOP).replace(",", "::"), "separated by '::'"),
        ((HEAD + TOP).replace(",", "   "), "aligned with spaces"),
        ("% toy\n@relation toy\n@attribute y {0,1}\n@data\n1\n", "Weka ARFF"),
        (as_csv([line] for line in (HEAD + TOP).split()), "whole rows are in quotes"),
        (HEAD + TOP + '"""a, b"",1.5,0"\n', "line 258: whole rows are in quotes"),
    ],
    ids=range(5),
)
def test_other_formats_are_named(tmp_path, text, message):
    with pytest.raises(StreamclfError, match=message):
        all_rows(opened(written(tmp_path / "t", text)))
