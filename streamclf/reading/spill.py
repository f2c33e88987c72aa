"""The temporary files of a job: copies of pipes, computed partitions, encoded rows and summaries."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader, BufferedWriter
from pathlib import Path

from streamclf.atomic import scratch
from streamclf.errors import StreamclfError

SPARE_BYTES = 100 << 20  # Left free on the disk for everything else.

# A worker cannot stop a task whose job has ended, and that task must not make the folder again.
_removed: set[str] = set()


class SpillLost(StreamclfError):
    """A spilled file is gone, or the machine that has it."""


@dataclass(frozen=True)
class Spill:
    """A folder under `temp_dir`, made on first use by each machine that writes to it."""

    temp_dir: str | None
    name: str = field(default_factory=scratch.new_name)
    in_memory: bool = False  # Whether encoded rows are held instead of written.

    def __post_init__(self) -> None:
        scratch.clear_abandoned(self.folder.parent)

    @property
    def folder(self) -> Path:
        """Absolute, since a worker that reads from it may have another working directory."""
        return Path(self.temp_dir or tempfile.gettempdir(), self.name).absolute()

    def remove(self) -> None:
        _removed.add(self.name)
        scratch.release(self.folder)

    @contextmanager
    def writing(self, name: str, needed: float = 0) -> Iterator[BufferedWriter]:
        """A new file, provided that the disk has room for the bytes that are `needed`."""
        if self.name in _removed:
            raise SpillLost(f"{self.folder}: the job has ended.")
        try:
            scratch.claim(self.folder)
        except OSError as error:
            raise self._no_room(error.strerror) from None
        free = shutil.disk_usage(self.folder).free
        if needed + min(needed, SPARE_BYTES) > free:
            raise self._no_room(f"about {needed / 1e6:,.0f} MB are needed and {free / 1e6:,.0f} MB are free")
        try:
            with open(self.folder / name, "wb") as file:
                yield file
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise self._no_room("the disk is full") from None
            raise

    def write_bytes(self, data: bytes | memoryview, name: str, share: float = 1) -> Path:
        """`share` is how much of the input this is, to tell early that the whole will not fit."""
        with self.writing(name, len(data) / (share or 1)) as file:
            file.write(data)
        return self.folder / name

    def _no_room(self, why: str | None) -> StreamclfError:
        return StreamclfError(f"Cannot keep temporary files in {self.folder.parent}: {why}. Set --temp-dir.")


def open_spilled(path: Path) -> BufferedReader:
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise SpillLost(f"{path}: a temporary file was removed while in use. Set --temp-dir.") from None
