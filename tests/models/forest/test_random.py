from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from streamclf.models.forest.chunk import Chunk
from streamclf.models.forest.random import Recipe, fit_random_trees
from streamclf.models.forest.trees import Trees
from streamclf.models.settings import ForestAlone

ROWS = 4000


@pytest.fixture
def chunk():
    random = np.random.default_rng(0)
    bins = random.integers(256, size=(ROWS, 9), dtype=np.uint8)
    y = random.random(ROWS) < np.where(bins[:, 0] > 127, 0.7, 0.2)
    return Chunk(bins, np.empty(0, np.float32), y.astype(np.float32), np.ones(ROWS, np.float32))


def fit(chunk, numbers=range(1), **parameters):
    recipe = Recipe.choose(ForestAlone.of(parameters).forest, len(chunk), 1, 160_000, 0)
    return Trees.join(fit_random_trees(chunk, recipe, (0, 0), numbers))


@pytest.mark.parametrize(
    ("chunks", "expected"), [(1, [3]), (2, [3, 3]), (3, [2, 2, 3]), (9, [0, 0, 1, 1, 1, 1, 1, 1, 1])]
)
def test_the_budget_is_shared_evenly_and_favours_late_chunks(chunks, expected):
    assert (
        list(
            Recipe.choose(
                ForestAlone.of({"trees": 3, "tree_budget": 7}).forest, ROWS, chunks, 160_000, 0
            ).counts
        )
        == expected
    )


def test_trees_differ_but_not_by_how_the_work_is_divided(chunk):
    first, second = fit(chunk, range(1)), fit(chunk, range(1, 2))
    assert not np.array_equal(first.nodes, second.nodes)
    np.testing.assert_equal(vars(fit(chunk, range(2))), vars(Trees.join([first, second])))


def test_a_lone_forests_leaves_are_weighted_click_rates(chunk):
    chunk = replace(chunk, weight=1 + chunk.y)
    leaves = fit(chunk, depth=1, row_share=1, column_share=1).predict(chunk.bins)
    assert len(np.unique(leaves)) == 2
    for leaf in np.unique(leaves):
        own = leaves == leaf
        assert leaf == pytest.approx(np.average(chunk.y[own], weights=chunk.weight[own]), abs=1e-4)


def test_a_forest_on_a_base_corrects_it(chunk):
    chunk = replace(chunk, base=np.full(ROWS, -0.2, np.float32))
    corrected = expit(chunk.base + fit(chunk, depth=1, row_share=1, column_share=1).predict(chunk.bins))
    np.testing.assert_allclose(corrected, np.where(chunk.bins[:, 0] > 127, 0.7, 0.2), atol=0.05)


def test_depth_leaf_size_and_column_share_are_obeyed(chunk):
    assert fit(chunk, range(5), depth=3).sizes[:, 1].tolist() == [3] * 5
    leaves = fit(chunk, leaf_size=300, row_share=1).predict(chunk.bins)
    assert 300 <= np.unique(leaves, return_counts=True)[1].min() < 600
    assert np.count_nonzero(fit(chunk, range(20), depth=1, column_share=1).gains) == 1
    assert np.count_nonzero(fit(chunk, range(20), depth=1, column_share=0.1).gains) > 4
