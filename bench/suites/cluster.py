"""Training on local Dask workers against threads, and what merging shards costs each kind of model."""

import json
import sys
from statistics import median

from bench import programs
from bench.datasets import Workspace
from bench.jobs import Entry, Job, Result
from bench.plan import Check, Plan, Results, synthetic, under
from streamclf.models.kinds import KINDS
from streamclf.models.online import StreamParameters

THREADS, ONE, TWO = "`ensemble`, 2 threads", "`ensemble`, 1 worker", "`ensemble`, 2 workers"
SHORT, LONG = f"{TWO}, short log", f"{TWO}, long log"
EIGHT = "`ensemble`, `--shards 8`"
ONLINE_KINDS = [
    kind
    for kind, parameters in KINDS.items()
    if issubclass(parameters, StreamParameters) and kind != "ensemble"
]
SHARDS = (1, 2, 8)
_WARM_UP_ROWS = 600_000  # Several blocks, so that every worker gets some.


def plan(space: Workspace) -> Plan:
    log, test = space.log(space.size.large // 3), space.next_day(space.size.test)
    threads = programs.streamclf(space, log, "--spec", "avazu", "--threads", "2")

    def on_cluster(workers: int, rows: int) -> Entry:
        data, warm_up = space.log(rows), space.log(min(_WARM_UP_ROWS, rows))
        start = (sys.executable, "-m", "bench.on_cluster", str(workers), warm_up.path)
        train = ("train", data.path, "--spec", "avazu", "-o", space.scratch / "cluster.model")
        return Entry(Job((*start, *train), rows, data.path, threads.train.needs))

    entries = {
        THREADS: threads.training(test),
        ONE: on_cluster(1, log.rows),
        TWO: on_cluster(2, log.rows),
        SHORT: on_cluster(2, space.size.medium),
        LONG: on_cluster(2, space.size.large),
    }
    entries[EIGHT] = programs.streamclf(space, log, "--spec", "avazu", "--shards", "8").training(test)
    short = space.log(space.size.large // 10)
    for kind in ONLINE_KINDS:
        for shards in SHARDS:
            options = ("--spec", "avazu", "--model", kind, "--shards", str(shards))
            entries[_sharded(kind, shards)] = programs.streamclf(space, short, *options).training(test)
    note = (
        "Workers have one thread each. Their rows in the first table include starting the cluster and a "
        "warm-up job; the second table counts the command alone. Shards are run on threads."
    )
    return Plan(f"{synthetic(test)} {note}", entries, _checks)


def _sharded(kind: str, shards: int) -> str:
    return f"`{kind}`, `--shards {shards}`"


def _inside(result: Result, figure: str) -> float:
    """What `bench.on_cluster` printed."""
    lines = (run.output.rpartition("\nmeasured")[2].splitlines()[0] for run in result.runs)
    return median(json.loads(line)[figure] for line in lines)


def _checks(results: Results) -> list[Check]:
    seconds = _inside(results[TWO], "seconds")
    gain, cost = _inside(results[ONE], "seconds") / seconds, seconds / results[THREADS].seconds
    short, long = (_inside(results[name], "worker_gb") for name in (SHORT, LONG))
    checks = [
        Check("Two workers, the command alone", f"{seconds:.2f} s"),
        Check("Rows/s of two workers against one", f"{gain:.2f}x", "at least 1.6x", gain >= 1.6),
        Check("Time of two workers against two threads", f"{cost:.2f}x", "at most 1.35x", cost <= 1.35),
        under("A worker's peak memory", max(short, long), 2, "GB"),
        Check(
            "The same, long log against short", f"{long / short:.2f}x", "at most 1.15x", long <= 1.15 * short
        ),
    ]
    lost = results[EIGHT].loss - results[THREADS].loss
    checks.append(
        Check(
            "`ensemble`, log loss at 8 shards less that at 1", f"{lost:+.4f}", "at most 0.002", lost <= 0.002
        )
    )
    for kind in ONLINE_KINDS:
        for shards in SHARDS[1:]:
            lost = results[_sharded(kind, shards)].loss - results[_sharded(kind, 1)].loss
            checks.append(Check(f"`{kind}`, log loss at {shards} shards less that at 1", f"{lost:+.4f}"))
    return checks
