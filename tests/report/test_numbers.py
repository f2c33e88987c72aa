"""What the charts plot, against outside references."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import streamclf
from streamclf.metrics import BinaryScores
from streamclf.report import learning, scores
from streamclf.training import curve


@pytest.fixture(scope="module")
def scored():
    random = np.random.default_rng(0)
    p = random.beta(2, 6, 100_000)
    y = random.random(len(p)) < p**1.2
    return y, p, BinaryScores.of(y, p)


def test_ranking_curves(scored):
    y, p, found = scored
    drawn = scores.ranking(found.histogram)
    assert metrics.auc(*drawn["roc"]) == pytest.approx(metrics.roc_auc_score(y, p), abs=2e-4)
    precision, recall, _ = metrics.precision_recall_curve(y, p)
    x, own = drawn["precision"]
    np.testing.assert_allclose(own, np.interp(x, recall[::-1], precision[::-1]), atol=0.005)
    top = p > np.quantile(p, 0.9)
    assert np.interp(0.1, *drawn["lift"]) == pytest.approx(y[top].mean() / y.mean(), rel=0.01)


def test_calibration(scored):
    y, p, found = scored
    observed, predicted = calibration_curve(y, p, n_bins=20, strategy="quantile")
    np.testing.assert_allclose(scores.calibration(found.histogram), [predicted, observed], atol=0.002)


def test_the_constant_baseline(scored):
    y, _, found = scored
    own, p = scores.constant(found.report()), np.full(len(y), y.mean())
    expected = [
        f(y, p) for f in (metrics.log_loss, metrics.brier_score_loss, metrics.average_precision_score)
    ]
    assert [own["log_loss"], own["brier"], own["pr_auc"]] == pytest.approx(expected)


def test_ellipses(blobs):
    path, x, y = blobs
    lda, qda = (
        learning.gaussians(streamclf.train(path, streamclf.Spec(label="y"), k)) for k in ("lda", "qda")
    )
    pooled = LinearDiscriminantAnalysis(store_covariance=True).fit(x, y).covariance_
    for k in range(3):
        np.testing.assert_allclose(qda[k][0], x[y == k].mean(axis=0))
        np.testing.assert_allclose(qda[k][1], np.cov(x[y == k].T))
        np.testing.assert_allclose(lda[k][1], pooled, rtol=0.01)


def test_the_learning_curve_is_the_mean_loss_so_far(scored):
    class Block(SimpleNamespace):
        def __len__(self):
            return len(self.y)

    y, p, _ = scored
    weight, points = 1 + p, []
    for own in np.array_split(np.arange(len(y)), 50):
        logit = np.log(p[own] / (1 - p[own]))
        curve.extend(points, curve.block_losses(Block(y=y[own], weight=weight[own]), [logit - 1, logit + 1]))
    assert len(points) < 50 and points[-1][0] == len(y)
    for rows, loss in curve.recorded(points):
        assert loss == pytest.approx(
            metrics.log_loss(y[:rows], p[:rows], sample_weight=weight[:rows]), abs=1e-5
        )
