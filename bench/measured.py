"""What was measured of each entry. One that failed gives NaN, which meets no target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from statistics import median

from bench.process import Usage


@dataclass(frozen=True)
class Result:
    rows: int | None = None
    runs: Sequence[Mapping[str, float]] = ()  # Each has seconds, cpu_seconds, peak_gb and its own figures.
    figures: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: int | None, runs: Sequence[Usage], figures: Mapping[str, float]) -> "Result":
        each = [
            {"seconds": r.seconds, "cpu_seconds": r.cpu_seconds, "peak_gb": r.peak_bytes / 1e9, **r.figures}
            for r in runs
        ]
        return cls(rows, each, figures)

    def __getitem__(self, figure: str) -> float:
        """The median over the runs, if each run has its own."""
        own = [run[figure] for run in self.runs if figure in run]
        return median(own) if own else self.figures.get(figure, nan)

    @property
    def seconds(self) -> float:
        return self["seconds"]

    @property
    def best_seconds(self) -> float:
        return min((run["seconds"] for run in self.runs), default=nan)

    @property
    def peak_gb(self) -> float:
        return self["peak_gb"]

    @property
    def loss(self) -> float:
        return self["log_loss"]

    @property
    def rows_per_second(self) -> float:
        return (self.rows or nan) / self.seconds


class Results(dict[str, Result]):
    def __missing__(self, name: str) -> Result:
        return Result()
