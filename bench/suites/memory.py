"""Whether peak memory in training grows with the rows, the columns or the length of the fields."""

from bench import tables
from bench.datasets import K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check, peak
from bench.programs import of_kind

_LIMITS_GB = {"linear": 0.8, "ensemble": 2.0}
_LOGS = {"short log": 5 * M, "long log": 30 * M, "longest log": 40 * M}
_TABLES = {"400 columns": (100 * K, 400, 8), "80-byte fields": (M, 40, 80)}
_EXACT_KINDS = ("glm", "svm")


def plan(space: Workspace) -> Plan:
    inputs = {name: space.log(rows) for name, rows in _LOGS.items()}
    inputs |= {name: tables.mixed(space, rows, 0, *shape) for name, (rows, *shape) in _TABLES.items()}
    entries = {
        f"`{kind}`, {name}": Entry(of_kind(space, data, kind).train)
        for kind in _LIMITS_GB
        for name, data in inputs.items()
    }
    for kind in _EXACT_KINDS:
        for name, rows in {"short table": M, "long table": 5 * M}.items():
            entries[f"`{kind}`, {name}"] = Entry(of_kind(space, tables.numeric(space, rows), kind).train)
    short, long, longest = (f"{inputs[name].rows:,}" for name in _LOGS)
    data = (
        "Synthetic tables with equally many cells, half of them numbers. The Avazu-shaped logs have "
        f"{short}, {long} and {longest} rows. The exact models' long table has five times the short one's."
    )
    return Plan(
        data, entries, _checks, unlisted=[name for name in entries if name.endswith(("log", "table"))]
    )


def _checks(results: Results) -> list[Check]:
    def growth(kind: str, long: str, short: str) -> Check:
        ratio = results[f"`{kind}`, {long}"].peak_gb / results[f"`{kind}`, {short}"].peak_gb
        return check(f"`{kind}`, {long} against {short}", ratio, at_most=1.15)

    checks = []
    for kind, limit in _LIMITS_GB.items():
        worst = max((f"`{kind}`, {name}" for name in _LOGS), key=lambda name: results[name].peak_gb)
        checks += [peak(results, name, limit) for name in (worst, *(f"`{kind}`, {t}" for t in _TABLES))]
        checks += [growth(kind, name, "short log") for name in ("long log", "longest log")]
    for kind in _EXACT_KINDS:
        checks += [peak(results, f"`{kind}`, long table", 1), growth(kind, "long table", "short table")]
    return checks
