"""`report`, against `evaluate` of the same model on the same rows."""

from functools import partial
from pathlib import Path

from bench import programs
from bench.datasets import Dataset, Workspace
from bench.jobs import Entry, Job
from bench.plan import Check, Plan, Results, under
from bench.programs import STREAMCLF

KINDS = {"linear": programs.linear, "ensemble": programs.ensemble}


def plan(space: Workspace) -> Plan:
    log, entries = space.log(space.size.medium), {}
    for kind, program in KINDS.items():
        train = program(space, log.rows).train
        model, page = train.command[-1], space.scratch / f"{kind}.html"

        def job(data: Dataset, *arguments: str | Path, needs: Job) -> Job:
            return Job((STREAMCLF, *arguments, data.path), data.rows, data.path, (needs,))

        report = ("report", model, "-o", page, "--data")
        warm_up = job(space.log(space.size.test), *report, needs=train)  # Fills matplotlib's font cache.
        entries[f"`evaluate`, {kind}"] = Entry(job(log, "evaluate", model, needs=warm_up))
        entries[f"`report`, {kind}"] = Entry(job(log, *report, needs=warm_up))
    return Plan("Synthetic Avazu-shaped rows.", entries, partial(_checks, space.scratch, log.rows))


def _checks(folder: Path, rows: int, results: Results) -> list[Check]:
    checks = []
    for kind in KINDS:
        report, evaluate = (rows / results[f"`{c}`, {kind}"].rows_per_second for c in ("report", "evaluate"))
        checks.append(under(f"`report`, {kind}, beyond 1.5x `evaluate`", report - 1.5 * evaluate, 3, "s"))
        if (page := folder / f"{kind}.html").exists():
            checks.append(under(f"The page, {kind}", page.stat().st_size / 1e6, 3, "MB"))
    return checks
