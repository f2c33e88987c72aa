"""The Python interface: `fit` against the command line, the hasher, and one row's prediction."""

import sys
from statistics import median

from bench import programs
from bench.datasets import Workspace
from bench.jobs import Entry, Job
from bench.plan import Check, Plan, Results, under

COMMAND = "`streamclf train`"
FITS = {"`fit` on a path": "path", "`fit` on `streamclf.read`": "frame"}
HASHER, PEER = "`streamclf.FeatureHasher`", "scikit-learn's `FeatureHasher`"
ONE_ROW = {f"`predict_proba` on one row, {form}": form for form in ("pandas", "dict", "NumPy")}


def plan(space: Workspace) -> Plan:
    log = space.log(space.size.medium)
    train = programs.ensemble(space, log.rows).train

    def use(name: str, rows: int | None = None) -> Job:
        command = (sys.executable, "-m", "bench.python_api", name, log.path, train.command[-1])
        return Job(command, rows, log.path, (train,))

    jobs = {COMMAND: train} | {name: use(form, log.rows) for name, form in FITS.items()}
    jobs |= {name: use(form) for name, form in ({HASHER: "hasher", PEER: "peer"} | ONE_ROW).items()}
    data = (
        "Synthetic Avazu-shaped rows and the default ensemble. The first table times whole processes. "
        "The second times the Python calls alone, after their imports. The hashers get a pandas frame of "
        "200,000 rows."
    )
    return Plan(data, {name: Entry(job) for name, job in jobs.items()}, _checks)


def _checks(results: Results) -> list[Check]:
    def seconds(name: str) -> float:
        return median(float(run.output.split()[-1]) for run in results[name].runs)

    ratios = {name: seconds(name) / results[COMMAND].seconds for name in FITS}
    gain = seconds(PEER) / seconds(HASHER)
    return [
        *(
            Check(f"{name}: time against {COMMAND}", f"{ratio:.2f}x", "at most 1.15x", ratio <= 1.15)
            for name, ratio in ratios.items()
        ),
        Check(f"Rows/s against {PEER}", f"{gain:.1f}x", "at least 20x", gain >= 20),
        *(under(name, 1000 * seconds(name), 1, "ms") for name in ONE_ROW),
    ]
