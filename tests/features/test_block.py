from dataclasses import replace

import numpy as np
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.bins import LEVELS
from streamclf.features.block import FeatureMap
from streamclf.features.rows import Rows

ROWS = 3000
HAS_TOKEN = [False, True, True]


@pytest.fixture
def rows():
    """Three token columns over the same values; a fraction, a small integer and a large one."""
    random = np.random.default_rng(0)
    numbers = [random.normal(size=ROWS), random.integers(5, size=ROWS), random.integers(900, size=ROWS)]
    return Rows(
        tokens=random.integers(6, size=(ROWS, 3), dtype=np.uint32),
        numbers=np.column_stack(numbers).astype(np.float32),
        bad=np.zeros(ROWS, bool),
        weight=random.uniform(100, 300, ROWS).astype(np.float32),
    )


def distinct(*columns):
    return len(np.unique(np.column_stack(columns), axis=0))


def test_a_block_is_the_rows_in_the_order_asked_for(rows):
    features = FeatureMap.fit(rows, HAS_TOKEN).with_crosses([(0, 3)])
    order, y = np.random.default_rng(1).permutation(ROWS)[:500], np.arange(ROWS) % 2
    whole, block = features.transform(rows, y=y), features.transform(rows, order, y)
    for name in vars(block).keys() - {"crosses", "group", "items", "item_columns", "item_parts"}:
        np.testing.assert_array_equal(getattr(block, name), getattr(whole, name)[order], name)
    np.testing.assert_array_equal(block.tokens[:, :3], rows.tokens[order])
    np.testing.assert_array_equal(block.y, y[order])
    np.testing.assert_allclose(block.weight, rows.weight[order] / rows.weight.mean(), rtol=1e-5)


def test_a_number_gets_a_token_per_level_unless_its_few_values_are_tokens_already(rows):
    features = FeatureMap.fit(rows, HAS_TOKEN)
    block = features.transform(rows)
    assert features.levelled.tolist() == [0, 2]
    for field, number in [(3, 0), (4, 2)]:
        levels = features.bins.levels[number, block.bins[:, number]]
        assert distinct(block.tokens[:, field]) == distinct(block.tokens[:, field], levels) == LEVELS
    assert not np.intersect1d(block.tokens[:, 3], block.tokens[:, 4]).size


def test_a_cross_has_one_token_for_each_combination_and_shares_none(rows):
    crosses = [(0, 1), (0, 2), (0, 1, 2), (1, 3)]
    tokens = FeatureMap.fit(rows, HAS_TOKEN).with_crosses(crosses).transform(rows).tokens
    crossed = tokens[:, -len(crosses) :]
    for cross, token in zip(crosses, crossed.T, strict=True):
        assert distinct(token) == distinct(tokens[:, cross]) == distinct(token, tokens[:, cross])
    assert len(np.unique(crossed)) == sum(map(distinct, crossed.T))


def test_crosses_spread_over_the_top_bits_that_pick_a_slot(rows):
    pairs = replace(rows, tokens=np.column_stack([*divmod(np.arange(ROWS, dtype=np.uint32), 50)] * 2))
    tokens = FeatureMap.fit(pairs, HAS_TOKEN).with_crosses([(0, 1)]).transform(pairs).tokens
    np.testing.assert_allclose(np.bincount(tokens[:, -1] >> 29), ROWS / 8, rtol=0.2)


def test_a_sample_of_zero_weights_leaves_later_weights_as_they_are(rows):
    features = FeatureMap.fit(replace(rows, weight=np.zeros(ROWS, np.float32)), HAS_TOKEN)
    np.testing.assert_array_equal(features.transform(rows, y=np.ones(ROWS)).weight, rows.weight)


def test_a_restored_map_gives_the_same_block(rows):
    features, y = FeatureMap.fit(rows, HAS_TOKEN).with_crosses([(0, 4)]), np.ones(ROWS)
    restored = FeatureMap.restore(features.arrays(), columns=3, numbers=3)
    np.testing.assert_equal(vars(restored.transform(rows, y=y)), vars(features.transform(rows, y=y)))


@pytest.mark.parametrize(
    ("name", "value"), [("levelled", [3]), ("levelled", [-1]), ("crosses", [[0, 5, -1]])]
)
def test_a_stored_map_cannot_name_a_column_that_is_not_there(rows, name, value):
    arrays = FeatureMap.fit(rows, HAS_TOKEN).arrays() | {name: np.array(value, np.int64)}
    with pytest.raises(StreamclfError, match="damaged"):
        FeatureMap.restore(arrays, columns=3, numbers=3)


def test_joined_rows_keep_their_order_and_every_label_name(rows):
    first = replace(rows.take(np.arange(10)), label_names={1: "no"})
    second = replace(rows.take(np.arange(10, ROWS)), label_names={2: "yes"})
    joined = Rows.join([first, second])
    np.testing.assert_equal(joined.arrays, rows.arrays)
    assert joined.label_names == {1: "no", 2: "yes"}
