import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from streamclf.metrics import BinaryScores, ClassScores


def in_two_chunks(y, outputs, weight, are_probabilities):
    first, second = (
        ClassScores.of(y[part], outputs[part], None if weight is None else weight[part], are_probabilities)
        for part in (slice(7), slice(7, None))
    )
    return (first + second).report()


@pytest.mark.parametrize("weight", [None, np.arange(900) % 3 * 0.5])
def test_four_classes_agree_with_scikit_learn(weight):
    random = np.random.default_rng(0)
    y = random.integers(4, size=900)
    p = softmax(random.normal(size=(900, 4)) + np.eye(4)[y], axis=1)
    report, called, weighted = in_two_chunks(y, p, weight, True), p.argmax(axis=1), {"sample_weight": weight}
    assert report["log_loss"] == pytest.approx(metrics.log_loss(y, p, **weighted))
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr", **weighted))
    assert report["confusion"] == metrics.confusion_matrix(y, called, **weighted).tolist()
    found = [[each[key] for each in report["per_class"]] for key in ("precision", "recall", "f1")]
    assert np.allclose(found, metrics.precision_recall_fscore_support(y, called, **weighted)[:3])


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_scores_of_any_scale_give_auc_but_no_log_loss(scale):
    random = np.random.default_rng(0)
    y = random.integers(2, size=900)
    scores = scale * (random.normal(size=(900, 2)) + np.eye(2)[y])
    report = in_two_chunks(y, scores, None, False)
    assert (report["log_loss"], report["rows"]) == (None, 900)
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(y, scores[:, 1] - scores[:, 0]))
    assert report["f1"] == pytest.approx(metrics.f1_score(y, scores.argmax(axis=1)))


def test_even_odds_predict_the_first_class():
    assert BinaryScores.of([0, 1], [0.5, 0.5]).report()["confusion"] == [[1, 0], [1, 0]]
