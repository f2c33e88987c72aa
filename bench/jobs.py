"""Commands to measure, and the order in which they run."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import streamclf
from bench.measured import Result
from bench.predictions import Predictions
from bench.process import Usage, measure

_QUICK_SECONDS, _QUICK_TURNS = 3, 3


@dataclass(frozen=True)
class Job:
    """One process. Equal jobs are one job, however many suites ask for it."""

    command: tuple[str | Path, ...]
    rows: int | None = None
    reads: Path | None = None
    needs: tuple["Job", ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    once: bool = False  # Not worth repeating, or not repeatable.
    predictions: Predictions | None = None  # What it writes, if it predicts.
    allowance: tuple[float, "Job"] | None = None  # It is passed --seconds: so many times that job's time.


@dataclass(frozen=True)
class Entry:
    """A row of a table: the job that is timed, and the one whose predictions give its loss."""

    timed: Job
    scored: Job | None = None
    figures: Callable[[Usage], Mapping[str, float]] = lambda _: {}  # Read off the job's files or output.


@dataclass
class Runner:
    """Runs jobs and remembers them, so that a job that several suites need runs only for the first."""

    repeats: int
    failed: set[Job] = field(default_factory=set)
    _runs: dict[Job, list[Usage]] = field(default_factory=dict)
    _scores: dict[Job, dict[str, float]] = field(default_factory=dict)

    def run(self, entries: Mapping[str, Entry]) -> Iterator[tuple[str, Result]]:
        """Take turns, so that a slow spell of the machine falls on all alike. Yields after each turn."""
        for turn in range(1, max(self.repeats, _QUICK_TURNS) + 1):
            for name, entry in entries.items():
                if entry.timed in self.failed or (turn > 1 and turn > self._turns(entry.timed)):
                    continue
                try:
                    runs = self._run(entry.timed, turn)
                    figures = {**self._scored(entry.scored), **entry.figures(runs[0])}
                except Exception as failure:  # Of the program, or in reading what it left.
                    print(f"  {name}: failed: {failure}", file=sys.stderr)
                    self.failed.add(entry.timed)
                    continue
                print(f"  {name}: {runs[turn - 1].seconds:.2f} s", file=sys.stderr)
                yield name, Result.of(entry.timed.rows, runs, figures)

    def _turns(self, job: Job) -> int:
        if job.once:
            return 1
        quick = self._runs[job][0].seconds < _QUICK_SECONDS
        return max(self.repeats, _QUICK_TURNS if quick else 1)

    def _run(self, job: Job, times: int = 1) -> list[Usage]:
        for needed in job.needs:
            self._run(needed)
        runs = self._runs.setdefault(job, [])
        while len(runs) < times:
            if job.reads is not None:
                _pull_into_page_cache(job.reads)
            command, environment = (*job.command, *self._allowed(job)), dict(job.environment)
            before, usage = _last_compiled(environment), measure(command, environment)
            runs.append(usage if _last_compiled(environment) == before else measure(command, environment))
        return runs

    def _allowed(self, job: Job) -> tuple[str, ...]:
        if job.allowance is None:
            return ()
        times, other = job.allowance
        return "--seconds", str(times * median(run.seconds for run in self._run(other)))

    def _scored(self, job: Job | None) -> dict[str, float]:
        if job is None or job.predictions is None:
            return {}
        if job not in self._scores:
            self._run(job)
            self._scores[job] = job.predictions.score()
        return self._scores[job]


def _last_compiled(environment: Mapping[str, str]) -> float:
    """When numba last cached a kernel. A run that compiled one does not count."""
    cache = Path(os.environ.get("NUMBA_CACHE_DIR") or environment.get("PYTHONPATH") or streamclf.__path__[0])
    return max((path.stat().st_mtime for path in cache.rglob("*.nbi")), default=0)


def _pull_into_page_cache(path: Path) -> None:
    """Otherwise whichever program goes first pays for the disk."""
    buffer = bytearray(1 << 20)
    for part in path.iterdir() if path.is_dir() else [path]:
        with part.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
