"""Ranking within groups, against scikit-learn."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

import streamclf
from streamclf.metrics.ranking import GroupScan, in_order, sortable
from streamclf.scoring import groups

KEYS = ("group_auc", "ndcg", "mrr")


def reciprocal_rank(y, score):
    """The mean over every order of the tie that holds the first positive."""
    top = score[y > 0].max()
    tied, positives = np.sum(score == top), np.sum((score == top) & (y > 0))
    none_before = np.cumprod([1, *(np.maximum(1 - positives / np.arange(tied, 0, -1), 0))])
    return -np.diff(none_before) @ (1 / (np.sum(score > top) + np.arange(1, tied + 1)))


def oracle(frame, score):
    aucs, sizes, gains, ranks = [], [], [], []
    for _, rows in frame[frame.w > 0].groupby("user"):
        y, scores, weight = rows.click.to_numpy(), rows[score].to_numpy(), rows.w.to_numpy()
        if y.any():
            gains.append(ndcg_score([y], [scores]) if len(y) > 1 else 1)
            ranks.append(reciprocal_rank(y, scores))
        if y.any() and not y.all():
            aucs.append(roc_auc_score(y, scores, sample_weight=weight))
            sizes.append(weight.sum())
    return pytest.approx([np.average(aucs, weights=sizes), np.mean(gains), np.mean(ranks)], abs=1e-9)


def test_the_oracle_of_mrr_is_the_mean_over_the_orders_of_a_tie():
    orders = [1 / (2 + order.index(1)) for order in permutations([1, 1, 0, 0, 0])]
    y, score = np.array([0, 1, 1, 0, 0, 0, 1]), np.array([9, 5, 5, 5, 5, 5, 1])
    assert reciprocal_rank(y, score) == pytest.approx(np.mean(orders))


@pytest.fixture(scope="module")
def log(clicks):
    """Half of the rows are one user's, some are nobody's, and `live` has few values."""
    frame, random = clicks(4000, 1), np.random.default_rng(0)
    user = pd.Series([f"u{n}" for n in random.integers(30, size=4000) * random.integers(2, size=4000)])
    user[:30], user[30:60] = [f"lone{n}" for n in range(30)], None
    live = (0.3 + 0.1 * frame.price).clip(0, 1).round(1)
    return frame.assign(user=user, live=live, w=random.integers(4, size=4000) / 2)


@pytest.mark.parametrize(("weight", "small_ranges"), [("w", False), (None, True)])
def test_figures_are_scikit_learns(log, clicks, train, write, in_pieces, monkeypatch, weight, small_ranges):
    if small_ranges:  # The large group, and even its ties, then span several.
        monkeypatch.setattr(groups, "SAMPLE_STRIDE", 16)
        monkeypatch.setattr(groups, "SAMPLES_PER_RANGE", 8)
    model = train(clicks(2000), roles={"id": "id"})
    data = in_pieces(write(log)) if small_ranges else log
    found = streamclf.compare([model], data, baseline_column="live", group="USER", weight=weight)
    scored = log.assign(p=streamclf.Scorer(model).predict(log.to_dict("records"))["probability"])
    for figures, score in zip(found["models"], ("p", "live"), strict=True):
        assert [figures[key] for key in KEYS] == oracle(scored if weight else scored.assign(w=1), score)
    alone = streamclf.evaluate(model, data, group="user", weight=weight)
    assert [alone[key] for key in KEYS] == [found["models"][0][key] for key in KEYS]
    assert alone["groups"] == (log[log.w > 0] if weight else log).user.nunique()


def test_groups_that_share_their_leading_bits_stay_apart():
    keys = np.array([5, 4, 5, 4, 2**63], np.uint64)
    rows = sortable(keys, np.array([-4.0, -3, 2, 1, 0]), np.array([0, 0, 1, 1, 0]) > 0, np.ones(5))
    figures = GroupScan().after(in_order(rows)).finished().report()
    assert (figures["groups"], figures["group_auc"]) == (3, 1)


def test_a_model_without_probabilities_ranks_by_its_score_and_nothing_is_left_behind(log, write, tmp_path):
    path, temp = write(log[["click", "price", "user"]]), tmp_path / "temp"
    temp.mkdir()
    model = streamclf.train(path, streamclf.Spec(label="click", drop=("user",)), "svm")
    found = streamclf.evaluate(model, path, group="user", running=streamclf.Running(temp_dir=str(temp)))
    assert found["group_auc"] == pytest.approx(oracle(log.assign(w=1), "price").expected[0], abs=1e-9)
    assert not any(temp.iterdir())


def test_no_groups_and_refusals(log, clicks, train):
    model = train(clicks(500))
    found = streamclf.evaluate(model, log.assign(user=""), group="user")
    assert [found[key] for key in (*KEYS, "groups")] == [None, None, None, 0]
    with pytest.raises(streamclf.StreamclfError, match=r"Did you mean 'user'\? Set it with --group"):
        streamclf.evaluate(model, log, group="usr")
    with pytest.raises(streamclf.StreamclfError, match="--group needs two classes"):
        streamclf.evaluate(train(clicks(500).assign(click=lambda f: f.slot % 3)), log, group="user")
