import numpy as np
import pandas as pd
import pytest

import streamclf
from streamclf import Reading, Spec
from streamclf.errors import StreamclfError

RAW, AGGREGATED = (
    Spec(label="clicks", categorical="site"),
    Spec(label="clicks", categorical="site", trials="shown"),
)


def logs(rows, seed):
    """The aggregated rows, and the raw ones in random order."""
    random = np.random.default_rng(seed)
    site, price = random.integers(12, size=rows), random.normal(size=rows).round(2)
    shown = random.geometric(0.04, rows) - 1
    clicks = random.binomial(shown, 1 / (1 + np.exp(2 - np.sin(site) - 0.7 * price)))
    price[random.random(rows) < 0.1] = np.nan
    weight = random.integers(1, 4, rows) / 2
    table = pd.DataFrame({"site": site, "price": price, "w": weight, "clicks": clicks, "shown": shown})
    raw = table.loc[table.index.repeat(shown)].drop(columns="shown")
    raw["clicks"] = (raw.groupby(level=0).cumcount() < raw["clicks"]).astype(int)
    return table, raw.sample(frac=1, random_state=seed).reset_index(drop=True)


def numbers(value):
    if isinstance(value, dict | list):
        return [n for each in (value.values() if isinstance(value, dict) else value) for n in numbers(each)]
    return [value] if isinstance(value, int | float) else []


def plus(spec, **settings):
    return spec.overridden_by(Spec(**settings))


@pytest.mark.parametrize("weights", [{"drop": "w"}, {"weight": "w"}])
@pytest.mark.parametrize("errors", ["classical", "robust"])
def test_a_glm_is_that_of_the_raw_rows(weights, errors):
    table, raw = logs(300, 0)
    ours, theirs = (
        streamclf.train(data, plus(spec, **weights), "glm", {"errors": errors}).describe()
        for data, spec in ((table, AGGREGATED), (raw, RAW))
    )
    assert ours["rows"] == len(raw)
    for key in ("rows", "positives", "deviance", "aic"):
        assert ours[key] == pytest.approx(theirs[key], rel=1e-9), key
    for own, other in zip(ours["coefficients"], theirs["coefficients"], strict=True):
        assert own["estimate"] == pytest.approx(other["estimate"], abs=1e-9)
        assert own["std_error"] == pytest.approx(other["std_error"], rel=1e-5)  # The solver's tolerance.


def test_the_metrics_are_those_of_the_raw_rows(tmp_path):
    (table, raw), path = logs(300, 1), tmp_path / "log.csv"
    table.to_csv(path, index=False)
    models = {
        "aggregated": streamclf.train(path, plus(AGGREGATED, drop="w"), "glm"),
        "raw": streamclf.train(raw, plus(RAW, drop="w,price"), "glm"),
    }
    ours, theirs = (streamclf.compare(models, data, slices=["site"]) for data in (path, raw))
    assert ours["rows"] == len(raw)
    for key in ("rows", "positives", "models", "differences", "slices"):
        assert numbers(ours[key]) == pytest.approx(numbers(theirs[key]), rel=1e-9), key
    alone = streamclf.evaluate(models["raw"], path, trials="shown")
    assert alone["log_loss"] == pytest.approx(theirs["models"][1]["log_loss"])
    assert streamclf.write_report(models, path, tmp_path / "report.html")["rows"] == len(raw)


@pytest.mark.parametrize("kind", ["linear", "ensemble"])
def test_a_streaming_model_is_near_that_of_the_raw_rows(tmp_path, kind):
    (table, raw), (later, test), path = logs(1000, 2), logs(1000, 3), tmp_path / "log.csv"
    table.to_csv(path, index=False)
    ours, theirs = (
        streamclf.train(data, plus(spec, drop="w"), kind, {"bits": 12})
        for data, spec in ((path, AGGREGATED), (raw, RAW))
    )
    assert (ours.training["rows"], ours.training["positives"]) == (len(raw), raw["clicks"].sum())
    losses = [streamclf.evaluate(model, test)["log_loss"] for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)
    assert streamclf.predict(ours, path, tmp_path / "out.csv")["rows"] == len(table)
    assert streamclf.train(later, previous=ours).history.counts["rows"] == len(raw) + len(test)


def test_estimators_and_the_other_commands_take_trials(commands, tmp_path):
    (table, raw), path = logs(200, 4), tmp_path / "log.csv"
    table.to_csv(path, index=False)
    X = table.drop(columns="clicks")
    ours = streamclf.GLMClassifier(trials="shown").fit(X, table["clicks"])
    theirs = streamclf.GLMClassifier().fit(raw, "clicks")
    assert ours.classes_.tolist() == [0, 1]
    np.testing.assert_allclose(ours.predict_proba(raw), theirs.predict_proba(raw), atol=1e-7)
    assert ours.score(table, "clicks") == pytest.approx(ours.score(raw, "clicks"))
    roles = path, "--label", "clicks", "--trials", "shown"
    assert commands.json("profile", *roles)["rows"] == 200
    assert commands.json("split", *roles, "-o", tmp_path / "parts")["rows"] == 200
    assert (
        0.2
        < commands.json("tune", *roles, "--model", "glm", "--grid", "C=1", "--trials", "1", "--folds", "2")[
            "score"
        ]
        < 0.5
    )
    assert "--trials" in commands.run("train", path, "--label", "clicks", "-o", tmp_path / "m").stderr


@pytest.mark.parametrize(("clicks", "shown"), [("4", "3"), ("-1", "3"), ("0.5", "3"), ("1", ""), ("x", "3")])
def test_counts_that_make_no_sense_are_refused_or_skipped(tmp_path, clicks, shown):
    (path := tmp_path / "log.csv").write_text(
        f"site,clicks,shown\na,1,5\nb,2,3\na,{clicks},{shown}\nb,,9\nb,0,0\n"
    )
    with pytest.raises(StreamclfError, match=r"line 4: .*--trials"):
        streamclf.train(path, AGGREGATED, "glm")
    facts = streamclf.train(path, AGGREGATED, "glm", reading=Reading(skip_bad_rows=True)).training
    assert [facts[key] for key in ("rows", "positives", "bad_rows", "blank_labels")] == [8, 3, 1, 1]
