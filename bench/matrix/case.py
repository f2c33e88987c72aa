"""One row of the ranking."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.datasets import Dataset
from bench.jobs import Entry
from bench.measured import Result, Results
from bench.programs import job, module

OURS, FLOOR = "streamclf", "floor"


@dataclass(frozen=True)
class Case:
    job: str
    input: str
    data: Dataset | None
    ours: Entry
    peers: Mapping[str, Entry] = field(default_factory=dict)
    imports: tuple[str, ...] = ()  # What the job needs beyond NumPy, pyarrow and numba.
    only_copies: bool = False  # It writes its input out again, and need not convert a column.

    @property
    def name(self) -> str:
        return f"{self.job}, {self.input}"

    def floor(self, data: Dataset) -> Entry:
        """One process that imports the libraries, and then does the least that can be done with the rows."""
        work = "copy" if self.only_copies else "decode" if data.path.suffix == ".parquet" else "parse"
        return Entry(job(data, *module("floors"), work, data.path, "pyarrow.csv", *self.imports))

    def entries(self) -> dict[str, Entry]:
        programs = {OURS: self.ours, **self.peers, **({FLOOR: self.floor(self.data)} if self.data else {})}
        return {f"{self.name}: {program}": entry for program, entry in programs.items()}

    def result(self, results: Results, program: str = OURS) -> Result:
        return results[f"{self.name}: {program}"]

    def ratio(self, results: Results, peer: str) -> float:
        """In rows per second, as a slow peer may get fewer rows."""
        return self.result(results).rows_per_second / self.result(results, peer).rows_per_second
