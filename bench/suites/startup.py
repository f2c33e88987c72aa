"""What a small job costs: `--help`, a small file, and the first run after installing."""

from dataclasses import replace

from bench import programs
from bench.datasets import Unavailable, Workspace
from bench.jobs import Entry, Job
from bench.plan import Check, Plan, Results, under

HELP = "`streamclf --help`"
SAMPLE = "`train`"
COLD = "`train`, first run: no compiled kernels"
AGAIN = "`train`, second run"


def plan(space: Workspace) -> Plan:
    try:
        sample, data = space.real("Avazu", "train"), "The real Avazu sample, gzipped."
    except Unavailable:
        sample, data = space.log(52_490), "Synthetic Avazu-shaped rows, as many as in the real sample."
    warm = programs.streamclf(space, sample, "--spec", "avazu").train
    # An empty cache folder of its own makes numba compile everything, and leaves the usual cache alone.
    cold = replace(
        warm, needs=(), environment=(("NUMBA_CACHE_DIR", str(space.scratch / "numba")),), once=True
    )
    jobs = {
        HELP: Job((programs.STREAMCLF, "--help"), needs=warm.needs),
        SAMPLE: warm,
        COLD: cold,
        AGAIN: replace(cold, needs=(cold,)),
    }
    return Plan(data, {name: Entry(job) for name, job in jobs.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    first, second = ("compil" in results[name].runs[0].output.lower() for name in (COLD, AGAIN))
    announced = {(True, False): "first run", (True, True): "both runs", (False, True): "second run"}
    return [
        under("`--help`", results[HELP].seconds, 0.3, "s"),
        under("Training on the sample", results[SAMPLE].seconds, 6, "s"),
        under("Compiling: first run less second", results[COLD].seconds - results[AGAIN].seconds, 40, "s"),
        Check(
            "Compiling is announced",
            announced.get((first, second), "never"),
            "first run",
            first and not second,
        ),
    ]
