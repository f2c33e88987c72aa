"""From a batch of Arrow columns, or straight from delimited text, to encoded rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
import pyarrow as pa

from streamclf.errors import StreamclfError
from streamclf.features.cells import Column, as_text, cell_texts, shown, text_array, value_type, whole
from streamclf.features.hashing import hash_column, hash_columns, missing_token, seeds_of
from streamclf.features.inplace import COPY, HASH, PARSE, STEP, Filled, Plan, fill
from streamclf.features.items import Items
from streamclf.features.labels import encode_labels
from streamclf.features.nested import item_spans, vector_numbers, word_spans
from streamclf.features.numbers import parse_columns
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.features.sparserows import fill_items
from streamclf.features.splitting import Spans
from streamclf.features.times import UNREADABLE, read_times
from streamclf.features.tokenising import cell_tokens, item_texts, tokenise
from streamclf.features.trials import Outcomes
from streamclf.jit import kernel
from streamclf.reading.layout import TextFile
from streamclf.reading.names import positions
from streamclf.reading.source import Batch, Style
from streamclf.reading.spans import RawText
from streamclf.reading.sparse import SparseLines

_HOURS_A_WEEK = 7 * 24
_MONDAY_TO_1970 = 3 * 24  # Hours: 1970 began on a Thursday.
_DAY = 86_400
_ODD = np.uint32(0x9E3779B1)

# Takes a mask of rows that cannot be read, and a function that says what is wrong with one of them.
_Reject = Callable[[np.ndarray, Callable[[int], str]], None]


class RowWeights(Protocol):
    """Weights that are worked out from some of a row's cells."""

    def columns(self) -> list[str]: ...

    def weights(self, batch: Batch) -> np.ndarray:
        """NaN for a row that has none."""


