from itertools import pairwise

import numpy as np

from streamclf.writing.delimited import decimals


def printed(values):
    offsets, data = decimals(np.array(values, np.float64))
    return [data[start:stop].tobytes().decode() for start, stop in pairwise(offsets)]


def test_agrees_with_printf():
    random = np.random.default_rng(0)
    powers = 10.0 ** -np.arange(1, 324)
    near_powers = [powers * (1 + step) for step in (0, 1e-15, -1e-15, -4e-10, -6e-10, -2e-9)]
    spread = [random.random(5000), 10 ** random.uniform(-323, 0, 5000)]
    values = np.concatenate([[0, 1, 0.5, 0.25, 5e-324], *near_powers, *spread])
    assert printed(values) == [f"{value:.9g}" for value in values]


def test_only_certainty_is_written_as_certain():
    assert printed([1 - 1e-12, -0.0]) == ["0.999999999", "0"]
