"""Explanations add up, and find the effects of a log in which they are known."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import streamclf
from streamclf.cli.group import group
from streamclf.models.attribution.explainer import Explainer
from streamclf.models.logits import logit_of
from streamclf.reading.batches import typed_batch
from streamclf.scoring.directions import grouping

STORED = Path(__file__).parents[1] / "formats"
UNEXPLAINED = ("knn", "qda", "kernel")
NO_EFFECT = ["colour", "noise", "constant"]


def draw(rows, seed):
    """A log, and each column's true part. `colour` nearly always has one value."""
    random = np.random.default_rng(seed)
    site, price = random.integers(12, size=rows), random.normal(size=rows).round(3)
    truth = pd.DataFrame({"site": np.sin(site) - np.sin(np.arange(12)).mean(), "price": 0.8 * price})
    log = {
        "id": np.arange(rows),
        "click": (random.logistic(size=rows) < truth.sum(axis=1) - 1.5).astype(int),
        "site": [f"s{own}" for own in site],
        "price": price,
        "colour": random.choice(["red", "green", "blue"], rows, p=[0.9, 0.05, 0.05]),
        "noise": random.normal(size=rows).round(3),
        "constant": "same",
    }
    return pd.DataFrame(log), truth


@pytest.fixture
def explained(tmp_path):
    def explained(model, data, **options):
        streamclf.explain(model, data, tmp_path / "parts.csv", **options)
        return pd.read_csv(tmp_path / "parts.csv")

    return explained


def assert_adds_up(table):
    whole = logit_of(table.probability, 1e-13) if "probability" in table else table.score
    usual = whole.abs() < 9  # Nine digits of a probability say little of a logit beyond.
    assert usual.any()
    np.testing.assert_allclose(table.loc[:, "base":].sum(axis=1)[usual], whole[usual], atol=2e-4)


@pytest.mark.parametrize("kind", ["ensemble", "linear", "fm", "network", "glm"])
def test_the_true_effects_are_found(kind, write, explained, tmp_path):
    log, truth = draw(20_000, 0)
    parameters = {"ensemble": {"effort": "low"}}.get(kind, {}) | ({} if kind == "glm" else {"bits": 16})
    model = streamclf.train(write(log), streamclf.Spec(label="click", id="id"), kind, parameters)
    table = explained(model, log[:2000])
    assert list(table)[:5] == ["id", "probability", "base", "site", "price"]
    assert table.base.nunique() == 1
    assert_adds_up(table)
    # The parts can be no nearer to the truth than the model is.
    model_error = (logit_of(table.probability, 1e-13) + 1.5 - truth[:2000].sum(axis=1)).abs().mean()
    errors = (table[["site", "price"]] - truth[:2000]).abs().mean()
    exported = explained(streamclf.export(model, tmp_path / "export"), log[:2000])
    np.testing.assert_allclose(exported, table, atol=1e-3)
    assert max(errors.max(), table.noise.abs().mean()) < model_error < 0.35
    assert table.filter(["colour", "constant"]).abs().mean().max() < 0.04


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(STORED.glob("v*/*.model")) if not path.stem.startswith(UNEXPLAINED)],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_stored_models_add_up(path, explained):
    table = explained(path, path.with_name("rows.csv"))
    assert_adds_up(table)


@pytest.mark.parametrize("name", UNEXPLAINED[:2])
def test_a_model_that_is_no_sum_is_refused(name, explained):
    with pytest.raises(streamclf.StreamclfError, match=f"A {name} model cannot be explained"):
        explained(STORED / "v1" / f"{name}.model", STORED / "v1" / "rows.csv")


