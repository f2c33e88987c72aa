"""Peak memory in training, and whether it grows with the input."""

from bench import programs
from bench.datasets import Workspace
from bench.plan import Check, Plan, Results, synthetic, under

LIMITS_GB = {"linear": 0.8, "ensemble": 2.0}


def plan(space: Workspace) -> Plan:
    test = space.next_day(space.size.test)
    entries = {
        f"`{name}`, {log} log": model(space, rows).training(test)
        for name, model in (("linear", programs.linear), ("ensemble", programs.ensemble))
        for log, rows in (("short", space.size.medium), ("long", space.size.large))
    }
    return Plan(synthetic(test), entries, _checks)


def _checks(results: Results) -> list[Check]:
    checks = []
    for name, limit in LIMITS_GB.items():
        short, long = (results[f"`{name}`, {log} log"].peak_gb for log in ("short", "long"))
        growth = long / short
        checks += [
            under(f"`{name}`, peak memory", max(short, long), limit, "GB"),
            Check(f"`{name}`, long log against short", f"{growth:.2f}x", "at most 1.15x", growth <= 1.15),
        ]
    return checks
