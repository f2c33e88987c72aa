import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_curve

from streamclf.errors import StreamclfError
from streamclf.metrics import BinaryScores, Decisions

COSTS = {"tp": 5, "fp": -1, "fn": -0.5, "tn": 0.1}
VALUES = np.array([[0.1, -1], [-0.5, 5]])


def scored(rows, decimals=17):
    random = np.random.default_rng(0)
    probability = random.beta(1, 2, rows).round(decimals)
    return random.random(rows) < probability, probability, random.random(rows)


def decisions(y, probability, weight=None):
    return Decisions.of(BinaryScores.of(y, probability, weight).histogram)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_profit_curve_is_that_of_trying_each_threshold(weighted):
    y, probability, weight = scored(3000, decimals=1)
    weight = weight if weighted else None
    curve = decisions(y, probability, weight)
    tried = [
        (confusion_matrix(y, probability >= t, sample_weight=weight, normalize="all") * VALUES).sum()
        for t in np.unique(probability)[::-1]
    ]
    assert curve.profit(COSTS)[-len(tried) :] == pytest.approx(tried)
    assert curve.choose(COSTS)["expected_value"] == pytest.approx(max(tried))
    for threshold, outcomes in zip(curve.thresholds, curve.outcomes, strict=True):
        assert BinaryScores.of(y, probability, weight, threshold).confusion.ravel() == pytest.approx(outcomes)


def test_calibrated_probabilities_give_the_break_even_threshold():
    y, probability, _ = scored(400_000)
    best = decisions(y, probability).choose({"tp": 1, "fp": -2})
    assert best["threshold"] == pytest.approx(2 / 3, abs=0.02)
    assert best["confusion"] == confusion_matrix(y, probability >= best["threshold"]).tolist()


@pytest.mark.parametrize("wanted", [0.3, 0.8, 1])
@pytest.mark.parametrize("crowded", [False, True])
def test_the_recall_asked_for_is_reached_at_the_best_precision(wanted, crowded):
    y, probability, _ = scored(100_000)
    if crowded:
        probability[30_000:] = 0.3 + probability[30_000:] * 1e-9
    best = decisions(y, probability).choose(min_recall=wanted)
    precision, recall, _ = precision_recall_curve(y, probability)
    assert np.mean(probability[y] >= best["threshold"]) >= wanted
    assert best["precision"] == pytest.approx(precision[recall >= wanted].max(), abs=1e-3)


def test_no_row_is_predicted_positive_if_none_pays():
    best = decisions([1, 0, 0], [0.2, 0.4, 0.9]).choose({"tp": 1, "fp": -1})
    assert (best["threshold"], best["expected_value"], best["precision"]) == (1, 0, None)


@pytest.mark.parametrize("costs", [{"hit": 1}, {"tp": np.nan}, {"fp": 1, "fn": 5}, {}])
def test_senseless_costs_are_refused(costs):
    with pytest.raises(StreamclfError, match="--costs"):
        decisions([0, 1], [0.1, 0.9]).choose(costs)
