from dataclasses import replace

import numpy as np

from streamclf.models import statistics
from streamclf.models.settings import StreamParameters
from streamclf.models.statistics import Statistics


def start(block):
    return Statistics.start(StreamParameters(bits=8), block)


def test_bins_are_the_logarithms_of_the_earlier_rows_odds_and_share(make_block):
    block = make_block(800)
    learner = start(block)
    prior_no, prior_yes = learner.prior
    rates, shares = np.hsplit(learner.learn(block).astype(float), 2)

    earlier = np.tri(len(block), k=-1) * block.weight
    for field, tokens in enumerate(block.tokens.T):
        alike = earlier * (tokens[:, None] == tokens)
        no, yes = alike @ (1 - block.y), alike @ block.y
        odds = (yes + prior_yes) / (no + prior_no) / (prior_yes / prior_no)
        share = np.maximum((no + yes) / (earlier.sum(axis=1) + 1), 1e-30)
        # Half a bin is for rounding down, and the rest for reading a logarithm from a float's bits.
        np.testing.assert_allclose(rates[:, field] + 0.5, 128 + 8 * np.log2(odds), atol=1.9)
        np.testing.assert_allclose(shares[:, field] + 0.5, (100 + 4 * np.log2(share)).clip(0), atol=0.9)


def test_a_new_token_looks_the_same_whatever_its_label(make_block):
    block = replace(make_block(256), tokens=np.arange(256, dtype=np.uint32)[:, None] << 24)
    assert np.unique(start(block).learn(block), axis=0).tolist() == [[128, 0]]


def test_lopsided_counts_stop_at_the_outer_bins(make_block):
    block = replace(
        make_block(2, fields=1),
        tokens=np.uint32([[0], [1 << 24]]),
        y=np.float32([0, 1]),
        weight=np.float32([1e6, 1e6]),
    )
    learner = start(block)
    learner.learn(block)
    assert learner.predict(block)[:, 0].tolist() == [0, 255]


def test_counts_fade_but_bins_mean_the_same_late_in_a_log(make_block, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_TOTAL", 20_000)
    block = make_block(5000)
    learner = start(block)
    learner.learn(block)
    early = learner.predict(block).astype(int)
    for _ in range(30):
        learner.age(1)
        learner.learn(block)
    assert learner.total[0] < 30_000
    assert abs(learner.predict(block) - early).max() <= 2
