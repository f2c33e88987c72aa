"""Open a job's input, and offer its selected rows in order or by slice."""

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading import Part, ReadOptions, SliceIndex, Source, open_source
from streamclf.reading.names import folded
from streamclf.reading.opening import FileSource
from streamclf.reading.parquet import ParquetPart
from streamclf.running.job import Reading, Running
from streamclf.running.scheduler import Scheduler, Threads
from streamclf.running.selection import select

Path = str | os.PathLike[str]
Data = Path | Sequence[Path] | Source


def paths_of(data: Data) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    return [os.fspath(path) for path in data] if isinstance(data, Sequence) else []


def files_behind(data: Data | None) -> list[str]:
    """What an output must not replace: the paths, or the files of a source or a pyarrow dataset."""
    if isinstance(data, FileSource):
        return [file.path for file in data.files]
    return [] if data is None else paths_of(data)


def _choose_scheduler(running: Running) -> Scheduler:
    named = bool(running.scheduler or running.scheduler_file)
    if named or "distributed" in sys.modules:  # There is no active Client until that has been imported.
        from streamclf.running.cluster.connection import active_client, connect
        from streamclf.running.cluster.scheduler import Cluster

        if (client := connect(running) if named else active_client()) is not None:
            return Cluster(client, running.temp_dir, owned=named)
    return Threads(running.threads)


@dataclass(frozen=True)
class Input:
    source: Source
    reading: Reading
    running: Running
    scheduler: Scheduler

    @staticmethod
    def open(
        data: Data, spec: Spec, reading: Reading, running: Running, roles: Roles | None = None
    ) -> "Input":
        """`spec` gives the names for a file with no header, and `roles` are those of a trained model.

        Use the result in a `with` block.
        """
        if isinstance(data, str | os.PathLike | Sequence):
            options = ReadOptions(
                names=spec.names,
                optional_name=spec.label,
                verbatim=spec.id,
                encoding=reading.encoding,
                separator=reading.separator,
                quote=reading.quote,
                missing=reading.missing,
                skip_bad_rows=reading.skip_bad_rows,
                temp_dir=running.temp_dir,
            )
            data = open_source(paths_of(data), options)
        scheduler = _choose_scheduler(running)
        try:
            if isinstance(data, FileSource):  # The first and the last: each worker asks the store about each.
                scheduler.check_visible([data.files[0], data.files[-1]])
        except BaseException:
            scheduler.close()
            raise
        return Input(data, reading, running, scheduler)

    def __enter__(self) -> "Input":
        return self

    def __exit__(self, *_: object) -> None:
        self.scheduler.close()

    def parts(self, roles: Roles, coded: Collection[str] = ()) -> Sequence[Part]:
        """The `coded` columns are only to be encoded, so their strings may come as dictionaries."""
        names = frozenset(map(folded, coded))
        parts = [
            replace(part, coded=names) if isinstance(part, ParquetPart) else part
            for part in self.source.parts(self.scheduler.map)
        ]
        return select(parts, self.reading, roles, self.running.seed, self.scheduler)

    def slice_index(self) -> SliceIndex | None:
        return None if self.reading.selects else self.source.slice_index(self.scheduler.map)
