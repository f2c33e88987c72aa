"""The members that are grown on folds and on chunks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import streamclf
from streamclf import Model, Running


def waves(rows, seed=0, classes=2):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4)).round(3)
    scores = np.column_stack([3 * np.sin(2 * x[:, k] + x[:, k + 1]) for k in range(classes)])
    return pd.DataFrame(x, columns=list("abcd")).assign(
        click=(scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_numbers_are_learned_as_well_as_by_scikit_learn_and_alike_on_any_threads(
    classes, any_blocks, train, saved, tmp_path
):
    rows, fresh = waves(10_000, 0, classes), waves(5000, 1, classes)
    one, two = (
        train(rows, "ensemble", {"crosses": 0, "effort": "normal"}, running=Running(threads=n))
        for n in (1, 2)
    )
    assert saved(one) == saved(two)
    oracle = HistGradientBoostingClassifier(random_state=0).fit(rows[list("abcd")], rows.click)
    loss = streamclf.evaluate(Model.load(tmp_path / "saved.model"), fresh)["log_loss"]
    assert loss == streamclf.evaluate(one, fresh)["log_loss"]
    assert loss < 1.05 * log_loss(fresh.click, oracle.predict_proba(fresh[list("abcd")]))
    assert loss < 0.9 * one.training["holdout"]["table"][1]["log_loss"]  # The logistic member's.


def test_on_noise_the_held_out_rows_are_not_flattered(train):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.integers(900, size=3000) for name in "abc"}).assign(
        click=random.integers(2, size=3000)
    )
    table = train(rows, "ensemble", {"effort": "normal"}).training["holdout"]["table"]
    assert min(row["log_loss"] for row in table) > np.log(2) - 0.02


def test_more_effort_lowers_the_loss(train):
    low, normal = (train(waves(4000), "ensemble", {"effort": effort}) for effort in ("low", "normal"))
    assert list(low.streamed.bags) == ["forest"] != list(normal.streamed.bags)
    assert (
        streamclf.evaluate(normal, waves(5000, 1))["log_loss"]
        < streamclf.evaluate(low, waves(5000, 1))["log_loss"]
    )


def test_the_label_of_a_repeated_record_is_learned_from_all_its_columns(train):
    random = np.random.default_rng(0)
    records = pd.DataFrame({name: random.choice(list("klmnopqrs"), 2000) for name in "abcdef"}).assign(
        click=random.integers(2, size=2000)
    )
    rows = pd.concat([records, records.assign(click=1 - records.click)]).sample(frac=1, random_state=0)
    model = train(rows[:3500], "ensemble", {"effort": "low"})
    assert "(all columns)" in model.training["crosses"]
    assert streamclf.evaluate(model, rows[3500:])["log_loss"] < 0.5
