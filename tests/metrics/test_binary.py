import json
import pickle
from functools import reduce
from operator import add
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from streamclf.errors import StreamclfError
from streamclf.metrics import BinaryScores, histogram

# From a standard normal signal to (the predicted probability, the true one).
SCORES = {
    "clicks": lambda z: (expit(z - 2), expit(z - 2)),
    "rare": lambda z: (expit(1.5 * z - 8), expit(1.5 * z - 8)),
    "tied": lambda z: (expit(z).round(1), expit(z)),
    "narrow": lambda z: (0.17 + 1e-9 * z, expit(z)),
    "narrow with outliers": lambda z: (np.where(abs(z) > 2.5, expit(z), 0.5 + 1e-9 * z), expit(z)),
    "bunch amid a spread": lambda z: (np.where(z * 1e4 % 1 < 0.7, 0.17 + 1e-7 * z, expit(z)), expit(z)),
    "tie amid a spread": lambda z: (np.where(z * 1e4 % 1 < 0.7, 0.17, expit(z)), expit(z)),
    "near 0": lambda z: (expit(z - 200), expit(z)),
    "near 1": lambda z: (expit(z + 25), expit(z)),
    "saturated": lambda z: (expit(60 * z), expit(3 * z)),
}


def draw(kind, rows, weighted=False):
    random = np.random.default_rng(0)
    probability, truth = SCORES[kind](random.normal(size=rows))
    y = random.random(rows) < truth
    y[:2] = [False, True]
    weight = random.exponential(size=rows) * (random.random(rows) < 0.9) if weighted else None
    return y, probability, weight


def in_chunks(y, probability, weight, cuts):
    chunks = np.split(np.arange(len(y)), sorted(cuts))
    return [BinaryScores.of(y[at], probability[at], None if weight is None else weight[at]) for at in chunks]


@pytest.mark.parametrize("weighted", [False, True])
def test_every_figure_agrees_with_scikit_learn(weighted):
    y, p, weight = draw("tied", 2000, weighted)
    p[:2] = [1, 0]
    called, w = p >= 0.3, {"sample_weight": weight}
    baseline = metrics.log_loss(y, np.full(len(y), np.average(y, weights=weight)), **w)
    report = BinaryScores.of(y, p, weight, threshold=0.3).report()
    confusion = np.array(report.pop("confusion"))
    np.testing.assert_allclose(confusion, metrics.confusion_matrix(y, called, **w))
    assert confusion.dtype.kind == ("f" if weighted else "i")
    assert report == pytest.approx(
        {
            "rows": 2000,
            "positives": y.sum(),
            "log_loss": metrics.log_loss(y, p, **w),
            "baseline_log_loss": baseline,
            "normalized_entropy": metrics.log_loss(y, p, **w) / baseline,
            "auc": metrics.roc_auc_score(y, p, **w),
            "pr_auc": metrics.average_precision_score(y, p, **w),
            "brier": metrics.brier_score_loss(y, p, **w),
            "predicted_over_observed": np.average(p, weights=weight) / np.average(y, weights=weight),
            "threshold": 0.3,
            "accuracy": metrics.accuracy_score(y, called, **w),
            "precision": metrics.precision_score(y, called, **w),
            "recall": metrics.recall_score(y, called, **w),
            "f1": metrics.f1_score(y, called, **w),
        },
        rel=1e-9,
    )


@pytest.mark.parametrize(("rows", "weighted"), [(50, False), (100_000, False), (60_000, True)])
@pytest.mark.parametrize("kind", SCORES)
def test_ranking_figures_on_hard_scores(kind, rows, weighted):
    y, p, weight = draw(kind, rows, weighted)
    report = reduce(add, in_chunks(y, p, weight, [rows // 10, rows // 2])).report()
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weight), abs=1e-4)
    assert report["pr_auc"] == pytest.approx(
        metrics.average_precision_score(y, p, sample_weight=weight), abs=3e-4
    )


@settings(deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(SCORES)), st.booleans(), st.lists(st.integers(0, 300), max_size=6), st.data())
def test_chunking_order_and_pickling_change_nothing(kind, weighted, cuts, data):
    rows = draw(kind, 300, weighted)
    # With so few bins every one would count as crowded.
    with mock.patch.multiple(histogram, MAX_BINS=data.draw(st.integers(2, 400)), CROWDED_SHARE=1):
        whole = BinaryScores.of(*rows).report()
        chunks = data.draw(st.permutations(in_chunks(*rows, cuts)))
        merged = reduce(add, pickle.loads(pickle.dumps(chunks))).report()
    np.testing.assert_allclose(merged.pop("confusion"), whole.pop("confusion"))
    assert merged == {name: value and pytest.approx(value, rel=1e-11) for name, value in whole.items()}


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize(("kind", "tolerance"), [("clicks", 1e-12), ("bunch amid a spread", 2e-5)])
def test_many_chunks_give_the_auc_of_one(kind, tolerance, in_order):
    y, p, _ = draw(kind, 100_000)
    order = np.argsort(p) if in_order else slice(None)
    chunks = in_chunks(y[order], p[order], None, range(0, len(y), 1000))
    merged = reduce(lambda total, chunk: pickle.loads(pickle.dumps(total + chunk)), chunks)
    assert merged.report()["auc"] == pytest.approx(BinaryScores.of(y, p).report()["auc"], abs=tolerance)


def test_a_summary_stays_small():
    total = reduce(add, in_chunks(*draw("clicks", 400_000), range(0, 400_000, 50_000)))
    assert len(pickle.dumps(total)) < 100_000


@pytest.mark.parametrize(
    ("rows", "undefined"),
    [
        (([0, 0], [-0.0, 0.2]), "normalized_entropy auc pr_auc predicted_over_observed precision recall f1"),
        (([1, 1], [0.1, 1.0]), "normalized_entropy auc"),
        (([0, 1], [0.1, 0.2]), "precision"),
        (([0, 1], [0.1, 0.9], [0, 1]), "normalized_entropy auc"),
    ],
)
def test_undefined_figures_are_none(rows, undefined):
    report = json.loads(json.dumps(BinaryScores.of(*rows).report(), allow_nan=False))
    assert [name for name, value in report.items() if value is None] == undefined.split()


@pytest.mark.parametrize("rows", [([], []), ([1], [0.5], [0])])
def test_no_weight_defines_only_counts(rows):
    defined = [name for name, value in BinaryScores.of(*rows).report().items() if value is not None]
    assert defined == ["rows", "positives", "threshold", "confusion"]


@pytest.mark.parametrize(
    "wrong", [{"probability": [np.nan]}, {"probability": [1.5]}, {"weight": [-1]}, {"threshold": 50}]
)
def test_values_out_of_range_are_refused(wrong):
    with pytest.raises(StreamclfError, match=f"{next(iter(wrong))} .*must be"):
        BinaryScores.of(**{"y": [1], "probability": [0.5], **wrong})


def test_thresholds_must_match():
    with pytest.raises(ValueError, match="do not add up"):
        BinaryScores.of([1], [0.5]) + BinaryScores.of([1], [0.5], threshold=0.2)
