"""Start numba and Dask quickly, and tell the user when it has to compile."""

import gc
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

from numba.core import entrypoints, event

COMPILING = "Compiling for this machine. Each step is compiled only once; it can take half a minute."


def skip_extensions() -> None:
    """Save the time in which numba loads other packages' extensions, and Dask its notebook templates."""
    gc.freeze()  # Nor need the collector look through all that numba has made.
    entrypoints._already_initialized = True
    if "jinja2" not in sys.modules:
        sys.modules["jinja2"] = None  # type: ignore[assignment]
        try:
            import_module("dask")
        finally:
            del sys.modules["jinja2"]


def announcing_compilation(say: Callable[[str], None]) -> AbstractContextManager[None]:
    return event.install_listener("numba:compile", _Notice(say))


class _Notice(event.Listener):
    """numba fires its event only for a kernel that is not in its cache, and under a lock."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._given = False

    def on_start(self, event: Any) -> None:
        if not self._given:
            self._given = True
            self._say(COMPILING)

    def on_end(self, event: Any) -> None:
        pass
