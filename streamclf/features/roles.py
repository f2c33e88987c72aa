"""The role of every column: settled once, from a spec and a sample, and stored in the model."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError, suggestion
from streamclf.features.cells import as_text, cell_texts, is_number, whole
from streamclf.features.inference import (
    Guess,
    declared_time_format,
    disorder,
    guess_role,
    has_text_form,
    refuse_quantities,
)
from streamclf.features.levels import find_levels
from streamclf.features.nested import (
    MAX_VECTOR,
    SEPARATOR,
    field_at,
    is_nested,
    item_spans,
    leaves,
)
from streamclf.features.notation import Notation
from streamclf.features.shapes import (
    SEPARATORS,
    list_counts,
    list_separator,
    mean_words,
    repeats,
    vector_width,
)
from streamclf.features.spec import ONE_COLUMN, Spec
from streamclf.features.survey import Survey, column_rules
from streamclf.features.times import check_time_format, read_times
from streamclf.reading.grammar import DECIMAL_COMMA, MISSING_WORDS
from streamclf.reading.names import folded
from streamclf.reading.source import Batch

_LISTS = ("categorical", "numeric", "integer", "ignored")
_FEATURES = ("categorical", "numeric", "integer", "time", "text", "list", "vector")
_IN_ORDER = "the rows are in its order, so this is a timed log; --time none turns that off"


@dataclass(frozen=True)
class Roles:
    """Tuples are sorted by case-folded name, so that the order of a file's columns changes nothing."""

    label: str
    positive: str | None = None
    id: str | None = None
    time: str | None = None  # The log's time, which orders the rows. It is also one of `times`.
    weight: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    integer: tuple[str, ...] = ()  # A code or a quantity, so it gives both a token and a number.
    times: tuple[tuple[str, str], ...] = ()  # (column, format)
    ignored: tuple[str, ...] = ()
    user: tuple[str, ...] = ()  # The user key, then the columns that stand in where it is unknown.
    user_placeholder: str | None = None
    trials: str | None = None
    group: str | None = None  # Rows that share its value are held out together.
    reasons: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (column, why)
    notation: Notation = field(default_factory=Notation)
    dates: tuple[str, ...] = ()  # Those of `times` that also give their place in time, as a number.
    ages: tuple[str, ...] = ()  # Those of `dates` that also give their distance from the log's time.
    offsets: tuple[tuple[str, float], ...] = ()  # (column, what is taken off its number before float32)
    strict: tuple[str, ...] = field(default=(), compare=False)  # Numeric columns in which text is an error.
    mixed: tuple[str, ...] = ()  # Integer columns with too much text to be numbers alone.
    words: tuple[
        tuple[str, str], ...
    ] = ()  # (column, a word of the sample that is a missing number or label)
    text: tuple[str, ...] = ()  # This and the next are in `categorical` too, where whole cells recur.
    lists: tuple[str, ...] = ()
    separators: tuple[tuple[str, str], ...] = ()  # (column, separator) of the lists that were written out
    vectors: tuple[tuple[str, int], ...] = ()  # (column, length)
    paths: tuple[tuple[str, ...], ...] = ()  # To each field of a struct. Its name is the path joined by dots.
    items_per_row: int = 0  # In the sample. Blocks of longer rows have fewer of them.

    @cached_property
    def _path_of(self) -> dict[str, tuple[str, ...]]:
        return {".".join(path): path for path in self.paths}

    def stored(self, names: Iterable[str]) -> list[str]:
        """The input's columns that hold these."""
        return list(dict.fromkeys(self._path_of.get(name, (name,))[0] for name in names))

    def flattened(self, columns: Iterable[str]) -> tuple[str, ...]:
        """The input's `columns`, with its fields in the place of each struct."""
        inner = {
            path[0]: [name for name, own in self._path_of.items() if own[0] == path[0]] for path in self.paths
        }
        return tuple(name for column in columns for name in inner.get(column, [column]))

    def prepared(self, batch: Batch, names: Sequence[str]) -> Batch:
        """The batch with these columns as the kernels need them, and taken out of any structs."""
        for name in filter(self._path_of.__contains__, names if self.paths else ()):
            if name in batch.table.column_names:
                continue
            parent, *path = self._path_of[name]
            cells = field_at(batch.table.column(parent), tuple(path))
            batch = replace(batch, table=batch.table.append_column(name, cells))
        return self.notation.prepared(batch, names)

    def separator(self, name: str) -> str:
        return dict(self.separators).get(name, SEPARATOR)

    def without_items(self) -> "Roles":
        """For models with a term for each level. A written cell is one category; a typed list is left out."""
        written = {*self.text, *dict(self.separators)}
        typed = set(self.lists) - written
        why = dict.fromkeys(written, "text") | dict.fromkeys(typed, "lists, which only hashed models take")
        return replace(
            self,
            categorical=tuple(sorted({*self.categorical, *written} - typed, key=folded)),
            ignored=tuple(sorted({*self.ignored, *typed}, key=folded)),
            reasons=tuple((dict(self.reasons) | why).items()),
            text=(),
            lists=(),
            separators=(),
            items_per_row=0,
        )

    def declarations(self) -> dict[str, tuple[str, ...]]:
        """The settings of a spec that list columns, as they would have to be to give these roles."""
        return {
            "drop": self.ignored,
            "categorical": tuple(name for name in self.categorical if name not in self.text + self.lists),
            "numeric": self.plain_numeric + tuple(dict(self.vectors)),
            "text": self.text,
            "list": self.lists,
        }

    @property
    def plain_numeric(self) -> tuple[str, ...]:
        """The numeric columns that could be declared so, since the sample showed no words in them."""
        return tuple(name for name in self.numeric if not self.words_in(name))

    @property
    def class_column(self) -> str:
        """The label, unless it holds counts."""
        return "" if self.trials else self.label

    def words_in(self, column: str) -> list[str]:
        return [word for name, word in self.words if name == column]

    def notes(self) -> list[str]:
        """What a user should know of the `words`."""
        notes = []
        for name in dict(self.words):
            listed = " or ".join(map(repr, self.words_in(name)))
            notes.append(
                f"Rows whose label {name!r} is {listed} are left out as blank. If that is a class, list the "
                "words that do mean missing with --missing."
                if name == self.label
                else f"The column {name!r} holds numbers. Where it has {listed}, the number is missing."
            )
        return notes

    def describe(self) -> list[tuple[str, str, str]]:
        """(column, role, why) for every column."""
        roles = [(self.label, "label"), (self.id, "id"), (self.weight, "weight"), (self.trials, "trials")]
        roles += [(name, "time") for name, _ in self.times]
        split = dict.fromkeys(self.text, "text") | dict.fromkeys(self.lists, "list")
        roles += [(n, role) for role in _LISTS for n in getattr(self, role) if n not in split]
        roles += [*split.items(), *((name, "vector") for name, _ in self.vectors)]
        reasons = dict(self.reasons)
        return [(name, role, reasons.get(name, "declared")) for name, role in roles if name is not None]

    def clock(self) -> "Roles":
        """Of the log's time alone or, if there is none, of every time column."""
        times = tuple(time for time in self.times if self.time in (None, time[0]))
        time = times[0][0] if len(times) == 1 else None
        return Roles(self.label, time=time, times=times, notation=self.notation, paths=self.paths)

    def to_json(self) -> dict[str, Any]:
        """Plain lists and strings, ready for `json.dumps`."""
        stored = {each.name: _listed(getattr(self, each.name)) for each in fields(self)}
        return stored | {"notation": self.notation.to_json()}

    @classmethod
    def from_json(cls, stored: Any) -> "Roles":
        """The inverse of `to_json`. It trusts nothing, since a model file can come from anywhere."""
        _require(isinstance(stored, dict) and stored.keys() == {each.name for each in fields(cls)}, "fields")
        values = {}
        for name, value in stored.items():
            if name in (*_LISTS, "user", "dates", "ages", "strict", "mixed", "text", "lists"):
                _require(_is_texts(value), name)
                value = tuple(value)
            elif name in ("times", "reasons", "words", "separators"):
                _require(isinstance(value, list) and all(_is_texts(p) and len(p) == 2 for p in value), name)
                value = tuple(map(tuple, value))
            elif name == "items_per_row":
                _require(type(value) is int and value >= 0, name)
            elif name in ("paths", "vectors"):
                fits = _is_vector if name == "vectors" else lambda path: _is_texts(path) and len(path) > 1
                _require(isinstance(value, list) and all(map(fits, value)), name)
                value = tuple(map(tuple, value))
            elif name in ("notation", "offsets"):
                try:
                    value = Notation.from_json(value) if name == "notation" else _offsets(value)
                except (KeyError, TypeError, ValueError, OverflowError):
                    _require(False, name)
            else:
                _require(isinstance(value, str) or (value is None and name != "label"), name)
            values[name] = value
        roles = cls(**values)
        columns = [folded(name) for name, _, _ in roles.describe()]
        _require(len(set(columns)) == len(columns), "a column has two roles")
        _require(roles.time is None or roles.time in dict(roles.times), "time")
        _require(
            set(roles.dates) <= dict(roles.times).keys() and set(roles.strict) <= {*roles.numeric}, "lists"
        )
        _require(set(roles.ages) <= set(roles.dates if roles.time else ()), "ages")
        _require(set(roles.user) <= {*roles.categorical, *roles.integer}, "user")
        _require(all(mark in (*SEPARATORS, " ") for _, mark in roles.separators), "separators")
        others = {*roles.numeric, *roles.integer, *roles.ignored}
        _require(others.isdisjoint(roles.text + roles.lists) and not {*roles.text} & {*roles.lists}, "lists")
        for _, time_format in roles.times:
            try:
                check_time_format(time_format)
            except StreamclfError:
                _require(False, "time format")
        return roles


