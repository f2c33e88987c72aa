"""Options that several commands share. A group is a decorator that hands the command one library object."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

import streamclf

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


class _Count(click.ParamType):
    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,18})([km]?)", str(value).lower().replace("_", ""))
        if match is None or not int(match[1]):
            self.fail(f"{value!r} is not a number of rows above 0, such as 5000, 200k or 30M.", param, ctx)
        return int(match[1]) * {"": 1, "k": 10**3, "m": 10**6}[match[2]]


COUNT = _Count()
# The library says what is wrong with a path, and also takes globs and URLs. This type only helps completion.
PATH = click.Path(readable=False, allow_dash=True)

data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
json_option = click.option(
    "--json", "as_json", is_flag=True, is_eager=True, help="Print the result as one JSON object."
)


def _option_group(name: str, build: Callable[..., Any], *options: tuple[str, dict[str, Any]]) -> Decorator:
    """The command gets `build(**values)` as its argument `name`, in place of the options' values."""
    keys = [flag.removeprefix("--").replace("-", "_") for flag, _ in options]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            built = build(**{key: values.pop(key) for key in keys})
            command(**values, **{name: built})

        decorated: Command = run
        for flag, settings in reversed(options):
            decorated = click.option(flag, **settings)(decorated)
        return decorated

    return decorate


def _option(flag: str, metavar: str | None, meaning: str, **settings: Any) -> tuple[str, dict[str, Any]]:
    return flag, {"metavar": metavar, "help": meaning, **settings}


def _spec(spec: str | None, **flags: Any) -> "streamclf.Spec":
    joined: dict[str, Any] = {
        key: ",".join(value) if isinstance(value, tuple) else value for key, value in flags.items()
    }
    declared = streamclf.Spec(**joined)
    return declared if spec is None else streamclf.load_spec(spec).overridden_by(declared)


def spec_files() -> list[str]:
    """The running command's `--spec`, if that is a file, which no output may replace."""
    from streamclf.features.spec import packaged_specs

    spec = click.get_current_context().params["spec"]
    return [spec] if spec and spec.casefold() not in packaged_specs() else []


def _reading(separator: str | None, missing: str | None, **values: Any) -> "streamclf.Reading":
    """A tab is hard to type in a shell, so it can be spelt out."""
    return streamclf.Reading(
        separator="\t" if separator in ("tab", r"\t") else separator,
        missing=None if missing is None else tuple(word.strip() for word in missing.split(",")),
        **values,
    )


_ROLES = (
    _option(
        "--spec", "NAME|FILE", "Column roles: avazu, criteo or a TOML file. The flags below override it."
    ),
    _option("--label", "COL", "The column to predict."),
    _option("--positive", "VALUE", "The label whose probability is predicted."),
    _option("--id", "COL", "A row id: not learned from, and copied to predictions."),
    _option("--time", "COL|none", "The rows' time. By default, a time column that the rows are sorted by."),
    _option("--time-format", "FORMAT", "How times are written: iso, YYMMDDHH, or a pattern like %d/%m/%Y."),
    _option("--weight", "COL", "How much each row counts."),
    _option("--trials", "COL", "How many rows each stands for. The label then counts the positives."),
    _option("--group", "COL", "Rows that share its value stay together: held out, or in a split."),
    _option("--drop", "COL,...", "Columns to leave out. Repeatable.", multiple=True),
    _option("--categorical", "COL,...", "Columns that hold categories. Repeatable.", multiple=True),
    _option("--numeric", "COL,...", "Columns that hold quantities. Repeatable.", multiple=True),
    _option("--text", "COL,...", "Columns to split into words. Repeatable.", multiple=True),
    _option("--list", "COL,...", "Columns that hold lists, such as a|b|c. Repeatable.", multiple=True),
    _option("--user", "COL", "A user key that is often unknown. It needs --user-fallback."),
    _option("--user-fallback", "COL,...", "Together, the user where that key is unknown.", multiple=True),
    _option("--user-placeholder", "VALUE", "The key of an unknown user, besides a missing one."),
    _option(
        "--confounders", "COL,...", "Weigh rows by 1 / P(class | these), and leave these out.", multiple=True
    ),
    _option("--stabilise", None, "Multiply those weights by the class's share.", is_flag=True),
    _option("--truncate", "PERCENT", "Raise those probabilities to at least this percentile.", type=float),
)
role_options = _option_group("spec", _spec, *_ROLES)
# For a command whose own --trials is also a number of candidates.
tuning_role_options = _option_group("spec", _spec, *(each for each in _ROLES if each[0] != "--trials"))
# For a command whose own --group is that of the ranking figures.
ungrouped_role_options = _option_group("spec", _spec, *(each for each in _ROLES if each[0] != "--group"))

reading_options = _option_group(
    "reading",
    _reading,
    _option("--encoding", "NAME", "The text encoding.", default="utf-8", show_default=True),
    _option("--separator", "CHAR", "Between fields: a character, or tab. By default it is detected."),
    _option(
        "--quote", "CHAR|none", r"""Around fields; '\"' if a backslash escapes it. By default, detected."""
    ),
    _option("--missing", "WORD,...", "What stands for a missing cell, in place of NA, null and the like."),
    _option("--skip-bad-rows", None, "Count rows that cannot be read, and go on.", is_flag=True),
    _option("--sample", "N", "Use only N rows, drawn from all over the input.", type=COUNT),
    _option("--since", "TIME", "Use only rows at or after this time."),
    _option("--until", "TIME", "Use only rows before this time."),
)

_RUNNING = (
    _option("--seed", "N", "The same input and seed give the same result.", default=0, show_default=True),
    _option("--threads", "N", "By default, one per core.", type=int),
    _option("--chunk-rows", "N", "Rows per forest in training. By default, at most 1M.", type=COUNT),
    _option("--temp-dir", "DIR", "Where temporary files go.", type=PATH),
    _option("--scheduler", "ADDRESS", "Run on the Dask cluster whose scheduler is here."),
    _option("--scheduler-file", "FILE", "Run on the Dask cluster that wrote this file.", type=PATH),
)


def _running_options(*more: tuple[str, dict[str, Any]]) -> Decorator:
    return _option_group("running", lambda **values: streamclf.Running(**values), *_RUNNING, *more)


running_options = _running_options()
training_options = _running_options(
    _option("--checkpoint", "DIR", "Keep progress here, so that the same command resumes.", type=PATH),
    _option("--shards", "N", "Learn N blocks at once and merge them. By default, 1.", type=int),
)
