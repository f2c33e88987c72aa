"""One set of checks, run over every kind of model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import streamclf
from streamclf import Model, Reading, Running, StreamclfError

ROWS = 26_000
WEIGHTED = {"weight": "weight"}


def test_it_learns_and_counts_every_row(kind, any_blocks, clicks, train, gain):
    frame = clicks(ROWS)
    model = train(frame, kind)
    assert gain(model) > 0.14
    assert (model.describe()["rows"], model.describe()["positives"]) == (ROWS, frame.click.sum())


def test_a_loaded_model_is_the_saved_one(kind, clicks, train, predicted, saved, tmp_path):
    frame = clicks(3000, hours=48)
    model = train(frame, kind, roles={"time": "time"})
    model.save(tmp_path / "clicks.model")
    loaded = Model.load(tmp_path / "clicks.model")
    assert predicted(loaded, frame).equals(predicted(model, frame))
    assert loaded.describe() == json.loads(json.dumps(model.describe(), allow_nan=False))
    assert saved(loaded) == saved(model)


@pytest.mark.parametrize("roles", [{}, {"time": "time"}], ids=["mixed", "in time order"])
def test_neither_threads_nor_file_format_change_a_byte(
    kind, roles, many_blocks, clicks, write, in_pieces, train, saved
):
    frame = clicks(ROWS, hours=7)
    parts = [frame[:1000], frame[1000:1001], frame[1001:][frame.columns[::-1]]]
    inputs = {
        "plain": write(frame),
        "gzip": in_pieces(write(frame, ".csv.gz")),
        "Parquet": write(frame, ".parquet"),
        "split": [write(part) for part in parts],
        "split, of three formats": list(map(write, parts, [".csv", ".parquet", ".csv.gz"])),
    }
    first = train(frame, kind, roles=roles, running=Running(threads=1))
    models = {
        name: train(data, kind, roles=roles, running=Running(threads=3)) for name, data in inputs.items()
    }
    for (
        name,
        model,
    ) in models.items():  # Only the records of the files read and of the rows sampled may differ.
        history = replace(model.history, files=first.history.files)
        assert saved(replace(model, history=history, baselines=first.baselines)) == saved(first), name


def test_the_seed_decides_the_model(kind, clicks, train, predicted):
    frame = clicks(2000)
    first, again, other = (
        predicted(train(frame, kind, running=Running(seed)), frame) for seed in (2**40, 2**40, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_columns_are_matched_by_name(kind, clicks, train, predicted):
    frame = clicks(2000)
    model = train(frame, kind)
    rearranged = frame[frame.columns[::-1]].drop(columns="click").rename(columns=str.upper).assign(extra="x")
    assert predicted(model, rearranged).probability.equals(predicted(model, frame).probability)


def test_unseen_values_get_a_middling_probability(kind, clicks, train, predicted):
    model, rows = train(clicks(8000), kind), clicks(500, seed=1)
    best, unseen, worst = (
        predicted(model, rows.assign(site=site)).probability.mean() for site in ("s14", "new", "s11")
    )
    assert worst + 0.05 < unseen < best - 0.05


def test_weights_decide_between_rows_that_disagree(kind, clicks, train, gain):
    frame = clicks(10_000)
    both = pd.concat([frame.assign(weight=1.0), frame.assign(weight=0.0, click=1 - frame.click)])
    weighted = train(both.drop(columns="id"), kind, roles=WEIGHTED)
    assert gain(weighted) == pytest.approx(gain(train(frame, kind)), abs=0.01)


def test_weights_shift_the_odds_whatever_their_unit(kind, clicks, train, predicted):
    frame = clicks(10_000)
    weight = 1 + 3 * frame.click
    small, large = (
        predicted(train(frame.assign(weight=weight * unit), kind, roles=WEIGHTED), frame).probability
        for unit in (2.0**-20, 2.0**20)
    )
    np.testing.assert_allclose(small, large, atol=1e-6)
    assert np.average(small, weights=weight) == pytest.approx(
        np.average(frame.click, weights=weight), abs=0.03
    )


def test_several_passes_count_each_row_once(kind, any_blocks, clicks, train, gain):
    model = train(clicks(ROWS), kind, {"passes": 3})
    assert model.describe()["rows"] == ROWS
    assert gain(model) > 0.14


def test_nothing_need_be_held_out(kind, clicks, train, gain):
    model = train(clicks(8000), kind, {"holdout": 0})
    assert model.describe()["holdout"]["table"] == []
    assert gain(model) > 0.13


def last_row(frame, value, others):
    return np.where(frame.id == len(frame) - 1, value, others)


AWKWARD = {
    "huge and infinite values": lambda f: f.assign(
        price=np.where(f.id % 9, f.price, np.resize([1e30, -1e30, np.inf, -np.inf, 1e300], len(f)))
    ),
    "constant and empty columns": lambda f: f.assign(site="s", slot=1, price=np.nan),
    "a column that is the label": lambda f: f.assign(slot=f.click),
    "only categories": lambda f: f[["click", "site"]],
    "only numbers": lambda f: f[["click", "price"]],
    "text after many integers": lambda f: f.assign(slot=last_row(f, "top", f.slot.astype(str))),
    "a 1 MB field": lambda f: f.assign(site=f.site.astype(object).mask(f.id == 7, "x" * 2**20)),
    "50 rows": lambda f: f[:50],
    "2 rows": lambda f: f[:2].assign(click=[0, 1]),
    "a click rate of 0.1%": lambda f: f.assign(click=(f.id % 1000 == 0).astype(int)),
    "a class only in the last row": lambda f: f.assign(click=last_row(f, 1, 0)),
    "weights of zero for most rows": lambda f: f.assign(weight=(f.id < 300).astype(int)),
    "weights of zero for one class": lambda f: f.assign(weight=f.click),
    "a huge weight in the last row": lambda f: f.assign(weight=last_row(f, 1e30, 1)),
    "a huge weight early on": lambda f: f.assign(weight=np.where(f.id == 600, 1e30, 1)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_gives_finite_probabilities(
    kind, case, many_blocks, clicks, write, train, predicted, tmp_path
):
    frame = AWKWARD[case](clicks(17_000))
    path = write(frame)
    train(path, kind, roles=WEIGHTED if "weight" in frame else {}).save(tmp_path / "awkward.model")
    model = Model.load(tmp_path / "awkward.model")
    probability = predicted(model, path).probability
    assert len(probability) == len(frame)
    assert probability.between(0, 1).all()
    assert np.isfinite(streamclf.evaluate(model, path)["log_loss"])


@pytest.mark.parametrize("case", ["one class", "no weight"])
def test_the_latest_chunks_may_have_nothing_to_teach(
    kind, case, many_blocks, clicks, train, predicted, tmp_path
):
    frame = clicks(ROWS, hours=10).assign(weight=1)
    frame.loc[ROWS // 4 :, "click" if case == "one class" else "weight"] = 0
    parameters = {"tree_budget": 4} if kind in ("ensemble", "forest") else {}
    model = train(frame, kind, parameters, WEIGHTED | {"time": "time"}, running=Running(chunk_rows=2000))
    model.save(tmp_path / "clicks.model")
    assert predicted(Model.load(tmp_path / "clicks.model"), frame).probability.between(0, 1).all()


def test_rare_clicks_are_predicted_at_their_rate(kind, clicks, train, predicted):
    frame = clicks(60_000)
    frame["click"] = (np.random.default_rng(1).random(len(frame)) < 0.001).astype(int)
    probability = predicted(train(frame, kind), clicks(5000, seed=1)).probability
    assert probability.mean() == pytest.approx(frame.click.mean(), rel=0.5)


def test_blank_labels_and_skipped_rows_are_counted_apart(kind, many_blocks, clicks, train):
    frame = clicks(ROWS).astype({"click": str, "price": str})
    frame.loc[frame.id % 100 == 1, "click"] = ""
    frame.loc[frame.id % 1000 == 2, "price"] = "free"
    facts = train(frame, kind, roles={"numeric": "price"}, reading=Reading(skip_bad_rows=True)).describe()
    assert (facts["rows"], facts["blank_labels"], facts["bad_rows"]) == (ROWS - 286, 260, 26)


def test_weights_that_are_all_zero_are_refused(kind, clicks, train):
    with pytest.raises(StreamclfError, match="weight above 0"):
        train(clicks(500).assign(weight=0), kind, roles=WEIGHTED)
