"""An update is scored first, refused if it looks broken, and never learns a row twice."""

import numpy as np
import pandas as pd
import pytest

import streamclf
from streamclf import StreamclfError
from tests.training.logs import Notes, day, fit, loss, update


@pytest.fixture(scope="module")
def model():
    return fit(day(0, 20_000))


def test_the_earlier_model_is_scored_on_the_new_rows(model):
    notes = Notes()
    own = update(model, day(1), observer=notes).training["update"]
    assert own["earlier_model"]["log_loss"] == pytest.approx(loss(model, day(1)))
    assert f"log loss {loss(model, day(1)):.4f}" in notes[0]
    assert (own["rows"], own["positives"]) == (10_000, day(1).y.sum())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": 1}, "y = 0 in 0.00%"),
        ({"y": lambda rows: 1 - rows.y}, "no longer follows"),
        ({"y": lambda rows: rows.y.to_numpy()[::-1]}, "no longer follows"),
        ({"x": np.nan}, "'x'.*missing"),
        ({"x": lambda rows: rows.x * 100}, "'x'.*quartiles"),
        ({"site": lambda rows: "www." + rows.site}, "'site'.*new or rare"),
    ],
)
def test_a_broken_update_is_refused_unless_forced(change, cause, model, saved):
    before, rows = saved(model), day(1).assign(**change)
    with pytest.raises(StreamclfError, match=f"{cause}.*--force"):
        update(model, rows, in_place=True)
    assert saved(model) == before
    assert update(model, rows, force=True).training["rows"] == 30_000


def test_an_update_that_does_harm_is_refused():
    model = fit(day(0, 30_000), "forest", {"trees": 10})
    with pytest.raises(StreamclfError, match="would be worse"):
        update(model, day(1, 20_000), parameters={"depth": 1, "tree_budget": 1})


def test_a_batch_with_no_weight_changes_nothing():
    model = fit(day(0).assign(w=1), weight="w")
    assert update(model, day(1).assign(w=0)) is model


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("old", [slice(None), slice(12_345, None), slice(1000, 3000)])
def test_rows_that_come_back_are_skipped(old, timed, any_blocks):
    first, new = (rows if timed else rows.drop(columns="ts") for rows in (day(0, 20_000), day(1, 3000)))
    model = fit(first)
    assert update(model, first[old]) is model
    if old.stop is None:
        grown = update(model, pd.concat([first[old], new]))
        assert grown.training["rows"] == 23_000
        assert update(grown, pd.concat([first, new])) is grown


def test_rows_in_another_order_are_skipped_by_their_time_or_else_refused(model):
    mixed = pd.concat([day(0, 20_000), day(1)]).sample(frac=1, random_state=0)
    assert update(model, mixed).training["rows"] == 30_000
    untimed = fit(day(0, 20_000).drop(columns="ts"))
    with pytest.raises(StreamclfError, match=r"about (1[789]|20),\d\d\d of these rows.*--allow-overlap"):
        update(untimed, mixed)
    assert update(untimed, mixed, allow_overlap=True).training["rows"] == 50_000


def test_rows_that_recur_by_chance_are_new():
    first, second = (day(n, 20_000).drop(columns="ts").round({"x": 1}) for n in (0, 1))
    model = fit(first)
    assert streamclf.evaluate(model, second)["notes"] == []
    assert update(model, second).training["rows"] == 40_000


@pytest.mark.parametrize("name", ["linear", "glm"])
def test_evaluate_says_when_rows_were_learned(name):
    rows = day(0, 5000).drop(columns="ts")
    model = streamclf.train(rows, streamclf.Spec(label="y"), name)
    [note] = streamclf.evaluate(model, rows.sample(1000, random_state=0))["notes"]
    assert "were learned by the model" in note
    assert streamclf.evaluate(model, day(1))["notes"] == []