def infer_roles(
    sample: Batch,
    spec: Spec,
    source_name: str,
    missing: tuple[str, ...] | None = None,
    check_label: bool = False,
) -> Roles:
    """Give each column the role that `spec` declares, or else the one that its name and cells suggest.

    `missing` are the words for a missing cell. With `check_label`, a label of rates or counts is refused.
    """
    sample, paths = without_structs(sample, spec)
    names = sorted(sample.table.column_names, key=folded)
    untimed = spec.turns_time_off(names)
    spec = replace(spec, time=None) if untimed else spec
    declared = _declared_roles(sample.table.column_names, spec, source_name)
    if spec.time_format is not None:
        check_time_format(spec.time_format)
    label = next(name for name, role in declared.items() if role == "label")
    notation = Notation(missing=sample.style.missing if missing is None else missing)
    table = notation.prepared(sample, names).table
    arrays = {name: whole(table.column(name)) for name in names}
    surveys = {
        name: Survey.of(array, notation.token_rules(name, sample.style))
        for name, array in arrays.items()
        if has_text_form(array.type) and declared.get(name) != "drop"
    }
    rules = column_rules(surveys, sample.style.separator, None if spec.trials else label)
    notation = replace(notation, columns=tuple(rules.items()))
    surveys = {name: each.under(notation.token_rules(name, sample.style)) for name, each in surveys.items()}
    if check_label and not (spec.declares_classes or spec.trials) and label in surveys:
        refuse_quantities(surveys[label], label, source_name)

    guesses: dict[str, Guess] = {}
    for name, array in arrays.items():
        role = declared.get(name)
        if role == "time":
            time_format = declared_time_format(name, array, spec.time_format, source_name)
            guesses[name] = Guess("time", f"declared; {time_format}", time_format)
        elif role == "confounders":
            guesses[name] = Guess("ignored", "confounder")
        elif role == "numeric" and (is_nested(array.type) or _is_vectors(name, array, surveys.get(name))):
            if not vector_width(array):
                raise StreamclfError(
                    f"{source_name}: the numeric column {name!r} holds lists, which must have one length of "
                    f"at most {MAX_VECTOR:,}. Use --list for any others."
                )
            guesses[name] = Guess("vector", "declared")
        elif role is not None:
            guesses[name] = Guess("ignored" if role == "drop" else role, "declared")
        else:
            guesses[name] = guess_role(name, array, spec.time_format, surveys.get(name))
    if spec.id is None:
        best = max(guesses, key=lambda name: (name not in paths, guesses[name].id_rank))
        if guesses[best].id_rank and best not in paths:
            guesses[best] = Guess("id", guesses[best].id_why)

    def named(role: str) -> tuple[str, ...]:
        return tuple(name for name, guess in guesses.items() if guess.role == role)

    if not any(named(role) for role in _FEATURES):
        left_out = "; ".join(f"{name!r}: {guess.role}" for name, guess in list(guesses.items())[:8])
        raise StreamclfError(
            f"{source_name}: no column is left to learn from ({left_out}). "
            "Name one with --categorical or --numeric to use it."
        )
    time = next((name for name, role in declared.items() if role == "time"), None)
    if time is None and not untimed and (time := _ordering(arrays, guesses)):
        guesses[time] = replace(guesses[time], why=f"{guesses[time].time_format}; {_IN_ORDER}")
    dates = tuple(name for name in named("time") if name != time)
    quantities = {name: surveys[name] for name in named("numeric") + named("integer") if name in surveys}
    words = [(label, word) for word in _blank_words(sample, label, notation)]
    words += [(n, word) for n, each in quantities.items() if n not in declared for word in each.odd_words]
    unread = {*named("ignored"), *named("id"), *named("time")} - {spec.group}
    tokens = {folded(name): name for name in named("categorical") + named("integer")}
    user = tuple(tokens[folded(name)] for name in spec.user_columns() if folded(name) in tokens)
    # A column that was given another role, as by --drop, stays out of the key.
    has_user = len(user) > 1 and folded(spec.user or "") in tokens
    separators = {name: list_separator(arrays[name], surveys.get(name)) for name in named("list")}
    recurring = [name for name in named("text") if name in surveys and repeats(surveys[name].counts)]
    items = sum(2 * mean_words(arrays[name]) for name in named("text"))
    for name, mark in separators.items():
        spans = item_spans(arrays[name], mark or SEPARATOR, 0)
        items += len(spans.edges) / max(len(arrays[name]), 1)
        recurring += [name] * repeats(list_counts(spans, arrays[name].type))
    return Roles(
        categorical=tuple(sorted([*named("categorical"), *recurring], key=folded)),
        numeric=named("numeric"),
        integer=named("integer"),
        ignored=named("ignored"),
        text=named("text"),
        lists=named("list"),
        separators=tuple((name, mark) for name, mark in separators.items() if mark),
        vectors=tuple((name, vector_width(arrays[name])) for name in named("vector")),
        items_per_row=int(items),
        paths=tuple(paths[name] for name in names if name in paths),
        user=user if has_user else (),
        user_placeholder=spec.user_placeholder if has_user else None,
        label=label,
        positive=spec.positive,
        group=next((name for name in guesses if folded(name) == folded(spec.group or "")), None),
        id=next(iter(named("id")), None),
        time=time,
        weight=next(iter(named("weight")), None),
        trials=next(iter(named("trials")), None),
        times=tuple((name, guesses[name].time_format) for name in named("time")),
        reasons=tuple((name, guess.why) for name, guess in guesses.items()),
        notation=replace(
            notation,
            columns=tuple((n, own) for n, own in rules.items() if n not in unread),
        ),
        dates=dates,
        ages=dates if time else (),
        offsets=tuple((name, offset) for name, each in quantities.items() if (offset := each.offset)),
        strict=tuple(name for name in named("numeric") if name in declared),
        mixed=tuple(n for n in named("integer") if surveys[n].is_text.any() and not surveys[n].odd_words),
        words=tuple(words),
    )


