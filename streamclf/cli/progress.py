"""What a running job shows on standard error. This loads numba, so commands import it only as they run."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

from numba.core import entrypoints, event

from streamclf import Observer, ProgressBar
from streamclf.cli.summary import role_lines
from streamclf.cli.text import escaped

if TYPE_CHECKING:
    from streamclf.features.roles import Roles

COMPILING = "Compiling for this machine. Each step is compiled only once; it can take half a minute."


@contextmanager
def watching(bar: bool = True, clock: Callable[[], float] = monotonic) -> Iterator[Observer]:
    """An observer for the block's job. It draws a bar only on a terminal, and there only if `bar`."""
    skip_extensions()
    display = _Display(bar and sys.stderr is not None and sys.stderr.isatty(), clock)
    with display, announcing_compilation(display.note):
        yield display


class _Display(ProgressBar):
    def roles(self, roles: "Roles") -> None:
        self._write("\n".join([*role_lines(roles.describe()), ""]))

    def note(self, message: str) -> None:
        self._write(escaped(message))


def skip_extensions() -> None:
    """Save the time in which numba loads other packages' extensions."""
    gc.freeze()  # numba's objects last until exit, so the garbage collector need not scan them.
    entrypoints._already_initialized = True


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
