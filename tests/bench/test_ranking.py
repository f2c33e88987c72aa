"""The ranking and the serial share, from made-up results."""

from pathlib import Path

import pytest

from bench.datasets import Dataset
from bench.jobs import Entry, Job
from bench.matrix.case import Case
from bench.matrix.table import ranked
from bench.measured import Result, Results
from bench.suites.serial import serial_seconds


def test_rows_are_ranked_by_the_fastest_peers_rows_per_second():
    anything, data = Entry(Job(())), Dataset(Path("log.csv.gz"), "y", 10**6)
    peers = {"lonely": (), "ahead": ("slow", "short"), "behind": ("slow",)}
    cases = [Case(job, "x", data, anything, dict.fromkeys(names, anything)) for job, names in peers.items()]
    measured = {"streamclf": (10**6, 4), "floor": (10**6, 2), "short": (10**5, 1.2)}
    results = Results()
    for job in peers:
        for name, (rows, seconds) in {**measured, "slow": (10**6, 2 if job == "behind" else 40)}.items():
            results[f"{job}, x: {name}"] = Result(rows, [{"seconds": seconds}])
    behind, ahead, lonely = ranked(cases, results).splitlines()[2:]
    assert behind.startswith("| behind | x | 0.50 | 4.00 | slow | 2.00 | 2.00 | 1.00 |")
    assert ahead.startswith("| ahead | x | 3.00 | 4.00 | short on 100,000 rows | 1.20 | 2.00 | 6.00 |")
    assert lonely.startswith("| lonely | x |  | 4.00 | none |")


@pytest.mark.parametrize("cores", [2, 16])
def test_serial_seconds_inverts_amdahls_law(cores):
    assert serial_seconds(wall=3 + 32 / cores, cpu=3 + 32, cores=cores) == pytest.approx(3)
