"""From a batch of Arrow columns to encoded rows."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import Column, as_text, cell_texts, shown, text_array, value_type, whole
from streamclf.features.hashing import hash_column, hash_columns, missing_token
from streamclf.features.labels import encode_labels
from streamclf.features.numbers import parse_columns
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.features.times import UNREADABLE, read_times
from streamclf.reading.source import Batch, Style

_HOURS_A_WEEK = 7 * 24
_MONDAY_TO_1970 = 3 * 24  # Hours: 1970 began on a Thursday.
_DAY = 86_400
_ODD = np.uint32(0x9E3779B1)

# Takes a mask of rows that cannot be read, and a function that says what is wrong with one of them.
_Reject = Callable[[np.ndarray, Callable[[int], str]], None]


@dataclass(frozen=True)
class Encoder:
    """Learns nothing, so any batch can be encoded on any worker, in any order."""

    roles: Roles
    precision: type = np.float32  # Of the numbers and weights.

    @cached_property
    def token_names(self) -> tuple[str, ...]:
        clock = tuple(f"{name}.{part}" for name, _ in self.roles.times for part in ("hour", "weekday"))
        user = tuple(f"{name}.user" for name in self.roles.user[:1])
        return self.roles.categorical + self.roles.integer + clock + user

    @cached_property
    def token_sources(self) -> tuple[str, ...]:
        """The input column behind each of `token_names`."""
        clock = tuple(name for name, _ in self.roles.times for _ in ("hour", "weekday"))
        return self.roles.categorical + self.roles.integer + clock + self.roles.user[:1]

    @cached_property
    def number_names(self) -> tuple[str, ...]:
        roles = self.roles
        return roles.numeric + roles.integer + roles.dates + tuple(f"{name}.age" for name in roles.ages)

    @cached_property
    def number_sources(self) -> tuple[str, ...]:
        """The input column behind each of `number_names`."""
        return self.roles.numeric + self.roles.integer + self.roles.dates + self.roles.ages

    @cached_property
    def has_token(self) -> list[bool]:
        """For each of `number_names`, whether its exact value is a token too."""
        return [name in self.roles.integer for name in self.number_names]

    @cached_property
    def offsets(self) -> tuple[float, ...]:
        """What is taken off each of `number_names`. A float64 needs none, so its model is unshifted."""
        own = dict(self.roles.offsets) if self.precision is np.float32 else {}
        return tuple(own.get(name, 0.0) for name in self.number_names)

    def columns(self, labelled: bool) -> list[str]:
        """The columns to ask the reader for."""
        roles = self.roles
        names = [*roles.categorical, *roles.integer, *roles.numeric, *(name for name, _ in roles.times)]
        if labelled:
            names += [roles.label] if roles.weight is None else [roles.label, roles.weight]
            names += [roles.group] if roles.group and roles.group not in names else []
        return names

    def encode(
        self, batch: Batch, labelled: bool, skip_bad_rows: bool = False, words: Counter[str] | None = None
    ) -> Rows:
        """One row for each row of `batch`, which may hold other columns besides `columns(labelled)`.

        `words` counts, by numeric column, the cells of text that are taken as missing.
        """
        roles, rows, style = self.roles, batch.table.num_rows, batch.style
        batch, rules = roles.notation.prepared(batch, self.columns(labelled)), roles.notation.token_rules
        columns = dict(zip(batch.table.schema.names, batch.table.columns, strict=True))
        bad = np.zeros(rows, np.bool_)
        if len(batch.malformed):
            bad[batch.malformed] = True

        def reject(unreadable: np.ndarray, problem: Callable[[int], str]) -> None:
            if skip_bad_rows:
                bad[unreadable] = True
            elif (unreadable := unreadable & ~bad).any():
                row = int(np.argmax(unreadable))
                raise StreamclfError(f"{batch.place(row)}: {problem(row)} --skip-bad-rows skips such rows.")

        try:
            clocks, time, days = self._times(columns, style, reject)
            hashed = [columns[name] for name in roles.categorical + roles.integer]
            room = [np.zeros(rows, np.uint32)] if roles.user else []
            own_rules = [rules(name, style) for name in self.token_names]
            tokens = hash_columns(hashed + clocks + room, self.token_names, rows, own_rules)
            if roles.user:
                tokens[:, -1] = self.user_tokens(tokens)
            numbers = self._numbers(columns, days, rows, style, reject, words)
            if not labelled:
                return Rows(tokens, numbers, bad, time=time)
            label, label_names = encode_labels(columns[roles.label], roles.label, rules(roles.label, style))
        except StreamclfError:
            _refuse_nested(batch, self.columns(labelled))
            raise
        weight = (
            None if roles.weight is None else self._weights(batch, roles.weight, label != NO_LABEL, reject)
        )
        if bad.any():  # A label that only skipped rows have is not a class.
            label[bad] = NO_LABEL
            label_names = {key: label_names[key] for key in np.unique(label).tolist() if key != NO_LABEL}
        group = None
        if roles.group:
            group = hash_column(columns[roles.group], roles.group, rules(roles.group, style))
            group[group == missing_token(roles.group)] = 0
        return Rows(tokens, numbers, bad, label, weight, time, label_names, group)

    def value_names(self, batch: Batch, field: int, tokens: np.ndarray, rows: np.ndarray) -> list[str]:
        """The text behind `tokens`, which token column `field` has at these `rows` of the batch."""
        name, written = self.token_names[field], len(self.roles.categorical + self.roles.integer)
        if field < written:
            batch = self.roles.notation.prepared(batch, [name])
            text, missing = as_text(whole(batch.table.column(name))), missing_token(name)
            cells = zip(tokens.tolist(), cell_texts(text, rows), strict=True)
            return ["" if token == missing else cell.strip() for token, cell in cells]
        if field < written + 2 * len(self.roles.times):
            texts = [*map(str, range(24)), ""]
            known = dict(zip(hash_column(text_array(texts), name).tolist(), texts, strict=True))
            return [known[token] for token in tokens.tolist()]
        return [f"#{token:08x}" for token in tokens.tolist()]

    def user_tokens(self, tokens: np.ndarray) -> np.ndarray:
        """The key's token, or the fallback columns' together where the key is missing or the placeholder."""
        key, *fallback = (tokens[:, self.token_names.index(name)].copy() for name in self.roles.user)
        name, cells = self.roles.user[0], text_array(["", self.roles.user_placeholder or ""])
        unknown = hash_column(cells, name, self.roles.notation.token_rules(name, Style()))
        joint = np.zeros_like(key)
        for column in fallback:
            joint = (joint ^ column) * _ODD
        # Multiplied, so that a user does not share a slot with the same value of the key's own column.
        return np.where((key == unknown[0]) | (key == unknown[1]), joint, key * _ODD)

    def _numbers(
        self,
        columns: dict[str, Column],
        days: list[np.ndarray],
        rows: int,
        style: Style,
        reject: _Reject,
        words: Counter[str] | None,
    ) -> np.ndarray:
        roles = self.roles
        parsed = [columns[name] for name in roles.numeric + roles.integer] + days
        rules = [roles.notation.number_rules(name, style) for name in self.number_names]
        numbers, has_text = parse_columns(parsed, rows, rules, self.precision, self.offsets)
        if not has_text[: len(roles.numeric)].any():
            return numbers
        masks = dict(zip(roles.numeric, has_text, strict=False))

        def problem(row: int) -> str:
            name = next(name for name in roles.strict if masks[name][row])
            return (
                f"{shown(columns[name], row)} in the numeric column {name!r} is not a number. "
                "Training with --categorical makes the column categories;"
            )

        if roles.strict:
            reject(np.any([masks[name] for name in roles.strict], axis=0), problem)
        if words is not None:
            words += Counter({n: int(np.count_nonzero(masks[n])) for n in masks if n not in roles.strict})
        return numbers

    def _times(
        self, columns: dict[str, Column], style: Style, reject: _Reject
    ) -> tuple[list[np.ndarray], np.ndarray | None, list[np.ndarray]]:
        """The hour and weekday tokens of every time column, the log's time, and dates and ages in days."""
        roles, tokens, logged, instants = self.roles, [], None, {}
        for name, time_format in roles.times:
            times = read_times(columns[name], time_format, roles.notation.number_rules(name, style))
            unreadable = times.instants == UNREADABLE
            if unreadable.any():
                reject(times.per_row(unreadable), _time_problem(columns[name], name, time_format))
            hours = (times.clocks // 3600 + _MONDAY_TO_1970) % _HOURS_A_WEEK
            hours[times.clocks <= UNREADABLE] = _HOURS_A_WEEK
            tokens += [times.per_row(by_hour.take(hours)) for by_hour in clock_tokens(name)]
            if name == roles.time:
                logged = times.per_row(np.where(unreadable, NO_TIME, times.instants))
            if roles.dates:
                instants[name] = times.per_row(np.where(times.instants > UNREADABLE, times.instants, np.nan))
        ages = [instants[roles.time or ""] - instants[name] for name in roles.ages]
        return (
            tokens,
            logged,
            [seconds / _DAY for seconds in [*map(instants.__getitem__, roles.dates), *ages]],
        )

    def _weights(self, batch: Batch, name: str, has_label: np.ndarray, reject: _Reject) -> np.ndarray:
        column, rules = batch.table.column(name), self.roles.notation.number_rules(name, batch.style)
        weights = parse_columns([column], len(column), rules, self.precision)[0].reshape(-1)
        if (weights < 0).any():
            row = int(np.argmax(weights < 0))
            raise StreamclfError(
                f"{batch.place(row)}: the weight {shown(column, row)} in column {name!r} is negative. "
                "A --weight must be 0 or more."
            )
        unreadable = ~np.isfinite(weights)
        if unreadable.any():
            reject(
                unreadable & has_label,
                lambda row: f"the weight {shown(column, row)} in {name!r} is not a finite number.",
            )
            weights[unreadable] = 0
        return weights


def word_notes(words: Mapping[str, int]) -> list[str]:
    """What to tell the user of the `words` that `Encoder.encode` counted."""
    return [
        f"The numeric column {name!r} has text in {count:,} of its cells, which count as missing."
        for name, count in sorted(words.items())
    ]


@lru_cache(maxsize=1024)
def clock_tokens(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Tokens of the hour and weekday (Monday is 0) for each hour of the week, then for a missing time."""
    hours = text_array([*(str(hour % 24) for hour in range(_HOURS_A_WEEK)), ""])
    weekdays = text_array([*(str(hour // 24) for hour in range(_HOURS_A_WEEK)), ""])
    return hash_column(hours, f"{name}.hour"), hash_column(weekdays, f"{name}.weekday")


def _time_problem(column: Column, name: str, time_format: str) -> Callable[[int], str]:
    return lambda row: (
        f"{shown(column, row)} in the time column {name!r} is not in the format {time_format}. "
        "Training with --time-format sets another, and with --categorical makes the column categories;"
    )


def _refuse_nested(batch: Batch, names: list[str]) -> None:
    """Say which column it was, if the trouble is a type that has no text."""
    for name in names:
        kind = batch.table.column(name).type
        if pa.types.is_nested(value_type(kind)):
            raise StreamclfError(
                f"{batch.place(0)}: column {name!r} holds {kind}, not single values. "
                "Leave it out with --drop."
            ) from None
