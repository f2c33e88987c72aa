"""Copies are not graded on memory, and a weight that is a count counts like so many rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import streamclf
from tests.training.logs import SITES, Notes, day, fit, loss, outcomes


def customers(count, sizes, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3)).round(3)
    once = pd.DataFrame(x, columns=list("abc")).assign(y=outcomes(random, x[:, 0] + x[:, 1] * x[:, 2] - 1))
    rows = once.loc[once.index.repeat(sizes(random, count))]
    return rows.assign(visit=random.normal(size=len(rows)).round(3)).sample(frac=1, random_state=0)


def held_out_loss(model):
    return model.training["holdout"]["table"][-1]["log_loss"]


@pytest.mark.parametrize("sizes", [lambda *_: 4, lambda random, count: 1 + random.poisson(3, count)])
def test_several_rows_for_each_customer(sizes, any_blocks):
    rows, new, notes = customers(8000, sizes), customers(10_000, lambda *_: 1, seed=1), Notes()
    model = fit(rows, "ensemble", {"trees": 60, "tree_budget": 240, "holdout": 0.3}, notes)
    peer = HistGradientBoostingClassifier(early_stopping=False).fit(rows.drop(columns="y"), rows.y)
    assert any("copies" in note for note in notes)
    assert loss(model, new) < 1.01 * log_loss(new.y, peer.predict_proba(new.drop(columns="y")))
    assert held_out_loss(model) == pytest.approx(loss(model, new), abs=0.04)


def test_a_doubled_export(any_blocks):
    rows = (
        day(0, 20_000).drop(columns="ts").assign(user=np.random.default_rng(0).integers(10**6, size=20_000))
    )
    model = fit(pd.concat([rows, rows]), "ensemble", {"bits": 20, "holdout": 0.3}, categorical="user")
    assert held_out_loss(model) == pytest.approx(loss(model, day(1).assign(user=0)), abs=0.03)


@pytest.mark.parametrize("timed", [False, True])
def test_declared_groups_are_held_out_whole(timed):
    random, rows = np.random.default_rng(0), day(0, 20_000)
    user = random.integers(200, size=len(rows))
    rows = rows.assign(
        user=np.char.add("u", user.astype(str)), y=outcomes(random, random.normal(0, 3, 200)[user])
    )
    rows = rows if timed else rows.drop(columns="ts")
    assert held_out_loss(fit(rows)) < 0.5
    assert held_out_loss(fit(rows, group="user")) > 0.65


def counted_rows(rows, seed):
    random = np.random.default_rng(seed)
    site, ad = ((random.zipf(1.6, rows) - 1) % 100 for _ in range(2))
    return pd.DataFrame({"site": site, "ad": ad, "y": outcomes(random, SITES[site] + SITES[::-1][ad] - 2)})


@pytest.mark.parametrize("name", ["linear", "ensemble"])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_aggregated_rows_score_like_the_raw_ones(name, scale):
    raw, new = counted_rows(50_000, 0), counted_rows(30_000, 1)
    aggregated = (raw.value_counts() * scale).rename("n").reset_index()
    quick = {"effort": "low"} if name == "ensemble" else {}
    model = fit(aggregated, name, quick, weight="n")
    assert loss(model, new) == pytest.approx(loss(fit(raw, name, quick), new), rel=0.01)
    assert model.training["rows"] == len(aggregated)


def test_one_heavy_row_counts_like_its_copies():
    rows = day(0, 5000).drop(columns="ts").assign(w=1)
    heavy = pd.DataFrame({"site": ["rare"], "x": 0.0, "y": 1, "w": 1000})
    assert loss(fit(pd.concat([rows, heavy]), weight="w"), heavy) < 0.1


def test_no_model_is_worse_than_the_constant(kind):
    noise = day(0, 6000).assign(y=day(1, 6000).y, user=np.arange(6000) % 1500)
    wild = {
        "linear": {"rate": 20},
        "ensemble": {"rate": 20},
        "fm": {"vector_rate": 10},
        "network": {"adam_rate": 0.5},
    }
    model = fit(
        noise.drop(columns="ts"), kind, {"holdout": 0.4} | wild.get(kind, {"leaf_size": 1, "trees": 1})
    )
    assert (
        streamclf.evaluate(model, day(2).assign(y=day(3).y, user=np.arange(10_000) % 1500))[
            "normalized_entropy"
        ]
        < 1.02
    )
