import errno
import shlex

import click
import pytest
from click.testing import CliRunner

from streamclf import __version__
from streamclf.cli.group import group


def run_failing(error):
    @click.command()
    def fail():
        raise error

    return CliRunner().invoke(type(group)(commands=[fail]), ["fail"], catch_exceptions=False)


def test_version(cli):
    assert cli("--version").stdout == f"streamclf {__version__}\n"


@pytest.mark.parametrize("name", group.commands)
def test_help_has_examples_that_parse(cli, name):
    text = cli(name, "--help").stdout
    assert "--json" in text
    examples = [line for line in text.splitlines() if line.startswith(f"    streamclf {name} ")]
    assert examples
    for example in examples:
        if "--list-parameters" not in example:
            group.commands[name].make_context(name, shlex.split(example.partition("|")[0])[2:])


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.EIO, "Input/output error", "a.csv"), 1, "Error: a.csv: Input/output error.\n"),
        (OSError("no errno"), 1, "Error: no errno.\n"),
        (MemoryError(), 1, "Error: Out of memory."),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_failures_outside_our_control_get_one_line(error, status, message):
    result = run_failing(error)
    assert result.exit_code == status
    assert result.stderr.startswith(message)
    assert result.stderr.count("\n") == 1


def test_a_fault_of_ours_keeps_its_traceback():
    with pytest.raises(ValueError, match="a fault"):
        run_failing(ValueError("a fault"))
