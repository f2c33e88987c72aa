import numpy as np
import pytest

import streamclf

ROWS = 30_000
TIMED = {"time": "time", "id": "id"}


def table(model):
    return {row["model"]: row for row in model.describe()["holdout"]["table"]}


def held_out_rows(model):
    holdout = model.describe()["holdout"]
    return holdout["blend_rows"] + holdout["table_rows"]


def test_the_table_foretells_the_loss_on_fresh_rows(clicks, write, train):
    model = train(clicks(ROWS), "ensemble", {"holdout": 0.4})
    fresh, holdout = streamclf.evaluate(model, write(clicks(20_000, seed=1))), model.describe()["holdout"]
    assert {"constant", "linear", "forest", "ensemble"} <= table(model).keys()
    assert table(model)["ensemble"]["log_loss"] == pytest.approx(fresh["log_loss"], abs=0.02)
    assert table(model)["constant"]["log_loss"] == pytest.approx(fresh["baseline_log_loss"], abs=0.02)
    assert min(holdout["blend_rows"], holdout["table_rows"]) > 5000


@pytest.mark.parametrize("hours", [0, 1, 3, 1000])
def test_the_share_asked_for_is_held_out_even_within_a_timestamp(hours, any_blocks, clicks, train):
    model = train(clicks(ROWS, hours=hours), "linear", {"holdout": 0.2}, TIMED if hours else {})
    assert held_out_rows(model) == pytest.approx(0.2 * ROWS, rel=0.08)


def test_the_hold_out_is_bounded(many_blocks, clicks, train, sized):
    with sized(holdout=2000):
        assert held_out_rows(train(clicks(ROWS), "linear", {"holdout": 0.5})) == pytest.approx(2000, rel=0.08)


@pytest.mark.parametrize("shuffle", [False, True], ids=["in time order", "shuffled"])
def test_the_latest_rows_are_scored_first_and_learned_afterwards(
    kind, shuffle, any_blocks, clicks, write, train
):
    """Only the latest rows have new sites, which give their labels away to a model that has learned them."""
    frame = clicks(ROWS, hours=20)
    frame["click"] = np.random.default_rng(1).integers(2, size=ROWS)
    latest = frame.id >= 0.9 * ROWS
    frame["site"] = frame.site.mask(latest, "new" + frame.click.astype(str))
    model = train(frame.sample(frac=1, random_state=0) if shuffle else frame, kind, {"holdout": 0.15}, TIMED)
    assert all(row["auc"] < 0.56 for row in table(model).values())
    if kind != "forest":  # Trees are not grown again, and these have had no reason to trust a site's rate.
        assert streamclf.evaluate(model, write(frame[latest]))["auc"] > 0.95


def test_with_a_declared_time_only_the_latest_rows_are_held_out(any_blocks, clicks, train):
    frame = clicks(ROWS, hours=20)
    frame["click"] = ((frame.id % 4 == 0) | (frame.id >= 0.85 * ROWS)).astype(int)
    constant = table(train(frame, roles=TIMED))["constant"]
    assert constant["auc"] is None
    assert constant["predicted_over_observed"] == pytest.approx(
        frame.click[: int(0.9 * ROWS)].mean(), abs=0.01
    )


def test_the_hold_out_is_the_latest_rows_that_have_labels(any_blocks, clicks, train):
    """In a fresh log, the outcomes of the last hours are not known yet."""
    frame = clicks(ROWS, hours=20).astype({"click": str})
    frame.loc[0.85 * ROWS :, "click"] = ""
    assert held_out_rows(train(frame, "ensemble", roles=TIMED)) > 0.05 * ROWS


def test_no_pass_learns_a_held_out_row(any_blocks, clicks, write, train):
    frame = clicks(ROWS).assign(click=np.random.default_rng(1).integers(2, size=ROWS))
    path = write(frame)
    model = train(path, "linear", {"passes": 3, "rate": 1, "bits": 20}, {"categorical": "id"})
    assert table(model)["linear"]["auc"] == pytest.approx(0.5, abs=0.04)
    # Its member has learned every row by heart, and so the model does not trust it.
    assert table(model)["linear"]["log_loss"] == pytest.approx(np.log(2), abs=0.01)
    model.streamed.blend = None
    assert streamclf.evaluate(model, path)["auc"] > 0.95


def test_a_late_drift_is_not_corrected_twice(kind, clicks, write, train):
    """The blend makes up for a drift in the held-out rows, and then the online learners do so too."""

    def drifted(frame, rows):
        return frame.assign(click=frame.click | (rows & (frame.id % 5 == 0)))

    frame = clicks(ROWS, hours=20).assign(time=lambda f: f.time.min() + f.id // 10)
    model = train(drifted(frame, frame.id >= 0.9 * ROWS), kind, roles=TIMED)
    later = drifted(clicks(10_000, seed=1).assign(time=frame.time.max()), True)
    assert streamclf.evaluate(model, write(later))["predicted_over_observed"] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("seed", range(4))
def test_the_last_rows_do_not_set_the_level(seed, clicks, write, train):
    frame = clicks(40_000, seed=seed)
    model = train(frame, "linear", {"rate": 1})
    assert streamclf.evaluate(model, write(frame))["predicted_over_observed"] == pytest.approx(1, abs=0.025)
