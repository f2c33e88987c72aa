"""One set of checks, run over every kind of model."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import streamclf
from streamclf import Model, Reading, Running, StreamclfError
from streamclf.models.exact.contract import ExactParameters
from streamclf.models.kinds import KINDS

ROWS = 26_000
WEIGHTED = {"weight": "weight"}
EXACT = [kind for kind in KINDS if issubclass(KINDS[kind], ExactParameters)]
STREAMING = [kind for kind in KINDS if kind not in EXACT]
# The log is noisy and mostly categories, which the defaults of these three do not suit.
SETTINGS = {"knn": {"k": 50}, "qda": {"shrinkage": 0.99}, "kernel-lda": {"kernel": "linear"}}
SETTINGS |= {kind: {"bits": 16} for kind in STREAMING}
SETTINGS["ensemble"] |= {"trees": 40, "members": "linear,forest,trees"}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def train(write):
    def train(data, kind, parameters=None, roles=None, **options):
        data = write(data) if isinstance(data, pd.DataFrame) else data
        spec = streamclf.Spec(label="click", **(roles or {}))
        return streamclf.train(data, spec, kind, SETTINGS.get(kind, {}) | (parameters or {}), **options)

    return train


@pytest.fixture
def outputs(predicted):
    """Each row's probability or, from a model that has none, its score."""
    return lambda model, data: predicted(model, data)["probability" if model.has_probabilities else "score"]


@pytest.fixture
def gain(clicks, write):
    """The share of the constant baseline's log loss that a model saves on fresh rows.

    Scores are first turned into probabilities, by Platt scaling.
    """
    fresh = clicks(10_000, seed=99).assign(weight=1)
    path = write(fresh)

    def gain(model):
        if model.has_probabilities:
            return 1 - streamclf.evaluate(model, path)["normalized_entropy"]
        streamclf.predict(model, path, path.with_name("scores.csv"))
        scores = pd.read_csv(path.with_name("scores.csv"))[["score"]]
        platt = LogisticRegression().fit(scores, fresh.click)
        assert platt.coef_ > 0
        constant = np.full(len(fresh), fresh.click.mean())
        return 1 - log_loss(fresh.click, platt.predict_proba(scores)) / log_loss(fresh.click, constant)

    return gain


def enough(kind, streaming, exact):
    """A streaming model needs rows for several blocks. An exact one has none, and learns from fewer."""
    return streaming if kind in STREAMING else exact


def assert_usable(model, values):
    assert values.between(0, 1).all() if model.has_probabilities else np.isfinite(values).all()


@pytest.mark.parametrize(
    ("kind", "blocks"), [*product(KINDS, ["one block"]), *product(STREAMING, ["many blocks"])]
)
def test_it_learns_and_counts_every_row(kind, blocks, request, clicks, train, gain):
    if blocks == "many blocks":
        request.getfixturevalue("many_blocks")
    frame = clicks(ROWS)
    model = train(frame, kind)
    assert gain(model) > (0.14 if kind in STREAMING else 0.12)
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
def test_neither_threads_nor_file_format_change_the_model(
    kind, roles, many_blocks, clicks, write, in_pieces, train, saved, outputs
):
    frame = clicks(enough(kind, ROWS, 3000), hours=7)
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
    expected = outputs(first, frame[:300]) if kind in EXACT else None
    for name, model in models.items():
        if kind in EXACT and name != "plain":  # Its sums are taken piece by piece, so their rounding differs.
            np.testing.assert_allclose(outputs(model, frame[:300]), expected, rtol=2e-8)
            continue
        # Only the records of the files read and of the rows sampled may differ.
        history = replace(model.history, files=first.history.files)
        assert saved(replace(model, history=history, baselines=first.baselines)) == saved(first), name


def test_the_seed_decides_a_streaming_model_and_no_exact_one(kind, clicks, train, predicted):
    frame = clicks(2000)
    first, again, other = (
        predicted(train(frame, kind, running=Running(seed)), frame) for seed in (2**40, 2**40, 1)
    )
    assert first.equals(again)
    assert first.equals(other) == (kind in EXACT)


def test_columns_are_matched_by_name(kind, clicks, train, outputs):
    frame = clicks(2000)
    model = train(frame, kind)
    rearranged = frame[frame.columns[::-1]].drop(columns="click").rename(columns=str.upper).assign(extra="x")
    assert outputs(model, rearranged).equals(outputs(model, frame))


def test_unseen_values_get_a_middling_output(kind, clicks, train, outputs):
    model, rows = train(clicks(8000), kind), clicks(500, seed=1)
    best, unseen, worst = (outputs(model, rows.assign(site=site)).mean() for site in ("s14", "new", "s11"))
    assert worst + 0.05 < unseen < best - 0.05


def test_weights_decide_between_rows_that_disagree(kind, clicks, train, gain):
    frame = clicks(enough(kind, 10_000, 3000))
    both = pd.concat([frame.assign(weight=1.0), frame.assign(weight=0.0, click=1 - frame.click)])
    weighted = train(both.drop(columns="id"), kind, roles=WEIGHTED)
    assert gain(weighted) == pytest.approx(gain(train(frame, kind)), abs=0.01)


