from copy import deepcopy
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from streamclf.errors import StreamclfError
from streamclf.models.network.learner import STEADY_STEPS, Network
from streamclf.models.settings import NetworkAlone, NetworkParameters
from streamclf.simd import LANES

FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "logistic": expit, "identity": lambda x: x}


def start(block, **parameters):
    return Network.start(NetworkAlone.of({"bits": 12, **parameters}), block)


def unpacked(learner):
    """The table, and each layer's weights and biases, without their padding."""
    units, at = [*learner.shape[2:], 1], 0
    arrays = [learner.table[:, : units[1]]]
    for inputs, outputs in pairwise(units):
        rows, columns = inputs + -inputs % LANES + 1, outputs + -outputs % LANES
        matrix = learner.layers[0, at : at + rows * columns].reshape(rows, columns)
        arrays += [matrix[:inputs, :outputs], matrix[-1, :outputs]]
        at += matrix.size
    return [array.astype(float) for array in arrays]


def forward(arrays, activation, block):
    table, weights, bias, *rest = arrays
    values = table[block.tokens >> 24].sum(axis=1) + block.scores @ weights + bias
    for weights, bias in zip(rest[::2], rest[1::2], strict=True):
        values = FUNCTIONS[activation](values) @ weights + bias
    return values[:, 0]


def loss_of(arrays, activation, block):
    return block.weight @ np.logaddexp(0, (1 - 2 * block.y) * forward(arrays, activation, block))


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize(("hidden", "fields", "numbers"), [("8", 2, 0), ("9,3", 2, 3), ("3,10,2", 0, 9)])
def test_the_kernel_is_lazy_adam_on_numerical_gradients(
    make_block, numerical_gradient, activation, hidden, fields, numbers
):
    block = make_block(17, fields, numbers)
    block.weight[block.weight == 0] = 1.5
    learner = start(block, hidden=hidden, activation=activation, batch_size=7, adam_rate=0.05, alpha=0.01)
    arrays, logits = unpacked(learner), []
    arrays[0] = arrays[0][: 16 * fields]
    moments = [np.zeros((2, *array.shape)) for array in arrays]
    for t, first in enumerate(range(0, len(block), 7), 1):
        batch = block[first : first + 7]
        logits += [*forward(arrays, activation, batch)]
        slopes = [numerical_gradient(partial(loss_of, arrays, activation, batch), array) for array in arrays]
        rate = 0.05 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) / np.sqrt(1 + t / STEADY_STEPS)
        for array, slope, (mean, square) in zip(arrays, slopes, moments, strict=True):
            own = np.unique(batch.tokens >> 24) if array is arrays[0] else slice(None)
            gradient = slope[own] + 0.01 * array[own]
            mean[own] = 0.9 * mean[own] + 0.1 * gradient
            square[own] = 0.999 * square[own] + 0.001 * gradient**2
            array[own] -= rate * mean[own] / (np.sqrt(square[own]) + 1e-8)

    np.testing.assert_allclose(learner.learn(block), logits, atol=2e-4)
    for actual, expected in zip(unpacked(learner), arrays, strict=True):
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=2e-4)
    # Adam's steps hide a gradient's scale, but its first moment does not.
    means = np.hsplit(learner.table, 3)[1][: 16 * fields, : arrays[0].shape[1]]
    np.testing.assert_allclose(means, moments[0][0], atol=1e-4)


def test_a_batch_is_scored_before_any_of_it_is_learned(make_block):
    block = make_block(200)
    block.weight[:] = 1
    learner = start(block, batch_size=32)
    whole = deepcopy(learner)
    together = whole.learn(block)
    for first in range(0, len(block), 32):
        rows = slice(first, first + 32)
        np.testing.assert_array_equal(learner.predict(block[rows]), together[rows])
        learner.learn(block[rows])
    np.testing.assert_equal(learner.arrays(), whole.arrays())


def test_weightless_rows_take_no_place_in_a_batch(make_block):
    block = make_block(200)
    block.weight[-1] = 0
    learner, other = (start(block, batch_size=32) for _ in range(2))
    learner.learn(block)
    other.learn(block[block.weight > 0])
    np.testing.assert_equal(learner.arrays(), other.arrays())


@pytest.mark.parametrize("hidden", ["", "0", "8,,8", "wide", "2000", "1," * 9])
def test_impossible_layers_are_refused(hidden):
    with pytest.raises(StreamclfError, match="such as 64,32"):
        NetworkParameters(hidden=hidden)
