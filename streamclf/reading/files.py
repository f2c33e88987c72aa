"""One input file, local or remote: opening it, and noticing that it has changed."""

import io
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from streamclf.atomic import scratch
from streamclf.atomic.urls import is_url, remote, remote_errors
from streamclf.errors import StreamclfError, redacted
from streamclf.reading.hive import Partition
from streamclf.reading.spill import Spill

_VERSION_KEYS = (
    "ETag",
    "etag",
    "generation",
    "mtime",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "created",
)


@dataclass(frozen=True)
class InputFile:
    path: str = field(repr=False)  # Absolute, or a URL, so that it means the same on a worker.
    name: str  # What messages call it. Unlike a URL in `path`, it holds no secret.
    size: int  # -1 if a server does not give it.
    version: str  # Changes when the file is written.
    spill: Spill | None = field(default=None, compare=False, repr=False)  # That holds it, if it is a copy.
    partition: Partition = field(default_factory=Partition)

    @classmethod
    def at(cls, path: str, name: str, partition: Partition | None = None) -> "InputFile":
        with reporting(name):
            return cls(path, redacted(name), *_state(path), partition=partition or Partition())

    @classmethod
    def copy_of(cls, stream: Any, name: str, temp_dir: str | None) -> "InputFile":
        """A temporary copy, kept while anything in this process refers to it. A worker only reads it."""
        spill = Spill(temp_dir)
        weakref.finalize(spill, scratch.release, spill.folder)
        with spill.writing("input") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
        return replace(cls.at(copy.name, name), spill=spill)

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
        return RemoteStream(self.path, block_size=4 << 20, cache_type="readahead" if sequential else "none")


class RemoteStream(io.RawIOBase):
    """A remote file that reports its own failures, which a decoder would take for damage to the data."""

    def __init__(self, url: str, **options: Any) -> None:
        self._url, self._opened = url, ExitStack()
        self._filesystem, path = remote(url)  # An archive closes when its file system is dropped.
        with remote_errors(url, "read"):
            self._file = self._opened.enter_context(self._filesystem.open(path, "rb", **options))

    def read(self, size: int = -1) -> bytes:
        with remote_errors(self._url, "read"):
            return self._file.read(size)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._opened.close()
        super().close()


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
    with remote_errors(path, "read"):
        filesystem.invalidate_cache(inner)
        info = filesystem.info(inner)
    size = -1 if info.get("size") is None else int(info["size"])
    return size, next((str(info[key]) for key in _VERSION_KEYS if key in info), "")


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).rstrip(".")
