"""Folders whose files are not simply the table: Delta, Iceberg and Hudi tables, and unfinished outputs."""

import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from streamclf.atomic.scratch import scratch_folder
from streamclf.atomic.urls import is_url
from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile
from streamclf.reading.hive import Partition
from streamclf.reading.stores import Store

UNFINISHED = "_UNFINISHED"
DELTA_LOG = "_delta_log"

# By path: when the file was written, and the columns that it may not store.
DeltaFiles = dict[str, tuple[int, Partition]]


def check_folder(name: str, folder: str, entries: Callable[[str], dict[str, bool]]) -> None:
    """Refuse a folder in which it takes more than a listing to tell which rows count."""
    names = entries(folder)
    if UNFINISHED in names:
        raise StreamclfError(
            f"{name}: holds {UNFINISHED}, so the run that wrote it has not finished and rows are missing. "
            "Wait for it, or run it again."
        )
    metadata = entries(f"{folder}/metadata") if names.get("metadata") else ()
    is_iceberg = any(".metadata.json" in each for each in metadata)
    if is_iceberg or ".hoodie" in names:
        raise StreamclfError(
            f"{name}: an Apache {'Iceberg' if is_iceberg else 'Hudi'} table, which is not read: "
            "its files also hold deleted and replaced rows. Export it as Parquet."
        )


def delta_files(store: Store, folder: str, temp_dir: str | None) -> DeltaFiles:
    """The files of a Delta table's latest version."""
    name, address = store.name(folder), store.address(folder)
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise StreamclfError(
            f"{name}: a Delta table, which needs the deltalake package: pip install 'streamclf[delta]'."
        ) from None
    with scratch_folder(temp_dir) as copy:
        if is_url(address):  # deltalake has a client of its own, which would need its own credentials.
            _download(store, f"{folder}/{DELTA_LOG}", copy / DELTA_LOG)
            address = str(copy)
        try:
            table = DeltaTable(address)
            actions = pa.table(table.get_add_actions(flatten=False))
            settings, fields = table.metadata().configuration, table.schema().fields
        except (DeltaError, OSError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise StreamclfError(f"{name}: the Delta table's log cannot be read ({cause}).") from None
    used = {"path", "modification_time", "partition", "deletion_vector"}.intersection(actions.column_names)
    files = actions.select(list(used)).to_pylist()
    for feature, found in {
        "column mapping": settings.get("delta.columnMapping.mode", "none") != "none",
        "deletion vectors": any(file.get("deletion_vector") for file in files),
        "files of another table": any(":/" in file["path"] or file["path"][0] == "/" for file in files),
    }.items():
        if found:
            raise StreamclfError(f"{name}: a Delta table with {feature} is not read. Export it as Parquet.")
    columns = [field.name for field in fields]
    return {
        f"{folder}/{unquote(file['path'])}": (file["modification_time"], _partition(file, columns))
        for file in files
    }


def _partition(action: dict[str, Any], columns: list[str]) -> Partition:
    """Of every column, since one that was added to the table is null in its older files."""
    values = action.get("partition") or {}
    return Partition(tuple((name, _text(values.get(name))) for name in columns))


def _text(value: Any) -> str | None:
    return None if value is None else value.isoformat() if isinstance(value, datetime) else str(value)


def _download(store: Store, folder: str, target: Path) -> None:
    target.mkdir()
    for name, is_folder in store.entries(folder).items():
        path = f"{folder}/{name}"
        if name in ("", ".", ".."):
            continue
        if is_folder:
            _download(store, path, target / name)
        elif not name.endswith(".crc"):
            file = InputFile.at(store.address(path), store.name(path))
            with file.open(sequential=True) as stream, open(target / name, "wb") as copy:
                shutil.copyfileobj(stream, copy)
