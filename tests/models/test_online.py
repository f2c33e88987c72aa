"""What the online driver relies on, checked for every online learner."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from streamclf.models.ensemble import ONLINE_MEMBERS
from streamclf.models.settings import EnsembleParameters
from streamclf.models.statistics import Statistics

LEARNERS = ONLINE_MEMBERS | {"statistics": Statistics}


@pytest.fixture
def block(make_block):
    return make_block(300)


@pytest.fixture(params=LEARNERS)
def learner(request, block):
    """With batches of one row, the network too learns row by row. test_network.py has larger ones."""
    return LEARNERS[request.param].start(EnsembleParameters.of({"bits": 8, "batch_size": 1}), block)


def test_learning_returns_what_was_known_before_each_row(learner, block):
    together = deepcopy(learner).learn(block)
    for row in range(len(block)):
        np.testing.assert_array_equal(learner.predict(block[row : row + 1])[0], together[row])
        learner.learn(block[row : row + 1])


@pytest.mark.parametrize("row", [0, 150, 280])
def test_a_label_reaches_later_rows_but_never_its_own(learner, block, row):
    block.weight[row] = 5
    flipped = replace(block, y=np.where(np.arange(len(block)) == row, 1 - block.y, block.y))
    one, other = deepcopy(learner).learn(block), learner.learn(flipped)
    np.testing.assert_array_equal(one[: row + 1], other[: row + 1])
    assert np.any(one[row + 1 :] != other[row + 1 :])


def test_where_blocks_are_cut_does_not_matter(learner, block):
    whole = deepcopy(learner)
    whole.learn(block)
    for rows in (slice(0, 0), slice(0, 1), slice(1, 130), slice(130, None)):
        learner.learn(block[rows])
    np.testing.assert_equal(learner.arrays(), whole.arrays())


def test_neither_predicting_nor_weightless_rows_change_the_state(learner, block):
    learner.learn(block)
    before = deepcopy(learner.arrays())
    learner.predict(block)
    learner.learn(replace(block, weight=np.zeros_like(block.weight)))
    np.testing.assert_equal(learner.arrays(), before)
