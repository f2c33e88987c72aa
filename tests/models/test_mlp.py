import numpy as np
import pytest

from streamclf import StreamclfError
from streamclf.metrics import log_loss
from streamclf.models.mlp import Adam, Perceptron, fit_embedding


@pytest.fixture
def bins():
    return np.random.default_rng(0).integers(1, 256, size=(3001, 3), dtype=np.uint8)


def started(bins, outputs):
    scores = dict.fromkeys(range(3), np.linspace(-2, 2, 256))
    return Perceptron.start(*fit_embedding(bins, np.arange(3), scores), (40, 24), np.zeros(outputs), 0)


@pytest.mark.parametrize("classes", [2, 3])
def test_it_learns_what_no_single_input_tells_and_predicts_as_numpy_does(bins, classes):
    y = ((bins[:, 0] // 128 + bins[:, 1] // (256 // classes + 1)) % classes).astype(np.float32)
    adam = Adam(started(bins, classes if classes > 2 else 1), 0.01, 0.0)
    adam.learn(bins, y, np.ones(len(y), np.float32), np.tile(np.arange(2000), 40))
    network = adam.mean()
    logits = network.predict(bins)
    assert log_loss(y[2000:], logits[2000:]) < 0.15
    x, (*hidden, last) = (
        network.embedding[np.arange(len(network.sources)), bins[:, network.sources]],
        network.layers(network.weights),
    )
    for layer in hidden:
        x = np.maximum(x @ layer[:-1] + layer[-1], 0)
    np.testing.assert_allclose(logits, (x @ last[:-1] + last[-1]).reshape(logits.shape), atol=1e-3)
    np.testing.assert_array_equal(network.predict(bins[7:8]), logits[7:8])


def test_one_that_reads_beyond_the_inputs_is_refused(bins):
    with pytest.raises(StreamclfError, match="does not fit"):
        Perceptron.restore(vars(started(bins, 1)), 2, 1)
