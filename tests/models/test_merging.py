"""Shards against one learner that saw the same rows."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from streamclf.models.ensemble import ONLINE_MEMBERS
from streamclf.models.replicas import caught_up, changes, excerpt, slots_of
from streamclf.models.settings import EnsembleParameters, LinearParameters
from streamclf.models.statistics import Statistics
from streamclf.simd import LANES

LEARNERS = ONLINE_MEMBERS | {"statistics": Statistics}
members = pytest.mark.parametrize("name", ["linear", "fm", "network"])


def start(name, block, **parameters):
    return LEARNERS[name].start(EnsembleParameters.of({"bits": 12, **parameters}), block)


def learn_as_shards(learner, blocks):
    shards = [deepcopy(learner) for _ in blocks]
    for shard, block in zip(shards, blocks, strict=True):
        shard.learn(block)
    used = [slots_of(learner.table, [block]) for block in blocks]
    moves = [changes(shard, own, learner.table[own]) for shard, own in zip(shards, used, strict=True)]
    learner.merge(moves)
    news = excerpt(learner, np.unique(np.concatenate([slots for slots, _ in moves])))
    np.testing.assert_equal(caught_up(shards[0], *news).arrays(), learner.arrays())


def learn_in_rounds(learner, block, shards, rows):
    for first in range(0, len(block), rows):
        learn_as_shards(learner, [block[first + shard : first + rows : shards] for shard in range(shards)])


def loss(learner, block):
    return log_loss(block.y, expit(learner.predict(block)))


@pytest.mark.parametrize("name", ["linear", "fm", "network", "statistics"])
def test_a_slot_that_one_shard_saw_keeps_all_its_step(make_block, name):
    block, other = make_block(500), make_block(500, seed=1)
    other.tokens[:] += 128 << 24
    merged = start(name, block)
    merged.learn(block[:10])
    alone = deepcopy(merged)
    learn_as_shards(merged, [other, block, block[:0], other])
    alone.learn(block)
    slots = np.unique(block.tokens >> (33 - len(alone.table).bit_length()))
    np.testing.assert_allclose(merged.table[slots], alone.table[slots], rtol=1e-5, atol=1e-5)


def test_counts_add(make_block):
    block = make_block(900)
    merged, alone = start("statistics", block), start("statistics", block)
    learn_in_rounds(merged, block, 3, 300)
    alone.learn(block)
    np.testing.assert_equal(merged.arrays(), alone.arrays())


@pytest.mark.parametrize("name", ["linear", "fm"])
def test_small_moves_add_up_and_a_vector_starts_only_once(make_block, name):
    block = make_block(400)
    merged, alone = start(name, block), start(name, block)
    block.weight[:] = 1e-3
    learn_in_rounds(merged, block, 8, 400)
    alone.learn(block)
    moves = [
        learner.predict(block) - start(name, make_block(400)).predict(block) for learner in (merged, alone)
    ]
    np.testing.assert_allclose(*moves, atol=0.02 * np.abs(moves[1]).max())
    np.testing.assert_allclose(merged.table[:, LANES:], alone.table[:, LANES:], atol=1e-4)


@members
def test_four_shards_come_near_one(make_block, name):
    block, test = make_block(64_000), make_block(5000, seed=1)
    merged, alone = start(name, block), start(name, block)
    alone.learn(block)
    learn_in_rounds(merged, block, 4, 2000)
    assert loss(merged, test) < 1.01 * loss(alone, test)


@pytest.mark.parametrize("name", ["linear", "fm"])
def test_many_shards_do_not_overshoot_where_many_columns_say_the_same(make_block, name):
    def repeated(block):
        return replace(
            block, tokens=block.tokens[:, :1] % (2 << 24) + (np.arange(100, dtype=np.uint32) << 25)
        )

    block, test = repeated(make_block(32_000)), repeated(make_block(3000, seed=1))
    merged, alone = start(name, block), start(name, block)
    alone.learn(block)
    merged.learn(block[:12_800])
    learn_in_rounds(merged, block[12_800:], 32, 3200)
    assert loss(merged, test) < 1.02 * loss(alone, test)


def test_an_l1_penalty_keeps_the_same_weights_at_zero(make_block):
    block = make_block(32_000)
    merged = start("linear", block)
    merged.penalise(LinearParameters(C=0.005, penalty="l1"), block.weight.sum())
    alone = deepcopy(merged)
    alone.learn(block)
    learn_in_rounds(merged, block, 4, 2000)
    weights = [learner.token_weights(np.unique(block.tokens)) for learner in (merged, alone)]
    assert np.count_nonzero(weights[1]) == 16
    np.testing.assert_array_equal(*np.sign(weights))
    np.testing.assert_allclose(*weights, atol=0.1)
