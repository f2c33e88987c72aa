"""What only a program that owns its process may do: tune the interpreter, take signals and leave quickly."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from types import FrameType

from streamclf.cli.failures import INTERRUPTED
from streamclf.cli.group import group

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def main() -> None:
    for variable in _BLAS_THREADS:  # Our own threads do the work, and an idle BLAS thread spins.
        os.environ.setdefault(variable, "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make a few hundred thousand lasting objects, which the default of 700 scans again and again.
    gc.set_threshold(100_000)

    ending = _Ending()
    try:
        group(prog_name="streamclf")
    except SystemExit as leaving:
        ending.status = leaving.code if isinstance(leaving.code, int) else None
        raise
    except BaseException:
        # An extension that is interrupted while it loads raises something other than KeyboardInterrupt.
        if ending.stopped_by is None:
            raise
        sys.exit(INTERRUPTED)


class _Ending:
    """Turns a request to stop into KeyboardInterrupt, so that temporary files go as the stack unwinds."""

    def __init__(self) -> None:
        self.status: int | None = None
        self.stopped_by: int | None = None
        # Exit handlers run last to first, so those of the library and its dependencies come before this one.
        atexit.register(self._leave)
        for name in _STOP_SIGNALS:
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        self.stopped_by = number
        raise KeyboardInterrupt

    def _leave(self) -> None:
        """Skip the interpreter's teardown, which frees every object of numba and LLVM one by one."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, AttributeError):  # It may be closed, or absent.
                stream.flush()
        if self.stopped_by is not None and self.status != 0 and os.name == "posix":
            # A shell stops its loop or script only if the command died of the signal.
            signal.signal(self.stopped_by, signal.SIG_DFL)
            signal.raise_signal(self.stopped_by)
        if self.status is not None:
            os._exit(self.status)
