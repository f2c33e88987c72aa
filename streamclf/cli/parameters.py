"""The options that choose a model, set its parameters and list them."""

import functools
import math
from typing import Any

import click

from streamclf.cli.options import Command
from streamclf.cli.summary import setting
from streamclf.cli.text import print_json, print_lines, table


def _pairs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    values = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE. --list-parameters shows the names.")
        values[name.strip().replace("-", "_")] = value.strip()
    return values


def _list_parameters(ctx: click.Context, option: click.Parameter, wanted: bool) -> None:
    if not wanted or ctx.resilient_parsing:
        return
    from streamclf.models.kinds import KINDS, parameters_for

    kind = ctx.params["kind"]  # Known by now, like `as_json`, since those options are eager.
    fields = parameters_for(kind, {}).fields().values()
    entries = [{"name": field.name, "default": field.default, **field.metadata} for field in fields]
    if ctx.params["as_json"]:
        print_json({"model": kind, "parameters": entries})
    else:
        rows = [[each["name"], setting(each["default"]), _range(each), each["meaning"]] for each in entries]
        print_lines(
            [
                f"Parameters of --model {kind}, set with -p NAME=VALUE",
                *table([["name", "default", "range", "meaning"], *rows]),
                f"Other models: {', '.join(other for other in KINDS if other != kind)}",
            ]
        )
    ctx.exit()


def _range(entry: dict[str, Any]) -> str:
    low, high = entry["low"], entry["high"]
    if math.isinf(high):
        return "|".join(entry["choices"]) if math.isinf(low) else f"{low:g} or more"
    return f"{low:g} to {high:g}"


def model_options(command: Command) -> Command:
    """Gives the command `kind` and `parameters`. It must take `--json` too."""

    @functools.wraps(command)
    def folded(
        parameters: dict[str, str], cross: tuple[str, ...], negative_rate: str | None, **rest: Any
    ) -> Any:
        flags = {"cross": ",".join(cross), "negative_rate": negative_rate}
        return command(
            parameters=parameters | {name: value for name, value in flags.items() if value}, **rest
        )

    options = [
        click.option(
            "--model",
            "kind",
            metavar="NAME",
            default="ensemble",
            show_default=True,
            is_eager=True,
            help="linear (logistic regression), forest, fm, network, or ensemble (a blend). "
            "Exact: glm, svm, lda, qda, knn, kernel-lda.",
        ),
        click.option(
            "-p",
            "--parameter",
            "parameters",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_pairs,
            help="Set a parameter of the model. Repeatable.",
        ),
        click.option("--cross", metavar="A:B", multiple=True, help="Add a cross of two or three columns."),
        click.option(
            "--negative-rate",
            metavar="SHARE",
            help="Learn from this share of the negatives; probabilities stay true.",
        ),
        click.option(
            "--list-parameters",
            is_flag=True,
            expose_value=False,
            callback=_list_parameters,
            help="Show the model's parameters, with meanings and defaults, and exit.",
        ),
    ]
    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), folded)
