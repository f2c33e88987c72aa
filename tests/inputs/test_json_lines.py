import gzip
import json

import pyarrow as pa
import pytest

from streamclf.reading import Reading, lines, open_source


def records(commands):
    header, *rows = commands.rows()
    return [
        {
            name: cell if name in ("id", "site") else json.loads(cell)
            for name, cell in zip(header, row, strict=True)
        }
        for row in rows
    ]


def write(path, rows):
    text = "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def cells(path, **options):
    source = open_source([str(path)], Reading(**options))
    pieces = [piece for part in source.parts(lambda f, items: list(map(f, items))) for piece in part.pieces()]
    return [row for piece in pieces for row in piece.read(source.columns).table.to_pylist()]


def test_every_command_gives_the_result_of_the_csv(commands, clean, tmp_path):
    rows = records(commands)
    rows[7]["slot"], rows[9]["views"] = str(rows[7]["slot"]), float(rows[9]["views"])
    rows[11] = dict(reversed(rows[11].items()))
    rows[130:] = [{key.upper(): cell for key, cell in row.items()} for row in rows[130:]]
    (folder := tmp_path / "log").mkdir()
    write(folder / "part-0.json", [*rows[:50], "", *rows[50:130]])
    write(folder / "part-1.json.gz", rows[130:])
    assert commands.results(folder, tmp_path / "out") == clean | {"weights": pytest.approx(clean["weights"])}
    assert len(cells(tmp_path / "out/parts/test.jsonl")) == clean["split"][1]


def test_a_json_file_beside_other_data_is_passed_over(commands, tmp_path):
    write(tmp_path / "day.jsonl", records(commands))
    write(tmp_path / "schema.json", [{"version": 3}])
    assert len(cells(tmp_path)) == 240


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_fields_that_appear_late_or_change_type(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "_HEAD_BYTES", 256)
    monkeypatch.setattr(lines, "_STRETCH_BYTES", 256)
    rows = [{"n": at, "user": {"age": 1}, "tags": ["a"]} for at in range(4000)]
    for row in rows[1500:1800]:
        row["middle"] = True
    rows[-1]["last"] = 2**70
    rows[3700] = {"n": 1.5, "user": {"age": "old"}, "tags": 7}
    rows[3900] = {"n": None, "user": None}
    found = cells(write(tmp_path / name, rows), piece_bytes=4000)
    assert [row["n"] for row in found] == [row["n"] for row in rows]
    assert [row["middle"] for row in found] == [row.get("middle") for row in rows]
    assert (found[-1]["last"], found[3700]["user"], found[3700]["tags"]) == (
        str(2**70),
        {"age": "old"},
        ["7"],
    )


def test_an_object_with_many_keys_is_a_map(tmp_path):
    path = write(tmp_path / "log.jsonl", [{"interests": {f"k{at}": 0.5}} for at in range(300)])
    table = open_source([str(path)]).sample().table
    assert table.field(0).type == pa.map_(pa.string(), pa.float64())
    assert table.column(0)[7].as_py() == [("k7", 0.5)]


def test_a_field_that_no_row_has_is_missing_to_a_model(commands, tmp_path):
    rows = records(commands)[:5]
    absent = write(tmp_path / "absent.jsonl", [{k: v for k, v in row.items() if k != "age"} for row in rows])
    null = write(tmp_path / "null.jsonl", [row | {"age": None} for row in rows])
    assert commands.predicted(absent) == commands.predicted(null) != commands.predicted(commands.clean)[:5]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": "x", "click": ', "not valid JSON"),
        ('{"id": "x"} {"id": "y"}', "not valid JSON"),
        ("[1, 2]", "not a JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["cut", "two", "array", "deep"],
)
def test_a_broken_line_is_named_or_skipped(commands, tmp_path, line, words):
    rows = records(commands)
    path = write(tmp_path / "log.jsonl", [*rows[:20], "", line, *rows[20:]])
    result = commands.run("evaluate", commands.model, path)
    assert result.exit_code and "log.jsonl, line 22" in result.stderr and words in result.stderr
    assert commands.json("evaluate", commands.model, path, "--skip-bad-rows")["bad_rows"] == 1
    assert len(commands.predicted(path, "--skip-bad-rows")) == 241
