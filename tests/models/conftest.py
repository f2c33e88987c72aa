import numpy as np
import pytest

from streamclf.features.block import Block


@pytest.fixture
def make_block():
    """Weighted rows in which only field 0 and the first score matter. In 8 bits, no two tokens collide."""

    def make(rows, fields=3, numbers=2, seed=0):
        random = np.random.default_rng(seed)
        values = random.integers(16, size=(rows, fields))
        scores = random.normal(size=(rows, numbers)).astype(np.float32)
        logit = -1 + np.where(values[:, :1] % 2, 1.5, -1.5).sum(axis=1) + scores[:, :1].sum(axis=1)
        return Block(
            tokens=((values + 16 * np.arange(fields)) << 24 | 1).astype(np.uint32),
            bins=np.ones((rows, numbers), np.uint8),
            scores=scores,
            y=(random.logistic(size=rows) < logit).astype(np.float32),
            weight=random.choice(np.float32([0, 0.5, 1, 2.5]), rows),
        )

    return make


@pytest.fixture(scope="session")
def numerical_gradient():
    """Central differences of `loss()` in every element of `array`, which it reads."""

    def gradient(loss, array):
        slopes = np.zeros_like(array)
        for index in np.ndindex(array.shape):
            middle = array[index]
            for sign in (1, -1):
                array[index] = middle + sign * 1e-6
                slopes[index] += sign * loss() / 2e-6
            array[index] = middle
        return slopes

    return gradient