def test_weights_shift_the_odds_whatever_their_unit(kind, clicks, train, outputs):
    frame = clicks(enough(kind, 10_000, 3000))
    weight = 1 + 3 * frame.click

    def trained(unit):
        parameters = {"C": 1 / unit} if kind == "svm" else {}  # Its C multiplies the weights.
        return train(frame.assign(weight=weight * unit), kind, parameters, WEIGHTED)

    model = trained(2.0**-20)
    small, large = outputs(model, frame), outputs(trained(2.0**20), frame)
    # Kernel LDA standardises by n - 1, and large weights count as more rows.
    np.testing.assert_allclose(small, large, atol=1e-6, rtol=2 / len(frame) if kind == "kernel-lda" else 1e-7)
    rate = np.average(frame.click, weights=weight)
    if model.has_probabilities:
        assert np.average(small, weights=weight) == pytest.approx(rate, abs=0.03)
    else:  # The boundary moves, unless it lies midway between the classes' means.
        moved = np.mean(small > 0) - np.mean(outputs(train(frame, kind), frame) > 0)
        assert moved > 0.2 if kind == "svm" else abs(moved) < 0.03


@pytest.mark.parametrize("kind", STREAMING)
@pytest.mark.parametrize("blocks", ["one block", "many blocks"])
def test_several_passes_count_each_row_once(kind, blocks, request, clicks, train, gain):
    if blocks == "many blocks":
        request.getfixturevalue("many_blocks")
    model = train(clicks(ROWS), kind, {"passes": 3})
    assert model.describe()["rows"] == ROWS
    assert gain(model) > 0.14


@pytest.mark.parametrize("kind", STREAMING)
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
# Where no fit exists, an exact model says why.
REFUSALS = {
    ("glm", "a column that is the label"): "Complete separation.*'slot'",
    ("glm", "2 rows"): "Complete separation",
    ("glm", "a huge weight in the last row"): "nearly all of the weight",
    ("glm", "a huge weight early on"): "nearly all of the weight",
    ("knn", "2 rows"): "only 2 training rows can vote",
} | {
    (kind, "weights of zero for one class"): "class '0' has a weight of zero"
    for kind in EXACT
    if kind != "knn"
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_gives_finite_outputs_or_a_reason(
    kind, case, many_blocks, clicks, write, train, outputs, tmp_path
):
    frame = AWKWARD[case](clicks(enough(kind, 17_000, 1500)))
    path, roles = write(frame), WEIGHTED if "weight" in frame else {}
    if (kind, case) in REFUSALS:
        with pytest.raises(StreamclfError, match=REFUSALS[kind, case]):
            train(path, kind, roles=roles)
        return
    train(path, kind, roles=roles).save(tmp_path / "awkward.model")
    model = Model.load(tmp_path / "awkward.model")
    values = outputs(model, path)
    assert len(values) == len(frame)
    assert_usable(model, values)
    assert np.isfinite(streamclf.evaluate(model, path)["log_loss" if model.has_probabilities else "accuracy"])


@pytest.mark.parametrize("case", ["one class", "no weight"])
def test_the_latest_chunks_may_have_nothing_to_teach(
    kind, case, many_blocks, clicks, train, outputs, tmp_path
):
    frame = clicks(enough(kind, ROWS, 4000), hours=10).assign(weight=1)
    frame.loc[len(frame) // 4 :, "click" if case == "one class" else "weight"] = 0
    parameters = {"tree_budget": 4} if kind in ("ensemble", "forest") else {}
    model = train(frame, kind, parameters, WEIGHTED | {"time": "time"}, running=Running(chunk_rows=2000))
    model.save(tmp_path / "clicks.model")
    assert_usable(model, outputs(Model.load(tmp_path / "clicks.model"), frame[::10]))


def test_rare_clicks_are_predicted_at_their_rate(kind, clicks, train, outputs):
    frame = clicks(60_000)
    frame["click"] = (np.random.default_rng(1).random(len(frame)) < 0.001).astype(int)
    model = train(frame, kind)
    values = outputs(model, clicks(enough(kind, 5000, 1000), seed=1))
    if model.has_probabilities:
        assert values.mean() == pytest.approx(frame.click.mean(), rel=0.5)
    elif kind == "svm":
        assert np.all(values < 0)
    else:  # The nearest mean takes no account of the classes' sizes.
        assert 0.1 < np.mean(values > 0) < 0.9


def test_blank_labels_and_skipped_rows_are_counted_apart(kind, many_blocks, clicks, train):
    rows = enough(kind, ROWS, 3000)
    frame = clicks(rows).astype({"click": str, "price": str})
    frame.loc[frame.id % 100 == 1, "click"] = ""
    frame.loc[frame.id % 1000 == 2, "price"] = "free"
    facts = train(frame, kind, roles={"numeric": "price"}, reading=Reading(skip_bad_rows=True)).describe()
    blank, bad = rows // 100, rows // 1000
    assert (facts["rows"], facts["blank_labels"], facts["bad_rows"]) == (rows - blank - bad, blank, bad)


def test_weights_that_are_all_zero_are_refused(kind, clicks, train):
    with pytest.raises(StreamclfError, match="weight above 0"):
        train(clicks(500).assign(weight=0), kind, roles=WEIGHTED)
