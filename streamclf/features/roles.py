"""The role of every column: settled once, from a spec and a sample, and stored in the model."""

from dataclasses import dataclass, field, fields
from typing import Any

from streamclf.errors import StreamclfError, suggestion
from streamclf.features.cells import whole
from streamclf.features.inference import Guess, declared_time_format, guess_role
from streamclf.features.spec import ONE_COLUMN, Spec
from streamclf.features.times import check_time_format
from streamclf.reading.names import folded
from streamclf.reading.source import Batch

_LISTS = ("categorical", "numeric", "integer", "ignored")


@dataclass(frozen=True)
class Roles:
    """Tuples are sorted by case-folded name, so that the order of a file's columns changes nothing."""

    label: str
    positive: str | None = None
    id: str | None = None
    time: str | None = None  # Only a declared time orders the rows. It is also one of `times`.
    weight: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    integer: tuple[str, ...] = ()  # A code or a quantity, so it gives both a token and a number.
    times: tuple[tuple[str, str], ...] = ()  # (column, format)
    ignored: tuple[str, ...] = ()
    user: tuple[str, ...] = ()  # The user key, then the columns that stand in where it is unknown.
    user_placeholder: str | None = None
    group: str | None = None  # Rows that share its value are held out together.
    reasons: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (column, why)

    def describe(self) -> list[tuple[str, str, str]]:
        """(column, role, why) for every column."""
        roles = [(self.label, "label"), (self.id, "id"), (self.weight, "weight")]
        roles += [(name, "time") for name, _ in self.times]
        roles += [(name, role) for role in _LISTS for name in getattr(self, role)]
        reasons = dict(self.reasons)
        return [(name, role, reasons.get(name, "declared")) for name, role in roles if name is not None]

    def clock(self) -> "Roles":
        """Of the declared time alone or, if there is none, of every time column."""
        times = tuple(time for time in self.times if self.time in (None, time[0]))
        return Roles(self.label, time=times[0][0] if len(times) == 1 else None, times=times)

    def to_json(self) -> dict[str, Any]:
        """Plain lists and strings, ready for `json.dumps`."""
        return {name: _listed(value) for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: Any) -> "Roles":
        """The inverse of `to_json`. It trusts nothing, since a model file can come from anywhere."""
        _require(isinstance(stored, dict) and stored.keys() == {each.name for each in fields(cls)}, "fields")
        values = {}
        for name, value in stored.items():
            if name in (*_LISTS, "user"):
                _require(_is_texts(value), name)
                value = tuple(value)
            elif name in ("times", "reasons"):
                _require(isinstance(value, list) and all(_is_texts(p) and len(p) == 2 for p in value), name)
                value = tuple(map(tuple, value))
            else:
                _require(isinstance(value, str) or (value is None and name != "label"), name)
            values[name] = value
        roles = cls(**values)
        columns = [folded(name) for name, _, _ in roles.describe()]
        _require(len(set(columns)) == len(columns), "a column has two roles")
        _require(roles.time is None or roles.time in dict(roles.times), "time")
        _require(set(roles.user) <= {*roles.categorical, *roles.integer}, "user")
        for _, time_format in roles.times:
            try:
                check_time_format(time_format)
            except StreamclfError:
                _require(False, "time format")
        return roles


def infer_roles(sample: Batch, spec: Spec, source_name: str) -> Roles:
    """Give each column the role that `spec` declares, or else the one that its name and cells suggest."""
    table = sample.table
    declared = _declared_roles(table.column_names, spec, source_name)
    if spec.time_format is not None:
        check_time_format(spec.time_format)
    guesses: dict[str, Guess] = {}
    for name in sorted(table.column_names, key=folded):
        array, role = whole(table.column(name)), declared.get(name)
        if role == "time":
            time_format = declared_time_format(
                name, array, spec.time_format, sample.decimal_comma, source_name
            )
            guesses[name] = Guess("time", f"declared; {time_format}", time_format)
        elif role == "confounders":
            guesses[name] = Guess("ignored", "confounder")
        elif role is not None:
            guesses[name] = Guess("ignored" if role == "drop" else role, "declared")
        else:
            guesses[name] = guess_role(name, array, spec.time_format, sample.decimal_comma)
    if spec.id is None:
        best = max(guesses, key=lambda name: guesses[name].id_rank)
        if guesses[best].id_rank:
            guesses[best] = Guess("id", guesses[best].id_why)

    def named(role: str) -> tuple[str, ...]:
        return tuple(name for name, guess in guesses.items() if guess.role == role)

    if not any(named(role) for role in ("categorical", "numeric", "integer", "time")):
        left_out = "; ".join(f"{name!r}: {guess.role}" for name, guess in list(guesses.items())[:8])
        raise StreamclfError(
            f"{source_name}: no column is left to learn from ({left_out}). "
            "Name one with --categorical or --numeric to use it."
        )
    tokens = {folded(name): name for name in named("categorical") + named("integer")}
    user = tuple(tokens[folded(name)] for name in spec.user_columns() if folded(name) in tokens)
    # A column that was given another role, as by --drop, stays out of the key.
    has_user = len(user) > 1 and folded(spec.user or "") in tokens
    return Roles(
        user=user if has_user else (),
        user_placeholder=spec.user_placeholder if has_user else None,
        label=named("label")[0],
        positive=spec.positive,
        group=next((name for name in guesses if folded(name) == folded(spec.group or "")), None),
        id=next(iter(named("id")), None),
        time=next((name for name, role in declared.items() if role == "time"), None),
        weight=next(iter(named("weight")), None),
        times=tuple((name, guesses[name].time_format) for name in named("time")),
        reasons=tuple((name, guess.why) for name, guess in guesses.items()),
        **{role: named(role) for role in _LISTS},
    )


def _declared_roles(columns: list[str], spec: Spec, source_name: str) -> dict[str, str]:
    """From a column, spelt as the source spells it, to the setting that names it."""
    by_folded: dict[str, str] = {}
    for name in columns:
        if folded(name) in by_folded:
            raise StreamclfError(f"{source_name}: two columns are named {name!r}. Rename one of them.")
        by_folded[folded(name)] = name
    listed = f" The columns are {', '.join(columns[:30])}{', ...' if len(columns) > 30 else '.'}"
    if spec.label is None:
        raise StreamclfError(f"{source_name}: name the column to predict with --label.{listed}")
    if not spec.confounders and (spec.stabilise or spec.truncate):
        raise StreamclfError("--stabilise and --truncate apply only with --confounders.")
    declared = spec.declared() + [(name, "confounders") for name in spec.confounders]
    implied = [(name, "categorical") for name in spec.user_columns()]
    fixes = [
        (name, f"Set it with --{role}." if role in ONE_COLUMN else f"It is listed in --{role}.")
        for name, role in declared
    ]
    fixes += [(spec.group, "Set it with --group.")] if spec.group else []
    for name, fix in fixes + [(name, "It is in the spec's user or user_fallback.") for name, _ in implied]:
        if folded(name) not in by_folded:
            hint = suggestion(name, columns) or listed
            raise StreamclfError(f"{source_name}: no column {name!r}.{hint} {fix}")
    return {by_folded[folded(name)]: role for name, role in implied + declared}


def _listed(value: Any) -> Any:
    return [_listed(item) for item in value] if isinstance(value, tuple) else value


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise StreamclfError(f"The model's column roles are damaged ({what}).")