def without_structs(sample: Batch, spec: Spec) -> tuple[Batch, dict[str, tuple[str, ...]]]:
    """With a column for each field of a struct, and their paths. A struct given a role stays whole."""
    table = sample.table
    paths: dict[str, tuple[str, ...]] = {}
    if not any(map(is_nested, table.schema.types)):
        return sample, {}
    declared, columns = {folded(name) for name, _ in spec.declared()}, []
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_whole = folded(name) in declared or not is_nested(column.type)
        for path, cells in [((name,), column)] if is_whole else leaves(column, (name,)):
            columns.append((".".join(path), cells))
            paths |= {".".join(path): path} if len(path) > 1 else {}
    names, arrays = zip(*columns, strict=True)
    return replace(sample, table=pa.Table.from_arrays(list(arrays), list(names))), paths


def _is_vectors(name: str, array: pa.Array, survey: Survey | None) -> bool:
    is_written = survey is not None and not survey.is_numbers
    return is_written and guess_role(name, array, None, survey).role in ("vector", "list")


def _ordering(arrays: dict[str, pa.Array], guesses: dict[str, Guess]) -> str | None:
    """The time column whose order the rows keep best, if they keep any. Of equals, the finest."""
    ranks = {}
    for name, guess in guesses.items():
        if guess.role == "time":
            times = read_times(arrays[name], guess.time_format, DECIMAL_COMMA)
            seconds = times.per_row(times.instants)
            if (share := disorder(seconds)) is not None:
                ranks[name] = (round(share, 2), -len(np.unique(seconds)))
    return min(ranks, key=ranks.__getitem__, default=None)


