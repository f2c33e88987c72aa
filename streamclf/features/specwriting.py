"""Roles as a spec file that gives the same roles again."""

import json
from collections.abc import Sequence

from streamclf.features.roles import Roles
from streamclf.features.spec import Spec


def spec_text(roles: Roles, given: Spec) -> str:
    """`given` is the spec that the roles came from. It has what they lack: the names and the time format."""
    settings: dict[str, str | Sequence[str] | None] = {
        "label": roles.label,
        "positive": roles.positive,
        "id": roles.id,
        "time": roles.time or given.time,
        "time_format": given.time_format,
        "weight": roles.weight,
        "group": roles.group,
        "user": next(iter(roles.user), None),
        "user_fallback": roles.user[1:],
        "user_placeholder": roles.user_placeholder,
        "drop": roles.ignored,
        "categorical": (roles.label,) * given.declares_classes + roles.categorical,
        "numeric": roles.plain_numeric,
        "names": given.names,
    }
    lines = ["# Column roles, for --spec."]
    for key, value in settings.items():
        if value and isinstance(value, str):
            lines.append(f"{key} = {_quoted(value)}")
        elif value:
            lines += [f"{key} = [", *(f"    {_quoted(name)}," for name in value), "]"]
    inferred = {
        "Both a category and a number. Move a column to categorical or numeric to settle it.": roles.integer,
        "Numbers with a few words, which count as missing. Under numeric, a word is an error.": [
            name for name in roles.numeric if name not in roles.plain_numeric
        ],
        "Times that give an hour, a weekday and a date. Name one as time to order the rows by it.": [
            name for name, _ in roles.times if name != roles.time
        ],
    }
    for remark, names in inferred.items():
        if names:
            lines += ["", f"# {remark}", *(f"#   {_quoted(name)}," for name in names)]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, except that TOML also forbids a bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
