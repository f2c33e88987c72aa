import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import streamclf
from streamclf.cli.evaluate import evaluate
from streamclf.cli.inspect import inspect
from streamclf.features.encoder import Encoder
from streamclf.features.roles import infer_roles
from streamclf.reading import Reading, open_source

SPEC = streamclf.Spec(label="click", categorical=("slot",))


@pytest.mark.parametrize(
    ("encoding", "penalty", "C", "passes"),
    [
        ("onehot", "l2", 0.03, 20),
        ("onehot", "l2", 0.03, 100),
        ("dummy", "l2", 1, 100),
        ("dummy", "l1", 0.05, 100),
    ],
)
def test_coefficients_come_near_scikit_learn(clicks, write, encoding, penalty, C, passes):
    frame = clicks(5000)
    settings = {"encoding": encoding, "penalty": penalty, "C": C, "passes": passes, "holdout": 0}
    table = pd.DataFrame(streamclf.values(streamclf.train(write(frame), SPEC, "linear", settings)))
    levels = table[table.kind == "value"]
    if encoding == "dummy":
        assert (levels.groupby("column").head(1).coefficient == 0).all()
        levels = levels.groupby("column").tail(-1)
    columns = [
        frame[name].astype(str) == value for name, value in zip(levels.column, levels.value, strict=True)
    ]
    design = np.column_stack([*columns, frame.price])
    oracle = LogisticRegression(
        C=C, l1_ratio=float(penalty == "l1"), solver="saga", max_iter=500, random_state=0
    )
    oracle.fit(design, frame.click)
    ours = np.append(levels.coefficient, table[table.kind == "slope"].coefficient)
    np.testing.assert_allclose(ours, oracle.coef_[0], atol=0.08)
    assert table.coefficient[0] == pytest.approx(oracle.intercept_[0], abs=0.08)
    if penalty == "l1":
        assert np.count_nonzero(ours == 0) >= 0.7 * np.count_nonzero(oracle.coef_ == 0) > 3


@pytest.mark.parametrize(
    ("kind", "encoding"),
    [("linear", "ordinal"), ("network", "dummy"), ("network", "ordinal"), ("forest", "ordinal")],
)
def test_a_saved_model_scores_unseen_values_as_other(clicks, write, tmp_path, many_blocks, kind, encoding):
    path, test = tmp_path / "model", clicks(3000, seed=1)
    settings = {"encoding": encoding, "top": 30}
    trained = streamclf.train(write(clicks(20_000)), SPEC, kind, settings, output=path)
    model = streamclf.Model.load(path)
    assert model.describe()["parameters"]["encoding"] == encoding
    scores = streamclf.evaluate(model, write(test))
    assert (
        scores["log_loss"]
        == streamclf.evaluate(trained, write(test))["log_loss"]
        < scores["baseline_log_loss"]
    )
    kept = model.streamed.features.vocabularies[0].names
    renamed = test.assign(site=test.site.where(test.site.isin(kept), "new"))
    assert len(kept) == 30 and streamclf.evaluate(model, write(renamed))["log_loss"] == scores["log_loss"]
    if encoding == "dummy":
        assert not model.streamed.learners.members["network"].table[0].any()


def test_value_tables_have_true_counts_and_the_model_no_rare_name(clicks, write, tmp_path):
    frame = clicks(25_000)
    frame.loc[:5, "site"] = "somebody"
    data, model, out = write(frame), tmp_path / "model", tmp_path / "values.csv"
    streamclf.train(data, SPEC, "linear", output=model)
    assert all(
        "somebody" not in each.names for each in streamclf.Model.load(model).streamed.features.vocabularies
    )
    for command, inputs, rows in ((inspect, [], frame[6:20_000]), (evaluate, [str(data)], frame)):
        CliRunner().invoke(command, [str(model), *inputs, "--values", str(out)], catch_exceptions=False)
        table = pd.read_csv(out).query("column == 'site' and kind == 'value'").set_index("value").sort_index()
        assert table["count"].to_dict() == rows.site.value_counts().to_dict()
        np.testing.assert_allclose(table.rate, rows.groupby("site").click.mean())
        assert np.corrcoef(table.coefficient[[f"s{k}" for k in range(40)]], np.sin(np.arange(40)))[0, 1] > 0.9


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("ensemble", {"encoding": "onehot"}), ("forest", {"encoding": "dummy"}), ("linear", {"top": 5})],
)
def test_settings_that_cannot_apply_are_refused(clicks, write, kind, settings):
    with pytest.raises(streamclf.StreamclfError, match="encoding="):
        streamclf.train(write(clicks(100)), SPEC, kind, settings)


def test_the_user_key_falls_back_where_it_is_unknown(write):
    frame = pd.DataFrame({"y": 1, "who": [*"aab???", "", "?"], "ip": [*"12111211"], "model": [*"mmmmmmmn"]})
    sample = open_source([str(write(frame))], Reading()).sample()
    spec = streamclf.Spec(label="y", user="who", user_fallback=("ip", "model"), user_placeholder="?")
    users = Encoder(infer_roles(sample, spec, "log"), labelled=False).encode(sample).tokens[:, -1]
    assert pd.factorize(users)[0].tolist() == [0, 0, 1, 2, 2, 3, 2, 4]
    assert infer_roles(sample, spec.overridden_by(streamclf.Spec(drop="ip")), "log").user == ("who", "model")


def test_vocabularies_do_not_depend_on_the_pieces(clicks, write, in_pieces, monkeypatch):
    monkeypatch.setattr("streamclf.training.vocabularies.LEAST_CAPACITY", 40)
    frame = clicks(20_000).assign(site=[f"s{k}" for k in np.random.default_rng(0).zipf(1.5, 20_000)])
    truth = frame.groupby("site").click.agg(["size", "sum"]).nlargest(5, "size")
    for data in (write(frame), in_pieces(write(frame.sort_values("site"), ".csv.gz"))):
        model = streamclf.train(data, SPEC, "linear", {"encoding": "onehot", "top": 5})
        kept = pd.DataFrame(streamclf.values(model)).query("column == 'site' and kind == 'value'")
        assert kept[["value", "count", "positives"]].values.tolist() == truth.reset_index().values.tolist()