def _blank_words(sample: Batch, label: str, notation: Notation) -> list[str]:
    """The words that make labels blank. One of them may have been meant as a class."""
    column = sample.table.column(label)
    if is_number(column.type) or not has_text_form(column.type):
        return []
    levels = find_levels(as_text(whole(column)), len(column))
    assert levels is not None
    cells = {cell.strip() for cell in cell_texts(levels.text, levels.examples)}
    return sorted(cells.intersection(MISSING_WORDS)) if notation.missing is None else []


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


def _offsets(stored: Any) -> tuple[tuple[str, float], ...]:
    offsets = tuple((str.__str__(name), float(offset)) for name, offset in stored)
    _require(all(math.isfinite(offset) for _, offset in offsets), "offsets")
    return offsets


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and [*map(type, value)] == [str, int] and 0 < value[1] <= MAX_VECTOR


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise StreamclfError(f"The model's column roles are damaged ({what}).")


def spec_text(roles: Roles, given: Spec) -> str:
    """`given` is the spec that the roles came from. It has what they lack: the names and the time format."""
    listed = roles.declarations()
    listed["categorical"] = (roles.label,) * given.declares_classes + listed["categorical"]
    settings: dict[str, str | Sequence[str] | None] = {
        "label": roles.label,
        "positive": roles.positive,
        "id": roles.id,
        "time": roles.time or given.time,
        "time_format": given.time_format,
        "weight": roles.weight,
        "trials": roles.trials,
        "group": roles.group,
        "user": next(iter(roles.user), None),
        "user_fallback": roles.user[1:],
        "user_placeholder": roles.user_placeholder,
        **listed,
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
