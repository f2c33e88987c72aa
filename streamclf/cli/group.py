"""The `streamclf` command, which holds the others."""

from typing import Any

import click

from streamclf import __version__
from streamclf.cli.compare import compare
from streamclf.cli.evaluate import evaluate
from streamclf.cli.failures import explained
from streamclf.cli.inspect import inspect
from streamclf.cli.predict import predict
from streamclf.cli.profile import profile
from streamclf.cli.report import report
from streamclf.cli.split import split
from streamclf.cli.synth import synth
from streamclf.cli.train import train
from streamclf.cli.tune import tune
from streamclf.cli.weights import weights


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are used, not by name."""
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with explained():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)


@click.group(
    "streamclf",
    cls=_Group,
    commands=[train, evaluate, compare, report, predict, inspect, tune, profile, split, weights, synth],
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
