"""Merging and restoring the states of the factorisation machine and the network."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from streamclf.errors import StreamclfError
from streamclf.models.ensemble import ONLINE_LEARNERS, EnsembleParameters
from streamclf.models.online import changes

FEATURES = SimpleNamespace(fields=3, numbers=2)
both = pytest.mark.parametrize("name", ["fm", "network"])


def start(name, block):
    return ONLINE_LEARNERS[name].start(EnsembleParameters(bits=12), block)


def learn_as_shards(learner, blocks):
    shards = [deepcopy(learner) for _ in blocks]
    for shard, block in zip(shards, blocks, strict=True):
        shard.learn(block)
    learner.merge([changes(learner, shard) for shard in shards])


@both
@pytest.mark.parametrize("copies", [1, 3])
def test_shards_that_agree_merge_to_what_each_learned(make_block, name, copies):
    block = make_block(500)
    merged, alone = start(name, block), start(name, block)
    learn_as_shards(merged, [block] * copies)
    alone.learn(block)
    np.testing.assert_allclose(merged.predict(block), alone.predict(block), atol=1e-4)


@both
def test_a_slot_that_one_shard_saw_keeps_all_its_step(make_block, name):
    block, other = make_block(500), make_block(500, seed=1)
    other.tokens[:] += 128 << 24
    merged, alone = start(name, block), start(name, block)
    learn_as_shards(merged, [block, other])
    alone.learn(block)
    slots = np.unique(block.tokens >> (33 - len(alone.table).bit_length()))
    np.testing.assert_allclose(merged.table[slots], alone.table[slots], atol=1e-6)


@both
def test_four_shards_come_near_one(make_block, name):
    block, test = make_block(64_000), make_block(5000, seed=1)
    merged, alone = start(name, block), start(name, block)
    alone.learn(block)
    for first in range(0, len(block), 2000):
        learn_as_shards(merged, [block[first + shard : first + 2000 : 4] for shard in range(4)])
    sharded, single = (log_loss(test.y, expit(learner.predict(test))) for learner in (merged, alone))
    assert sharded < 1.01 * single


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
