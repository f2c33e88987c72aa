import numpy as np

from streamclf.features.block import Block
from streamclf.features.items import Items, offsets_of
from streamclf.models.pooling import pool_items


def test_a_row_is_pooled_before_it_is_counted():
    good, bad = 1 << 30, 1 << 31
    rows = [[good]] * 30 + [[bad, bad]] * 30 + [[good, bad], []]
    tokens, y = np.concatenate(rows).astype(np.uint32), np.repeat(np.float32([1, 0]), [30, 32])
    values, parts = np.ones(len(tokens), np.float32), np.zeros(len(tokens), np.uint16)
    items, nothing = Items(offsets_of(np.array([*map(len, rows)])), tokens, values, parts), np.empty((62, 0))
    block = Block(nothing, nothing, nothing, y, np.ones(62, np.float32), 0, None, items, 1, 1)
    table = np.zeros((4, 2), np.float32)
    rates, shares = pool_items(table, np.float32([0.25, 0.25]), 0.0, block, y, True)
    assert table.tolist() == [[0, 0], [1, 30], [61, 0], [0, 0]]
    assert rates[[0, 30, 61]].tolist() == [[128] * 3] * 3  # Unseen items, and none.
    mean, highest, lowest = rates[60]
    assert lowest < mean < highest and lowest < 128 < highest
    assert shares[61, 0] < shares[0, 0] < shares[30, 0]
