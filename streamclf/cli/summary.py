"""What `Model.describe()` says, in words and tables."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamclf.cli import coefficients
from streamclf.cli.text import INDENT, counted, escaped, listing, record_table, section, shown, table, title
from streamclf.report.words import role_title

_MOST_NAMES = 40  # Of one role, before training. `inspect` shows them all.
_LEFT_OUT = {
    "blank_labels": "with a blank label",
    "bad_rows": "unreadable",
    "late_rows": "too recent for their labels to be complete",
    "learned_before": "already learned",
}
# Keys that have words of their own. Any other is shown by the shape of its value.
_WORDED = {"model", "label", "classes", "positive", "columns", "parameters", "rows", "positives", "holdout"}
_WORDED |= {
    "column_order",
    "learning_curve",
    "weight_histogram",
    "update",
    "blank_label_words",
    *coefficients.KEYS,
}


def role_lines(columns: Iterable[tuple[str, str, str]]) -> list[str]:
    """The (column, role, why) triples by role, with the reason wherever a wrong guess would cost most."""
    groups: dict[str, list[str]] = {}
    for name, role, why in columns:
        explain = role in ("id", "time", "ignored") and why != "declared"
        groups.setdefault(role_title(role), []).append(f"{name} ({why})" if explain else name)
    for names in groups.values():
        if len(names) > _MOST_NAMES + 1:
            names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES:,} more"]
    return ["Columns", *listing(groups)]


def row_lines(counts: Mapping[str, Any], label: str, positive: str) -> list[str]:
    """The rows used and left out, and the positive class."""
    reasons = [f"{shown(counts[key])} {why}" for key, why in _LEFT_OUT.items() if counts.get(key)]
    if counts.get("blank_labels") and isinstance(words := counts.get("blank_label_words"), list):
        reasons[0] += escaped(f" ({', '.join(map(str, words))})")
    used = f"Rows: {shown(counts.get('rows'))} used; left out: {', '.join(reasons) or 'none'}"
    if len(counts.get("classes", ())) > 2:
        return [used]
    rows, positives = counts.get("rows"), counts.get("positives")
    share = f" ({counted(positives, 'row')}, {100 * positives / rows:.3g}%)" if rows and positives else ""
    return [used, escaped(f"Positive class: {label} = {positive}{share}")]


def outcome_lines(facts: Mapping[str, Any]) -> list[str]:
    """What training ends with."""
    lines = row_lines(facts, facts["label"], facts["positive"])
    if isinstance(own := facts.get("update"), Mapping):
        own_lines = row_lines({**own, "classes": facts["classes"]}, facts["label"], facts["positive"])
        lines = [
            "This update",
            *(INDENT + line for line in own_lines),
            "In all",
            *(INDENT + line for line in lines),
        ]
    if fit := coefficients.coefficient_lines(facts):
        return [*lines, *fit, *coefficients.warning_lines(facts)]
    holdout = facts.get("holdout") or {}
    if not holdout.get("table"):
        return [*lines, "No rows were held out. Measure the model with 'streamclf evaluate'."]
    blend = f" ({shown(holdout['blend_rows'])} more fitted the blend)" if holdout.get("blend_rows") else ""
    heading = f"On {counted(holdout['table_rows'], 'held-out row')}{blend}"
    return [*lines, "", heading, *record_table(holdout["table"])]


def model_lines(facts: Mapping[str, Any]) -> list[str]:
    """Everything that is known of a model."""
    columns = [{**each, "role": role_title(each["role"])} for each in facts["columns"]]
    settings = [[name, setting(value)] for name, value in facts["parameters"].items()]
    further = {key: value for key, value in facts.items() if key not in _WORDED and key not in _LEFT_OUT}
    if not any(further.get("seen", {}).values()):  # Only a model that can be updated notes its files.
        further.pop("seen", None)
    return [
        f"Model: {shown(facts['model'])}",
        f"Classes: {shown(facts['classes'])}",
        *outcome_lines(facts),
        *_section("columns", record_table(columns)),
        *_section("parameters", table(settings)),
        *_further_lines(further),
    ]


def setting(value: Any) -> str:
    """A parameter's value as `-p` takes it."""
    return "auto" if value is None else str(value)


def _further_lines(facts: Mapping[str, Any]) -> list[str]:
    short: dict[str, list[str]] = {}
    sections = []
    for key, value in facts.items():
        if isinstance(value, Mapping):
            sections += _section(key, table(list(value.items())))
        elif not isinstance(value, list | tuple) or not value:
            short[title(key)] = [shown(value)]
        elif all(isinstance(item, Mapping) for item in value):
            sections += _section(key, record_table(value))
        else:
            short[title(key)] = [f"({shown(v)})" if isinstance(v, list | tuple) else shown(v) for v in value]
    return [*_section("training", listing(short)), *sections]


def _section(key: str, lines: list[str]) -> list[str]:
    heading = title(key)
    return section(heading[:1].upper() + heading[1:], lines)
