import numpy as np
import pytest

from streamclf.errors import StreamclfError
from streamclf.features.bins import BINS, LEVELS, SCORE_LIMIT, Bins

LARGEST = np.finfo(np.float32).max


def column(values):
    return np.array(values, np.float32).reshape(-1, 1)


def bins_of(values):
    return Bins.fit(column(values)).transform(column(values))[0].ravel()


def test_bins_and_scores_match_numpy():
    random = np.random.default_rng(0)

    def draw():
        numbers = [random.normal(50, 3, 4000), random.lognormal(0, 3, 4000), random.integers(-3, 9, 4000)]
        return np.where(random.random((4000, 3)) < 0.1, np.nan, np.column_stack(numbers)).astype(np.float32)

    fitted = Bins.fit(draw())
    on_an_edge = np.where(np.isfinite(fitted.edges.T), fitted.edges.T, np.nan)
    numbers = np.vstack([draw(), on_an_edge])
    bins, scores = fitted.transform(numbers)

    reached = (numbers[:, :, None] >= fitted.edges[None, :, 1:]).sum(axis=2)
    standard = (numbers - fitted.scales[:, 0]) * fitted.scales[:, 1]
    np.testing.assert_array_equal(bins, reached)
    np.testing.assert_array_equal(bins == 0, np.isnan(numbers))
    np.testing.assert_allclose(scores, np.nan_to_num(standard.clip(-SCORE_LIMIT, SCORE_LIMIT)), atol=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(BINS - 1),
        [1, np.nextafter(np.float32(1), np.float32(2))],
        [-LARGEST, 0, LARGEST],
        [0, 1e-45, 1e-30],
    ],
    ids=["as many as bins", "neighbouring floats", "largest", "smallest"],
)
def test_few_values_each_get_their_own_bin(values):
    np.testing.assert_array_equal(bins_of(values), 1 + np.arange(len(values)))


def test_many_values_fill_the_bins_evenly_and_in_order():
    bins = bins_of(np.sort(np.random.default_rng(0).lognormal(0, 2, 100 * (BINS - 1))))
    assert np.all(np.diff(bins.astype(int)) >= 0)
    np.testing.assert_allclose(np.bincount(bins, minlength=BINS)[1:], 100, atol=3)


def test_one_common_value_does_not_use_up_the_bins():
    bins = bins_of(np.append(np.zeros(50_000), 1 + np.arange(1000)))
    assert bins[0] < bins[50_000]
    assert len(np.unique(bins)) > 100


def test_levels_group_neighbouring_bins():
    values = column(np.arange(100 * LEVELS))
    fitted = Bins.fit(values)
    levels = fitted.levels[0, fitted.transform(values)[0].ravel()]
    assert fitted.levels[0, 0] == 0
    assert np.all(np.diff(levels.astype(int)) >= 0)
    np.testing.assert_allclose(np.bincount(levels), [0] + [100] * LEVELS, atol=12)


def test_an_outlier_does_not_flatten_the_scores():
    values = np.random.default_rng(0).normal(100, 7, 5000)
    scores = Bins.fit(column([*values, 1e30, np.inf])).transform(column(values))[1]
    assert scores.mean() == pytest.approx(0, abs=0.02)
    assert scores.std() == pytest.approx(1, abs=0.05)


def test_a_rare_flag_still_gets_a_score():
    scores = Bins.fit(column([0] * 5000 + [1])).transform(column([0, 1]))[1]
    assert scores.ravel().tolist() == [0, SCORE_LIMIT]


def test_values_beyond_the_sample_take_the_outer_bins():
    bins, scores = Bins.fit(column([1, 2, 3])).transform(column([-np.inf, -1e30, 1e30, np.inf]))
    assert bins.ravel().tolist() == [1, 1, 3, 3]
    assert scores.ravel().tolist() == [-SCORE_LIMIT, -SCORE_LIMIT, SCORE_LIMIT, SCORE_LIMIT]


@pytest.mark.parametrize("sample", [[7, 7], [np.nan], [np.inf], []], ids=str)
def test_a_column_without_spread_tells_only_whether_a_value_is_there(sample):
    bins, scores = Bins.fit(column(sample)).transform(column([np.nan, -np.inf, 7, np.inf]))
    assert bins.ravel().tolist() == [0, 1, 1, 1]
    assert not scores.any()


def test_bins_of_another_width_are_refused():
    with pytest.raises(StreamclfError, match="damaged"):
        Bins.restore(vars(Bins.fit(column([1, 2]))), columns=2)
