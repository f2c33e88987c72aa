"""The Python interface: `fit` against the command line, Dask frames, the hasher, and one row's prediction."""

from dataclasses import replace

from bench import formats
from bench.datasets import M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check
from bench.programs import in_python, job, module, of_kind

COMMAND = "`streamclf train`"
FITS = {"`fit` on a path": "fit-path", "`fit` on `streamclf.read`": "fit-read"}
LINEAR, CHANGED = "`linear` on a path", "`linear` on a frame that is filtered, extended and merged"
COMPUTED, FROM_GZIP = "computing that frame", "computing that frame from gzip"
HASHER, PEER = "`streamclf.FeatureHasher`", "scikit-learn's `FeatureHasher`"
ONE_ROW = {f"`predict_proba` on one row, {form}": form for form in ("pandas", "dict", "NumPy")}


def plan(space: Workspace) -> Plan:
    log = space.log(5 * M)
    model = of_kind(space, log, "ensemble")
    jobs = {COMMAND: model.train} | {name: in_python(space, log, use).train for name, use in FITS.items()}
    for name, use in ({HASHER: "hasher", PEER: "peer-hasher"} | ONE_ROW).items():
        repeating = job(log, *module("python_api"), use, log.path, model.path, after=(model,))
        jobs[name] = replace(repeating, rows=None, once=True)
    jobs |= {
        LINEAR: in_python(space, log, "fit-linear").train,
        CHANGED: in_python(space, log, "fit-changed").train,
    }
    for name, rows in {COMPUTED: log, FROM_GZIP: formats.gzipped(log)}.items():
        jobs[name] = job(rows, *module("python_api"), "compute-changed", rows.path, model.path)
    data = (
        "Synthetic Avazu-shaped rows and the default ensemble. The first table times whole processes. "
        "The second times the Python calls alone, after their imports. The hashers get a pandas frame of "
        "200,000 rows."
    )
    entries = {name: Entry(timed) for name, timed in jobs.items()}
    return Plan(data, entries, _checks, unlisted=entries.keys() - {*FITS, CHANGED})


def _checks(results: Results) -> list[Check]:
    call = {
        name: results[name]["call_seconds"]
        for name in (*FITS, LINEAR, CHANGED, COMPUTED, FROM_GZIP, HASHER, PEER, *ONE_ROW)
    }
    return [
        *(
            check(f"{name}: time against {COMMAND}", call[name] / results[COMMAND].seconds, at_most=1.15)
            for name in FITS
        ),
        check(
            f"{CHANGED}: time against {COMPUTED} plus {LINEAR}",
            call[CHANGED] / (call[COMPUTED] + call[LINEAR]),
            at_most=1.3,
        ),
        check(f"{FROM_GZIP}: time against plain text", call[FROM_GZIP] / call[COMPUTED]),
        check(f"{HASHER}: rows/s against {PEER}", call[PEER] / call[HASHER], ".1f", at_least=20),
        *(check(name, 1000 * call[name], unit=" ms", under=1) for name in ONE_ROW),
    ]
