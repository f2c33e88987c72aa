"""Generated logs resemble the real ones, and hold the effects that they claim to."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from streamclf.synth import SHAPES, write_log
from streamclf.synth.keyed_random import KeyedRandom
from streamclf.synth.world import Timetable, World

ROWS = 40_000


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    def generate(**arguments):
        path = tmp_path_factory.mktemp("log") / "log.parquet"
        write_log(path, rows=ROWS, truth_column=True, **arguments)
        return pd.read_parquet(path)

    return generate


@pytest.fixture(scope="module")
def avazu(generate):
    return generate()


def test_avazu_shares_and_order(avazu):
    assert avazu.click.mean() == pytest.approx(0.17, abs=0.01)
    assert (avazu.device_id == "a99f214a").mean() == pytest.approx(0.825, abs=0.01)
    assert avazu.id.is_unique
    assert avazu.hour.is_monotonic_increasing
    assert (avazu.hour.min(), avazu.hour.max(), avazu.hour.nunique()) == (14102100, 14103023, 240)


def test_a_row_is_on_a_site_or_in_an_app(avazu):
    assert ((avazu.site_id == "85f751fd") != (avazu.app_id == "ecad2386")).all()


@pytest.mark.parametrize(
    ("parent", "children"),
    [
        ("C14", ["C15", "C16", "C17"]),
        ("C17", ["C18", "C19", "C21"]),
        ("site_id", ["site_category"]),
        ("app_id", ["app_domain", "app_category"]),
    ],
)
def test_avazu_columns_determine_each_other(avazu, parent, children):
    assert (avazu.groupby(parent)[children].nunique() == 1).all(axis=None)
    assert (avazu[children].nunique() > 1).all()


def test_users_come_in_bursts(avazu):
    known = avazu[avazu.device_id != "a99f214a"]
    assert 0.05 < known.duplicated(["device_id", "hour"]).mean() < 0.2


def test_criteo_has_blanks_and_heavy_tails(generate):
    rows = generate(shape="criteo")
    assert rows.label.mean() == pytest.approx(0.256, abs=0.01)
    assert rows[["I2", "I12", "C1", "C22"]].isna().mean().tolist() == pytest.approx(
        [0, 0.77, 0, 0.76], abs=0.02
    )
    assert rows.I5.max() > 100 * rows.I5.median()


def test_labels_follow_the_true_probability(avazu):
    fifths = avazu.groupby(pd.qcut(avazu.true_probability, 5))
    np.testing.assert_allclose(fifths.click.mean(), fifths.true_probability.mean(), atol=0.015)


def test_other_draws_and_later_days_share_the_world_and_no_rows(avazu, generate):
    def site_rates(rows):
        return rows.groupby("site_id").true_probability.mean()

    frequent = avazu.site_id.value_counts().index[:30]
    tomorrow = generate(first_day=10, days=1)
    assert (tomorrow.hour // 100 == 141031).all()
    for other in (generate(draw=1), tomorrow):
        assert not other.id.isin(avazu.id).any()
        assert site_rates(other)[frequent].corr(site_rates(avazu)[frequent]) > 0.7
    assert generate(seed=1).site_id.isin(avazu.site_id).mean() < 0.4  # Only the placeholder is shared.


@pytest.mark.parametrize("name", SHAPES)
def test_each_effect_has_its_stated_strength(name):
    shape = SHAPES[name]
    traffic = Timetable(10_000, 0, shape.days, KeyedRandom("test")).traffic(0, 10_000)
    for effect, strength in shape.strengths.items():
        world = World(replace(shape, strengths={effect: strength}), seed=3)
        logits = logit(world.probability(world.columns(traffic), traffic))
        assert logits.std() == pytest.approx(strength, rel=0.1), effect
