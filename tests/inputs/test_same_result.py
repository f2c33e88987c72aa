"""Files that hold the clean file's table give its result, in every command."""

import bz2
import csv
import gzip
import io
import zipfile
from functools import partial

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

CLICK, SITE, SLOT, PRICE, VIEWS = 1, 2, 3, 4, 5
SWAPPED = str.maketrans(",.", ".,")


def text(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue().encode()


def respelt(rows, spellings):
    return [rows[0], *([spellings.get(at, str)(cell) for at, cell in enumerate(row)] for row in rows[1:])]


def labels(no, yes):
    return {CLICK: {"0": no, "1": yes}.get}


def grouped(rows, table, slot):
    spellings = {
        PRICE: lambda cell: f"{float(cell):,.2f}".translate(table),
        VIEWS: lambda cell: f"{int(cell):,}".translate(table),
        SLOT: lambda cell: cell.replace("-1", slot),
    }
    return respelt(rows, spellings)


def zipped(rows):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", text(rows))
    return out.getvalue()


def parquet(rows):
    types = pyarrow.csv.ConvertOptions(column_types={"slot": pa.float64()})
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(text(rows)), convert_options=types), out)
    return out.getvalue()


# A command takes a tenth of a second, so each file is odd in several ways.
FORMS = {
    "tabs, CRLF, BOM, no last line end, -1/1": lambda rows: (
        b"\xef\xbb\xbf" + text(respelt(rows, labels("-1", "1")), delimiter="\t", lineterminator="\r\n")[:-2]
    ),
    "pipes, a title, blank lines, spaces, yes/no": lambda rows: (
        b"Clicks in March\n\n"
        + text(respelt(rows, labels("No", "YES")), delimiter="|", lineterminator="\n\n").replace(
            b"|s", b"| s"
        )
    ),
    "semicolons, 1.234,50, a true minus, gzip": lambda rows: gzip.compress(
        text(grouped(rows, SWAPPED, "\u22121"), delimiter=";")
    ),
    "quoted 1,234.50, (1), true/false, bzip2": lambda rows: bz2.compress(
        text(respelt(grouped(rows, {}, "(1)"), labels("false", "TRUE")), quoting=csv.QUOTE_ALL)
    ),
    "1 234.50, 1-, zstd": lambda rows: pa.compress(
        text(grouped(rows, {ord(","): "\u00a0"}, "1-")), "zstd", asbytes=True
    ),
    "integers as floats, a pandas index, zip": lambda rows: zipped(
        [at - 1 if at else "", *row]
        for at, row in enumerate(respelt(rows, dict.fromkeys([CLICK, SLOT, VIEWS], "{}.0".format)))
    ),
    "typed Parquet": parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_the_clean_file(commands, clean, tmp_path, form):
    (tmp_path / "data").write_bytes(FORMS[form](commands.rows()))
    assert commands.results(tmp_path / "data", tmp_path / "out") == clean


def test_a_stated_encoding(commands, clean, tmp_path):
    (tmp_path / "data").write_bytes(text(commands.rows()).decode().encode("utf-16"))
    assert commands.results(tmp_path / "data", tmp_path / "out", "--encoding", "utf-16") == clean


def test_parts_with_columns_in_another_order_and_case(commands, clean, tmp_path):
    header, *rows = commands.rows()
    (tmp_path / "in").mkdir()
    commands.write(tmp_path / "in/day_2.csv", [header, *rows[:100]])
    later = [[name.upper() for name in header], *rows[100:]]
    commands.write(tmp_path / "in/day_10.csv", [[*row[::-1], 'a,"b"\nc'] for row in later])
    for data in (tmp_path / "in", tmp_path / "in/day_*.csv"):
        lines = commands.lines(data, tmp_path)
        assert commands.json(*lines["evaluate"])["log_loss"] == pytest.approx(clean["compare"])
        assert commands.json(*lines["weights"])["effective_sample_size"] == pytest.approx(clean["weights"])
        commands.json(*lines["predict"])
        assert (tmp_path / "predicted.csv").read_text() == clean["predict"]
    assert "Write .parquet files" in commands.run(*lines["split"]).stderr


def test_spellings_of_missing_and_quoted_line_ends(commands, tmp_path):
    results = []
    for name, blanks in {"blank": [""], "spelt": ["NA", "NaN", "null", " "]}.items():
        rows = respelt(commands.rows(), {SITE: lambda cell: cell.replace("s3", 'a,"b"\nc')})
        for at, row in enumerate(rows[1:80]):
            row[SITE] = row[VIEWS] = blanks[at % len(blanks)]
        results.append(commands.results(commands.write(tmp_path / f"{name}.csv", rows), tmp_path / name))
    assert results[0] == results[1]
    assert results[0]["profile"] == 240


def test_forms_of_time(commands, tmp_path):
    forms = {
        "short": lambda hour: f"141021{hour:02}",
        "iso": lambda hour: f"2014-10-21T{hour:02}:00:00",
        "epoch": lambda hour: 1413849600 + 3600 * hour,
        "unclear": lambda hour: f"01/{1 + hour // 2:02}/2014",
    }
    header, *rows = commands.rows()
    got = {}
    for name, form in forms.items():
        timed = [[*header, "hour"], *([*row, form(at // 10)] for at, row in enumerate(rows))]
        data, model = commands.write(tmp_path / name, timed), tmp_path / f"{name}.model"
        result = commands.run(*commands.lines(data, tmp_path)["linear"], "--time", "hour", "-o", model)
        got[name] = result.stderr if result.exit_code else commands.json("evaluate", model, data)["log_loss"]
    assert got["short"] == got["iso"] == got["epoch"]
    assert "--time-format" in got["unclear"]


def test_a_formatted_id_is_echoed_as_written(commands, tmp_path):
    rows = respelt(commands.rows(), {0: lambda cell: f"{1000 + int(cell[1:]):,}"})
    written = commands.predicted(commands.write(tmp_path / "a.csv", rows))
    assert [row[0] for row in written] == [row[0] for row in rows[1:]]


def test_addresses_and_lists_are_not_numbers(commands, tmp_path):
    for separator, cells in {";": ["192.168.100.200"], ",": ["101,205", "1,2"]}.items():
        rows = grouped(commands.rows(), SWAPPED if separator == ";" else {}, "-1")
        for at, row in enumerate(rows[1:]):
            row[SITE] = cells[at % len(cells)]
        data = commands.write(tmp_path / "a.csv", rows, delimiter=separator)
        assert {row[1] for row in commands.predicted(data, "--keep", "site")} == set(cells)


def test_a_file_of_words_with_no_header(commands, tmp_path):
    rows = [[f"user{at}x", f"page{at}x", "yes" if at % 3 else "no"] for at in range(60)]
    data, spec = commands.write(tmp_path / "a.csv", rows), tmp_path / "spec.toml"
    spec.write_text('label = "y"\nnames = ["user", "page", "y"]')
    assert commands.json("profile", data, "--spec", spec)["rows"] == 60
    assert "no header" in commands.run("profile", data, "--label", "y").stderr


def test_files_as_they_were_published(commands, real_data, tmp_path):
    saved, model = real_data / "as-saved", tmp_path / "m"
    train = "train", "--model", "linear", "-o", model
    assert commands.json(*train, saved / "bank_semicolons.csv", "--label", "y")["positive"] == "yes"
    assert "no header" in commands.run(*train, saved / "avazu_noheader.csv", "--label", "click").stderr
    commands.json(*train, saved / "avazu_noheader.csv", "--spec", "avazu")

    predicted = partial(commands.predicted, model=model)
    for name in ("avazu_test_pandas_index.csv", "avazu_unnamed_index_float_ids.txt"):
        header, *rows = csv.reader((saved / name).read_text().splitlines())
        plain = [header[len(header) - len(rows[0]) + 1 :], *(row[1:] for row in rows)]
        assert predicted(saved / name) == predicted(commands.write(tmp_path / "plain.csv", plain))
    floats = saved / "avazu_test_float_ids.csv"
    ids = [row["id"] for row in csv.DictReader(floats.read_text().splitlines())]
    assert [row[0] for row in predicted(floats)] == ids
