"""Rows as dictionaries, and columns that are set to one value."""

import numpy as np
import pytest
from click.testing import CliRunner

import streamclf
from streamclf.cli.group import group


@pytest.fixture
def model(train, clicks):
    return train(clicks(3000, hours=48), roles={"id": "id", "time": "time", "numeric": ("price",)})


def test_dictionaries_score_as_a_file_does(model, clicks, predicted):
    frame = clicks(50, 1, hours=5).astype({"slot": float})
    frame.loc[3, "site"], frame.loc[4, "price"], frame.loc[5, "site"], frame.loc[6, "slot"] = (
        None,
        None,
        "é",
        None,
    )
    rows, scorer = frame.to_dict("records"), streamclf.Scorer(model)
    wanted = pytest.approx(predicted(model, frame).probability.tolist(), rel=1e-7)
    assert scorer.predict(rows) == {"probability": wanted}
    assert [scorer.predict(row)["probability"][0] for row in rows] == wanted
    assert (
        scorer.predict([{k.upper(): str(v) for k, v in row.items()} for row in rows])["probability"] == wanted
    )
    assert scorer.predict([row | {"time": np.int64(row["time"])} for row in rows])["probability"] == wanted
    assert scorer.predict([]) == {"probability": []}


def test_a_cell_is_the_rows_or_else_the_contexts_or_else_missing(model):
    scorer, rows = streamclf.Scorer(model), [{"site": "s1"}, {"site": "s2", "slot": 5}, {"slot": None}]
    full = [{"site": None, "slot": 2, "price": 1.5, "time": None} | row for row in rows]
    wanted = scorer.predict(full)["probability"]
    assert len(set(wanted)) == 3
    assert scorer.predict(rows, {"Slot": 2, "price": 1.5}) == {
        "probability": wanted,
        "absent_columns": ["time"],
    }
    assert [scorer.predict([row], {"slot": 2, "price": 1.5})["probability"][0] for row in rows] == wanted


def test_cells_may_be_lists_and_objects(clicks, predicted, write):
    frame = clicks(1000)
    frame = frame[["click", "price"]].assign(
        tags=[[site, "all"] for site in frame.site], page=[{"slot": slot} for slot in frame.slot]
    )
    model = streamclf.train(frame, streamclf.Spec(label="click"), "linear", {"bits": 12})
    scorer, rows = streamclf.Scorer(model), frame[:5].to_dict("records")
    wanted = predicted(model, write(frame[:5], ".parquet")).probability.tolist()
    assert scorer.predict(rows)["probability"] == pytest.approx(wanted, rel=1e-7)
    for bare in (
        {"price": 1},
        {"price": 1, "tags": None, "page": None},
        {"price": 1, "tags": [], "page": {}},
    ):
        assert scorer.predict([bare])["probability"] == scorer.predict([*rows, bare])["probability"][-1:]


def test_an_unreadable_row_is_an_error_or_none(model):
    rows = [{"price": 1}, {"price": "cheap"}]
    with pytest.raises(streamclf.StreamclfError, match="row 2: 'cheap' in the numeric column 'price'"):
        streamclf.Scorer(model).predict(rows)
    first, second = streamclf.Scorer(model, skip_bad_rows=True).predict(rows)["probability"]
    assert (0 < first < 1, second) == (True, None)
    with pytest.raises(streamclf.StreamclfError, match="must be a dictionary"):
        streamclf.Scorer(model).predict([[1, 2]])


def test_other_models_answer_with_predictions(train, clicks, predicted):
    frame = clicks(600).drop(columns="id")
    many = train(frame.assign(click=frame.slot % 3))
    answer, wanted = streamclf.Scorer(many).predict(frame[:5].to_dict("records")), predicted(many, frame[:5])
    assert answer["prediction"] == wanted.pop("prediction").astype(str).tolist()
    np.testing.assert_allclose(
        answer["probability"], wanted[[f"p_{name}" for name in answer["classes"]]], 1e-7
    )
    svm = streamclf.train(frame, streamclf.Spec(label="click"), "svm")
    answer = streamclf.Scorer(svm).predict(frame[:5].to_dict("records"))
    assert answer["score"] == pytest.approx(predicted(svm, frame[:5]).score.tolist(), rel=1e-7)


def test_predict_sets_a_column_whether_or_not_it_is_there(model, clicks, predicted, write, tmp_path):
    frame = clicks(300, 1, hours=5)
    wanted = predicted(model, frame.assign(slot=1, price=0.5))
    assert not wanted.equals(predicted(model, frame))
    assert predicted(model, frame.drop(columns="slot"), set={"SLOT": 1, "price": "0.5"}).equals(wanted)
    kept = predicted(model, write(frame, ".parquet"), set={"slot": 1, "price": 0.5}, keep=["slot"])
    assert kept.pop("slot").equals(frame.slot)
    assert kept.equals(wanted)
    model.save(tmp_path / "model")
    words = ["predict", str(tmp_path / "model"), str(write(frame)), "-o", str(tmp_path / "out.csv"), "--set"]
    for given, message in {
        "slt=1": "Did you mean 'slot'",
        "price=x": "a number",
        "slot": "COL=VALUE",
    }.items():
        assert message in CliRunner().invoke(group, [*words, given]).stderr
    assert CliRunner().invoke(group, [*words, "slot=1", "--set", "price=0.5"]).exit_code == 0
    assert np.loadtxt(words[-2], delimiter=",", skiprows=1)[:, 1] == pytest.approx(wanted.probability)
