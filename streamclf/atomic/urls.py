"""Outputs at fsspec URLs. They are staged on the local disk and uploaded once complete."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from streamclf.atomic.local import also_an_input, buffered, temporary_name
from streamclf.errors import StreamclfError

# An upload to these shows nothing until it is complete, and a rename there is a copy.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az", "oss"}


def is_url(name: str) -> bool:
    return re.match(r"(?!file://|local://)(\w+::)*[a-zA-Z][\w+.-]+://", name) is not None


def local_path(name: str) -> str:
    return re.sub(r"^(file|local)://", "", name)


@contextmanager
def remote_errors(url: str, verb: str) -> Iterator[None]:
    """Report a failure of a remote file system. Each has exception classes of its own."""
    try:
        yield
    except StreamclfError:
        raise
    except Exception as error:
        cause = "no such file, folder or bucket" if isinstance(error, FileNotFoundError) else str(error)
        raise StreamclfError(f"{url}: cannot {verb}: {cause.rstrip('.') or type(error).__name__}.") from error


def remote(url: str) -> tuple[Any, str]:
    """The fsspec file system of `url`, and the path within it."""
    import fsspec

    with remote_errors(url, "open"):
        return fsspec.url_to_fs(url)


@contextmanager
def uploading(url: str) -> Iterator[BinaryIO]:
    filesystem, target = remote(url)
    direct = url.partition("://")[0] in _OBJECT_STORES
    staged = target if direct else f"{target}{temporary_name()}"
    spool_name = f"{url} (staged in {tempfile.gettempdir()})"
    with tempfile.TemporaryFile(buffering=0) as spool:
        with buffered(spool.fileno(), spool_name) as file:
            yield file
        spool.seek(0)
        with remote_errors(url, "write"):
            upload = filesystem.open(staged, "wb")
            try:
                while block := spool.read(1 << 23):
                    upload.write(block)
                upload.close()
                if not direct:
                    filesystem.mv(staged, target)
            except BaseException:
                _abandon(upload, filesystem, None if direct else staged)
                raise


def _abandon(upload: Any, filesystem: Any, staged: str | None) -> None:
    """Give up an upload. On an object store, closing it would publish the part that was sent."""
    with suppress(Exception):
        if staged is None:
            upload.closed = True
            upload.discard()
        else:
            try:
                upload.close()
            finally:
                filesystem.rm_file(staged)


def check_url(url: str, inputs: Sequence[str]) -> None:
    filesystem, target = remote(url)
    with remote_errors(url, "write"):
        if url.endswith("/") or filesystem.isdir(target):
            raise StreamclfError(f"{url}: this is a folder. Give the name of a file to write.")
        for source in filter(is_url, inputs) if filesystem.exists(target) else ():
            other, pattern = remote(source)
            if other == filesystem and target in [pattern, *other.find(pattern), *other.glob(pattern)]:
                raise also_an_input(url, source)
        probe = f"{target}{temporary_name()}"
        filesystem.pipe_file(probe, b"")
        with suppress(OSError):  # A role may be allowed to write but not to delete.
            filesystem.rm_file(probe)
