import pytest

import streamclf
from streamclf import StreamclfError

SMALL = {"linear": {}, "forest": {"trees": 5}, "ensemble": {"trees": 5, "crosses": 0}}


def test_an_update_learns_and_leaves_the_previous_model_alone(kind, train, clicks, write, saved, gain):
    first = train(clicks(200), kind, SMALL.get(kind))
    before, more = saved(first), write(clicks(8000, seed=1))
    second = streamclf.train(more, previous=first)
    assert saved(first) == before
    assert gain(second) > gain(first)
    assert (second.training["rows"], second.training["updates"]) == (8200, 1)
    assert saved(streamclf.train(more, previous=first, in_place=True)) == saved(second)
    assert saved(first) != before


def test_batches_of_one_class_or_one_row(kind, train, clicks, write):
    rows = clicks(400)
    model = train(rows[rows.click == 0], kind, SMALL.get(kind), classes=["0", "1"])
    for batch in rows[rows.click == 1], rows[:1], rows[1:4]:
        model = streamclf.train(write(batch), previous=model)
    assert model.training["rows"] == 404
    with pytest.raises(StreamclfError, match="label '7' is not one of the classes"):
        streamclf.train(write(rows.assign(click=7)), previous=model)
