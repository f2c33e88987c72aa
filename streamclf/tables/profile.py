"""Describe every column of a table, in one pass."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf.atomic import atomic_output, check_output
from streamclf.errors import StreamclfError, redacted
from streamclf.features.cells import as_text, cell_text, null_mask, text_array, whole
from streamclf.features.encoder import Encoder
from streamclf.features.hashing import hash_column, missing_token
from streamclf.features.labels import choose_classes
from streamclf.features.nested import SEPARATOR, is_nested
from streamclf.features.numbers import parse_numbers
from streamclf.features.roles import Roles, spec_text
from streamclf.features.spec import Spec
from streamclf.features.splitting import Spans
from streamclf.features.times import UNREADABLE, read_times
from streamclf.features.tokenising import item_texts, tokenise
from streamclf.metrics.columns import (
    MAX_CLASSES_APART,
    MIN_MATCH_ROWS,
    POOLED,
    Numbers,
    Tally,
    Values,
    confusion,
)
from streamclf.reading import Piece
from streamclf.reading.source import take_rows
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.roles import loose_roles
from streamclf.running.sampling import spread_sample
from streamclf.running.scheduler import Position
from streamclf.tables.unlabelled import check_few, label_codes, well_formed

LEAK_STRENGTH = 0.9
_USUAL_COLUMNS = 64
_COVERAGE_LEVELS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_MOST_VALUES, _FEWEST_VALUES, _VALUES_IN_ALL = 8192, 64, 1 << 19


@dataclass(frozen=True, eq=False)
class ItemSummary:
    """Of a column's words or items, each counted once in a row."""

    values: Values
    count: int
    longest: int

    @staticmethod
    def of(
        spans: Spans, name: str, good: Any, classes: tuple[str, ...], codes: np.ndarray, capacity: int
    ) -> "ItemSummary":
        rows, tokens = tokenise([spans], (name,), 0).take(good).distinct(0)
        tally, _ = Tally.of_rows(classes, tokens, codes[rows])
        names = text_array(item_texts(spans, name, False, tally.keys.astype(np.uint32)))
        counts = spans.counts[good]
        return ItemSummary(Values.of(tally, names, capacity), int(counts.sum()), int(counts.max(initial=0)))

    def __add__(self, other: "ItemSummary") -> "ItemSummary":
        return ItemSummary(
            self.values + other.values, self.count + other.count, max(self.longest, other.longest)
        )

    def describe(self, rows: int, classes: tuple[str, ...], top: int) -> dict[str, Any]:
        levels = _levels(self.values, rows, classes, top)
        return {
            "per_row": self.count / rows,
            "longest": self.longest,
            "distinct": self.values.distinct(),
            "levels": [{key: own[key] for key in own if key != "coverage"} for own in levels],
        }


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    missing: Tally  # Of one key, or of none.
    values: Values
    numbers: Numbers | None  # For a time, seconds since 1970.
    items: ItemSummary | None

    def __add__(self, other: "ColumnSummary") -> "ColumnSummary":
        numbers = self.numbers + other.numbers if self.numbers and other.numbers else None
        items = self.items + other.items if self.items and other.items else None
        return ColumnSummary(self.missing + other.missing, self.values + other.values, numbers, items)


@dataclass(frozen=True, eq=False)
class Summary:
    label: str
    labels: Counter[str]  # Rows by label, "" being the blank one.
    bad_rows: int
    columns: list[ColumnSummary]

    def __add__(self, other: "Summary") -> "Summary":
        columns = [left + right for left, right in zip(self.columns, other.columns, strict=True)]
        labels = self.labels + other.labels
        check_few(labels, self.label)
        return Summary(self.label, labels, self.bad_rows + other.bad_rows, columns)


