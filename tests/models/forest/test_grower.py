import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from streamclf.models.forest.grower import bin_spans, grow_tree


def grow(bins, gradient, hessian=None, rows=None, **settings):
    rows = np.arange(len(bins)) if rows is None else rows
    hessian = np.ones(len(bins)) if hessian is None else hessian
    settings = {"depth": 1, "leaf_size": 1, "columns": bins.shape[1], "l2": 0.0, "seed": 0} | settings
    return grow_tree(
        bins,
        rows.copy(),
        np.arange(bins.shape[1]),
        bin_spans(bins.T, np.zeros(bins.shape[1], bool)),
        gradient[rows],
        hessian[rows],
        **settings,
    )


def draw(rows, seed=0):
    random = np.random.default_rng(seed)
    bins = random.integers(256, size=(rows, 5), dtype=np.uint8)
    return bins, np.sin(bins[:, 0] / 40) + (bins[:, 1] > 90) * (bins[:, 4] / 128) + random.normal(size=rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l2", [0.0, 20.0])
def test_a_stump_is_the_best_of_all_splits(seed, l2):
    bins, gradient = draw(200, seed)
    hessian = np.random.default_rng(seed).uniform(0.7, 1.3, 200)

    def score(side):
        return gradient[side].sum() ** 2 / (hessian[side].sum() + l2)

    splits = [values <= threshold for values in bins.T for threshold in np.unique(values)[:-1]]
    left = max(splits, key=lambda side: score(side) + score(~side))
    leaves = [gradient[side].sum() / (hessian[side].sum() + l2) for side in (left, ~left)]
    stump = grow(bins, gradient, hessian, l2=l2)
    np.testing.assert_allclose(stump.predict(bins), np.where(left, *leaves), atol=1e-5)
    assert stump.gains.sum() == pytest.approx(
        (score(left) + score(~left) - score(left | ~left)) / 2, rel=1e-4
    )


@pytest.mark.parametrize(("depth", "leaf_size"), [(3, 1), (6, 20), (32, 50)])
def test_a_tree_on_some_rows_is_scikit_learns(depth, leaf_size):
    bins, target = draw(6000)
    rows = np.arange(0, len(bins), 2)
    oracle = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf_size, random_state=0)
    oracle.fit(bins[rows], target[rows])
    tree = grow(bins, target, rows=rows, depth=depth, leaf_size=leaf_size)
    np.testing.assert_allclose(tree.predict(bins[rows]), oracle.predict(bins[rows]), atol=1e-5)
    np.testing.assert_allclose(tree.gains / tree.gains.sum(), oracle.feature_importances_, atol=1e-4)


@pytest.mark.parametrize("columns", [3, 8, 19])
def test_the_order_of_the_bins_in_memory_changes_nothing(columns):
    bins, target = draw(3000)
    bins = np.hstack([bins >> shift for shift in range(4)])
    by_row, by_column = (grow(own, target, depth=6, columns=columns) for own in (bins, bins.copy("F")))
    np.testing.assert_equal(vars(by_column), vars(by_row))


def test_a_full_tree_fits_every_row():
    bins, target = draw(64)
    np.testing.assert_allclose(grow(bins, target, depth=32).predict(bins), target, atol=1e-5)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (254, 255), (10, 31), (0, 255)])
def test_a_threshold_lies_midway_between_the_bins_seen(low, high):
    stump = grow(np.uint8([[low], [high]]), np.array([0.0, 1.0]))
    every_bin = np.arange(256, dtype=np.uint8)
    np.testing.assert_allclose(stump.predict(every_bin[:, None]), every_bin > (low + high) / 2, atol=1e-6)


@pytest.mark.parametrize("value", [0.0, -0.25])
def test_a_constant_target_gives_one_leaf(value):
    bins, _ = draw(500)
    tree = grow(bins, np.full(500, value), depth=8)
    assert tree.values.tolist() == pytest.approx([value], abs=1e-6)


def test_every_column_is_drawn_about_equally_often():
    bins, target = draw(100)
    chosen = [grow(bins, target, columns=1, seed=seed).gains.argmax() for seed in range(500)]
    np.testing.assert_allclose(np.bincount(chosen), 100, atol=35)
