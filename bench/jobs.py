"""Commands to measure, and the order in which they run."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.metrics import log_loss

from bench.datasets import Dataset, read_column
from bench.process import CommandFailed, Usage, measure

# Vowpal Wabbit writes six decimals, and a forest can say exactly 0. Neither should cost an infinite loss.
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Predictions:
    path: Path
    test: Dataset
    header: bool = True


@dataclass(frozen=True)
class Job:
    """One process. Equal jobs are one job, however many suites ask for it."""

    command: tuple[str | Path, ...]
    rows: int | None = None
    reads: Path | None = None
    needs: tuple["Job", ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    once: bool = False  # Too slow to repeat, or not repeatable.
    predictions: Predictions | None = None  # What it writes, if it predicts.
    allowance: tuple[float, "Job"] | None = None  # It is passed --seconds: so many times that job's time.


@dataclass(frozen=True)
class Entry:
    """A row of a table: the job that is timed, and the one whose predictions give its loss."""

    timed: Job
    scored: Job | None = None


@dataclass(frozen=True)
class Result:
    rows: int | None
    runs: list[Usage]
    log_loss: float | None
    calibration: float | None = None  # Predicted positives over observed.

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)

    @property
    def peak_gb(self) -> float:
        return median(run.peak_bytes for run in self.runs) / 1e9

    @property
    def rows_per_second(self) -> float:
        assert self.rows is not None
        return self.rows / self.seconds

    @property
    def loss(self) -> float:
        assert self.log_loss is not None
        return self.log_loss


@dataclass
class Runner:
    """Runs jobs and remembers them, so that a job that several suites need runs only for the first."""

    repeats: int
    _runs: dict[Job, list[Usage]] = field(default_factory=dict)
    _scores: dict[Job, tuple[float, float]] = field(default_factory=dict)

    def run(self, entries: Mapping[str, Entry]) -> dict[str, Result]:
        """Take turns, one round per repeat, so that a slow spell of the machine falls on all alike."""
        for repeat in range(1, self.repeats + 1):
            for name, entry in entries.items():
                self._run(entry.timed, 1 if entry.timed.once else repeat)
                usage = self._runs[entry.timed][-1]
                print(f"  {name}: {usage.seconds:.2f} s, {usage.peak_bytes / 1e9:.2f} GB", file=sys.stderr)
        return {
            name: Result(entry.timed.rows, self._runs[entry.timed], *self._scored(entry.scored))
            for name, entry in entries.items()
        }

    def _run(self, job: Job, times: int) -> None:
        for needed in job.needs:
            self._run(needed, 1)
        runs = self._runs.setdefault(job, [])
        while len(runs) < times:
            if job.reads is not None:
                _pull_into_page_cache(job.reads)
            runs.append(measure((*job.command, *self._allowed(job)), dict(job.environment)))

    def _allowed(self, job: Job) -> tuple[str, ...]:
        if job.allowance is None:
            return ()
        times, other = job.allowance
        self._run(other, 1)
        return "--seconds", str(times * median(run.seconds for run in self._runs[other]))

    def _scored(self, job: Job | None) -> tuple[float | None, float | None]:
        if job is None:
            return None, None
        if job not in self._scores:
            assert job.predictions is not None
            self._run(job, 1)
            self._scores[job] = _score(job.predictions)
        return self._scores[job]


def _pull_into_page_cache(path: Path) -> None:
    """Otherwise whichever program goes first pays for the disk."""
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def _score(predictions: Predictions) -> tuple[float, float]:
    labels = read_column(predictions.test.path, predictions.test.label).to_numpy()
    probability = read_column(predictions.path, "probability", predictions.header).to_numpy()
    if len(probability) != len(labels):
        raise CommandFailed(f"{predictions.path} has {len(probability)} rows for {len(labels)} labels.")
    loss = log_loss(labels, np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    return float(loss), float(probability.sum() / labels.sum())
