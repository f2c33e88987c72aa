from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from streamclf.models.fm.kernels import STARTS, STRENGTH_EVERY, STRENGTH_RATE, VECTOR_SMOOTHING
from streamclf.models.fm.learner import Factorisation
from streamclf.models.settings import EnsembleParameters, FactorisationAlone
from streamclf.simd import LANES


def start(block, **parameters):
    return Factorisation.start(FactorisationAlone.of({"bits": 10, **parameters}), block)


def logit_of(offset, vectors, strengths):
    return offset + np.sum(np.tril(strengths, -1) * (vectors @ vectors.T))


def loss_of(y, weight, *model):
    return weight * np.logaddexp(0, (1 - 2 * y) * logit_of(*model))


def twin(learner, block, rank, gradient):
    """AdaGrad on numerical gradients. Returns the logits before each row, the vectors and the strengths."""
    rate, vector_rate, smoothing, offset = learner.settings[:4].astype(float)
    weights, weight_squares, vector_squares = np.zeros((3, 256))
    vectors, logits, learned = np.zeros((256, rank)), [], 0
    strengths, strength_squares = np.tril(learner.strengths.astype(float))
    for slots, y, weight in zip(block.tokens >> 24, block.y, block.weight, strict=True):
        paired = slots[learner.paired]
        own = vectors[paired]
        model = offset + weights[slots].sum(), own, strengths
        logits.append(logit_of(*model))
        if not weight:
            continue
        error = (expit(logits[-1]) - y) * weight
        by_vector, by_strength = (gradient(partial(loss_of, y, weight, *model), of) for of in model[1:])
        weight_squares[slots] += error**2
        weights[slots] -= rate * error / np.sqrt(smoothing + weight_squares[slots])
        vectors[paired] += learner.starts[paired % STARTS, :rank] * (vector_squares[paired, None] == 0)
        vector_squares[paired] += np.sum(by_vector**2, axis=1) / LANES + 1e-12
        scale = np.sqrt(smoothing * VECTOR_SMOOTHING + vector_squares[paired, None])
        vectors[paired] -= vector_rate * by_vector / scale
        if learned % STRENGTH_EVERY == 0:
            strength_squares += by_strength**2
            strengths -= STRENGTH_RATE * by_strength / np.sqrt(1e-3 + strength_squares)
        learned += 1
    return logits, vectors, strengths


@pytest.mark.parametrize(("fields", "rank"), [(1, 8), (2, 1), (4, 8), (5, 3), (7, 11)])
def test_the_kernel_follows_numerical_gradients(make_block, numerical_gradient, fields, rank):
    block = make_block(100, fields)
    block.tokens[:, 6:] = 255 << 24  # A constant field gets no vector.
    learner = start(block, rank=rank, vector_rate=2)
    learner.starts *= 10  # Long vectors, so that the pairs matter from the first rows.
    logits, vectors, strengths = twin(learner, block, rank, numerical_gradient)
    np.testing.assert_allclose(learner.learn(block), logits, atol=1e-4)
    np.testing.assert_allclose(learner.table[:, LANES : LANES + rank], vectors, atol=1e-4)
    np.testing.assert_allclose(learner.strengths[0], strengths + strengths.T, atol=1e-4)
    assert not learner.table[:, LANES + rank :].any()


def test_it_learns_a_pair_whose_columns_say_nothing_alone(make_block):
    block = make_block(12_000)
    block = replace(block, y=np.float32((block.tokens[:, 1:] >> 24).sum(axis=1) % 2))
    logits = start(block).learn(block)
    assert log_loss(block.y[-2000:], expit(logits[-2000:])) < 0.2


def test_beside_a_logistic_member_it_leaves_the_crosses_out(make_block):
    block = replace(make_block(200, 4), crosses=1)
    other = replace(block, tokens=block.tokens ^ np.uint32([0, 0, 0, 1 << 24]))
    beside = Factorisation.start(EnsembleParameters.of({"bits": 10, "members": "linear,fm"}), block)
    for learner, uses_crosses in ((start(block), True), (beside, False)):
        learner.learn(block)
        assert np.any(learner.predict(block) != learner.predict(other)) == uses_crosses
