import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

import streamclf
from streamclf import Observer, Reading, Running, StreamclfError
from streamclf.training import store

ROWS = 26_000
SEEDS = range(3)  # The sample that training starts from holds the last row for some of these, and not all.


def interactions(rows, seed, constant_columns=0):
    """Numbers whose effects no linear model can follow."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 6)).round(3)
    logit = 2.5 * (x[:, 0] > 0.3) * np.sign(x[:, 1]) + x[:, 2] * x[:, 3] - 0.5
    frame = pd.DataFrame(np.hstack([x, np.full((rows, constant_columns), 0.5)])).add_prefix("x")
    return frame.assign(click=(random.logistic(size=rows) < logit).astype(int))


def loss(model, path):
    return streamclf.evaluate(model, path)["log_loss"]


@pytest.mark.parametrize("constant_columns", [0, 30])
def test_the_forest_is_about_as_good_as_scikit_learns(constant_columns, train, write):
    frame, test = interactions(12_000, 0, constant_columns), interactions(8000, 1, constant_columns)
    oracle = RandomForestClassifier(25, max_depth=10, min_samples_leaf=15, random_state=0)
    oracle.fit(frame.drop(columns="click"), frame.click)
    yardstick = log_loss(test.click, oracle.predict_proba(test.drop(columns="click")))
    model = train(frame, "forest", {"trees": 25, "depth": 10})
    assert loss(model, write(test)) < 1.03 * yardstick


def test_the_ensemble_finds_what_the_linear_model_cannot(many_blocks, train, write):
    path, test = write(interactions(ROWS, 0)), write(interactions(8000, 1))
    ensemble = streamclf.evaluate(train(path, "ensemble"), test)
    assert ensemble["log_loss"] < 0.92 * loss(train(path, "linear"), test)
    assert ensemble["predicted_over_observed"] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(("chunk_rows", "trees"), [(10**6, 5), (12_000, 10), (4000, 22), (500, 22)])
def test_the_tree_budget_holds_however_many_chunks(chunk_rows, trees, any_blocks, clicks, train, gain):
    model = train(
        clicks(ROWS), "forest", {"trees": 5, "tree_budget": 22}, running=Running(chunk_rows=chunk_rows)
    )
    assert model.describe()["trees"] == trees
    assert gain(model) > 0.1


def test_more_passes_help_a_slow_learner(any_blocks, clicks, train, gain):
    once, often = (gain(train(clicks(ROWS), "linear", {"rate": 0.005, "passes": n})) for n in (1, 5))
    assert often > once + 0.015


def test_many_passes_over_the_spill_give_what_the_text_gives(
    many_blocks, clicks, write, train, saved, monkeypatch
):
    path, stages = write(clicks(ROWS)), []

    class Listener(Observer):
        def progress(self, stage, *_, **__):
            stages.append(stage)

    spilled = saved(train(path, "linear", {"passes": 3}, observer=Listener()))
    assert "reading" in stages
    stages.clear()
    monkeypatch.setattr(store, "MOST_PARSES", 3)
    assert saved(train(path, "linear", {"passes": 3}, observer=Listener())) == spilled
    assert "reading" not in stages


def test_cutting_a_pass_into_several_graphs_changes_nothing(many_blocks, clicks, train, saved, sized):
    expected = saved(train(clicks(ROWS), "ensemble", {"passes": 2}))
    with sized(graph=1):
        assert saved(train(clicks(ROWS), "ensemble", {"passes": 2})) == expected


def test_a_large_timed_log_whose_chunks_are_thinned(many_blocks, clicks, train, gain, saved, sized):
    """The headline's path: a chunk far larger than a tree's rows gives it one row in two, with a lag."""
    log, parameters = clicks(60_000, hours=30), {"members": "linear,fm,forest", "crosses": 2}
    unthinned = train(log, "ensemble", parameters)
    with sized(tree=3000):
        one, three = (train(log, "ensemble", parameters, running=Running(threads=n)) for n in (1, 3))
    assert saved(one) == saved(three) != saved(unthinned)
    table = {row["model"]: row["log_loss"] for row in one.training["holdout"]["table"]}
    assert len(one.streamed.bags["forest"].members) == 1 and table["forest"] < 0.9 * table["constant"]
    assert table["ensemble"] == pytest.approx(
        unthinned.training["holdout"]["table"][-1]["log_loss"], abs=0.006
    )


def test_the_positive_class_can_be_chosen(clicks, train, predicted):
    frame = clicks(5000)
    model = train(frame.assign(click=np.where(frame.click, "buy", "leave")), roles={"positive": "buy"})
    assert model.describe()["classes"] == ["leave", "buy"]
    np.testing.assert_allclose(predicted(model, frame), predicted(train(frame), frame), atol=1e-6)


@pytest.mark.parametrize(("usual", "last", "suffix"), [("no", "yes", ".csv"), ("yes", "no", ".csv.gz")])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_class_may_first_appear_in_the_last_row(
    usual, last, suffix, seed, many_blocks, clicks, write, train
):
    path = write(clicks(ROWS).assign(click=[usual] * (ROWS - 1) + [last]), suffix)
    facts = train(path, running=Running(seed)).describe()
    assert (facts["classes"], facts["rows"]) == (["no", "yes"], ROWS)
    assert facts["positives"] == (1 if last == "yes" else ROWS - 1)


def test_the_label_of_a_skipped_row_is_not_a_class(many_blocks, clicks, train):
    frame = clicks(ROWS).assign(click=["0"] * (ROWS - 1) + ["1"]).astype({"price": str})
    frame.loc[9000, ["click", "price"]] = "click", "price"
    for seed in SEEDS:
        model = train(
            frame, roles={"numeric": "price"}, reading=Reading(skip_bad_rows=True), running=Running(seed)
        )
        assert model.describe()["classes"] == ["0", "1"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["0"] * ROWS, "only one class"),
        ([""] * ROWS, "blank in every row"),
    ],
    ids=["one", "none"],
)
def test_labels_must_make_two_classes(labels, message, any_blocks, clicks, write, train):
    path = write(clicks(ROWS).assign(click=labels))
    for seed in SEEDS:
        with pytest.raises(StreamclfError, match=message):
            train(path, running=Running(seed))


def test_a_third_class_in_the_last_row_is_found(any_blocks, clicks, write, train):
    path = write(clicks(ROWS).assign(click=["0", "1"] * (ROWS // 2 - 1) + ["0", "2"]))
    for seed in SEEDS:
        assert train(path, running=Running(seed)).classes == ("0", "1", "2")


def test_progress_rises_to_the_end_with_a_running_loss(many_blocks, clicks, write, train):
    heard = []

    class Listener(Observer):
        def progress(self, stage, done, rows, loss=None):
            heard.append((stage, done, rows, loss))

    train(write(clicks(ROWS), ".parquet"), "ensemble", {"passes": 2}, observer=Listener())
    reports = pd.DataFrame(heard, columns=["stage", "done", "rows", "loss"]).groupby("stage")
    assert reports.done.is_monotonic_increasing.all()
    assert reports.done.last().to_dict() == pytest.approx({"reading": 1, "training": 1}, abs=0.01)
    assert reports.rows.last().to_dict() == {"reading": ROWS, "training": 2 * ROWS}
    assert 0.45 < reports.loss.last()["training"] < 0.56
