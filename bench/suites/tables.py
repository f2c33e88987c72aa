"""`profile` and `split`, against the same work in pandas."""

import sys
from pathlib import Path

from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job
from bench.plan import Check, Plan, Results, speed_up, under
from bench.programs import STREAMCLF

PEERS = {"`streamclf profile`": "pandas, profile", "`streamclf split`": "pandas, split"}


def plan(space: Workspace) -> Plan:
    log, short, folder = space.log(space.size.medium), space.log(space.size.test), space.scratch / "split"

    def ours(command: str, data: Dataset, *options: str | Path) -> Job:
        needs = () if data is short else (ours(command, short, *options),)  # To compile the kernels.
        return Job((STREAMCLF, command, data.path, *options), data.rows, data.path, needs)

    peer = (sys.executable, "-m", "bench.peers.pandas_tables", log.path)
    jobs = {
        "`streamclf profile`": ours("profile", log, "--label", "click"),
        "pandas, profile": Job(peer, log.rows, log.path, once=True),
        "`streamclf split`": ours("split", log, "-o", folder),
        "pandas, split": Job((*peer, "--split", folder), log.rows, log.path, once=True),
    }
    data = "Synthetic Avazu-shaped rows. pandas reads with the pyarrow engine. The split is 2:1:1, at random."
    return Plan(data, {name: Entry(job) for name, job in jobs.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    return [
        *(speed_up(results, ours, peer, at_least=2) for ours, peer in PEERS.items()),
        *(under(f"{ours}, peak memory", results[ours].peak_gb, 1, "GB") for ours in PEERS),
    ]
