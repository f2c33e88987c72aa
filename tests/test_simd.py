import numba
import numpy as np
import pytest

from streamclf.simd import (
    LANES,
    clip,
    count_at_most,
    gather_pairs,
    load,
    scatter_pairs,
    splat,
    sqrt,
    store,
    total,
)


@numba.njit(boundscheck=True)
def mix(source, at, target, to):
    lanes = load(source, at)
    store(target, to, (lanes * lanes - splat(2)) * 0.5 + lanes - 3)
    return total(lanes)


@pytest.mark.parametrize(("at", "to"), [(0, 0), (3, 5), (12, 12)])
def test_lanes_agree_with_numpy_at_any_alignment(at, to):
    source = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    target, expected = np.zeros((2, 20), np.float32)
    lanes = source.ravel()[at : at + LANES]
    expected[to : to + LANES] = (lanes**2 - 2) / 2 + lanes - 3
    assert mix(source, at, target, to) == pytest.approx(lanes.sum(), abs=1e-5)
    np.testing.assert_allclose(target, expected, atol=1e-5)


@pytest.mark.parametrize(("at", "to"), [(-1, 0), (13, 0), (0, -1), (0, 13)])
def test_every_lane_is_checked_when_bounds_are(at, to):
    memory = np.zeros((12, 5), np.float32)  # Room on both sides, should the check be missing.
    with pytest.raises(IndexError):
        mix(memory[1:5], at, memory[6:10].ravel(), to)


@numba.njit(boundscheck=True)
def rework(table, slots, at):
    first, second = gather_pairs(table, slots, at)
    scatter_pairs(table, slots, at, sqrt(second) / 2, clip(first, splat(4), splat(20)))
    return count_at_most(first, splat(6))


def test_pairs_are_gathered_and_scattered_as_numpy_indexes_them():
    table = np.arange(32, dtype=np.float32).reshape(16, 2)
    slots, expected = np.array([9, 15, 0, 3, 7, 1, 12, 2, 5], np.uint32), table.copy()
    first, second = table[slots[1:]].T
    expected[slots[1:]] = np.column_stack([np.sqrt(second) / 2, first.clip(4, 20)])
    assert rework(table, slots, 1) == np.count_nonzero(first <= 6)
    np.testing.assert_array_equal(table, expected)


@pytest.mark.parametrize(("slot", "at"), [(4, 0), (0, 1)])
def test_slots_are_checked_when_bounds_are(slot, at):
    with pytest.raises(IndexError):
        rework(np.zeros((8, 2), np.float32)[:4], np.full(16, slot, np.uint32)[:LANES], at)
