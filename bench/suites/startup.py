"""What a small job costs: `--help`, a small file, and the first run after installing."""

from dataclasses import replace

from bench import programs
from bench.datasets import Unavailable, Workspace
from bench.jobs import Entry, Job
from bench.measured import Results
from bench.plan import Check, Plan, check

HELP = "`streamclf --help`"
SAMPLE = "`train`"
COLD = "`train`, first run: no compiled kernels"
AGAIN = "`train`, second run"


def plan(space: Workspace) -> Plan:
    try:
        sample, data = space.real("Avazu", "train"), "The real Avazu sample, gzipped."
    except Unavailable:
        sample, data = space.log(52_490), "Synthetic Avazu-shaped rows."
    warm = programs.streamclf(space, sample, "--spec", "avazu").train
    # An empty cache folder of its own makes numba compile everything, and leaves the usual cache alone.
    cold = replace(warm, environment=(("NUMBA_CACHE_DIR", str(space.scratch / "numba")),), once=True)
    jobs = {HELP: Job((programs.STREAMCLF, "--help")), SAMPLE: warm}
    jobs |= {COLD: cold, AGAIN: replace(cold, needs=(cold,))}
    entries = {
        name: Entry(job, figures=lambda run: {"announced": "compil" in run.output.lower()})
        for name, job in jobs.items()
    }
    return Plan(data, entries, _checks, unlisted=(HELP, SAMPLE))


def _checks(results: Results) -> list[Check]:
    told = [
        run
        for run, name in {"first run": COLD, "second run": AGAIN}.items()
        if results[name]["announced"] == 1
    ]
    compiling = results[COLD].seconds - results[AGAIN].seconds
    return [
        check("`--help`", results[HELP].seconds, unit=" s", under=0.3),
        check("Training on the sample", results[SAMPLE].seconds, unit=" s", under=6),
        check("Compiling: first run less second", compiling, unit=" s", under=40),
        Check("Compiling is announced", " and ".join(told) or "never", "first run", told == ["first run"]),
    ]
