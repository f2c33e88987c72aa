"""The replay of a task graph, on made-up times."""

import pytest

from bench.replay import replayed


@pytest.mark.parametrize(("cores", "expected"), [(1, 12), (2, 7), (8, 6)])
def test_reading_spreads_over_the_cores_and_a_chain_does_not(cores, expected):
    seconds = {f"{step}{n}": time for n in range(4) for step, time in (("read", 2), ("learn", 1))}
    needs = {key: set() for key in seconds}
    for n in range(4):
        needs[f"learn{n}"] = {f"read{n}", *([f"learn{n - 1}"] if n else [])}
    rank = {key: place for place, key in enumerate(seconds)}
    assert replayed(seconds, needs, rank, cores) == expected
