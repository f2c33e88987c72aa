"""Listen on an address, and run the application there in one process or several."""

import os
import socket
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from ipaddress import ip_address
from tempfile import TemporaryDirectory
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.running.job import Observer

MAX_BODY = 8_000_000  # Bytes.

_EXTRA = ("uvicorn", "starlette", "msgspec", "prometheus_client")
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s [%(process)d] %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": level, "propagate": False}
        for name, level in (("uvicorn", "WARNING"), ("streamclf.serving", "INFO"))
    },
}


def serve(
    model: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    max_body: int = MAX_BODY,
    skip_bad_rows: bool = False,
    listening: Callable[[str], None] = lambda url: None,
    observer: Observer = Observer(),
) -> None:
    """Answer `POST /predict` with `Scorer.predict`, until the process is told to stop.

    `model` is a file, which is followed: a replacement is taken up if it loads and predicts. Port 0 is any
    free one, and `listening` is called with the server's URL once requests can be sent. `max_body` is in
    bytes. Replacements and failures are logged to standard error.
    """
    if absent := [name for name in _EXTRA if find_spec(name) is None]:
        raise StreamclfError(f"Serving needs {absent[0]}. Install it with: pip install 'streamclf[serve]'")
    for flag, value in (("--workers", workers), ("--max-body", max_body)):
        if value < 1:
            raise StreamclfError(f"{flag} is {value}; it must be at least 1.")
    from streamclf.serving.app import create_app

    factory = partial(create_app, os.fspath(model), max_body, skip_bad_rows)
    app = factory()  # A bad file is refused, and the kernels are compiled, before anything listens.
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        for warning in exposure_warnings(address):
            observer.note(warning)
        listening(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        if workers == 1:
            run(lambda: app, listener)
        else:
            app = None  # type: ignore[assignment]  # Each worker loads the model for itself.
            run(factory, listener, workers)


def exposure_warnings(address: str) -> list[str]:
    warning = (
        f"Warning: {address} can be reached from other machines, and the server has no authentication or "
        "encryption. Put it behind a proxy or a firewall."
    )
    return [] if ip_address(address).is_loopback else [warning]


def run(factory: Callable[[], Any], listener: socket.socket, workers: int = 1) -> None:
    """Serve the ASGI application that `factory` makes in each worker."""
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    from streamclf.serving.monitoring import SHARED_FOLDER

    config = uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        log_config=_LOGGING,
        access_log=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=10,
        timeout_worker_healthcheck=60,  # A worker answers only once it has imported numba.
    )
    if workers == 1:
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="streamclf-metrics-") as folder:
        os.environ.setdefault(SHARED_FOLDER, folder)
        try:
            supervisor = Multiprocess(config, [listener])
            supervisor.run()
        finally:
            if os.environ[SHARED_FOLDER] == folder:
                del os.environ[SHARED_FOLDER]
    if any(each.exitcode == uvicorn.config.STARTUP_FAILURE for each in supervisor.processes):
        raise StreamclfError("A worker could not start, so the server has stopped.")


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server((address[0], port, *address[2:]), family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
        raise StreamclfError(
            f"Cannot listen on {host}, port {port}: {cause}. Set --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
