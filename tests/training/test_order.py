"""The order of a file's rows cannot wreck a model."""

import numpy as np
import pyarrow.csv
import pytest

import streamclf
from streamclf.synth import write_log
from streamclf.training.plan import Sizes

ROWS = 60_000
TIMED = {"time": "time"}


def loss(model, path):
    return streamclf.evaluate(model, path)["log_loss"]


def test_a_sorted_file_scores_like_the_shuffled_one(kind, any_blocks, clicks, write, train):
    frame, test = clicks(ROWS), write(clicks(10_000, seed=1))
    shuffled = loss(train(frame, kind), test)
    for column, suffix in [("click", ".csv"), ("click", ".csv.gz"), ("site", ".csv")]:
        model = train(write(frame.sort_values(column, kind="stable"), suffix), kind, roles={"id": "id"})
        assert loss(model, test) < 1.01 * shuffled, (column, suffix)


@pytest.mark.parametrize("hours", [3, 40], ids=["hours longer than blocks", "hours shorter than blocks"])
def test_rows_of_one_timestamp_are_mixed(kind, hours, many_blocks, clicks, write, train):
    frame, test = clicks(ROWS, hours=hours), write(clicks(10_000, seed=1, hours=hours))
    shuffled = loss(train(frame, kind, roles=TIMED), test)
    for columns in (["time", "click"], ["click", "time"]):
        model = train(frame.sort_values(columns), kind, roles=TIMED | {"id": "id"})
        assert loss(model, test) < 1.01 * shuffled, columns


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_time_sets_the_order_of_learning_unless_it_is_turned_off(step, any_blocks, clicks, train, predicted):
    frame = clicks(ROWS)
    frame["time"] = 1_700_006_400 + frame.id * 3600 // ROWS  # All in one hour, so the clock is no feature.
    frame["click"] = (frame.id >= ROWS // 2).astype(int)
    declared, inferred, untimed = (
        predicted(
            train(frame[::step], "linear", {"rate": 0.1}, {"id": "id"} | roles), frame[:500]
        ).probability
        for roles in (TIMED, {}, {"time": "none"})
    )
    assert declared.mean() > 0.9
    assert inferred.equals(declared)
    assert untimed.mean() < 0.1  # The time is now a date like any other, and these rows are early.


def test_a_full_size_sorted_log_scores_like_the_shuffled_one(tmp_path):
    write_log(tmp_path / "log.csv", rows=600_000)
    write_log(tmp_path / "test.csv", rows=30_000, draw=1)
    columns = ["click", "hour", "site_id", "app_id", "device_model", "C14", "banner_pos"]
    table = pyarrow.csv.read_csv(
        tmp_path / "log.csv", convert_options=pyarrow.csv.ConvertOptions(include_columns=columns)
    )
    assert len(table) > Sizes.whole

    def loss_after(rows, **roles):
        pyarrow.csv.write_csv(rows, tmp_path / "ordered.csv")
        spec = streamclf.Spec(label="click", time_format="YYMMDDHH", **roles)
        report = streamclf.evaluate(streamclf.train(tmp_path / "ordered.csv", spec), tmp_path / "test.csv")
        assert report["normalized_entropy"] < 0.97
        return report["log_loss"]

    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    assert loss_after(table.sort_by("click")) < 1.01 * loss_after(shuffled)
    by_hour_and_click = table.sort_by([("hour", "ascending"), ("click", "ascending")])
    assert loss_after(by_hour_and_click, time="hour") < 1.01 * loss_after(table, time="hour")
