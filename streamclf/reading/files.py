"""One input file, local or remote: opening it, and noticing that it has changed."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from streamclf.atomic.scratch import scratch_folder
from streamclf.atomic.urls import is_url, remote
from streamclf.errors import StreamclfError
from streamclf.reading.hive import Partition

_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


class Spool:
    """A temporary copy of a pipe, which lasts as long as anything in this process refers to it."""

    def __init__(self, pipe: BinaryIO, name: str, folder: str | None) -> None:
        try:
            kept = ExitStack()
            self.path = str(kept.enter_context(scratch_folder(folder)) / "input")
            weakref.finalize(self, kept.close)
            with open(self.path, "wb") as copy:
                shutil.copyfileobj(pipe, copy, 1 << 20)
        except OSError as error:
            raise StreamclfError(
                f"{name}: cannot be copied to {folder or tempfile.gettempdir()}: {_cause(error)}. "
                "Choose another folder with --temp-dir."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A worker reads the copy but does not own it.


@dataclass(frozen=True)
class InputFile:
    path: str  # Absolute, or a URL, so that it means the same on a worker.
    name: str  # What messages call it.
    size: int
    version: str  # Changes when the file is written.
    spool: Spool | None = field(default=None, compare=False, repr=False)
    partition: Partition = field(default_factory=Partition)

    @classmethod
    def at(cls, path: str, name: str, spool: Spool | None = None) -> "InputFile":
        with reporting(name):
            return cls(path, name, *_state(path), spool)

    @property
    def local(self) -> bool:
        return not is_url(self.path)

    @contextmanager
    def open(self, sequential: bool = False) -> Iterator[Any]:
        """Open for binary reading. A change to the file explains any other failure, so it comes first."""
        self.check_unchanged()
        try:
            with reporting(self.name), self._open(sequential) as stream:
                yield stream
        except Exception:
            self.check_unchanged()
            raise
        self.check_unchanged()

    def check_unchanged(self) -> None:
        with reporting(self.name):
            state = _state(self.path)
        if state != (self.size, self.version):
            raise StreamclfError(
                f"{self.name}: changed while it was being read. Run again on a finished file."
            )

    def _open(self, sequential: bool) -> Any:
        if self.local:
            return open(self.path, "rb")
        filesystem, path = remote(self.path)
        return filesystem.open(
            path, "rb", block_size=4 << 20, cache_type="readahead" if sequential else "none"
        )


@contextmanager
def reporting(name: str) -> Iterator[None]:
    """Turn a failure of the operating system or the network into a message."""
    try:
        yield
    except FileNotFoundError:
        raise StreamclfError(f"{name}: no such file or folder.") from None
    except OSError as error:
        raise StreamclfError(f"{name}: cannot be read: {_cause(error)}.") from None


def _state(path: str) -> tuple[int, str]:
    if not is_url(path):
        status = os.stat(path)
        return status.st_size, str(status.st_mtime_ns)
    filesystem, inner = remote(path)
    try:
        filesystem.invalidate_cache(inner)
        info = filesystem.info(inner)
    except OSError:
        raise
    except Exception as error:  # Each store's client has errors of its own, for credentials and the like.
        raise OSError(str(error)) from error
    if info.get("size") is None:
        raise OSError("the server does not give its size")
    return int(info["size"]), next((str(info[key]) for key in _VERSION_KEYS if key in info), "")


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).rstrip(".")
