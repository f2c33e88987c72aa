"""Start numba quickly, and tell the user when it has to compile."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from importlib import import_module
from typing import Any

from numba.core import event

COMPILING = "Compiling for this machine. Each step is compiled only once; it can take half a minute."
_BLAS = "scipy.linalg.cython_blas"


def skip_blas_probe() -> None:
    """Save the tenth of a second in which numba imports scipy.linalg only to see that it is there.

    The answer picks the inner loop of `np.convolve` and `np.correlate`. Kernels can still use BLAS.
    """
    if _BLAS in sys.modules:
        return
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        with suppress(ImportError):  # The module is not public, so another numba may lack it.
            import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]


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
