"""Leave unopened the files whose folders say that they lie outside `--since` and `--until`."""

from collections.abc import Callable

import pyarrow as pa

from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading import table_source
from streamclf.reading.batches import typed_batch
from streamclf.reading.files import InputFile
from streamclf.reading.names import folded
from streamclf.reading.opening import FileSource
from streamclf.running.job import Reading
from streamclf.running.loose import loose_roles
from streamclf.running.selection import Period


def open_period(
    files: list[InputFile],
    open_files: Callable[[list[InputFile]], FileSource],
    spec: Spec,
    reading: Reading,
    roles: Roles | None,
) -> FileSource:
    """The rows that are kept are still tested one by one, so in any doubt every file is opened."""
    folders = _folder_values(files) if reading.since or reading.until else {}
    if not folders or (spec.time and folded(spec.time) not in folders):
        return open_files(files)
    timing = Spec(time=spec.time, time_format=spec.time_format)
    clock = (roles or loose_roles(table_source(pa.table(folders)), timing)).clock()
    if clock.time is None or (time := folded(clock.time)) not in folders:
        return open_files(files)
    period = Period.of(reading, clock)
    assert period is not None
    dates = typed_batch(pa.table({clock.time: folders[time]}), "the folders' names", 0)
    kept = period.within(period.clock.encode(dates))
    source = open_files([files[at] for at in kept] or files[:1])
    if time in map(folded, source.partition_columns) and (roles or spec.time or _is_only_time(source, spec)):
        return source
    return open_files(files)


def _folder_values(files: list[InputFile]) -> dict[str, list[str | None]]:
    """Each file's value, in the columns that every file has a folder for."""
    rows = [{folded(key): value for key, value in file.partition.values} for file in files]
    keys = [key for key in rows[0] if all(key in row for row in rows) and any(row[key] for row in rows)]
    return {key: [row[key] for row in rows] for key in keys}


def _is_only_time(source: FileSource, spec: Spec) -> bool:
    time = loose_roles(source, spec).clock().time
    return time in source.partition_columns
