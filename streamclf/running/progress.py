"""A progress bar, for the command line and for a program that asks for one."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

import click

from streamclf.running.job import Observer

SECONDS_BETWEEN_LINES = 10


@dataclass(frozen=True)
class _Report:
    stage: str
    done: float
    rows: int
    loss: float | None
    time: float

    def figures(self, first: "_Report") -> str:
        """Speed is counted from the stage's first report, which leaves out compiling and setting up."""
        seconds = self.time - first.time
        figures = [f"{self.rows:,} row{'s' * (self.rows != 1)}"]
        if seconds > 0 and self.rows > first.rows:
            speed = (self.rows - first.rows) / seconds
            figures.append(f"{speed / 1e6:.2f}M rows/s" if speed >= 1e6 else f"{speed:,.0f} rows/s")
        if self.loss is not None:
            figures.append(f"loss {self.loss:.4f}")
        if self.done > first.done:
            minutes, rest = divmod(round(seconds * (1 - self.done) / (self.done - first.done)), 60)
            figures.append(f"{minutes}:{rest:02} left")
        return ", ".join(figures)


class ProgressBar(Observer):
    """Shows progress on standard error, until its `with` block ends.

    Without `draws_bar` it writes a line every ten seconds, which suits a log.
    """

    def __init__(self, draws_bar: bool = True, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._draws_bar = draws_bar
        self._bar: Any = None
        self._first: _Report | None = None
        self._last_line = clock()
        self._lock = threading.RLock()  # Reports come from the job's threads.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def progress(self, stage: str, done: float, rows: int, loss: float | None = None) -> None:
        report = _Report(stage, min(done, 1.0), rows, loss, self._clock())
        with self._lock:
            if self._first is None or stage != self._first.stage or rows <= self._first.rows:
                self.clear()
                self._first = report
            if self._draws_bar:
                self._draw(report, report.figures(self._first))
            elif report.time - self._last_line >= SECONDS_BETWEEN_LINES:
                self._last_line = report.time
                self._write(f"{stage}: {report.done:.0%}, {report.figures(self._first)}")

    def clear(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    def _draw(self, report: _Report, figures: str) -> None:
        if self._bar is None:
            self._bar = _open_bar(report, figures)
        else:
            self._bar.set_description_str(figures, refresh=False)
            self._bar.update(report.done - self._bar.n)

    def _write(self, text: str) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            click.echo(text, err=True)
            if self._bar is not None:
                self._bar.refresh()


def _open_bar(report: _Report, figures: str) -> Any:
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    tqdm.set_lock(threading.RLock())  # Its own is a semaphore between processes, which a signal would leak.
    return tqdm(
        desc=figures,
        total=1.0,
        initial=report.done,
        bar_format=report.stage + " {percentage:3.0f}%|{bar}| {desc}",
        file=sys.stderr,
        leave=False,
        dynamic_ncols=True,
        miniters=0,
    )
