"""How much of each main run is serial, and what that allows on 16 cores."""

from functools import partial
from math import nan

from bench import report
from bench.datasets import Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Plan
from bench.suites import headline
from bench.suites.headline import ENSEMBLE, GLM, GZIP, ISAL, LINEAR, PREDICT

_LAPTOP_CORES = 16
_SHARED = (LINEAR, ENSEMBLE, GZIP, PREDICT[LINEAR], PREDICT[ENSEMBLE], GLM)


def plan(space: Workspace) -> Plan:
    main = headline.plan(space).entries
    entries = {name: Entry(main[name].timed) for name in (*_SHARED, ISAL)}
    data = "The headline's runs. The last two columns are extrapolated."
    return Plan(data, entries, table=partial(_table, report.cores()))


def serial_seconds(wall: float, cpu: float, cores: int) -> float:
    """Solves wall = serial + parallel and cpu = serial + cores x parallel."""
    return min(max((cores * wall - cpu) / (cores - 1), 0), wall) if cores > 1 else nan


def _table(cores: int, results: Results) -> str:
    def row(name: str) -> tuple[str, ...]:
        wall, cpu = results[name].seconds, results[name]["cpu_seconds"]
        serial = serial_seconds(wall, cpu, cores)
        best = serial + (wall - serial) * cores / _LAPTOP_CORES
        if name == GZIP:  # One stream is inflated by one thread, however busy that keeps the others.
            best = max(best, results[ISAL].seconds)
        return name, f"{serial:.1f}", f"{serial / wall:.0%}", f"{best:.1f}", f"{wall / best:.1f}x"

    laptop = f"On {_LAPTOP_CORES} cores"
    header = ("Run", "Serial (s)", "Share of its time", f"{laptop}, at least (s)", "Gain, at most")
    return report.table(header, map(row, _SHARED))
