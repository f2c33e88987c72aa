"""Stream a file through a trained model, to write its predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streamclf import writing
from streamclf.atomic import check_output
from streamclf.errors import StreamclfError, suggestion
from streamclf.features.cells import arrow_column, text_array
from streamclf.features.rows import Rows
from streamclf.features.spec import folded
from streamclf.metrics.binary import decide
from streamclf.reading import Piece, Source
from streamclf.running.inputs import Data, Input, Path, paths_of
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.scheduler import Position
from streamclf.scoring.folder import Folder, is_folder
from streamclf.training.familiarity import changed_columns
from streamclf.training.model import Model


def predict(
    model: Model,
    data: Data,
    output: Path,
    *,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    submission: bool = False,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Write a row for each input row: its id if it has one, the columns in `keep`, and `prediction_columns`.

    `threshold` adds the decision. A `submission` has one column of predictions, named as the label is: the
    decision if there is one, and otherwise the probability.

    An `output` that ends in a slash is a folder, which gets a file for each piece of the input.
    """
    if threshold is not None:
        check_binary(model, "--threshold")
        if not 0 <= threshold <= 1:
            raise StreamclfError(f"--threshold is {threshold}; it must be from 0 to 1.")
    written = _written(model, threshold is not None, submission)
    folder = Folder.at(output) if is_folder(output) else None
    if folder is None:
        check_output(output, paths_of(data))
    table_format = writing.format_for(output, list(written.values()) if model.has_probabilities else ())
    totals = Totals("predicting", observer)
    with Input.open(data, model.spec, reading, running) as opened:
        for column in model.encoder.columns(labelled=False):
            find_column(opened.source, column, "The model needs it.")
        echoed = _echoed(model, opened.source.columns, keep, list(written.values()))
        if submission and not echoed:
            raise StreamclfError(f"{opened.source.name}: --submission needs a row id. Name it with --keep.")
        predictor = _Predictor(model, echoed, written, threshold, reading.skip_bad_rows)
        changed = changed_columns(opened, model.encoder, model.looks, observer)
        if folder:
            parts = opened.parts(model.roles)
            with folder.filling(opened.scheduler):
                opened.scheduler.stream(partial(predictor.write, folder), parts, totals.add)
        else:
            with writing.open_table(output, predictor.schema) as writer:

                def consume(summary: tuple[Any, Counter[str]]) -> None:
                    writer.write(summary[0])
                    totals.add(summary[1])

                opened.scheduler.stream(
                    partial(predictor.render, table_format), opened.parts(model.roles), consume
                )
    counts = {key: totals.counts[key] for key in ("rows", "bad_rows")}
    return {**counts, "output": str(output), "changed_columns": changed}


def prediction_columns(model: Model) -> list[str]:
    if not model.has_probabilities:
        return ["prediction", "score"]
    if len(model.classes) == 2:
        return ["probability"]
    return ["prediction", *(f"p_{name}" for name in model.spelt_classes)]


def check_binary(model: Model, flag: str) -> None:
    if len(model.classes) != 2 or not model.has_probabilities:
        raise StreamclfError(f"{flag} needs a model with two classes and probabilities. Leave it out.")


def _written(model: Model, decided: bool, submission: bool) -> dict[str, str]:
    """The columns of predictions to write, each with its heading."""
    columns = prediction_columns(model) + ["prediction"] * decided
    if submission:
        return {"prediction" if "prediction" in columns else "probability": model.roles.label}
    return {name: name for name in columns}


def _predictions(model: Model, rows: Rows, threshold: float | None) -> list[pa.Array]:
    """A score is the positive class's lead over the other or, of more, the predicted one's over the next."""
    values = model.probabilities(rows) if model.has_probabilities else model.scores(rows)
    if model.has_probabilities and len(model.classes) == 2:
        probability = arrow_column(values[:, 1], ~rows.bad)
        if threshold is None:
            return [probability]
        decided = decide(values[:, 1].astype(np.float64), threshold)
        return [probability, _class_column(model, decided.view(np.int8), rows)]
    best = _class_column(model, values.argmax(axis=1), rows)
    if not model.has_probabilities:
        values = np.diff(values if len(model.classes) == 2 else np.sort(values)[:, -2:])
    return [best, *(arrow_column(each, ~rows.bad) for each in values.T)]


def _class_column(model: Model, indices: np.ndarray, rows: Rows) -> pa.Array:
    return text_array(list(model.spelt_classes)).cast(pa.string()).take(arrow_column(indices, ~rows.bad))


def find_column(source: Source, name: str, why: str) -> str:
    """The column as the source spells it. `why` ends the message if there is none."""
    if name in source.columns:
        return name
    for column in source.columns:
        if folded(column) == folded(name):
            return column
    raise StreamclfError(f"{source.name}: no column {name!r}.{suggestion(name, source.columns)} {why}")


def _echoed(
    model: Model, columns: Sequence[str], keep: Sequence[str], taken: Sequence[str]
) -> tuple[str, ...]:
    present = {folded(name): name for name in columns}
    identifier = [model.roles.id] if model.roles.id and folded(model.roles.id) in present else []
    echoed = {folded(name): present.get(folded(name), name) for name in [*identifier, *keep]}
    for name in echoed.keys() & map(folded, taken):
        raise StreamclfError(f"Cannot keep the column {echoed[name]!r}: the predictions have that name.")
    return tuple(echoed.values())


class Totals:
    def __init__(self, stage: str, observer: Observer) -> None:
        self.stage, self.observer = stage, observer
        self.counts: Counter[str] = Counter()

    def add(self, counts: Counter[str]) -> None:
        self.counts.update(counts)
        self.observer.progress(self.stage, self.counts["share"], self.counts["rows"])


@dataclass(frozen=True)
class _Predictor:
    model: Model
    echoed: tuple[str, ...]
    written: dict[str, str]
    threshold: float | None
    skip_bad_rows: bool

    @property
    def schema(self) -> pa.Schema:
        own = [
            (heading, pa.string() if name == "prediction" else pa.float64())
            for name, heading in self.written.items()
        ]
        return pa.schema([*((name, pa.string()) for name in self.echoed), *own])

    def render(
        self, table_format: writing.Format, piece: Piece, position: Position
    ) -> tuple[Any, dict[str, float]]:
        table, counts = self._predict(piece)
        return table_format.render(table), counts

    def write(self, folder: Folder, piece: Piece, position: Position) -> dict[str, float]:
        table, counts = self._predict(piece)
        folder.write(table, position)
        return counts

    def _predict(self, piece: Piece) -> tuple[pa.Table, dict[str, float]]:
        wanted = {folded(name): name for name in [*self.echoed, *self.model.encoder.columns(labelled=False)]}
        batch = piece.read(list(wanted.values()))
        rows = self.model.encoder.encode(batch, False, self.skip_bad_rows)
        columns = [batch.table.column(wanted[folded(name)]) for name in self.echoed]
        names = _written(self.model, self.threshold is not None, submission=False)
        made = dict(zip(names, _predictions(self.model, rows, self.threshold), strict=True))
        table = pa.Table.from_arrays(
            [*columns, *(made[name] for name in self.written)], [*self.echoed, *self.written.values()]
        )
        counts = {"rows": len(rows), "bad_rows": int(np.count_nonzero(rows.bad)), "share": piece.share}
        return table, counts
