from itertools import pairwise

import numpy as np
import pyarrow as pa

from streamclf.writing.delimited import decimals, logit_cells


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


def test_logits_have_seven_decimals():
    values = [0.0, -0.25, 9.99999999, -1234.5678901, 0.00000012, 99999999.5]
    offsets, data, _ = logit_cells("part", pa.array(values))
    assert [bytes(own).decode() for own in np.split(data, offsets[1:-1])] == [f"{own:.7f}" for own in values]
