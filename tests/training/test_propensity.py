import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner

import streamclf
from streamclf import LinearClassifier, Reading, Spec, StreamclfError
from streamclf.cli.group import group

SPEC = Spec(label="d", confounders="a")


def subjects(rows, seed=0, confounding=1.5):
    """`a` moves x2, and with `confounding` the label too. Only x1 depends on the label itself."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    d = (rng.random(rows) < 1 / (1 + np.exp(0.5 - confounding * a))).astype(int)
    return pd.DataFrame(
        {"d": d, "a": a, "x1": d + rng.normal(size=rows), "x2": 2 * a + rng.normal(size=rows)}
    )


def propensities(frame, scored=None):
    scored = frame if scored is None else scored
    fit = sm.MNLogit(frame.d, sm.add_constant(frame.a)).fit(disp=0)
    return np.asarray(fit.predict(sm.add_constant(scored.a)))[np.arange(len(scored)), scored.d]


def estimates(model, key="estimate"):
    return np.array([term[key] for term in model.describe()["coefficients"]])


@pytest.mark.parametrize("classes", [2, 3])
def test_weights_and_balance_agree_with_statsmodels(classes, write, tmp_path):
    frame = subjects(3000)
    frame["d"] += (classes == 3) * (frame.x1 > 1)
    report = streamclf.weights(write(frame), SPEC, tmp_path / "w.csv")
    written, expected = pd.read_csv(tmp_path / "w.csv"), 1 / propensities(frame)
    assert list(written) == [*frame, "propensity", "weight"]
    np.testing.assert_allclose(written.weight, expected, rtol=1e-6)
    assert report["effective_sample_size"] == pytest.approx(expected.sum() ** 2 / (expected**2).sum())
    spread = np.sqrt(frame.groupby("d").a.var(ddof=0).mean())
    after = [np.average(frame.a[frame.d == k], weights=expected[frame.d == k]) for k in range(classes)]
    before = np.ptp(frame.groupby("d").a.mean())
    [found] = report["balance"]
    assert [found["before"], found["after"]] == pytest.approx([before / spread, np.ptp(after) / spread], 1e-4)


def test_stabilised_and_truncated_weights_multiply_a_given_one(write, tmp_path):
    frame = subjects(3000)
    spec = Spec(label="d", confounders="a", weight="weight", stabilise=True, truncate=5)
    streamclf.weights(write(frame.assign(weight=2)), spec, tmp_path / "w.csv")
    written, own = pd.read_csv(tmp_path / "w.csv"), propensities(frame)
    share = np.where(frame.d, frame.d.mean(), 1 - frame.d.mean())
    floor = np.percentile(own, 5, method="inverted_cdf")
    np.testing.assert_allclose(written.weight, 2 * share / np.maximum(own, floor), rtol=5e-4)
    assert set(written.input_weight) == {2}


def test_the_weighted_svm_is_nearer_to_the_unconfounded_one(write):
    def slopes(frame, spec):
        return estimates(streamclf.train(write(frame), spec, "svm", {"C": 0.01}))[1:]

    plain = Spec(label="d", drop="a")
    target = slopes(subjects(5000, 1, confounding=0), plain)
    weighted, unweighted = (slopes(subjects(5000), spec) for spec in (SPEC, plain))
    assert np.linalg.norm(weighted - target) < 0.5 * np.linalg.norm(unweighted - target)


def test_a_glm_gets_robust_errors(write):
    frame = subjects(2000)
    model = streamclf.train(write(frame), SPEC, "glm")
    x, weights = sm.add_constant(frame[["x1", "x2"]]), 1 / propensities(frame)
    fit = sm.GLM(frame.d, x, sm.families.Binomial(), var_weights=weights).fit(cov_type="HC0")
    np.testing.assert_allclose([estimates(model), estimates(model, "std_error")], [fit.params, fit.bse], 1e-4)


def test_a_streaming_model_ignores_the_confounder_and_predicts_without_it(tmp_path):
    frame, probe = subjects(20_000), pd.DataFrame({"x1": 0.5, "x2": [-2, 2]})
    LinearClassifier(confounders="a").fit(frame, "d").save(tmp_path / "m")
    weighted, plain = streamclf.load(tmp_path / "m"), LinearClassifier(drop="a").fit(frame, "d")
    gaps = [np.ptp(each.predict_proba(probe)[:, 1]) for each in (weighted, plain)]
    assert gaps[0] < 0.5 * gaps[1]
    assert weighted.confounders == ["a"]
    with pytest.raises(StreamclfError, match="cannot be continued"):
        weighted.partial_fit(frame, "d")


def test_the_fit_uses_only_the_selected_rows(write, tmp_path):
    frame = subjects(2000).assign(day=np.repeat(["2024-01-01", "2024-01-02"], 1000))
    spec = Spec(label="d", confounders="a", time="day")
    streamclf.weights(write(frame), spec, tmp_path / "w.csv", reading=Reading(since="2024-01-02"))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "w.csv").propensity, propensities(frame[1000:]), 1e-6)


def test_tune_scores_with_weights_fitted_on_the_learned_rows(write):
    frame, later = subjects(2000), subjects(1000, 1)
    result = streamclf.tune(write(frame), SPEC, "svm", grid={"C": [0.01]}, validation=write(later))
    model = streamclf.train(write(frame), SPEC, "svm", {"C": 0.01})
    weighted = write(later.assign(w=1 / propensities(frame, later)))
    assert result["score"] == pytest.approx(streamclf.evaluate(model, weighted, weight="w")["accuracy"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"confounders": "aa"}, "no column 'aa'"),
        ({"confounders": "d"}, "both --label and --confounders"),
        ({"stabilise": True}, "only with --confounders"),
        ({"confounders": "a", "truncate": 99}, "from 0 to 50"),
    ],
)
def test_mistakes(settings, message, write):
    with pytest.raises(StreamclfError, match=message):
        streamclf.train(write(subjects(100)), Spec(label="d", **settings), "linear")


def test_a_confounder_that_fixes_the_class_is_refused(write):
    frame = subjects(200)
    with pytest.raises(StreamclfError, match=r"separation.*'a'.*name fewer\.$"):
        streamclf.weights(write(frame.assign(d=frame.a > 0)), SPEC)


def test_the_published_example(real_data, tmp_path):
    def run(*arguments):
        return json.loads(CliRunner().invoke(group, [*map(str, arguments), "--json"]).stdout)

    folder, model, output = real_data / "confounded", tmp_path / "m", tmp_path / "out.csv"
    data = folder / "subjects.csv", "--label", "d", "--confounders", "a1,a2"
    run("weights", *data, "-o", output)
    np.testing.assert_allclose(
        pd.read_csv(output).weight, pd.read_csv(folder / "expected_weights.csv").weight, 1e-6
    )
    found = run("train", *data, "--model", "svm", "-p", "C=0.01", "-o", model)["coefficients"]
    expected = [-333, -6653, -1472, 585, 924, -195, 428, 1978, 1024, 1471, -1780, 1521, -1716]
    assert [term["estimate"] for term in found] == pytest.approx(np.divide(expected, 1e4), abs=0.002)
    run("predict", model, data[0], "-o", output)
    written = pd.read_csv(output)
    assert written.prediction.sum() == (written.score > 0).sum() == 92
