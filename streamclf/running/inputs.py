"""Open a job's input, and offer its selected rows in order or by slice."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading import Batch, Part, SliceIndex, Source
from streamclf.reading.names import folded
from streamclf.reading.opening import open_files
from streamclf.reading.paths import find_files
from streamclf.reading.spill import Spill
from streamclf.running.job import Reading, Running
from streamclf.running.roles import loose_roles, trained_columns
from streamclf.running.sampling import is_all_sampled, spread_sample
from streamclf.running.scheduler import Scheduler, Threads
from streamclf.running.selection import open_period, select

Path = str | os.PathLike[str]
# Any: a pandas, Dask or polars DataFrame, a polars LazyFrame, or an Arrow table or dataset.
Data = Path | Sequence[Path] | Source | Any


def paths_of(data: Data) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, Sequence) and all(isinstance(path, str | os.PathLike) for path in data):
        return [os.fspath(path) for path in data]
    return []


def is_source(data: Any) -> bool:
    return hasattr(type(data), "slice_index")


def files_behind(data: Any) -> list[str]:
    """What an output must not replace: the paths, or the files behind a source or a lazy table."""
    if is_source(data):
        return [file.path for file in data.files]
    if hasattr(type(data), "__dask_graph__"):
        return files_behind(vars(data).get("_streamclf_origin", (None, None))[1])
    return paths_of(data.files if hasattr(type(data), "files") else data)


def reading_for(spec: Spec, reading: Reading, temp_dir: str | None) -> Reading:
    return replace(reading, names=spec.names, optional_name=spec.label, temp_dir=temp_dir)


def _source(
    data: Any,
    spec: Spec,
    reading: Reading,
    running: Running,
    roles: Roles | None,
    may_be_empty: bool,
    held: ExitStack,
) -> Source:
    if is_source(data):
        return data
    if (paths := paths_of(data)) or (isinstance(data, Sequence) and not data):
        options = replace(reading_for(spec, reading, running.temp_dir), trained=trained_columns(roles))
        files = find_files(paths, running.temp_dir)
        source = open_period(files, partial(open_files, paths=paths, options=options), spec, reading, roles)
        if not may_be_empty:
            source.check_has_rows()
        return source
    # These import pandas, which files are spared.
    from streamclf.reading.memory import given_source, origin

    return origin(data) or held.enter_context(given_source(data, running.threads, running.temp_dir))[0]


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
    held: ExitStack = field(default_factory=ExitStack, kw_only=True)  # The scheduler, and temporary files.

    @staticmethod
    def open(
        data: Data,
        spec: Spec,
        reading: Reading,
        running: Running,
        roles: Roles | None = None,
        may_be_empty: bool = False,
    ) -> "Input":
        """`spec` gives the names for a file with no header, and `roles` are those of a trained model.

        Use the result in a `with` block.
        """
        with ExitStack() as held:
            source = _source(data, spec, reading, running, roles, may_be_empty, held)
            scheduler = _choose_scheduler(running)
            held.callback(scheduler.close)
            if source.files:  # Only two, as each worker asks the store about each.
                scheduler.check_visible([source.files[0], source.files[-1]])
            return Input(source, reading, running, scheduler, held=held.pop_all())

    def __enter__(self) -> "Input":
        return self

    def __exit__(self, *_: object) -> None:
        self.held.close()

    def with_constants_dropped(self, spec: Spec) -> Spec:
        """A folder's one value teaches nothing, and a model that used it could not score a file elsewhere."""
        named = {folded(name) for name in [*dict(spec.declared()), *spec.user_columns(), spec.group or ""]}
        if (self.reading.since or self.reading.until) and self.source.partition_columns:
            named.add(folded(self.clock(loose_roles(self.source, spec)).time or ""))
        values = Counter(folded(key) for key, _ in {p for f in self.source.files for p in f.partition.values})
        unnamed = (name for name in self.source.partition_columns if folded(name) not in named)
        return replace(spec, drop=(*spec.drop, *(name for name in unnamed if values[folded(name)] == 1)))

    def clock(self, roles: Roles) -> Roles:
        """Of the one time column. A folder's date does not count beside a time that the rows hold."""
        clock = roles.clock()
        if clock.time is None:
            folders = set(map(folded, self.source.partition_columns))
            stored = tuple(time for time in clock.times if folded(time[0]) not in folders)
            return replace(clock, times=stored or clock.times).clock()
        return clock

    def encoder(self, encoder: Encoder, **changes: Any) -> Encoder:
        """`encoder` as this input is to be read with it."""
        return replace(encoder, skip_bad_rows=self.reading.skip_bad_rows, **changes)

    def spill(self) -> Spill:
        """A place for encoded rows. Those of a table in memory stay there, unless workers need them."""
        return Spill(self.running.temp_dir, in_memory=self.source.in_memory and self.scheduler.in_place)

    def parts(self, roles: Roles) -> Sequence[Part]:
        """Of the selected rows. `roles` give the time column."""
        parts = self.source.parts(self.scheduler.map)
        return select(parts, self.reading, self.clock(roles), self.running.seed, self.scheduler)

    @cached_property
    def spread(self) -> Batch:
        """Rows from all over the source, whether or not they are selected."""
        return spread_sample(self.source, self.scheduler)

    def inflate(self) -> None:
        """Call before several passes. A cluster's workers may not see the copies, so they do without."""
        if self.scheduler.in_place and not is_all_sampled(self.source):
            spill = Spill(self.running.temp_dir)
            self.held.callback(spill.remove)
            self.source.inflate(spill)

    def slice_index(self) -> SliceIndex | None:
        # By slice, a table would be sent to a cluster's workers again for every pass.
        if self.reading.selects or (self.source.in_memory and not self.scheduler.in_place):
            return None
        return self.source.slice_index(self.scheduler.map)
