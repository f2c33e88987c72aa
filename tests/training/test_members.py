"""Choosing members and crosses, sampling negatives, and the lag."""

import numpy as np
import pytest

from streamclf import Model, StreamclfError
from streamclf.models.settings import FM_ROWS, GROWN, EnsembleParameters


@pytest.mark.parametrize("members", ["fm,network", "forest+fm", "linear, fm, network, forest"])
def test_the_named_members_are_blended_and_saved(members, clicks, train, gain, tmp_path):
    train(clicks(8000), "ensemble", {"members": members, "trees": 5}).save(tmp_path / "clicks.model")
    model = Model.load(tmp_path / "clicks.model")
    named = members.replace("+", ",").replace(" ", "").split(",")
    assert set(model.describe()["blend"]) == {"intercept", *named}
    assert gain(model) > 0.13


def test_the_factorisation_machine_joins_only_for_large_inputs():
    assert EnsembleParameters().settled(FM_ROWS, 2).member_names() == ("linear", *GROWN)
    assert EnsembleParameters().settled(FM_ROWS + 1, 2).member_names() == ("linear", "fm", *GROWN)
    assert EnsembleParameters(effort="low").settled(FM_ROWS + 1, 3).member_names() == ("linear", "forest")
    assert EnsembleParameters(members="linear").settled(FM_ROWS + 1, 2).member_names() == ("linear",)


def test_an_unknown_member_is_named():
    with pytest.raises(StreamclfError, match="Did you mean 'network'"):
        EnsembleParameters(members="linear,netwrok")


@pytest.mark.parametrize("parameters", [{}, {"cross": "SLOT : site,site:slot"}, {"crosses": 1}])
def test_a_cross_lets_the_logistic_model_learn_a_pair(parameters, clicks, train, predicted):
    frame = clicks(6000)
    frame["click"] = (frame.site.str[1:].astype(int) + frame.slot) % 2
    model = train(frame, "linear", parameters)
    right = np.mean((predicted(model, frame).probability > 0.5) == frame.click)
    assert model.describe()["crosses"] == ["site:slot"] * bool(parameters)
    assert right > 0.99 if parameters else right < 0.65


@pytest.mark.parametrize(
    ("cross", "message"),
    [
        ("sight:slot", "no feature 'sight'"),
        ("site:slto", "Did you mean 'slot'"),
        ("site:click", "no feature 'click'"),
        ("site", "two or three different"),
        ("site:site", "two or three different"),
        ("site:slot:price:other", "two or three different"),
    ],
)
def test_a_mistaken_cross_is_named(cross, message, clicks, train):
    with pytest.raises(StreamclfError, match=message):
        train(clicks(200).assign(other=["a", "b"] * 100), "linear", {"cross": cross})


def test_sampling_negatives_keeps_probabilities_true(kind, many_blocks, clicks, train, predicted):
    frame = clicks(80_000)
    sampled, whole = (
        predicted(train(frame, kind, {"negative_rate": rate}), frame[:20_000]).probability
        for rate in (0.2, 1)
    )
    assert sampled.mean() == pytest.approx(frame.click.mean(), rel=0.06)
    assert not sampled.equals(whole)


@pytest.mark.parametrize("roles", [{"time": "none"}, {}])
def test_the_lag_matters_only_in_a_timed_log(roles, clicks, train, predicted):
    frame = clicks(3000, hours=48)
    on, off = (predicted(train(frame, "forest", {"lag": lag}, roles), frame) for lag in (1, 0))
    assert on.equals(off) == bool(roles)
