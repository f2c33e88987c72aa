"""`streamclf train`."""

from typing import Any

import click
from click.core import ParameterSource

import streamclf
from streamclf.cli import options
from streamclf.cli.coefficients import warning_lines
from streamclf.cli.parameters import model_options
from streamclf.cli.summary import outcome_lines
from streamclf.cli.text import model_claims_stdout, print_json, print_lines, say
from streamclf.errors import redacted


@click.command(short_help="Learn a model from labelled rows.")
@options.data_argument
@click.option("-o", "--output", metavar="MODEL", required=True, type=options.PATH, help="The file to write.")
@click.option(
    "--continue-from", metavar="MODEL", type=options.PATH, help="Update this model. -o may be the same."
)
@click.option("--allow-overlap", is_flag=True, help="In an update, accept rows that may have been learned.")
@click.option(
    "--force", is_flag=True, help="Learn rows that look broken or incomplete, and keep a worse model."
)
@model_options
@options.role_options
@options.reading_options
@options.training_options
@options.json_option
def train(
    data: tuple[str, ...],
    output: str,
    continue_from: str | None,
    allow_overlap: bool,
    force: bool,
    kind: str,
    parameters: dict[str, str],
    spec: "streamclf.Spec",
    as_json: bool,
    **how: Any,
) -> None:
    """Learn a model from labelled rows.

    DATA is CSV, TSV or Parquet: files, folders, globs, or - for standard input. Text may be compressed.
    Only the label has to be named. The other columns' roles are inferred, and shown before training starts.

    \b
    Examples:
      streamclf train clicks.csv --label click -o clicks.model
      streamclf train train.gz --spec avazu --model linear -p C=0.1 -o clicks.model
      streamclf train tuesday.csv --continue-from clicks.model -p half_life=7d -o clicks.model
      streamclf train --model forest --list-parameters
    """
    from streamclf.atomic import check_output

    piped = model_claims_stdout(output, as_json)
    if allow_overlap and continue_from is None:
        raise click.UsageError("--allow-overlap applies only with --continue-from.")
    check_output(output, [*data, *options.spec_files()])

    from streamclf.cli.progress import watching

    previous = None if continue_from is None else streamclf.Model.load(continue_from, how["running"].threads)
    if previous and click.get_current_context().get_parameter_source("kind") is ParameterSource.DEFAULT:
        kind = previous.kind
    with watching() as observer:
        model = streamclf.train(
            data,
            spec,
            kind,
            parameters,
            previous=previous,
            in_place=True,
            allow_overlap=allow_overlap,
            force=force,
            output=output,
            observer=observer,
            **how,
        )
    if as_json:
        for line in warning_lines(model.training | {"parameters": model.parameters.to_json()}):
            say(line)
        print_json({**model.describe(), "output": redacted(output)})
    else:
        same = ["Nothing new to learn: the model is unchanged."]
        print_lines(same if model is previous else outcome_lines(model.describe()), err=piped)
        if not piped:
            say(f"Saved the {kind} model as {output}.")
