import re

import numpy as np
import pytest

import streamclf
from streamclf import Reading, Spec, StreamclfError

SMALL = {"linear": {}, "forest": {"trees": 5}, "ensemble": {"trees": 5, "crosses": 0}}


def test_an_update_learns_and_leaves_the_previous_model_alone(kind, train, clicks, write, saved, gain):
    first = train(clicks(200), kind, SMALL.get(kind))
    before, more = saved(first), write(clicks(8000, seed=1))
    second = streamclf.train(more, previous=first)
    assert saved(first) == before
    assert gain(second) > gain(first)
    assert (second.training["rows"], second.training["updates"]) == (8200, 1)
    assert gain(streamclf.train(more, previous=first, in_place=True, force=True)) == gain(second)
    assert saved(first) != before or kind == "ensemble"  # Its folds learn on copies.


def test_batches_of_one_class_or_one_row(kind, train, clicks, write):
    rows = clicks(400)
    model = train(rows[rows.click == 0], kind, SMALL.get(kind), classes=["0", "1"])
    for batch in rows[rows.click == 1], rows[:1], rows[1:4]:
        model = streamclf.train(write(batch), previous=model)
    assert model.training["rows"] == 404
    with pytest.raises(StreamclfError, match="label '7' is not one of the classes"):
        streamclf.train(write(rows.assign(click=7)), previous=model)


@pytest.mark.parametrize(
    "change",
    [{"parameters": {"bits": 12}}, {"model": "forest"}, {"spec": Spec(drop="site")}, {"classes": "ab"}],
)
def test_what_is_built_in_cannot_change(change, train, clicks, write):
    with pytest.raises(StreamclfError, match="cannot apply"):
        streamclf.train(write(clicks(100, seed=1)), previous=train(clicks(100)), **change)


def test_old_forests_retire_but_not_for_a_slight_batch(train, clicks, write):
    model = train(clicks(1000), "forest", {"trees": 4})
    old = model.streamed.bags["forest"].members
    model = streamclf.train(write(clicks(1000, seed=1)), parameters={"tree_budget": 6}, previous=model)
    members = model.streamed.bags["forest"].members
    assert len(members) == 6
    assert members[0] is old[2]
    assert (
        streamclf.train(write(clicks(5, seed=2)), previous=model).streamed.bags["forest"]
        is model.streamed.bags["forest"]
    )


def test_an_update_goes_on_from_the_earlier_trees(train, clicks):
    model = train(clicks(500), "ensemble", {"crosses": 0, "members": "linear,forest"})
    updated = streamclf.train(clicks(10_000, seed=1), previous=model)
    old, new = (own.streamed.bags["forest"].members for own in (model, updated))
    assert len(new) == len(old) and sum(map(len, new)) > sum(map(len, old))
    assert all(any(np.array_equal(own.nodes[: len(was.nodes)], was.nodes) for own in new) for was in old)


def test_files_are_known_by_their_content(train, clicks, write):
    path = write(clicks(500))
    model, copy = train(path), write(clicks(500))
    assert streamclf.train(copy, previous=model) is model
    write(clicks(300, seed=1)).replace(path)
    assert streamclf.train([copy, path], previous=model).training["rows"] == 800


def test_an_overlap_in_time_is_refused_with_both_ways_out(train, clicks, write):
    log = clicks(1000, hours=10)
    model, overlapping = train(log[:550], roles={"time": "time"}), write(log[300:])
    assert streamclf.train(write(log[550:]), previous=model).training["rows"] == 1000
    with pytest.raises(StreamclfError, match="--allow-overlap") as refusal:
        streamclf.train(overlapping, previous=model)
    later = Reading(since=re.search(r"--since (\S+)", str(refusal.value))[1])
    updated = streamclf.train(overlapping, previous=model, reading=later)
    assert updated.training["rows"] == 550 + 400
    assert streamclf.train(overlapping, previous=updated, reading=later) is updated
    assert streamclf.train(overlapping, previous=model, allow_overlap=True).training["rows"] == 550 + 700


@pytest.mark.parametrize(("half_life", "keep"), [("1d", 1 / 8), ("2000", 1 / 2), (None, 1)])
def test_evidence_fades_across_the_gap_between_updates(half_life, keep, train, clicks, write):
    day = clicks(2000, hours=24)
    model = train(day, "forest", {"trees": 1, "half_life": half_life}, {"time": "time"})
    [before] = model.streamed.learners.statistics.total
    model = streamclf.train(write(day.assign(time=day.time + 3 * 86_400)), previous=model, force=True)
    assert model.streamed.learners.statistics.total == pytest.approx([before * keep + 2000])


def test_a_half_life_follows_a_change_within_one_input(many_blocks, train, clicks, write):
    log, fresh = clicks(60_000, hours=60), write(clicks(5000, seed=1, hours=1))
    log.loc[:40_000, "click"] = 1 - log.click
    steady, fading = (
        streamclf.evaluate(
            train(log, "linear", {"half_life": half_life, "rate": 0.02}, {"time": "time"}), fresh
        )["log_loss"]
        for half_life in (None, "3h")
    )
    assert fading < steady - 0.02


@pytest.mark.parametrize(("half_life", "why"), [("3", "number of rows"), ("0d", "unit"), ("3d", "--time")])
def test_a_senseless_half_life_is_refused(half_life, why, train, clicks):
    with pytest.raises(StreamclfError, match=why):
        train(clicks(100), parameters={"half_life": half_life})