def test_the_report_shows_the_directions_of_the_main_columns(train, write, tmp_path):
    log, _ = draw(6000, 5)
    streamclf.write_report({"m": train(log, roles={"id": "id"})}, write(log), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("column importance") < page.index("effect of price") < page.index("Lift")
    sites = re.findall(r">s(\d+)<", page.partition("effect of site")[2].partition("</svg>")[0])
    assert len(sites) == 10 and np.sin(int(sites[0])) > 0.8 > -0.5 > np.sin(int(sites[-1]))


def test_a_number_is_grouped_by_range(train):
    log, _ = draw(2000, 6)
    encoder = train(log).encoder
    rows = encoder.encode(typed_batch(pa.table(log.astype(str)), "log", 0))
    names, effects = zip(*grouping("price", encoder, rows, None).effects(log.price.to_numpy()), strict=True)
    assert names[0] == f"{log.price.min():.3g} to {log.price.nsmallest(250).max():.3g}"
    np.testing.assert_allclose(
        np.array(effects)[:, 0], np.sort(log.price).reshape(8, -1).mean(axis=1), atol=0.01
    )


def test_a_cross_is_shared_by_its_columns(train, explained):
    a, b = np.random.default_rng(0).integers(2, size=(2, 4000))
    log = pd.DataFrame({"click": a ^ b, "a": np.array(["x", "y"])[a], "b": np.array(["x", "y"])[b]})
    table = explained(train(log, "linear", {"cross": "a:b"}), log[:200])
    assert ((table.a > 0) == log.click[:200]).all()
    assert (table.a / table.b).between(0.7, 1.4).all()


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [("ensemble", {"effort": "low", "bits": 16}), ("fm", {"bits": 16}), ("glm", {"multi_class": "ovr"})],
)
def test_of_many_classes_the_predicted_one_is_explained(kind, parameters, write, explained):
    log, _ = draw(4000, 1)
    log["click"] = pd.cut(
        log.price + np.random.default_rng(2).logistic(0, 0.4, 4000), [-99, -0.6, 0.6, 99], labels=[*"abc"]
    )
    model = streamclf.train(
        write(log.astype({"click": str})), streamclf.Spec(label="click", id="id"), kind, parameters
    )
    table = explained(model, log[:500].drop(columns="click"))
    assert_adds_up(table)
    # Here the base is what the parts leave, so check them against two classes' scores.
    rows = model.encoder.encode(typed_batch(pa.table(log[:500].astype(str)), "log", 0))
    contrast = np.tile([1.0, 0, -1], (500, 1))
    parts = Explainer(model)._method.parts(rows, contrast)
    assert np.ptp(model.scores(rows) @ contrast[0] - parts.sum(axis=1)) < 1e-3
    clear = table[log.price[:500].abs() > 1.2]
    assert (clear.prediction == np.where(log.price[clear.index] > 0, "c", "a")).all()
    assert clear.price.min() > 0.5 > 2 * clear.filter(["site", *NO_EFFECT]).abs().mean().max()
    assert clear.groupby("prediction").base.std().max() < 0.25


@pytest.mark.parametrize("kind", ["ensemble", "network"])
def test_text_gets_the_part_of_its_words(kind, train, explained):
    log, _ = draw(4000, 3)
    words = np.where(log.click ^ (log.noise > 1), "cheap", "dear")
    log["title"] = [f"{word} thing w{row % 7}" for row, word in enumerate(words)]
    parameters = {"effort": "low"} if kind == "ensemble" else {}
    table = explained(
        train(log.drop(columns=["id", "noise"]), kind, parameters, {"text": ("title",)}), log[:300]
    )
    assert_adds_up(table)
    assert table.title[words[:300] == "cheap"].min() > table.title[words[:300] == "dear"].max()


def test_the_largest_reasons_agree_everywhere(train, write, explained, tmp_path):
    log, _ = draw(3000, 4)
    model, rows = train(log, "fm", roles={"id": "id"}), log[:20]
    model.save(tmp_path / "model")
    command = [
        "explain",
        str(tmp_path / "model"),
        str(write(rows)),
        "--top",
        "2",
        "-o",
        str(tmp_path / "top.csv"),
    ]
    assert CliRunner().invoke(group, command).exit_code == 0
    top, every = (
        pd.read_csv(tmp_path / "top.csv", dtype={"value_1": str}),
        explained(model, rows, keep=["site"]),
    )
    assert every.site.equals(rows.site)
    parts = every.drop(columns="site").rename(columns={"site_part": "site"}).iloc[:, 3:]
    assert top.reason_1.equals(parts.abs().idxmax(axis=1))
    assert top.value_1.tolist() == [str(rows[name][row]) for row, name in enumerate(top.reason_1)]
    np.testing.assert_allclose(top.part_1 + top.part_2 + top.rest, parts.sum(axis=1), atol=1e-5)
    for row, record in enumerate(rows[:3].to_dict("records")):
        [[first, _]] = streamclf.Scorer(model).predict(record, reasons=2)["reasons"]
        name = top.reason_1[row]
        assert first == {
            "column": name,
            "value": record[name],
            "part": pytest.approx(top.part_1[row], abs=1e-5),
        }


@pytest.mark.parametrize("top", [None, 2])
def test_an_unreadable_row_is_left_blank(top, train, explained, tmp_path):
    model = train(draw(1000, 7)[0][["click", "site", "price"]])
    (path := tmp_path / "bad.csv").write_text("site,price\ns1,2\ns1,2,3\nnew,inf\ns2,\n")
    table = explained(model, path, top=top, reading=streamclf.Reading(skip_bad_rows=True))
    assert table.loc[1].isna().all() and table.probability.isna().tolist() == [False, True, False, False]
    assert np.isfinite(table.drop(index=1).select_dtypes("number").filter(regex="^(?!value)")).all(axis=None)
