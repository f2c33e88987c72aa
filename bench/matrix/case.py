"""One row of the ranking."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bench.datasets import Dataset, K
from bench.jobs import Entry, Job
from bench.measured import Result, Results
from bench.programs import job, module

OURS = "streamclf"
_READING = {".gz": "inflate", ".parquet": "decode"}


@dataclass(frozen=True)
class Case:
    job: str
    input: str
    data: Dataset | None
    ours: Entry
    peers: Mapping[str, Entry] = field(default_factory=dict)
    imports: tuple[str, ...] = ()  # What the job needs beyond NumPy, pyarrow and numba.

    @property
    def name(self) -> str:
        return f"{self.job}, {self.input}"

    def floors(self) -> dict[str, Entry]:
        floors = {"imports": Entry(Job((*module("floors"), "imports", *self.imports)))}
        if self.data and self.data.rows > 100 * K:
            floor = _READING.get(self.data.path.suffix, "parse")
            floors[floor] = Entry(
                replace(job(self.data, *module("floors"), floor, self.data.path), once=True)
            )
        return floors

    def entries(self) -> dict[str, Entry]:
        programs = {OURS: self.ours, **self.peers, **self.floors()}
        return {f"{self.name}: {program}": entry for program, entry in programs.items()}

    def result(self, results: Results, program: str = OURS) -> Result:
        return results[f"{self.name}: {program}"]

    def ratio(self, results: Results, peer: str) -> float:
        """In rows per second, as a slow peer may get fewer rows."""
        return self.result(results).rows_per_second / self.result(results, peer).rows_per_second
