import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import streamclf
from streamclf.cli.group import group

SPEC, SMALL, DAY = streamclf.Spec(label="click", id="id", time="time"), {"bits": 14}, 3000


@pytest.fixture(scope="module")
def log(clicks):
    return clicks(4 * DAY, hours=96)


def run(data, spec=SPEC, kind="linear", **options):
    return streamclf.backtest(data, spec, kind, SMALL, **options)


def column(result, key):
    return [period[key] for period in result["periods"]]


@pytest.mark.parametrize("kind", ["linear", "ensemble"])
def test_it_gives_what_daily_updates_give(log, write, kind):
    log = log[: 3 * DAY].assign(request=log.id // 10, live=np.clip(0.3 + 0.1 * log.price, 0.01, 0.99))
    spec = streamclf.Spec(label="click", id="id", time="time", drop=("request",))
    result = run(write(log), spec, kind, group="request", baseline_column="live")
    days = [write(log[start : start + DAY]) for start in range(0, 3 * DAY, DAY)]
    model = streamclf.train(days[0], spec.overridden_by(streamclf.Spec(drop=("live",))), kind, SMALL)
    assert column(result, "start") == ["2023-11-16T00:00:00", "2023-11-17T00:00:00"]
    for day, period in zip(days[1:], result["periods"], strict=True):
        wanted = streamclf.compare([model], day, group="request", baseline_column="live")["models"]
        for own, figures in zip((period, period["baseline"]), wanted, strict=True):
            for key in ("rows", "log_loss", "auc", "group_auc", "ndcg", "mrr"):
                assert own[key] == pytest.approx(figures[key], abs=1e-9)
        model = streamclf.train(day, previous=model)
    total, rate, rest = result["total"], log.click[:DAY].mean(), log.click[DAY : 2 * DAY].mean()
    assert total["log_loss"] == pytest.approx(np.mean(column(result, "log_loss")))
    assert total["against_baseline"]["high"] < 0
    constant = -rest * np.log(rate) - (1 - rest) * np.log(1 - rate)
    assert result["periods"][0]["constant_log_loss"] == pytest.approx(constant, abs=1e-4)


def test_an_unsorted_log_with_strays_needs_no_time_named(log, write, in_pieces):
    dated = log.assign(time=pd.to_datetime(log.time, unit="s").astype(str))
    strays = dated[:3].assign(time=["1970-01-02 00:00:00", None, dated.time[0]], click=["0", "0", None])
    mixed = pd.concat([dated.astype({"click": str}), strays]).sample(frac=1, random_state=0)
    result = run(in_pieces(write(mixed)), streamclf.Spec(label="click", id="id"))
    assert column(result, "rows") == [DAY] * 3
    assert (result["undated_rows"], result["blank_labels"]) == (2, 1)
    assert column(result, "log_loss") == pytest.approx(column(run(log), "log_loss"), rel=0.01)


def test_a_broken_period_is_scored_but_not_learned(log, write, tmp_path):
    broken = log.assign(click=log.click ^ (log.id // DAY == 1))
    result, without = run(broken), run(broken[broken.id // DAY != 1])
    assert column(result, "update") == ["refused", "learned", "learned"]
    assert column(result, "log_loss")[1:] == column(without, "log_loss")
    assert column(run(broken, force=True), "update") == ["learned"] * 3

    page = tmp_path / "page.html"
    words = ["backtest", str(write(broken)), "--label=click", "--model=linear", "--group=site", f"-o{page}"]
    printed = CliRunner().invoke(group, words, catch_exceptions=False).stdout
    for text in (printed, page.read_text()):
        assert "2023-11-16: the update was refused, as" in text
        assert "NDCG" in text
    assert page.read_text().count("<svg") == 7
    assert len(json.loads(CliRunner().invoke(group, [*words[:-1], "--json"]).stdout)["periods"]) == 3


def test_labels_that_have_not_arrived_are_not_learned(log):
    late = run(log.assign(click=log.click * (log.id < 3.75 * DAY)))
    assert column(late, "late_rows")[:2] == [0, 0]
    assert DAY / 4 <= late["periods"][-1]["late_rows"] < DAY / 2


def test_a_delay_scores_with_an_older_model(log):
    delayed = run(log, delay="1h")
    assert len(delayed["trained_only"]) == 2
    assert column(delayed, "log_loss")[0] == column(run(log[log.id // DAY != 1]), "log_loss")[0]


def test_periods_count_from_the_first_midnight_and_classes_may_be_many(log):
    result = run(log[DAY // 2 :].assign(click=log.click + (log.slot > 3)), every="36h")
    assert column(result, "start") == ["2023-11-16T12:00:00", "2023-11-18T00:00:00"]
    assert result["total"]["log_loss"] < result["total"]["constant_log_loss"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "1w"}, "no period is left to score"),
        ({"every": "daily"}, "such as 6h"),
        ({"every": "0d"}, "cannot be empty"),
        ({"baseline_column": "price"}, "not a probability"),
        ({"spec": streamclf.Spec(label="click", drop=("time",))}, "Name it with --time"),
        ({"model": "glm"}, "no updates to backtest"),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(streamclf.StreamclfError, match=message):
        streamclf.backtest(log, **{"spec": SPEC} | options)
