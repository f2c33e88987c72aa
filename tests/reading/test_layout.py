from pathlib import Path

import pytest

from streamclf.errors import StreamclfError
from tests.reading.readback import all_rows, opened, serial, written

AS_SAVED = Path(__file__).parents[3] / "shared" / "data" / "as-saved"
ROWS = [["7", "x", "1"], ["8", "y", "0"], ["9", "x", "1"]]
BODY = "7,x,1\n8,y,0\n9,x,1\n"
NAMES = ("id", "site", "click")


@pytest.mark.parametrize(
    "text",
    [
        "Clicks\nid,site,click\n" + BODY,
        "Clicks, October 2014\nid,site,click\n" + BODY,
        "Clicks; final | v2\n\nExported today\n\nid,site,click\n" + BODY,
        "Clicks,,\n,,\nid,site,click\n" + BODY,
        "# a, b, c, d, e\nid,site,click\n" + BODY,
        "sep=;\n" + ("id,site,click\n" + BODY).replace(",", ";"),
        "\n  \nid,site,click\n\n7,x,1\n \t\n8,y,0\r\n\r\n9,x,1\n\n ",
        ' id , "site",click \n' + BODY,
        ",id,site,click\n0,7,x,1\n1,8,y,0\n2,9,x,1\n",
        "Unnamed: 0,id,site,click\n0,7,x,1\n1,8,y,0\n2,9,x,1\n",
        '"id","site","click"\n"a",7,x,1\n"b",8,y,0\n"c",9,x,1\n',
        "id,site,click\n" + BODY.replace("\n", ",\n"),
        ("id,site,click\n" + BODY).replace("\n", ",\n"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"piece_bytes": 3}, {"names": ("p", "q", "r")}])
def test_same_as_the_clean_file(tmp_path, text, options):
    source = opened(written(tmp_path / "t", text), **options)
    assert source.columns == NAMES
    assert all_rows(source) == ROWS
    assert source.slice_index(serial).rows == 3


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("y,1,2,3\n0,5,5,5\n1,6,7,8\n", ("y", "1", "2", "3")),
        (",0,1,2\n0,5,5,5\n1,6,7,8\n", ("0", "1", "2")),
        ("colour,shape\nred,round\nred,flat\n", ("colour", "shape")),
        ("a,,b\n1,2,3\n", ("a", "column_2", "b")),
        ("a,A\n1,2\n", ("a", "A")),
        ("y,tags\n1,5|a|b\n0,7|c|d\n1,2|e|f\n", ("y", "tags")),
        ("price, net;y\n1,5;0\n2,5;1\n", ("price, net", "y")),
    ],
)
def test_unusual_headers(tmp_path, text, columns):
    assert opened(written(tmp_path / "t", text)).columns == columns


def test_one_column_skips_blank_lines_too(tmp_path):
    source = opened(written(tmp_path / "t", 'a\n 1\n  \n""\n\n2;3\n" "\n'))
    assert all_rows(source) == [[" 1"], [""], ["2;3"], [" "]]
    assert source.slice_index(serial).rows == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;2\n", True),
        ("a\tb\n-0,125\t2\n", True),
        ("a;b\n1.5;x,y\n", False),
        ("a\tb\n1,234\t2.5\n", False),
        ('a,b\n"1,5",2\n', False),
    ],
)
def test_decimal_commas(tmp_path, text, expected):
    assert opened(written(tmp_path / "t", text)).sample().decimal_comma is expected


def test_a_stated_separator(tmp_path):
    assert all_rows(opened(written(tmp_path / "t", "a b\n1,5 2\n"), separator=" ")) == [["1,5", "2"]]


@pytest.mark.parametrize("text", [BODY, BODY[:6], "red,round\nred,flat\nblue,round\n", "0.5\t1\n0.7\t0\n"])
def test_no_header_is_pointed_out(tmp_path, text):
    with pytest.raises(StreamclfError, match=r"seems to be no header.*--spec"):
        opened(written(tmp_path / "t", text))


def test_names_for_a_file_with_no_header(tmp_path):
    path = written(tmp_path / "t", "\ufeff" + BODY)
    assert all_rows(opened(path, names=NAMES), NAMES) == ROWS
    assert opened(path, names=("id", "label", "site", "click"), optional_name="label").columns == NAMES
    with pytest.raises(StreamclfError, match="3 fields, but 4 names"):
        opened(path, names=(*NAMES, "label"))


def test_an_extra_field_that_is_no_index_never_shifts_columns(tmp_path):
    with pytest.raises(StreamclfError, match="line 2: expected 2 fields but found 3"):
        all_rows(opened(written(tmp_path / "t", "a,b\n1,2,3\n1,5,6\n1,8,9\n")))


@pytest.mark.skipif(not AS_SAVED.is_dir(), reason="the real data is not at ../shared/data")
def test_files_as_people_published_them():
    bank = opened(AS_SAVED / "bank_semicolons.csv")
    assert {cell for (cell,) in all_rows(bank, ["y"])} == {"yes", "no"}
    floats = opened(AS_SAVED / "avazu_test_float_ids.csv")
    assert all_rows(floats, ["id"])[0] == ["1.0232050582161576e+19"]
    assert opened(AS_SAVED / "avazu_test_pandas_index.csv").columns == floats.columns
    unnamed = opened(AS_SAVED / "avazu_unnamed_index_float_ids.txt")
    assert {cell for (cell,) in all_rows(unnamed, ["click"])} == {"0", "1"}
    assert len(all_rows(opened(AS_SAVED / "avazu_noheader.csv", names=unnamed.columns))) == 1000


def test_many_like_files_share_the_number_styles_that_any_of_them_shows(tmp_path):
    for day in range(100):
        amount = "1.234,5" if day == 70 else "7"
        written(tmp_path / f"{day}.csv", f"site;amount\na;{amount}\n" + "b;8\n" * 2000)
    source = opened(tmp_path)
    (layout,) = {file.layout for file in source.texts}
    assert layout.style.decimal_comma
    assert {cell for (cell,) in all_rows(source, ["amount"])} == {"7", "8", "1.234,5"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a,b\n1,2\n3,4\n", "\ufeffa,b\n5,6\n7,8\n"),
        ("a,b\n1,2\n3,4\n", "a,b\n5,6,\n7,8,\n"),
        ("a,b\n1,2\n3,4\n", "5,6\n7,8\n"),
        ("1,2\n3,4\n", "b,a\n6,5\n8,7\n"),
        ("1,2\n3,4\n", "Sales\na,b\n5,6\n7,8\n"),
        ("1,2\n3,4\n", "5;6\n7;8\n"),
        ("Sales\na,b\n1,2\n3,4\n", "Sales\nb,a\n6,5\n8,7\n"),
    ],
)
def test_a_file_that_only_resembles_the_one_before_is_read_as_it_is_written(tmp_path, first, second):
    files = written(tmp_path / "1.csv", first), written(tmp_path / "2.csv", second)
    assert all_rows(opened(*files, names=("a", "b"))) == [["1", "2"], ["3", "4"], ["5", "6"], ["7", "8"]]
