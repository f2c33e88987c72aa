from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from streamclf.features.block import Block
from streamclf.models.linear import RATES, Linear
from streamclf.models.settings import LinearAlone


def start(block, **parameters):
    return Linear.start(LinearAlone.of({"bits": 8, **parameters}), block)


def design(block):
    """One column for each of the 256 slots, then the intercept and the scores."""
    return np.column_stack([np.eye(256)[block.tokens >> 24].sum(axis=1), np.ones(len(block)), block.scores])


def ftrl(block, alpha, beta, l1, l2, offset):
    """Algorithm 1 of McMahan et al. (2013). Returns each row's logit before it was learned."""
    rows = design(block)
    z, n, logits = np.zeros(rows.shape[1]), np.zeros(rows.shape[1]), []
    l1, l2 = (penalty * (np.arange(len(z)) != 256) for penalty in (l1, l2))  # The intercept is free.
    for x, y, weight in zip(rows, block.y, block.weight, strict=True):
        w = np.where(abs(z) <= l1, 0, -(z - np.sign(z) * l1) / ((beta + np.sqrt(n)) / alpha + l2))
        logits.append(offset + w @ x)
        g = (expit(logits[-1]) - y) * x * weight
        sigma = (np.sqrt(n + g**2) - np.sqrt(n)) / alpha
        z += g - sigma * w
        n += g**2
    return logits


def token_weights(learner, field):
    """The weight of each of a field's 16 values, read from rows that have no other known token."""
    tokens = np.append(16 * field + np.arange(16), 255).astype(np.uint32)[:, None] << 24 | 1
    nothing = np.empty(0, np.float32)
    logits = learner.predict(
        Block(tokens, np.ones((17, 2), np.uint8), np.zeros((17, 2), np.float32), nothing, nothing)
    )
    return logits[:-1] - logits[-1]


@pytest.mark.parametrize(("fields", "numbers"), [(3, 2), (7, 0), (0, 3), (12, 5)])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (1.5, 4)])
def test_the_kernel_follows_the_paper(make_block, fields, numbers, l1, l2):
    block = make_block(600, fields, numbers)
    learner = start(block, rate=0.2, l1=l1, l2=l2)
    _, beta, _, _, offset = learner.settings[:5]
    np.testing.assert_allclose(learner.learn(block), ftrl(block, 0.2, beta, l1, l2, offset), atol=2e-4)


def test_learning_starts_from_the_weighted_base_rate(make_block):
    block = make_block(2000)
    block = replace(block, weight=1 + 4 * block.y)
    base_rate = np.average(block.y, weights=block.weight)
    np.testing.assert_allclose(expit(start(block).predict(block)), base_rate, atol=1e-3)


def test_l1_zeroes_the_noise_and_keeps_the_signal(make_block):
    block = make_block(4000)
    plain, sparse = start(block, rate=0.1), start(block, rate=0.1, l1=25)
    plain.learn(block)
    sparse.learn(block)
    assert np.all(token_weights(plain, 1) != 0)
    assert np.all(token_weights(sparse, 1) == 0)
    assert np.sign(token_weights(sparse, 0)).tolist() == [-1, 1] * 8


def test_l2_shrinks_weights_without_zeroing_them(make_block):
    block, sizes = make_block(4000), []
    for l2 in (0, 100, 1000):
        learner = start(block, rate=0.1, l2=l2)
        learner.learn(block)
        sizes.append(abs(token_weights(learner, 0)))
    assert np.all(np.diff(sizes, axis=0) < 0)
    assert np.all(sizes[-1] > 0)


def test_one_pass_comes_near_the_batch_optimum(make_block):
    block, test = make_block(10_000), make_block(5000, seed=1)
    learner = start(block)
    learner.learn(block)
    batch = LogisticRegression().fit(design(block), block.y, block.weight)
    optimum = log_loss(test.y, batch.predict_proba(design(test)))
    assert log_loss(test.y, expit(learner.predict(test))) < 1.01 * optimum


@pytest.mark.parametrize("signal", [True, False])
def test_the_picked_rate_has_the_least_progressive_loss(make_block, signal):
    block = make_block(3000)
    if not signal:
        block = replace(block, y=np.random.default_rng(0).permutation(block.y))

    def late_loss(rate):
        logits = start(block, rate=rate).learn(block)
        return log_loss(block.y[1500:], expit(logits[1500:]), sample_weight=block.weight[1500:])

    assert start(block).rate == pytest.approx(min(RATES, key=late_loss))
