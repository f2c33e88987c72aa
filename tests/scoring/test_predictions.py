import numpy as np
import pytest

import streamclf
from streamclf import Reading, Running, StreamclfError

ROWS = 8000
SKIPPING = Reading(skip_bad_rows=True)


@pytest.fixture
def model(clicks, train):
    return train(clicks(3000), "ensemble", roles={"numeric": "price"})


@pytest.fixture
def frame(clicks):
    return clicks(ROWS, seed=1)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_predictions_keep_the_order_and_depend_on_no_other_row(
    suffix, model, frame, write, in_pieces, predicted
):
    shuffled = frame.sample(frac=1, random_state=0)
    expected = predicted(model, frame).loc[shuffled.id].reset_index(drop=True)
    assert expected.columns.tolist() == ["id", "probability"]
    assert predicted(model, in_pieces(write(shuffled, suffix)), running=Running(threads=3)).equals(expected)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_kept_columns_come_along_once_each(suffix, model, frame, write, predicted):
    frame["note"] = "n" + frame.id.astype(str)
    output = predicted(model, write(frame, suffix), keep=["note", "PRICE", "id", "click", "note"])
    assert output.columns.tolist() == ["id", "note", "price", "click", "probability"]
    assert output.drop(columns="probability").equals(frame[["id", "note", "price", "click"]])
    assert output.probability.equals(predicted(model, frame).probability)


def test_a_skipped_row_keeps_its_place_with_no_probability(
    model, frame, write, in_pieces, predicted, tmp_path
):
    path = write(frame.drop(columns="id"))
    expected = predicted(model, path).probability
    header, *lines = path.read_text().splitlines()
    bad = {0: "0,s1", 4000: "0,s1,1,free", ROWS - 1: "0,s1,1,0.5,extra"}
    path.write_text("\n".join([header, *(bad.get(row, line) for row, line in enumerate(lines))]))
    expected[list(bad)] = np.nan
    assert predicted(model, in_pieces(path, skip_bad_rows=True), reading=SKIPPING).probability.equals(
        expected
    )
    summary = streamclf.predict(model, path, tmp_path / "out.parquet", reading=SKIPPING)
    assert (summary["rows"], summary["bad_rows"]) == (ROWS, 3)


@pytest.mark.parametrize(
    ("change", "keep", "message"),
    [
        (lambda f: f, ["prize"], "Did you mean 'price'"),
        (lambda f: f.assign(probability=1), ["probability"], "Cannot keep"),
        (lambda f: f.drop(columns="site"), [], "'site'"),
        (lambda f: f.assign(price=["0.5"] * (ROWS - 1) + ["free"]), [], "line 8,?001: 'free'"),
    ],
    ids=["misspelt", "name taken", "missing column", "bad last row"],
)
def test_a_failed_prediction_leaves_no_file(change, keep, message, model, frame, write, in_pieces, tmp_path):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(StreamclfError, match=message):
        streamclf.predict(model, in_pieces(write(change(frame))), folder / "out.csv", keep=keep)
    assert list(folder.iterdir()) == []


def test_predictions_never_replace_their_input(model, frame, write):
    path = write(frame)
    before = path.read_bytes()
    for data in (path, [write(frame), path], path.parent / "table*.csv"):
        with pytest.raises(StreamclfError, match="input"):
            streamclf.predict(model, data, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(("classes", "submission"), [(2, False), (2, True), (3, False)])
def test_a_folder_holds_the_lines_of_a_single_file(
    classes, submission, frame, train, write, in_pieces, tmp_path
):
    model = train(frame.assign(click=frame.slot % classes))
    for output in (tmp_path / "one.csv", f"{tmp_path}/parts/"):
        streamclf.predict(model, in_pieces(write(frame)), output, submission=submission)
    header, *lines = (tmp_path / "one.csv").read_text().splitlines()
    parts = [path.read_text().splitlines() for path in sorted((tmp_path / "parts").iterdir())]
    assert len(parts) > 2
    assert {part[0] for part in parts} == {header}
    assert [line for part in parts for line in part[1:]] == lines
