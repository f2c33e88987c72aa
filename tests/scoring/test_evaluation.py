import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.metrics import log_loss

import streamclf
from streamclf import Reading, StreamclfError
from streamclf.reading import open_source
from streamclf.scoring.measurement import Request, measure


@pytest.fixture
def model(clicks, train):
    return train(clicks(3000))


@pytest.fixture
def frame(clicks):
    return clicks(6000, seed=1, hours=120).assign(live=0.3, w=lambda f: f.id % 3)


@pytest.mark.parametrize("weighted", [False, True])
def test_evaluate_agrees_with_scikit_learn(weighted, clicks, frame, write, in_pieces, train, tmp_path):
    model = train(clicks(3000).assign(w=1), "ensemble", roles={"weight" if weighted else "drop": "w"})
    path = write(frame)
    streamclf.predict(model, path, tmp_path / "out.parquet")
    y, p = frame.click, pd.read_parquet(tmp_path / "out.parquet").probability
    w = frame.w if weighted else np.ones(len(frame))

    def score(metric, prediction):
        return metric(y, prediction, sample_weight=w)

    expected = {
        "rows": len(frame),
        "log_loss": score(log_loss, p),
        "normalized_entropy": score(log_loss, p) / score(log_loss, [np.average(y, weights=w)] * len(frame)),
        "auc": score(metrics.roc_auc_score, p),
        "pr_auc": score(metrics.average_precision_score, p),
        "brier": score(metrics.brier_score_loss, p),
        "predicted_over_observed": (p @ w) / (y @ w),
        "accuracy": score(metrics.accuracy_score, p >= 0.3),
        "precision": score(metrics.precision_score, p >= 0.3),
        "recall": score(metrics.recall_score, p >= 0.3),
        "f1": score(metrics.f1_score, p >= 0.3),
    }
    report = streamclf.evaluate(model, in_pieces(path), threshold=0.3)
    assert {name: report[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert report["confusion"] == score(metrics.confusion_matrix, p >= 0.3).tolist()


def test_evaluate_leaves_out_and_counts_blank_labels_and_bad_rows(clicks, train, frame, write):
    model = train(clicks(3000), roles={"numeric": "price"})
    dirty = frame.astype({"click": str, "price": str})
    dirty.loc[:9, "click"] = ""
    dirty.loc[10:12, "price"] = "free"
    clean = streamclf.evaluate(model, write(frame[13:]))
    report = streamclf.evaluate(model, write(dirty), reading=Reading(skip_bad_rows=True))
    assert report == clean | {"blank_labels": 10, "bad_rows": 3}


def test_evaluate_names_the_line_of_an_unknown_label(model, frame, write, in_pieces):
    frame.loc[5000, "click"] = 2
    with pytest.raises(StreamclfError, match=r"line 5,?002: the label '2'"):
        streamclf.evaluate(model, in_pieces(write(frame)))


def test_evaluate_needs_labelled_rows(model, frame, write):
    with pytest.raises(StreamclfError, match="no labelled rows"):
        streamclf.evaluate(model, write(frame.assign(click="")))
    with pytest.raises(StreamclfError, match="'click'"):
        streamclf.evaluate(model, write(frame.drop(columns="click")))


def test_compare_agrees_with_the_written_predictions(
    model, clicks, frame, train, write, in_pieces, predicted
):
    flipped = train(clicks(3000).rename(columns={"site": "SITE"}), roles={"drop": "price", "positive": "0"})
    report = streamclf.compare({"a": model, "b": flipped}, in_pieces(write(frame)), baseline_column="live")
    a, b = predicted(model, frame).probability, 1 - predicted(flipped, frame).probability
    expected = {"a": a, "b": b, "(average)": (a + b) / 2, "(column live)": frame.live}
    losses = {name: -np.log(np.where(frame.click, p, 1 - p)) for name, p in expected.items()}
    assert [each["log_loss"] for each in report["models"]] == pytest.approx([*map(np.mean, losses.values())])
    assert len(report["differences"]) == 6
    for each in report["differences"]:
        interval = stats.ttest_rel(losses[each["model"]], losses[each["against"]]).confidence_interval()
        assert (each["low"], each["high"]) == pytest.approx(tuple(interval), abs=1e-5)


def test_a_baseline_that_is_no_probability_is_refused_or_skipped_for_all(model, frame, write):
    frame.loc[5, "live"] = 1.5
    with pytest.raises(StreamclfError, match=r"line 7: '1.5'"):
        streamclf.compare([model], write(frame), baseline_column="live")
    report = streamclf.compare(
        [model], write(frame), baseline_column="live", reading=Reading(skip_bad_rows=True)
    )
    assert [report["bad_rows"], *(each["rows"] for each in report["models"])] == [1, 5999, 5999]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_slices_agree_with_a_group_by(suffix, model, frame, write, in_pieces, predicted):
    frame["user"] = np.where(frame.id % 2, "regular", "u" + frame.id.astype(str))
    frame["time"] = pd.to_datetime(frame.time, unit="s").astype(str)
    frame["p"] = predicted(model, frame).probability
    data = in_pieces(write(frame, suffix))
    slices = streamclf.evaluate(model, data, slices=["site", "time", "price", "user"])["slices"]
    for column, groups in (("site", frame.site), ("time", frame.time.str[:10])):
        expected = {name: log_loss(rows.click, rows.p, labels=[0, 1]) for name, rows in frame.groupby(groups)}
        assert {each["slice"]: each["log_loss"] for each in slices[column]} == pytest.approx(expected)
    assert [each["rows"] for each in slices["price"]] == pytest.approx([600] * 10, abs=10)
    users = [(each["slice"], each["rows"]) for each in slices["user"]]
    assert (users[0], users[-1]) == (("regular", 3000), ("(other)", 2981))


def test_weights_can_be_named_or_absent(clicks, train, frame, write, predicted):
    model = train(clicks(3000).assign(old=1), roles={"weight": "old"})
    p, plain = predicted(model, frame).probability, streamclf.evaluate(model, write(frame))
    assert plain["log_loss"] == pytest.approx(log_loss(frame.click, p))
    assert "'old'" in plain["notes"][0]
    weighted = streamclf.evaluate(model, write(frame), weight="W")
    assert weighted["log_loss"] == pytest.approx(log_loss(frame.click, p, sample_weight=frame.w))
    with pytest.raises(StreamclfError, match=r"no column 'site'.* The model needs it"):
        streamclf.evaluate(model, write(frame.drop(columns="site")))


def test_importance_finds_the_columns_that_matter(clicks, train, write, in_pieces):
    noise = [f"n{k}" for k in np.random.default_rng(0).integers(500, size=6000)]
    model = train(clicks(6000).assign(noise=noise), "forest")
    data = in_pieces(write(clicks(6000, seed=1).assign(noise=noise)))
    found = streamclf.evaluate(model, data, importance=True)["importance"]
    rises = {each["column"]: each["increase"] for each in found["columns"]}
    assert found["rows"] == 6000
    assert min(rises["site"], rises["price"]) > 0.02 > 0.005 > abs(rises["noise"])
    shares = {each["column"]: each["share"] for each in model.describe()["forest_importance"]}
    assert set(list(shares)[:2]) == {"site", "price"}
    assert sum(shares.values()) == pytest.approx(1, abs=1e-4)


def test_a_sample_of_rows_keeps_to_its_size(model, clicks, write, in_pieces):
    data, request = in_pieces(write(clicks(6000))), Request(0.5, None, (), sample_rows=400)
    found = measure(
        {"": model}, data, request, streamclf.Reading(), streamclf.Running(), streamclf.Observer()
    )
    assert len(found.measurement.samples[model.encoder].rows) == 400


def test_a_model_without_probabilities_is_measured_by_its_scores(frame, write):
    model = streamclf.train(frame, streamclf.Spec(label="click"), "svm")
    scores = model.scores(model.encoder.encode(open_source([str(write(frame))]).sample()))
    lead = scores[:, 1] - scores[:, 0]
    report = streamclf.evaluate(model, write(frame), slices=["slot"], importance=True)
    assert (report["log_loss"], report["accuracy"]) == (
        None,
        pytest.approx(np.mean((lead > 0) == frame.click)),
    )
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(frame.click, lead), abs=2e-3)
    assert report["importance"]["metric"] == "error_rate"
