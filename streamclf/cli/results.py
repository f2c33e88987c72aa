"""Standard output holds a command's result and nothing else: words for people, or one JSON object."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click

from streamclf.cli.text import escaped
from streamclf.errors import redacted

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(_strict(result), indent=2, allow_nan=False))


def print_lines(lines: Iterable[str], err: bool = False) -> None:
    click.echo("\n".join(lines), err=err)


def say(message: str) -> None:
    """On standard error, as it is no part of the result."""
    click.echo(escaped(redacted(message)), err=True)


def claims_stdout(output: str | None, as_json: bool) -> bool:
    """Whether the file that a command writes is standard output, which then can hold nothing else."""
    if output in _STANDARD_OUTPUT and as_json:
        raise click.UsageError(f"--json and -o {output} both need standard output. Give -o a file.")
    return output in _STANDARD_OUTPUT


def model_claims_stdout(output: str | None, as_json: bool) -> bool:
    piped = claims_stdout(output, as_json)
    if piped and sys.stdout.isatty():
        raise click.UsageError("A model is not text, and standard output is a terminal. Give -o a file.")
    return piped


def check_side_output(flag: str, path: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse a file that is written beside the result, before any work is done."""
    if path in _STANDARD_OUTPUT:
        raise click.UsageError(f"Standard output holds the command's result. Give {flag} a file.")
    if path is not None:
        from streamclf.atomic import check_output

        check_output(path, list(filter(None, inputs)))


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
