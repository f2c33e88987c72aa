"""Reach a cluster, and find out before any work starts whether it can do the job."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from distributed import Client, Future, get_worker

from streamclf import __version__
from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile
from streamclf.running.job import Running

CONNECT_SECONDS = 4
FIRST_WORKER_SECONDS = 10
REQUESTED_WORKER_SECONDS = 600  # A queue or a cloud takes its time.


def active_client() -> Client | None:
    """None inside a task, where waiting for other tasks could leave no thread to run them."""
    with suppress(ValueError):
        get_worker()
        return None
    with suppress(ValueError):
        client = Client.current()
        return None if client.asynchronous else client
    return None


def connect(running: Running) -> Client:
    address = _address_in(running.scheduler_file) if running.scheduler_file else running.scheduler
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Addresses, sockets and TLS each fail in their own way.
        cause = "nothing answers" if str(error).startswith("Timed out") else str(error).partition("\n")[0]
        raise StreamclfError(f"Cannot reach the Dask scheduler at {address}: {cause.rstrip('.')}.") from None


def _address_in(file: str) -> str:
    """Given the file, a `Client` would wait for ever for it to appear."""
    try:
        return json.loads(Path(file).read_bytes())["address"]
    except FileNotFoundError:
        raise StreamclfError(f"{file}: no such scheduler file. Is the scheduler running?") from None
    except (ValueError, KeyError, TypeError):
        raise StreamclfError(f"{file}: not a Dask scheduler file.") from None


def first_worker(client: Client) -> Future:
    """Wait for a worker. An adaptive cluster starts one only for a task, and keeps it for the result."""
    claim = client.submit(int, pure=False)
    for seconds in (FIRST_WORKER_SECONDS, REQUESTED_WORKER_SECONDS):
        with suppress(TimeoutError):
            client.wait_for_workers(1, timeout=seconds)
            return claim
        if not getattr(client.cluster, "plan", None):
            break
    claim.release()
    raise no_workers(client)


def check_cluster(client: Client) -> None:
    # A function of the standard library, as one of ours could not be unpickled where we are not installed.
    question = (resolve_name, "streamclf:__version__")
    versions = {f"worker {name}": own for name, own in client.run(*question, on_error="return").items()}
    try:
        versions["scheduler"] = client.run_on_scheduler(*question)
    except (ImportError, AttributeError):
        versions["scheduler"] = None
    for machine, version in versions.items():
        if version != __version__:
            found = f"has streamclf {version}" if isinstance(version, str) else "cannot import streamclf"
            raise StreamclfError(f"The Dask {machine} {found}. Install streamclf {__version__} there.")


def no_workers(client: Client) -> StreamclfError:
    address = client.scheduler.address
    return StreamclfError(f"The Dask cluster has no workers. Start one with `dask worker {address}`.")


def check_visible(client: Client, files: Sequence[InputFile]) -> None:
    for worker, unseen in client.run(_first_unseen, files, on_error="ignore").items():
        if unseen:
            raise StreamclfError(
                f"{unseen}: the Dask worker {worker} cannot read this, or has another file there. "
                "Use a shared file system, or a URL that the workers have credentials for."
            )


async def _first_unseen(files: Sequence[InputFile]) -> str | None:
    for file in files:
        try:
            await asyncio.to_thread(file.check_unchanged)  # A slow store must not stop the heartbeat.
        except StreamclfError:
            return file.name
    return None
