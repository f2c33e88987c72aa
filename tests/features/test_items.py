import numpy as np
import pytest

from streamclf.features.items import Items, offsets_of
from streamclf.features.rows import Rows
from streamclf.models.fingerprints import hash_rows
from streamclf.running.spill import Spill, read_spilled, write_spilled


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    items = Items.allocate(offsets_of(random.integers(4, size=40)))
    for array in items.arrays[1:]:
        array[:] = random.integers(1000, size=len(array))
    return Rows(np.zeros((40, 1), np.uint32), np.zeros((40, 0), np.float32), np.zeros(40, bool), items=items)


def listed(rows):
    items = list(zip(*(array.tolist() for array in rows.items.arrays[1:]), strict=True))
    return [items[rows.items.offsets[row] : rows.items.offsets[row + 1]] for row in range(len(rows))]


def test_items_stay_with_their_rows(rows):
    order = np.random.default_rng(1).integers(40, size=60)
    joined = Rows.join([rows.take(order[:25]), rows.take(order[:0]), rows.take(order[25:])])
    assert listed(Rows.restore(joined.all_arrays, {})) == [listed(rows)[row] for row in order]
    assert hash_rows(joined).tolist() == hash_rows(rows)[order].tolist()
    assert len(set(hash_rows(rows).tolist())) == len(set(map(tuple, listed(rows))))


@pytest.mark.parametrize("in_memory", [True, False])
def test_items_come_back_from_the_spill(rows, tmp_path, in_memory):
    spill = Spill(str(tmp_path), in_memory=in_memory)
    first, second = (write_spilled(spill, rows, name, 1) for name in "ab")
    read = read_spilled([(first, np.array([[0, 3], [30, 40]])), (second, np.array([[5, 9]]))])
    assert listed(read) == [listed(rows)[row] for row in np.r_[0:3, 30:40, 5:9]]
