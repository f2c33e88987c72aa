"""Outputs at fsspec URLs. They are staged on the local disk and uploaded once complete."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from streamclf.atomic.local import also_an_input, buffered
from streamclf.errors import StreamclfError

# An upload to these shows nothing until it is complete, and a rename there is a copy.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az", "oss"}
_PASSING_FAULTS = {429, 500, 502, 503, 504}
_RETRY_SECONDS = (0.2, 1, 4)
_SILENT_SECONDS = 300


def is_url(name: str) -> bool:
    return re.match(r"(?!file://|local://)(\w+::)*[a-zA-Z][\w+.-]+://", name) is not None


def local_path(name: str) -> str:
    """The one reading of a local name, for inputs and outputs alike."""
    return os.path.expanduser(re.sub(r"^(file|local)://(localhost(?=/))?", "", name))


def is_http(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def innermost(name: str) -> str:
    """What holds the bytes: of `zip://a.csv::two.zip`, the archive."""
    return name.rpartition("::")[2] if is_url(name) and not is_http(name) else name


@contextmanager
def remote_errors(url: str, verb: str) -> Iterator[None]:
    """Report a failure of a remote file system. Each has exception classes of its own."""
    try:
        yield
    except StreamclfError:
        raise
    except Exception as error:
        # Not chained, as the client's own error may quote the whole URL.
        raise StreamclfError(f"{url}: cannot {verb}: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        # fsspec reports every failure to reach a web page as its absence.
        if not type(error.__cause__).__module__.startswith("aiohttp"):
            return "no such file, folder or bucket"
        error = error.__cause__ or error
    if hasattr(error, "status") and hasattr(error, "message"):
        return f"{'no such file: ' * (error.status == 404)}the server answered {error.status} {error.message}"
    return str(error).rstrip(".") or type(error).__name__


def remote(url: str) -> tuple[Any, str]:
    """The fsspec file system of `url`, and the path within it."""
    import fsspec

    web = {protocol: {"get_client": _http_client} for protocol in re.findall(r"(?:^|::)(https?)://", url)}
    with remote_errors(url, "open"):
        return fsspec.url_to_fs(url, **web)


async def _http_client(**options: Any) -> Any:
    import aiohttp

    # By default aiohttp gives up on a download after five minutes, however well it is going.
    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=_SILENT_SECONDS)
    return aiohttp.ClientSession(**{"timeout": timeout, "middlewares": [_retrying], **options})


async def _retrying(request: Any, send: Any) -> Any:
    import asyncio

    for seconds in _RETRY_SECONDS if request.method in ("GET", "HEAD") else ():
        response = await send(request)
        if response.status not in _PASSING_FAULTS:
            return response
        response.release()
        await asyncio.sleep(seconds)
    return await send(request)


def _temporary_name() -> str:
    return f".streamclf-{os.urandom(8).hex()}.tmp"


@contextmanager
def uploading(url: str) -> Iterator[BinaryIO]:
    filesystem, target = remote(url)
    direct = url.partition("://")[0] in _OBJECT_STORES
    staged = target if direct else f"{target}{_temporary_name()}"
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
        filesystem.invalidate_cache()
        if url.endswith("/") or filesystem.isdir(target):
            raise StreamclfError(f"{url}: this is a folder. Give the name of a file to write.")
        for source in filter(is_url, inputs) if filesystem.exists(target) else ():
            other, pattern = remote(source)
            matches = [pattern, *other.glob(pattern)] if type(other) is type(filesystem) else []
            if any(f"{target}/".startswith(match.rstrip("/") + "/") for match in matches):
                raise also_an_input(url, source)
        probe = f"{target}{_temporary_name()}"
        filesystem.pipe_file(probe, b"")
        with suppress(OSError):  # A role may be allowed to write but not to delete.
            filesystem.rm_file(probe)
