"""The `streamclf` program: its commands, its error messages and exit statuses, and its signals."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

import click

from streamclf import __version__
from streamclf.cli.backtest import backtest
from streamclf.cli.evaluate import compare, evaluate, report
from streamclf.cli.explain import explain
from streamclf.cli.export import export
from streamclf.cli.inspect import inspect
from streamclf.cli.predict import predict
from streamclf.cli.profile import profile
from streamclf.cli.serve import serve
from streamclf.cli.split import split
from streamclf.cli.synth import synth
from streamclf.cli.text import escaped
from streamclf.cli.train import train
from streamclf.cli.tune import tune
from streamclf.cli.weights import weights
from streamclf.errors import StreamclfError

# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
CLOSED_PIPE = 141

_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class _ShortUsageError(click.ClickException):
    exit_code = click.UsageError.exit_code


@contextmanager
def _reporting_errors() -> Iterator[None]:
    """Any other exception is a fault of ours, and keeps its traceback."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "streamclf"
        raise _ShortUsageError(f"{escaped(error.format_message())}\nTry '{command} --help'.") from None
    except StreamclfError as error:
        raise click.ClickException(escaped(str(error))) from None
    except BrokenPipeError:
        raise SystemExit(CLOSED_PIPE) from None
    except OSError as error:
        place = "" if error.filename is None else f"{error.filename}: "
        raise click.ClickException(escaped(f"{place}{error.strerror or error}".rstrip(".") + ".")) from None
    except MemoryError:
        raise click.ClickException(
            "Out of memory. Use fewer --threads or, in training, a lower --chunk-rows or -p bits."
        ) from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise SystemExit(INTERRUPTED) from None


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are used, not by name."""
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reporting_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _reporting_errors():
            return super().invoke(ctx)


@click.group(
    "streamclf",
    cls=_Group,
    commands=[
        *(train, evaluate, compare, report, backtest, predict, explain, export, serve, inspect),
        *(tune, profile, split, weights, synth),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="streamclf %(version)s")
def group() -> None:
    """Classify click logs and other tables of any size, straight from the file, in constant memory.

    \b
    Example:
      streamclf train clicks.csv --label click -o clicks.model
      streamclf evaluate clicks.model next_day.csv
      streamclf predict clicks.model new.csv -o predictions.csv
    """


def main() -> None:
    for variable in _BLAS_THREADS:  # Our own threads do the work, and an idle BLAS thread spins.
        os.environ.setdefault(variable, "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports make a few hundred thousand lasting objects, which the default of 700 scans again and again.
    gc.set_threshold(100_000)

    shutdown = _Shutdown()
    try:
        group(prog_name="streamclf")
    except SystemExit as leaving:
        shutdown.status = leaving.code if isinstance(leaving.code, int) else None
        raise
    except BaseException:
        # An extension that is interrupted while it loads raises something other than KeyboardInterrupt.
        if shutdown.stopped_by is None:
            raise
        sys.exit(INTERRUPTED)


class _Shutdown:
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
