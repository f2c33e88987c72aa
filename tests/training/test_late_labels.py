"""The newest labels are the least complete, and a few rows must not set the mean prediction."""

import numpy as np
import pandas as pd
import pytest

from streamclf import StreamclfError
from tests.training.logs import Notes, calibration, day, days, fit, loss, update


def feed_down(rows, share=0.0):
    last = rows.ts > rows.ts.max() - pd.Timedelta(hours=4)
    return rows.assign(y=rows.y * (~last | (np.random.default_rng(0).random(len(rows)) < share)))


def delayed(rows):
    hours = (rows.ts.max() - rows.ts).dt.total_seconds() / 3600
    return rows.assign(y=rows.y * (np.random.default_rng(0).exponential(2, len(rows)) < hours))


@pytest.fixture(scope="module")
def week():
    return fit(days(8), "ensemble")


@pytest.mark.parametrize("spoil", [feed_down, delayed, lambda rows: feed_down(rows, 0.3)])
def test_incomplete_hours_are_left_out_and_learned_later(spoil, week):
    notes, whole = Notes(), day(8, 30_000)
    model = update(week, spoil(whole), observer=notes)
    assert calibration(model, day(9, 100_000)) == pytest.approx(1, abs=0.05)
    left_out = model.training["update"]["late_rows"]
    assert 4000 < left_out < 16_000
    assert any(f"Left out the {left_out:,} rows" in note for note in notes)
    assert update(update(model, day(9)), whole).training["rows"] == 80_000 + 30_000 + 10_000


@pytest.mark.parametrize("spoil", [feed_down, delayed])
def test_a_retraining_leaves_them_out_too(spoil, any_blocks):
    model = fit(spoil(days(6, 20_000)))
    assert model.training["late_rows"] > 3000
    assert calibration(model, day(6, 100_000)) == pytest.approx(1, abs=0.06)


def test_a_quiet_night_is_not_a_delay():
    rows = days(6, 20_000)
    rows["y"] *= (rows.ts.dt.hour < 20) | (np.random.default_rng(0).random(len(rows)) < 0.3)
    assert fit(rows).training["rows"] == len(rows)


@pytest.mark.parametrize("intercept", [-2.3, -1])
def test_a_change_over_a_whole_day_is_followed(intercept, week):
    model = update(week, day(8, 30_000, intercept))
    assert model.training["update"]["rows"] == 30_000
    assert calibration(model, day(9, 100_000, intercept)) == pytest.approx(1, abs=0.08)


def test_an_hour_that_is_all_incomplete_is_refused(week):
    hour = day(8, 60_000)[:2500]
    with pytest.raises(StreamclfError, match="all of its rows have far fewer positives"):
        update(week, hour.assign(y=0))
    assert update(week, hour.assign(y=0), force=True).training["update"]["rows"] == 2500


def test_small_daily_updates_stay_calibrated():
    model, ratios = fit(day(0, 2000, -2.5), "ensemble"), []
    for number in range(1, 25):
        model = update(model, day(number, 2000, -2.5))
        if number > 7 and number % 4 == 0:
            ratios.append(calibration(model, day(number + 1, 50_000, -2.5)))
    assert ratios == pytest.approx([1] * 5, abs=0.1)


def test_an_unseen_weekday_changes_nothing(kind):
    model, rows = fit(day(0, 20_000, -3), kind, {"bits": 20}), day(1, 5000, -3)
    monday = rows.assign(ts=rows.ts - pd.Timedelta(days=1))
    assert calibration(model, rows) == pytest.approx(calibration(model, monday), rel=0.01)


def test_a_weekly_pattern_is_learned():
    def drawn(number, rows):
        return day(number, rows, -1.5 - 0.6 * (number % 7 > 4))

    model = fit(pd.concat([drawn(number, 15_000) for number in range(21)]), "ensemble")
    assert [calibration(model, drawn(n, 50_000)) for n in (21, 26)] == pytest.approx([1, 1], abs=0.1)


def test_one_row_from_the_future_changes_nothing():
    model, rows = fit(day(0), parameters={"half_life": "7d"}), day(1, 3000)
    spoilt = update(model, rows.assign(ts=rows.ts.mask(rows.index == 5, pd.Timestamp("2099-01-01"))))
    assert spoilt.describe()["seen"]["to"].startswith("2025-03-04")
    assert loss(update(spoilt, day(2)), day(3)) == pytest.approx(
        loss(update(update(model, rows), day(2)), day(3)), rel=0.002
    )


def test_a_large_log_is_learned_in_time_order_however_it_is_sorted(many_blocks):
    rows, test = days(10), day(10)
    rows["y"] = rows.y.mask((rows.ts < "2025-03-10") & (rows.x > 0), 0)
    ordered, by_site = fit(rows), fit(rows.sort_values("x"), time="ts")
    assert loss(by_site, test) == pytest.approx(loss(ordered, test), rel=0.01)
    assert loss(fit(rows, time="none", drop="ts"), test) > 1.1 * loss(ordered, test)