@dataclass(frozen=True)
class Encoder:
    """All that says how cells become rows. It learns nothing, so pieces can be encoded in any order."""

    roles: Roles
    precision: type = np.float32  # Of the numbers and weights.
    labelled: bool = True  # Whether to read the label, the weight and the group.
    skip_bad_rows: bool = False
    keep: tuple[str, ...] = ()  # Columns to give as they were written too, in `Rows.cells`.
    weighting: RowWeights | None = None  # In place of the weight column.
    by_outcome: bool = True  # Whether a labelled row with trials becomes a negative and a positive row.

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
    def item_names(self) -> tuple[str, ...]:
        return self.roles.text + self.roles.lists

    @cached_property
    def number_names(self) -> tuple[str, ...]:
        roles = self.roles
        entries = tuple(f"{name}[{place}]" for name, width in roles.vectors for place in range(width))
        ages = tuple(f"{name}.age" for name in roles.ages)
        return roles.numeric + roles.integer + roles.dates + ages + entries

    @cached_property
    def number_sources(self) -> tuple[str, ...]:
        """The input column behind each of `number_names`."""
        roles = self.roles
        entries = tuple(name for name, width in roles.vectors for _ in range(width))
        return roles.numeric + roles.integer + roles.dates + roles.ages + entries

    @property
    def width(self) -> int:
        """A row's size, counted in columns. An item has a value and a column number besides its token."""
        return len(self.token_names) + len(self.number_names) + 5 * self.roles.items_per_row // 2

    @cached_property
    def has_token(self) -> list[bool]:
        """For each of `number_names`, whether its exact value is a token too."""
        return [name in self.roles.integer for name in self.number_names]

    @cached_property
    def offsets(self) -> tuple[float, ...]:
        """What is taken off each of `number_names`. A float64 needs none, so its model is unshifted."""
        own = dict(self.roles.offsets) if self.precision is np.float32 else {}
        return tuple(own.get(name, 0.0) for name in self.number_names)

    @cached_property
    def features(self) -> list[str]:
        """The columns that predicting needs, with each field of a struct by itself."""
        roles = self.roles
        flat = [*roles.categorical, *roles.integer, *roles.numeric, *dict(roles.times)]
        return list(dict.fromkeys([*flat, *self.item_names, *dict(roles.vectors)]))

    @cached_property
    def feature_columns(self) -> list[str]:
        """The input's columns that predicting needs."""
        return self.roles.stored(self.features)

    @cached_property
    def encoded_columns(self) -> list[str]:
        roles = self.roles
        targets = [roles.label, None if self.weighting else roles.weight, roles.group, roles.trials]
        targets *= self.labelled
        return list(dict.fromkeys([*self.features, *filter(None, targets)]))

    def columns(self) -> list[str]:
        """The columns to ask the reader for."""
        weighed = self.weighting.columns() if self.weighting and self.labelled else ()
        return self.roles.stored([*self.encoded_columns, *weighed, *self.keep])

    def for_naming(self) -> "Encoder":
        """This encoder, keeping the cells that `value_names` needs."""
        roles = self.roles
        return replace(self, keep=tuple(roles.stored(roles.categorical + roles.integer + self.item_names)))

    def encode(self, batch: Batch) -> Rows:
        """The rows of `batch`, which may hold other columns besides `columns()`."""
        return self._encode(batch, None)

    def encode_text(self, texts: Sequence[RawText]) -> Rows | None:
        """What `encode` would make of texts of one layout, or None if pyarrow has to parse them."""
        if texts[0].file.layout.parser:
            return self._encode_lines(texts[0]) if len(texts) == 1 else None
        filled = fill(texts, self._plan(texts[0].file))
        if filled is None or any(map(self._words(filled.words).get, self.roles.strict)):
            return None  # An error about a cell quotes it, which takes the column.
        return self._encode(filled.others, filled)

    def _encode_lines(self, text: RawText) -> Rows | None:
        parser, names = text.file.layout.parser, self.item_names
        as_cells = {*self.keep, *self.roles.text, *self.roles.categorical, self.roles.group}
        if not (isinstance(parser, SparseLines) and names and as_cells.isdisjoint(names)):
            return None
        found = fill_items(text, parser, names, [name for name in self.columns() if name not in names])
        return found and self._encode(found[0], None, found[1])

    def _plan(self, file: TextFile) -> Plan:
        roles, notation, style, wanted = self.roles, self.roles.notation, file.layout.style, self.columns()
        stored = file.text.file.partition.stored(wanted)
        fields = dict(zip(stored, positions(file.fields, stored, file.name), strict=True))
        hashed, parsed = roles.categorical + roles.integer, roles.numeric + roles.integer
        done = frozenset(hashed + parsed).intersection(stored if notation.takes_as_written(style) else ())
        done = done.difference(roles.lists)
        as_cells = {*roles.text, roles.label, roles.weight, roles.group, *self.keep, *dict(roles.times)}
        as_cells.add(roles.trials)
        as_cells.update(self.weighting.columns() if self.weighting else ())
        others = [name for name in wanted if name not in done or name in as_cells]
        copied, seeds = [name for name in others if name in fields], seeds_of(self.token_names).tolist()
        steps = [(fields[name], COPY, at, 0, 0, 0.0) for at, name in enumerate(copied)]
        for at, name in enumerate(hashed):
            if name in done:
                steps.append((fields[name], HASH, at, notation.token_rules(name, style), seeds[at], 0.0))
        for at, name in enumerate(parsed):
            if name in done:
                steps.append(
                    (fields[name], PARSE, at, notation.number_rules(name, style), 0, self.offsets[at])
                )
        shape = len(self.token_names), len(self.number_names), self.precision
        return Plan(np.array(steps, STEP), *shape, done, others, copied)

    def _encode(self, batch: Batch, filled: Filled | None, items: Items | None = None) -> Rows:
        """The batch may lack the columns that `filled` has done, and those of any `items`."""
        roles, rows, style, written = self.roles, batch.table.num_rows, batch.style, batch
        cells = batch.select(self.keep) if self.keep else None
        done = filled.done if filled else self.item_names if items else ()
        present = [name for name in self.encoded_columns if name not in done]
        batch, rules = roles.prepared(batch, present), roles.notation.token_rules
        columns = dict(zip(batch.table.schema.names, batch.table.columns, strict=True))
        bad = np.zeros(rows, np.bool_)
        if len(batch.malformed):
            bad[batch.malformed] = True

        def reject(unreadable: np.ndarray, problem: Callable[[int], str]) -> None:
            if self.skip_bad_rows:
                bad[unreadable] = True
            elif (unreadable := unreadable & ~bad).any():
                row = int(np.argmax(unreadable))
                raise StreamclfError(f"{batch.place(row)}: {problem(row)} --skip-bad-rows skips such rows.")

        try:
            clocks, time, days = self._times(columns, style, reject)
            items = items or (self._items(columns, style) if self.item_names else None)
            tokens = self._tokens(columns, clocks, items, rows, style, filled)
            numbers, words = self._numbers(columns, days, rows, style, reject, filled)
            if not self.labelled:
                return Rows(tokens, numbers, bad, time=time, items=items, cells=cells, words=words)
            if outcomes := Outcomes.of(batch, roles) if roles.trials else None:
                reject(outcomes.unreadable, outcomes.problem)
                label, label_names = outcomes.labels()
            else:
                label, label_names = encode_labels(
                    columns[roles.label], roles.label, rules(roles.label, style)
                )
        except StreamclfError:
            _refuse_nested(batch, [n for n in present if n not in (*self.item_names, *dict(roles.vectors))])
            raise
        weight: np.ndarray | None = None
        if self.weighting:
            weight = self.weighting.weights(written).astype(self.precision)
            unweighed = ~np.isfinite(weight)
            reject(unweighed & (label != NO_LABEL), lambda _: "its weight is not a finite number.")
            weight[unweighed] = 0
        elif roles.weight is not None:
            weight = self._weights(batch, roles.weight, label != NO_LABEL, reject)
        if bad.any():  # A label that only skipped rows have is not a class.
            label[bad] = NO_LABEL
            label_names = {key: label_names[key] for key in np.unique(label).tolist() if key != NO_LABEL}
        group = None
        if roles.group:
            group = hash_column(columns[roles.group], roles.group, rules(roles.group, style))
            group[group == missing_token(roles.group)] = 0
        found = Rows(tokens, numbers, bad, label, weight, time, label_names, group, None, items, cells, words)
        return outcomes.split(found, self.precision) if outcomes and self.by_outcome else found

    def value_names(self, batch: Batch, field: int, tokens: np.ndarray, rows: np.ndarray) -> list[str]:
        """The text behind `tokens`, which token column `field` has at these `rows` of the batch.

        The columns of items are numbered after those of tokens.
        """
        if field >= len(self.token_names):
            name = self.item_names[field - len(self.token_names)]
            cells = self.roles.prepared(batch, [name]).table.column(name)
            return item_texts(self.spans(name, cells, batch.style), name, name in self.roles.text, tokens)
        name, written = self.token_names[field], len(self.roles.categorical + self.roles.integer)
        if field < written:
            batch = self.roles.prepared(batch, [name])
            if name in self.roles.lists:
                spans = self.spans(name, batch.table.column(name), batch.style)
                mark = self.roles.separator(name)
                return [mark.join(spans.texts(*spans.offsets[row : row + 2])) for row in rows.tolist()]
            text, missing = as_text(whole(batch.table.column(name))), missing_token(name)
            cells = zip(tokens.tolist(), cell_texts(text, rows), strict=True)
            return ["" if token == missing else cell.strip() for token, cell in cells]
        if field < written + 2 * len(self.roles.times):
            texts = [*map(str, range(24)), ""]
            known = dict(zip(hash_column(text_array(texts), name).tolist(), texts, strict=True))
            return [known[token] for token in tokens.tolist()]
        return [f"#{token:08x}" for token in tokens.tolist()]

    def spans(self, name: str, cells: Column, style: Style) -> Spans:
        """The words or items of one of `item_names`."""
        rules = self.roles.notation.token_rules(name, style)
        if name in self.roles.text:
            return word_spans(cells, rules)
        return item_spans(cells, self.roles.separator(name), rules)

    def _items(self, columns: dict[str, Column], style: Style) -> Items:
        spans = [self.spans(name, columns[name], style) for name in self.item_names]
        return tokenise(spans, self.item_names, len(self.roles.text))

    def _tokens(
        self,
        columns: dict[str, Column],
        clocks: list[np.ndarray],
        items: Items | None,
        rows: int,
        style: Style,
        filled: Filled | None,
    ) -> np.ndarray:
        roles, done = self.roles, filled.done if filled else ()
        hashed = [
            *(None if name in done else columns[name] for name in roles.categorical + roles.integer),
            *clocks,
        ]
        for column, name in enumerate(roles.lists, len(roles.text)):
            if items and name in roles.categorical:
                hashed[roles.categorical.index(name)] = cell_tokens(items, column, name)
        rules = [roles.notation.token_rules(name, style) for name in self.token_names]
        out = filled.tokens if filled else None
        tokens = hash_columns(hashed + [None] * bool(roles.user), self.token_names, rows, rules, out)
        if roles.user:
            self.fill_users(tokens)
        return tokens

    def fill_users(self, tokens: np.ndarray) -> None:
        """Work out the last column of `tokens` from the others."""
        _fill_users(tokens, *self._user_key)

    @cached_property
    def _user_key(self) -> tuple[np.ndarray, np.ndarray]:
        """The token columns of the key and its fallbacks, and the key's tokens for an unknown user."""
        name, cells = self.roles.user[0], text_array(["", self.roles.user_placeholder or ""])
        unknown = hash_column(cells, name, self.roles.notation.token_rules(name, Style()))
        return np.array([self.token_names.index(name) for name in self.roles.user], np.uint64), unknown

    def _numbers(
        self,
        columns: dict[str, Column],
        days: list[np.ndarray],
        rows: int,
        style: Style,
        reject: _Reject,
        filled: Filled | None,
    ) -> tuple[np.ndarray, Counter[str]]:
        roles, done = self.roles, filled.done if filled else ()
        parsed = [None if name in done else columns[name] for name in roles.numeric + roles.integer] + days
        for name, width in roles.vectors:
            entries, misfits = vector_numbers(columns[name], width)
            reject(misfits, _length_problem(name, width))
            parsed += list(np.ascontiguousarray(entries.T))
        if filled and all(column is None for column in parsed):
            return filled.numbers, self._words(filled.words)
        rules = [roles.notation.number_rules(name, style) for name in self.number_names]
        out = filled.numbers if filled else None
        numbers, has_text = parse_columns(parsed, rows, rules, self.precision, self.offsets, out)
        words = self._words(filled.words) if filled else Counter()
        if not has_text[: len(roles.numeric)].any():
            return numbers, words
        masks = dict(zip(roles.numeric, has_text, strict=False))

        def problem(row: int) -> str:
            name = next(name for name in roles.strict if masks[name][row])
            return (
                f"{shown(columns[name], row)} in the numeric column {name!r} is not a number. "
                "Training with --categorical makes the column categories;"
            )

        if roles.strict:
            reject(np.any([masks[name] for name in roles.strict], axis=0), problem)
        words += Counter({n: int(np.count_nonzero(masks[n])) for n in masks if n not in roles.strict})
        return numbers, words

    def _words(self, counts: np.ndarray) -> Counter[str]:
        """From the count of text cells in each number column."""
        counts = counts[: len(self.roles.numeric)]
        return Counter({self.roles.numeric[at]: int(counts[at]) for at in np.flatnonzero(counts).tolist()})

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


@kernel
def _fill_users(tokens: np.ndarray, columns: np.ndarray, unknown: np.ndarray) -> None:
    """A user is the key's token, or the fallbacks' together where the user is unknown."""
    blank, placeholder = unknown[0], unknown[1]
    for row in range(len(tokens)):
        key, joint = tokens[row, columns[0]], np.uint32(0)
        for at in range(1, len(columns)):
            joint = np.uint32((joint ^ tokens[row, columns[at]]) * _ODD)
        # Multiplied, so that a user does not share a slot with the same value of the key's own column.
        own, is_unknown = np.uint32(key * _ODD), (key == blank) | (key == placeholder)
        tokens[row, -1] = own + is_unknown * (joint - own)


def word_notes(words: Mapping[str, int]) -> list[str]:
    """What to tell the user of `Rows.words`."""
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


def _length_problem(name: str, width: int) -> Callable[[int], str]:
    return lambda _: (
        f"the vector in {name!r} does not have {width} numbers. Training with --list takes any length;"
    )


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
