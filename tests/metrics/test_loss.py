import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from streamclf.metrics import log_loss


@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn(weighted):
    random = np.random.default_rng(0)
    y, logit = random.integers(0, 2, 500), random.normal(0, 3, 500)
    weight = random.random(500) if weighted else None
    assert log_loss(y, logit, weight) == pytest.approx(
        metrics.log_loss(y, expit(logit), sample_weight=weight)
    )


def test_extreme_logits_are_not_clipped():
    assert log_loss([1, 0, 1], [-900.0, 300.0, np.inf]) == 400
    assert log_loss([1, 1], [-np.inf, 0.0], [0, 2]) == pytest.approx(np.log(2))
