"""From what stops a command to a line or two and an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from streamclf.cli.text import escaped
from streamclf.errors import StreamclfError

# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
CLOSED_PIPE = 141


class _Misuse(click.ClickException):
    exit_code = click.UsageError.exit_code


@contextmanager
def explained() -> Iterator[None]:
    """Any other exception is a fault of ours, and keeps its traceback."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "streamclf"
        raise _Misuse(f"{escaped(error.format_message())}\nTry '{command} --help'.") from None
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
