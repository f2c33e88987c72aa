import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from streamclf.models.blend import fit_blend, weigh
from streamclf.models.logits import logit_of, sigmoid


def test_many_rows_give_scikit_learns_logistic_regression():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (100_000, 3))
    y = (random.logistic(size=len(logits)) < logits @ [0.9, -0.2, 0] - 0.7).astype(float)
    weight = random.uniform(0, 2, len(y)) * (1 + 2 * y)
    oracle = LogisticRegression(C=1e9, tol=1e-8).fit(logits, y, weight)
    np.testing.assert_allclose(
        fit_blend(logits.T, y, weight, np.full(logits.shape[1], 0.5))[0],
        [*oracle.intercept_, *oracle.coef_[0]],
        atol=0.01,
    )


@pytest.mark.parametrize("rows", [0, 4])
def test_few_rows_leave_about_the_plain_mean(rows):
    blend, _ = fit_blend(np.tile([-1.0, 2.0], (rows, 1)).T, np.ones(rows), np.ones(rows), np.full(2, 0.5))
    np.testing.assert_allclose(blend, [0, 0.5, 0.5], atol=0.05)


def test_identical_and_far_too_confident_members_are_scaled_down_alike():
    random = np.random.default_rng(0)
    logit = random.normal(size=20_000)
    y = (random.logistic(size=len(logit)) < logit).astype(float)
    blend, _ = fit_blend([50 * logit] * 2, y, np.ones(len(y)), np.full(2, 0.5))
    np.testing.assert_allclose(blend[1:], 0.01, rtol=0.1)


def test_many_classes_recover_the_weights_that_drew_them():
    random = np.random.default_rng(0)
    first, second = random.normal(0, 2, (2, 50_000, 4))
    y = (softmax(0.8 * first + 0.3 * second, axis=1).cumsum(axis=1) < random.random((50_000, 1))).sum(axis=1)
    blend, _ = fit_blend(
        [first, second], y, np.ones(len(y)), np.full(2, 0.5), constant=np.log([0.1, 0.2, 0.3, 0.4])
    )
    np.testing.assert_allclose(blend, [0, 0.8, 0.3], atol=0.03)


def test_a_member_that_earns_no_weight_is_dropped_unless_it_must_stay():
    random = np.random.default_rng(0)
    logits = dict(zip(("good", "noise"), random.normal(0, 2, (2, 20_000)), strict=True))
    y = (random.logistic(size=20_000) < logits["good"]).astype(float)
    assert weigh(logits, y, np.ones(len(y)), list(logits), None) == pytest.approx(
        {"intercept": 0, "good": 1}, abs=0.05
    )
    assert "noise" in weigh(logits, y, np.ones(len(y)), list(logits), None, keep=2)


def test_probabilities_stay_off_zero_and_one():
    logits = np.linspace(-9, 9, 19)
    np.testing.assert_allclose(sigmoid(logits), expit(logits))
    np.testing.assert_allclose(logit_of(expit(logits), 1e-9), logits, atol=1e-9)
    np.testing.assert_allclose(expit(logit_of(np.array([0.0, 1.0]), 0.01)), [0.01, 0.99])
    lowest, highest = sigmoid(np.array([-np.inf, np.inf]))
    assert 0 < lowest < highest < 1
