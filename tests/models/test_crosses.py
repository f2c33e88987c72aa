import numpy as np
import pytest

from streamclf.features.block import Block
from streamclf.models.crosses import find_crosses, strongest_fields

ROWS = 20_000


def draw(levels, effect):
    """Rows whose logit is `effect(values, random)`."""
    random = np.random.default_rng(0)
    values = random.integers(levels, size=(ROWS, len(levels)))
    y = np.float32(random.logistic(size=ROWS) < effect(values, random))
    tokens = random.integers(2**32, size=(max(levels), len(levels)), dtype=np.uint32)
    nothing = np.empty((ROWS, 0), np.float32)
    return Block(np.take_along_axis(tokens, values, 0), nothing, nothing, y, np.ones(ROWS, np.float32))


def found(block, count=8, lag=0):
    alone, spread = (
        find_crosses(block, np.zeros(ROWS, np.float32), count, lag, threads) for threads in (1, 3)
    )
    assert alone == spread
    return alone


def parity(values, *fields):
    return values[:, fields].sum(axis=1) % 2 - 0.5


def test_planted_pairs_are_found_strongest_first():
    block = draw([6] * 6, lambda values, _: parity(values, 0, 5) + 2 * parity(values, 1, 3))
    assert found(block)[:2] == [(1, 3), (0, 5)]
    assert found(block, count=1) == [(1, 3)]


def test_a_triple_is_found_from_its_pair():
    block = draw([4] * 6, lambda values, _: parity(values, 1, 3) + 2 * parity(values, 1, 3, 4))
    assert found(block)[:2] == [(1, 3), (1, 3, 4)]


def test_noise_gives_no_cross_however_many_values_it_has():
    assert found(draw([2, 10, 100, 5000], lambda values, _: 0)) == []


def test_a_burst_counts_only_without_a_lag():
    def bursts(values, random):
        return random.normal(0, 1.5, (40, 6, 6))[np.arange(ROWS) // 500, values[:, 0], values[:, 1]]

    block = draw([6] * 4, lambda values, random: bursts(values, random) + parity(values, 2, 3))
    assert (0, 1) in found(block)
    assert found(block, lag=2000) == [(2, 3)]


@pytest.mark.parametrize(("count", "fields"), [(2, [1, 4]), (9, [0, 1, 3, 4])])
def test_the_strongest_fields_vary_and_tell_most(count, fields):
    block = draw([6, 6, 1, 6, 6], lambda values, _: parity(values, 1) + parity(values, 4))
    assert strongest_fields(block, 5, count) == fields
