"""Restoring the states of the factorisation machine and the network."""

from types import SimpleNamespace

import numpy as np
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.itemmap import NO_ITEMS
from streamclf.models.ensemble import ONLINE_MEMBERS
from streamclf.models.settings import EnsembleParameters

FEATURES = SimpleNamespace(fields=3, token_fields=3, items=NO_ITEMS, numbers=2)


def start(name, block):
    return ONLINE_MEMBERS[name].start(EnsembleParameters(bits=12), block)


def with_value(index, value):
    return lambda array: np.where(np.arange(len(array)) == index, value, array)


@pytest.mark.parametrize(
    ("name", "array", "doctor"),
    [
        *((name, "table", lambda table: table[:-1]) for name in ("fm", "network")),
        *((name, "table", lambda table: table[:, :-8]) for name in ("fm", "network")),
        *((name, "settings", lambda settings: settings[:-1]) for name in ("fm", "network")),
        ("fm", "paired", with_value(0, 3)),
        ("fm", "paired", with_value(0, -1)),
        ("fm", "paired", lambda paired: paired[:-1]),
        ("fm", "strengths", lambda strengths: strengths[:1]),
        ("fm", "starts", lambda starts: starts[:-1]),
        ("fm", "starts", lambda starts: starts[:, :-1]),
        ("network", "layers", lambda layers: layers[:, :-1]),
        ("network", "shape", lambda shape: shape[:3]),
        *(("network", "shape", with_value(*change)) for change in [(0, 4), (1, 0), (1, 2**40), (2, 9)]),
        *(("network", "shape", with_value(*change)) for change in [(3, -32), (4, 24), (4, 2**62)]),
    ],
)
def test_doctored_arrays_are_refused(make_block, name, array, doctor):
    learner = start(name, make_block(100))
    arrays = learner.arrays()
    learner.restore(arrays, FEATURES)
    with pytest.raises(StreamclfError, match="damaged"):
        learner.restore(arrays | {array: doctor(arrays[array])}, FEATURES)