def summarise(columns: tuple[str, ...], roles: Roles, piece: Piece, position: Position) -> Subtotal:
    notation, label = roles.notation, roles.class_column
    batch = roles.prepared(piece.read(roles.stored(columns)), columns).select(columns)
    capacity = min(max(_VALUES_IN_ALL // len(columns), _FEWEST_VALUES), _MOST_VALUES)
    good: Any = well_formed(batch) if len(batch.malformed) else slice(None)
    classes, codes = label_codes(batch, label, notation)
    codes = codes[good]
    labels = Counter(dict(zip(classes, np.bincount(codes, minlength=len(classes)).tolist(), strict=True)))
    if len(classes) > MAX_CLASSES_APART + 1:
        classes, codes = POOLED, np.zeros_like(codes)
    quantities, times = {*roles.numeric, *roles.integer, roles.weight}, dict(roles.times)
    quantities.update((roles.label, roles.trials) if roles.trials else ())
    encoder = Encoder(roles)

    def of_column(name: str, cells: pa.Array) -> ColumnSummary:
        items = None
        if name in encoder.item_names:
            spans = encoder.spans(name, cells, batch.style)
            items = ItemSummary.of(spans, name, good, classes, codes, capacity)
            cells = spans.joined(SEPARATOR) if is_nested(cells.type) else cells
        elif is_nested(cells.type):
            cells = text_array(np.where(null_mask(cells), "", "(nested)").tolist())
        tokens = hash_column(cells, name, notation.token_rules(name, batch.style))
        tally, rows = Tally.of_rows(classes, tokens[good], codes)
        rows = rows if isinstance(good, slice) else good[rows]
        blank = tally.keys == missing_token(name)
        missing, tally = tally.take(np.flatnonzero(blank)), tally.take(np.flatnonzero(~blank))
        # Only the first cell of each distinct value is written as text or read as a number.
        firsts = take_rows(cells, rows[~blank])
        numbers, rules = None, notation.number_rules(name, batch.style)
        if name in quantities:
            numbers = Numbers.of(parse_numbers(firsts, rules)[0], tally, capacity)
        elif name in times:
            read = read_times(firsts, times[name], rules)
            seconds = read.per_row(np.where(read.instants > UNREADABLE, read.instants, np.nan))
            numbers = Numbers.of(seconds, tally, capacity)
        return ColumnSummary(missing, Values.of(tally, as_text(firsts), capacity), numbers, items)

    summaries = [
        of_column(name, whole(cells)) for name, cells in zip(columns, batch.table.columns, strict=True)
    ]
    summary = Summary(label, +labels, len(batch.malformed), summaries)
    return Subtotal(summary, len(codes))


def profile(
    data: Data,
    spec: Spec = Spec(),
    *,
    top: int = 10,
    write_spec: Path | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """The class balance and, for each column, its role, gaps, `top` levels and quantiles, as plain data.

    The label is optional. `write_spec` names a TOML file in which to save the roles.
    """
    if top < 0:
        raise StreamclfError(f"--top is {top}; it must be at least 0.")
    if write_spec is not None:
        check_output(write_spec, files_behind(data))
    with Input.open(data, spec, reading, running) as opened:
        source, spec_in_use = opened.source, opened.with_constants_dropped(spec)
        # Each column of each piece costs a millisecond, however few its rows.
        times = min(max(len(source.columns) // _USUAL_COLUMNS, 1), 3)
        opened = replace(opened, source=source.in_larger_pieces(times))
        roles = loose_roles(
            source, spec_in_use, spread_sample(opened.source, opened.scheduler), reading.missing
        )
        names = roles.flattened(source.columns)
        task, progress = partial(summarise, names, roles), partial(observer.progress, "profiling")
        total = add_up(opened.scheduler, task, opened.parts(roles), progress)
    if total is None or not total.labels:
        raise StreamclfError(f"{source.name}: has no rows{reading.why_none}.")
    result = _describe(total, names, roles, top)
    if write_spec is not None:
        with atomic_output(write_spec) as file:
            file.write(spec_text(roles, spec).encode())
    return {"source": source.name, **result, "spec": write_spec and redacted(os.fspath(write_spec))}


def _describe(total: Summary, names: tuple[str, ...], roles: Roles, top: int) -> dict[str, Any]:
    classes = tuple(name for name in total.labels if name)
    if len(classes) > 1:
        classes = choose_classes(classes, roles.positive, roles.label)
    rows, apart = total.labels.total(), classes if len(classes) <= MAX_CLASSES_APART else ()
    balance = np.array([total.labels[name] for name in apart], np.int64)
    described: dict[str, Any] = {
        name: {"column": name, "role": role, "why": why} for name, role, why in roles.describe()
    }
    columns = [
        described[name]
        | _column(summary, described[name]["role"], rows, apart, top)
        | {"label_strength": None if name == roles.label else _strength(summary, apart, balance)}
        for name, summary in zip(names, total.columns, strict=True)
    ]
    labelled = rows - total.labels[""]
    return {
        "rows": rows,
        "bad_rows": total.bad_rows,
        "label": roles.label or None,
        "positive": classes[-1] if len(classes) == 2 else None,
        "blank_labels": total.labels[""] if roles.class_column else 0,
        "classes": [
            {"class": name, "rows": total.labels[name], "share": total.labels[name] / labelled}
            for name in classes
        ],
        "leaks": [each["column"] for each in columns if (each["label_strength"] or 0) >= LEAK_STRENGTH],
        "columns": columns,
    }


def _column(
    summary: ColumnSummary, role: str, rows: int, classes: tuple[str, ...], top: int
) -> dict[str, Any]:
    values, numbers, missing = summary.values, summary.numbers, int(summary.missing.counts.sum())
    covered = np.cumsum(np.sort(values.frequent.rows)[::-1]) / rows
    steps = [step for step in _COVERAGE_LEVELS if step < len(covered)] + [len(covered)] * bool(len(covered))
    return {
        "missing": missing,
        "missing_share": missing / rows,
        "missing_by_class": dict(zip(classes, summary.missing.by(classes).sum(axis=0).tolist(), strict=True)),
        "distinct": min(values.distinct(), rows - missing),
        "distinct_exact": not values.error,
        "count_error": values.error,
        "levels": _levels(values, rows, classes, top),
        "items": summary.items and summary.items.describe(rows, classes, top),
        "coverage": [{"levels": step, "share": float(covered[step - 1])} for step in steps],
        "unreadable": rows - missing - int(numbers.bins.tally.counts.sum()) if numbers else 0,
        **_spread(numbers, role == "time", classes),
    }


def _levels(values: Values, rows: int, classes: tuple[str, ...], top: int) -> list[dict[str, Any]]:
    counts, by_class = values.frequent.rows, values.frequent.by(classes)
    levels, covered = [], 0
    for place in np.argsort(-counts, kind="stable")[:top].tolist():
        count, own = int(counts[place]), by_class[place].tolist()
        covered += count
        levels.append(
            {
                "value": cell_text(values.names, place).strip(),
                "rows": count,
                "share": count / rows,
                "coverage": covered / rows,
                "rate": own[1] / sum(own) if len(own) == 2 and sum(own) else None,
                "by_class": dict(zip(classes, own, strict=True)),
            }
        )
    return levels


def _spread(numbers: Numbers | None, is_time: bool, classes: tuple[str, ...]) -> dict[str, Any]:
    spread = dict.fromkeys(("quantiles", "quantiles_by_class", "quantiles_exact", "first", "last"))
    if numbers is None or (overall := numbers.quantiles()) is None:
        return spread
    if is_time:
        first, last = (str(np.datetime64(int(overall[end]), "s")) for end in ("min", "max"))
        return spread | {"first": first, "last": last}
    return spread | {
        "quantiles": overall,
        "quantiles_by_class": {name: numbers.quantiles(name) for name in classes},
        "quantiles_exact": not numbers.bins.shift,
    }


def _strength(summary: ColumnSummary, classes: tuple[str, ...], balance: np.ndarray) -> float | None:
    """How much of the confusion between the classes goes once the column is known, from 0 to 1."""
    if len(classes) < 2 or balance.sum() < MIN_MATCH_ROWS:
        return None
    missing = summary.missing.by(classes)
    left = confusion(missing) + summary.values.confusion(classes, balance - missing.sum(axis=0))
    if summary.numbers:  # Numbers that never repeat can still tell the class by their size.
        counts = summary.numbers.bins.tally.by(classes)
        rest, below = balance - counts.sum(axis=0), np.cumsum(counts, axis=0)
        # Ranges of equal rows, cut also where one class's rows would end if the numbers sorted the classes.
        sizes = counts.sum(axis=0)
        even = np.linspace(0, sizes.sum(), min(sizes.sum() // MIN_MATCH_ROWS, 256) + 2)
        cuts = np.concatenate([even, sizes, sizes.sum() - sizes])
        ends = below[np.unique(np.searchsorted(below.sum(axis=1), cuts))] if len(below) else below
        left = min(left, confusion(np.vstack([np.diff(ends, axis=0, prepend=0), rest])))
    return max(1 - float(left) / confusion(balance[None]), 0.0)
