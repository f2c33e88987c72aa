"""A table as a folder of files, one for each piece of the input, written by whoever has the piece."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from streamclf import writing
from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile
from streamclf.reading.lakes import UNFINISHED
from streamclf.running.scheduler import Position, Scheduler

_EXTENSIONS = {".csv", ".tsv", ".tab", ".parquet", ".parq", ".pq", ".gz", ".bz2", ".zst"}


def is_folder(output: str | os.PathLike[str]) -> bool:
    return os.fspath(output).endswith(("/", os.sep))


@dataclass(frozen=True)
class Folder:
    path: str  # Absolute, or a URL, so that it means the same on a worker.
    extension: str

    @staticmethod
    def at(output: str | os.PathLike[str]) -> "Folder":
        """The files are CSV unless the folder's name has an extension, as in `out.parquet/`."""
        name = os.fspath(output).rstrip("/" + os.sep)
        writing.format_for(name)  # Refuses one that cannot be written.
        suffixes = [suffix for suffix in PurePosixPath(name.lower()).suffixes[-2:] if suffix in _EXTENSIONS]
        path = name if is_url(name) else os.path.abspath(local_path(os.fspath(output)))
        return Folder(path, "".join(suffixes) or ".csv")

    @contextmanager
    def filling(self, scheduler: Scheduler) -> Iterator[None]:
        """Files appear one by one, so a marker stands beside them until the last is there."""
        filesystem, path = remote(self.path)
        with remote_errors(self.path, "write"):
            filesystem.invalidate_cache(path)
            if filesystem.exists(path) and filesystem.ls(path):
                raise StreamclfError(f"{self.path}: is not an empty folder. Remove it, or choose another.")
            if not is_url(self.path):
                os.makedirs(path, exist_ok=True)
            filesystem.pipe_file(f"{path}/{UNFINISHED}", b"")
        scheduler.check_visible([InputFile.at(f"{self.path}/{UNFINISHED}", self.path)])
        yield
        with remote_errors(self.path, "write"):
            filesystem.rm_file(f"{path}/{UNFINISHED}")
            filesystem.invalidate_cache(path)

    def file(self, position: Position) -> str:
        return f"{self.path}/part-{position[0]:06}-{position[1]:06}{self.extension}"

    def write(self, rendered: Any, position: Position) -> None:
        with writing.open_table(self.file(position)) as writer:
            writer.write(rendered)
