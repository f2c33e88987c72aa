import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from streamclf.models.forest.boosting import Booster, Shape
from streamclf.models.forest.grower import bin_spans
from streamclf.models.forest.trees import by_column

ROWS, WATCHED = 8000, 6000
SHAPE = Shape(depth=4, rate=0.1, leaf_size=20, l2=1.0, columns=4, row_share=0.5)


def booster_of(bins, y, outputs=1, gapped=False):
    columns, pools = by_column(bins), np.tile(np.arange(bins.shape[1]), (outputs, 1))
    spans = bin_spans(columns, np.full(len(columns), gapped))
    logits, weight = np.zeros((outputs, len(y)), np.float32), np.ones(len(y), np.float32)
    return Booster(columns, pools, spans, logits, y.astype(np.float32), weight, WATCHED)


@pytest.mark.parametrize("classes", [2, 4])
def test_it_is_as_good_as_scikit_learns_and_its_trees_give_its_logits(classes):
    random = np.random.default_rng(classes)
    bins = random.integers(1, 256, size=(ROWS, 4), dtype=np.uint8)
    scores = 2 * np.sin(bins / 40 + np.roll(bins, 1, axis=1) // 128)[:, :classes]
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    outputs = classes if classes > 2 else 1
    booster = booster_of(bins, y, outputs)
    logits = booster.add(60, SHAPE, 0).predict(bins[WATCHED:], outputs)
    np.testing.assert_allclose(logits, booster.watched_logits(), atol=1e-4)
    assert booster.loss() == pytest.approx(
        log_loss(y[WATCHED:], softmax(logits, 1) if classes > 2 else expit(logits)), rel=1e-4
    )
    oracle = HistGradientBoostingClassifier(max_iter=60, max_depth=4, l2_regularization=1).fit(
        bins[:WATCHED], y[:WATCHED]
    )
    assert booster.loss() < 1.015 * log_loss(y[WATCHED:], oracle.predict_proba(bins[WATCHED:]))


@pytest.mark.parametrize("missing_is_high", [False, True])
def test_missing_values_go_the_way_that_their_labels_do(missing_is_high):
    bins = np.random.default_rng(0).integers(0, 9, size=(ROWS, 1), dtype=np.uint8)
    y = (bins[:, 0] > 4) | ((bins[:, 0] == 0) & missing_is_high)
    stump = booster_of(bins, y, gapped=True).add(1, Shape(1, 1.0, 1, 1.0, 1, 1.0), 0)
    np.testing.assert_array_equal(stump.predict(bins) > 0, y)
