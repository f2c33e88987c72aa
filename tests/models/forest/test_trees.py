import numpy as np
import pytest

from streamclf.errors import StreamclfError
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.trees import LEAF, Trees

COLUMNS = 300  # More than a byte can number.


def random_tree(random, depth):
    """A lopsided tree: a leaf's value, or (column, threshold, left, right)."""
    if depth == 0:
        return random.normal()
    children = [random_tree(random, depth - 1), random_tree(random, random.integers(depth))]
    return int(random.integers(COLUMNS)), int(random.integers(LEAF)), *children[:: random.choice([1, -1])]


def walk(tree, row):
    while isinstance(tree, tuple):
        column, threshold, left, right = tree
        tree = right if row[column] > threshold else left
    return tree


def flatten(tree, depth):
    queue, nodes, values = [tree], [], []
    for place, node in enumerate(queue):
        if isinstance(node, tuple):
            nodes.append(len(queue) << 32 | node[0] << 8 | node[1])
            values.append(0)
            queue += node[2:]
        else:
            nodes.append(place << 32 | LEAF)
            values.append(node)
    return Trees(np.uint64(nodes), np.float32(values), np.array([[len(nodes), depth]]), np.zeros(COLUMNS))


@pytest.mark.parametrize("rows", [0, 1, 64, 65, 2100])
def test_walking_in_step_matches_walking_row_by_row(rows):
    random = np.random.default_rng(0)
    depths = [3, 0, 15, 1, 6]
    nested = [random_tree(random, depth) for depth in depths]
    trees = Bag.restore(Bag(tuple(map(flatten, nested, depths))).arrays(), COLUMNS).trees
    assert trees.sizes[2, 0] > 256 > trees.sizes[4, 0], "small and large trees take different ways"
    bins = random.integers(256, size=(rows, COLUMNS), dtype=np.uint8)
    expected = [sum(walk(tree, row) for tree in nested) for row in bins]
    np.testing.assert_allclose(trees.predict(bins), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("nodes", 0, 2 << 32),
        ("nodes", 0, 1 << 32 | COLUMNS << 8),
        ("nodes", 1, 3 << 32 | LEAF),
        ("sizes", (0, 0), 4),
        ("sizes", (0, 1), 10**9),
    ],
    ids=["right child", "column", "leaf", "node count", "depth"],
)
def test_stored_trees_that_point_outside_themselves_are_refused(name, place, value):
    arrays = vars(Trees.join([flatten((0, 7, -1.0, 1.0), 1)] * 2))
    arrays[name][place] = value
    with pytest.raises(StreamclfError, match="damaged"):
        Trees(**arrays).check(COLUMNS)


def test_a_lookup_tree_gives_each_bin_its_value():
    values = np.random.default_rng(0).normal(size=256)
    bins = np.zeros((256, 3), np.uint8)
    bins[:, 1] = np.arange(256)
    tree = Trees.lookup(1, values, 3)
    tree.check(3)
    np.testing.assert_allclose(tree.predict(bins), values, atol=1e-6)
