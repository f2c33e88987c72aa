"""What more cores would do for the ensemble, by a replay of its task graphs. It is not a run on them."""

from bench import report
from bench.datasets import M, Workspace
from bench.jobs import Entry, Job
from bench.measured import Result, Results
from bench.plan import Check, Plan, check
from bench.programs import module

_CORES = 8
_DEFAULT = "`ensemble`"
_SHARDS = {_DEFAULT: 1, "`ensemble`, `--shards 3`": 3}


def plan(space: Workspace) -> Plan:
    log = space.log(30 * M)
    entries = {
        name: Entry(
            Job((*module("replay"), str(_CORES), log.path, str(shards)), log.rows, log.path, once=True)
        )
        for name, shards in _SHARDS.items()
    }
    data = (
        f"A replay, not a run: {log.rows:,} synthetic Avazu-shaped rows were learned one task at a time, "
        f"and the tasks then laid out on {_CORES} cores. Waits for memory and for the GIL are not modelled."
    )
    return Plan(data, entries, _checks, table=_table)


def _table(results: Results) -> str:
    figures = ("tasks_seconds", "replayed_seconds", "serial_seconds")
    header = ("Run", "Tasks on one core (s)", f"Replayed on {_CORES} (s)", "Outside the tasks (s)")
    return report.table(
        header, ((name, *(report.cell(results[name][k]) for k in figures)) for name in _SHARDS)
    )


def _checks(results: Results) -> list[Check]:
    def gain(own: Result, outside: bool) -> float:
        """Against one shard on one core, so that the shards' extra work does not count as a gain."""
        alone = results[_DEFAULT]
        before = alone["tasks_seconds"] + outside * alone["serial_seconds"]
        return before / (own["replayed_seconds"] + outside * own["serial_seconds"])

    checks = []
    for name in _SHARDS:
        checks += [
            check(f"{name}: the graphs, replayed on {_CORES} cores", gain(results[name], False), at_least=5),
            check(f"{name}: the whole process", gain(results[name], True)),
        ]
    return checks
