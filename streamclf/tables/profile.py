"""Describe every column of a table, in one pass."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamclf.atomic import atomic_output, check_output
from streamclf.errors import StreamclfError, redacted
from streamclf.features.cells import cell_text
from streamclf.features.labels import choose_classes
from streamclf.features.roles import Roles, spec_text
from streamclf.features.spec import Spec
from streamclf.metrics.columns import MAX_CLASSES_APART, TELLING_ROWS, Numbers, Values, confusion
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.roles import loose_roles
from streamclf.running.sampling import spread_sample
from streamclf.running.totals import add_up
from streamclf.tables.summaries import ColumnSummary, Summary, summarise

LEAK_STRENGTH = 0.9
_USUAL_COLUMNS = 64
_COVERAGE_LEVELS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)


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
        task, progress = partial(summarise, source.columns, roles), partial(observer.progress, "profiling")
        total = add_up(opened.scheduler, task, opened.parts(roles), progress)
    if total is None or not total.labels:
        raise StreamclfError(f"{source.name}: has no rows{reading.why_none}.")
    result = _describe(total, source.columns, roles, top)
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
        "blank_labels": total.labels[""] if roles.label else 0,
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
    if len(classes) < 2 or balance.sum() < TELLING_ROWS:
        return None
    missing = summary.missing.by(classes)
    left = confusion(missing) + summary.values.confusion(classes, balance - missing.sum(axis=0))
    if summary.numbers:  # Numbers that never repeat can still tell the class by their size.
        counts = summary.numbers.bins.tally.by(classes)
        rest, below = balance - counts.sum(axis=0), np.cumsum(counts, axis=0)
        # Ranges of equal rows, cut also where one class's rows would end if the numbers sorted the classes.
        sizes = counts.sum(axis=0)
        even = np.linspace(0, sizes.sum(), min(sizes.sum() // TELLING_ROWS, 256) + 2)
        cuts = np.concatenate([even, sizes, sizes.sum() - sizes])
        ends = below[np.unique(np.searchsorted(below.sum(axis=1), cuts))] if len(below) else below
        left = min(left, confusion(np.vstack([np.diff(ends, axis=0, prepend=0), rest])))
    return max(1 - float(left) / confusion(balance[None]), 0.0)
