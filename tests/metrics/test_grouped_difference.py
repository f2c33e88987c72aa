import numpy as np
import pytest

from streamclf.metrics import PairedDifference


def test_copies_within_a_group_do_not_narrow_the_interval():
    difference, group = np.random.default_rng(0).normal(size=300), np.arange(1, 301, dtype=np.uint32)
    once = PairedDifference.of(difference, None, group)
    expected = pytest.approx(PairedDifference.of(difference).report())
    assert (once + once + once).report() == expected
    assert PairedDifference.of(difference, None, 0 * group).report() == expected
