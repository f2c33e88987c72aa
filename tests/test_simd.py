import numba
import numpy as np
import pytest

from streamclf.simd import LANES, load, splat, store, total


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
