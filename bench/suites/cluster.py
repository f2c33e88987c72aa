"""Training on local Dask workers against threads, and what merging shards costs each kind of model."""

from bench import programs, report
from bench.datasets import K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check, speed_up, synthetic
from bench.programs import of_kind

THREADS, ONE, TWO = "`ensemble`, threads", "`ensemble`, 1 worker", "`ensemble`, 2 workers"
SHORT, LONG = f"{TWO}, short log", f"{TWO}, long log"
ONE_LONG = f"{ONE}, long log"
EIGHT = "`ensemble`, `--shards 8`"
_ON_WORKERS = {
    ONE: (1, 10 * M),
    TWO: (2, 10 * M),
    SHORT: (2, 5 * M),
    LONG: (2, 30 * M),
    ONE_LONG: (1, 30 * M),
}
_MERGED_KINDS = ("linear", "forest", "fm", "network")


def plan(space: Workspace) -> Plan:
    log, test = space.log(10 * M), space.next_day(500 * K)
    two_threads = () if report.cores() == 2 else ("--threads", "2")
    entries = {THREADS: of_kind(space, log, "ensemble", *two_threads).training(test)}
    for name, (workers, rows) in _ON_WORKERS.items():
        local = programs.streamclf(space, space.log(rows), "--spec", "avazu").train
        entries[name] = Entry(programs.on_cluster(space, local, workers))
    entries[EIGHT] = of_kind(space, log, "ensemble", "--shards", "8").training(test)
    short = space.log(5 * M)
    sharded = {
        f"`{kind}`, {shards}": of_kind(space, short, kind, "--shards", shards).training(test)
        for kind in _MERGED_KINDS
        for shards in ("1", "8")
    }
    note = (
        "There are two threads, or workers of one thread. On workers the time is the command's alone, while "
        "CPU and memory cover the whole cluster from its start, with a warm-up job. Shards run on threads; "
        f"the single models get {short.rows:,} rows."
    )
    return Plan(f"{synthetic(test)} {note}", entries | sharded, _checks, unlisted=sharded)


def _checks(results: Results) -> list[Check]:
    def lost(kind: str, eight: str, one: str, **target: float) -> Check:
        what = f"`{kind}`: log loss at 8 shards less that at 1"
        return check(what, results[eight].loss - results[one].loss, "+.4f", "", **target)

    short, long = (results[name]["worker_gb"] for name in (SHORT, LONG))
    cost = results[TWO].seconds / results[THREADS].seconds
    return [
        speed_up(results, TWO, ONE, at_least=1.7),
        speed_up(results, LONG, ONE_LONG, at_least=1.7),
        check(f"{TWO}: time against threads", cost, at_most=1.35),
        check("A worker's peak memory", max(long, short), unit=" GB", under=2),
        check("The same, long log against short", long / short, at_most=1.15),
        lost("ensemble", EIGHT, THREADS, at_most=0.002),
        *(lost(kind, f"`{kind}`, 8", f"`{kind}`, 1") for kind in _MERGED_KINDS),
    ]
