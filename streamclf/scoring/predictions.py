"""Stream a file through a trained model, to write its predictions."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from streamclf import writing
from streamclf.atomic import check_output
from streamclf.atomic.urls import is_url, local_path, remote, remote_errors
from streamclf.errors import StreamclfError, redacted
from streamclf.features.cells import arrow_column, text_array
from streamclf.features.encoder import Encoder, word_notes
from streamclf.features.rows import Rows
from streamclf.metrics.scores import check_threshold, decide
from streamclf.models.model import Model, ModelLike, as_model, model_files
from streamclf.reading import Batch, Piece
from streamclf.reading.files import InputFile
from streamclf.reading.lakes import UNFINISHED
from streamclf.reading.names import folded
from streamclf.reading.styles import plain_numbers
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.scheduler import Position, Scheduler
from streamclf.scoring.constants import with_constants
from streamclf.scoring.drift import changed_columns
from streamclf.scoring.needs import is_binary, need_binary, need_columns
from streamclf.scoring.scorer import lead

_WORDS = "words in "  # With a column's name, the key of a count.
_EXTENSIONS = {".csv", ".tsv", ".tab", ".parquet", ".parq", ".pq", ".gz", ".bz2", ".zst"}


def predict(
    model: ModelLike,
    data: Data,
    output: Path,
    *,
    keep: Sequence[str] = (),
    set: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    submission: bool = False,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Write a row for each input row: its id if it has one, the columns in `keep`, and the predictions.

    `set` gives columns one value for every row, whether or not the input has them.

    `threshold` adds the decision. A `submission` has one column of predictions, named as the label is: the
    decision if there is one, and otherwise the probability.

    An `output` that ends in a slash is a folder, which gets a file for each piece of the input.
    """
    inputs, model = files_behind(data) + model_files(model), as_model(model)
    if threshold is not None:
        need_binary([model], "--threshold")
        check_threshold(threshold)
    features = with_constants(replace(model.encoder, labelled=False), set or {})
    outputs = _Predictions(model, threshold, submission)
    return write_rows(model, features, outputs, data, output, inputs, keep, reading, running, observer)


class Outputs(Protocol):
    """The columns that are worked out for each row. It is sent to the workers, so it must pickle."""

    def cells(self) -> Sequence[str]:
        """The input's columns that `columns` needs as they were written."""

    def fields(self, echoed: Sequence[str]) -> list[pa.Field]: ...

    def printed(self, names: list[str]) -> tuple[list[str], list[str]]:
        """Of the fields of float64 with these `names`, the probabilities and the logits."""

    def columns(self, rows: Rows) -> list[pa.Array]: ...


def write_rows(
    model: Model,
    features: Encoder,
    outputs: Outputs,
    data: Data,
    output: Path,
    inputs: list[str],
    keep: Sequence[str],
    reading: Reading,
    running: Running,
    observer: Observer,
) -> dict[str, Any]:
    """Write each row's id, the columns to `keep`, and the `outputs`, but not over one of the `inputs`."""
    folder = Folder.at(output) if is_folder(output) else None
    if folder is None:
        check_output(output, inputs)
    writing.format_for(folder.file((0, 0)) if folder else output)  # Refuses one that cannot be written.
    progress = partial(observer.progress, "predicting")
    with Input.open(data, model.spec, reading, running, model.roles, may_be_empty=True) as opened:
        need_columns(opened.source, features.columns())
        echoed = _echoed(model, opened.source.columns, keep)
        fields = outputs.fields(echoed)
        for name in (own for own in echoed if folded(own) in [folded(field.name) for field in fields]):
            raise StreamclfError(f"Cannot keep the column {name!r}: the predictions have that name.")
        printed = outputs.printed([field.name for field in fields if field.type == pa.float64()])
        table_format = writing.format_for(folder.file((0, 0)) if folder else output, *printed)
        encoder = opened.encoder(features, keep=tuple(dict.fromkeys([*echoed, *outputs.cells()])))
        predictor = _Predictor(encoder, echoed, model.roles.id, outputs, table_format, folder)
        baselines = {name: own for name, own in model.baselines.items() if name in features.columns()}
        changed = changed_columns(opened, features, baselines, observer)
        parts, scheduler = opened.parts(model.roles), opened.scheduler
        with folder.filling(scheduler) if folder else writing.open_table(output, predictor.schema) as writer:
            counts = add_up(scheduler, predictor.score, parts, progress, writer) or Counter()
            if folder and not parts:
                folder.write(table_format.render(predictor.schema.empty_table()), (0, 0))
    words = {key.removeprefix(_WORDS): count for key, count in counts.items() if key.startswith(_WORDS)}
    for note in word_notes(words):
        observer.note(note)
    totals = {key: counts[key] for key in ("rows", "bad_rows")}
    return {**totals, "output": redacted(str(output)), "changed_columns": changed}


def _columns(model: Model, decided: bool) -> list[str]:
    if not model.has_probabilities:
        return ["prediction", "score"]
    if len(model.classes) == 2:
        return ["probability", "prediction"] if decided else ["probability"]
    return ["prediction", *(f"p_{name}" for name in model.spelt_classes)]


@dataclass(frozen=True)
class _Predictions:
    model: Model
    threshold: float | None
    submission: bool

    def cells(self) -> Sequence[str]:
        return ()

    def fields(self, echoed: Sequence[str]) -> list[pa.Field]:
        if self.submission and not echoed:
            raise StreamclfError("--submission needs a row id, and the input has none. Name it with --keep.")
        return [
            pa.field(heading, pa.string() if name == "prediction" else pa.float64())
            for name, heading in self._written.items()
        ]

    def printed(self, names: list[str]) -> tuple[list[str], list[str]]:
        return names if self.model.has_probabilities else [], []

    def columns(self, rows: Rows) -> list[pa.Array]:
        names = _columns(self.model, self.threshold is not None)
        made = dict(zip(names, _predictions(self.model, rows, self.threshold), strict=True))
        return [made[name] for name in self._written]

    @property
    def _written(self) -> dict[str, str]:
        """Those of `_columns` to write, each with its heading."""
        columns = _columns(self.model, self.threshold is not None)
        if self.submission:
            return {"prediction" if "prediction" in columns else "probability": self.model.roles.label}
        return {name: name for name in columns}


def _predictions(model: Model, rows: Rows, threshold: float | None) -> list[pa.Array]:
    """An array for each of `_columns`."""
    values = model.probabilities(rows) if model.has_probabilities else model.scores(rows)
    if is_binary(model):
        probability = arrow_column(values[:, 1], ~rows.bad)
        if threshold is None:
            return [probability]
        decided = decide(values[:, 1].astype(np.float64), threshold)
        return [probability, class_column(model, decided.view(np.int8), rows)]
    best = class_column(model, values.argmax(axis=1), rows)
    if not model.has_probabilities:
        values = lead(values)[:, None]
    return [best, *(arrow_column(each, ~rows.bad) for each in values.T)]


def class_column(model: Model, indices: np.ndarray, rows: Rows) -> pa.Array:
    return text_array(list(model.spelt_classes)).cast(pa.string()).take(arrow_column(indices, ~rows.bad))


def _echoed(model: Model, columns: Sequence[str], keep: Sequence[str]) -> tuple[str, ...]:
    present = {folded(name): name for name in columns}
    identifier = [model.roles.id] if model.roles.id and folded(model.roles.id) in present else []
    echoed = {folded(name): present.get(folded(name), name) for name in [*identifier, *keep]}
    return tuple(echoed.values())


def _as_echoed(cells: Batch, identifier: str | None) -> Batch:
    """Numbers such as 1,234 are made plain, but an id stays as it was written."""
    formatted = tuple(pair for pair in cells.style.formatted if pair[0] != folded(identifier or ""))
    return plain_numbers(replace(cells, style=replace(cells.style, formatted=formatted)))


def is_folder(output: str | os.PathLike[str]) -> bool:
    return os.fspath(output).endswith(("/", os.sep))


@dataclass(frozen=True)
class Folder:
    """A table as a file for each piece of the input, written by whoever has the piece."""

    path: str  # Absolute, or a URL, so that it means the same on a worker.
    extension: str

    @staticmethod
    def at(output: str | os.PathLike[str]) -> "Folder":
        """The files are CSV unless the folder's name has an extension, as in `out.parquet/`."""
        name = os.fspath(output).rstrip("/" + os.sep)
        writing.format_for(name)  # Refuses one that cannot be written.
        suffixes = [suffix for suffix in PurePosixPath(name.lower()).suffixes[-2:] if suffix in _EXTENSIONS]
        path = name if is_url(name) else os.path.abspath(local_path(os.fspath(output)))
        return Folder(path, "".join(suffixes) or ".csv")

    @contextmanager
    def filling(self, scheduler: Scheduler) -> Iterator[None]:
        """Files appear one by one, so a marker stands beside them until the last is there."""
        filesystem, path = remote(self.path)
        with remote_errors(self.path, "write"):
            filesystem.invalidate_cache(path)
            if filesystem.exists(path) and filesystem.ls(path):
                raise StreamclfError(f"{self.path}: is not an empty folder. Remove it, or choose another.")
            if not is_url(self.path):
                os.makedirs(path, exist_ok=True)
            filesystem.pipe_file(f"{path}/{UNFINISHED}", b"")
        scheduler.check_visible([InputFile.at(f"{self.path}/{UNFINISHED}", self.path)])
        yield
        with remote_errors(self.path, "write"):
            filesystem.rm_file(f"{path}/{UNFINISHED}")
            filesystem.invalidate_cache(path)

    def file(self, position: Position) -> str:
        return f"{self.path}/part-{position[0]:06}-{position[1]:06}{self.extension}"

    def write(self, rendered: Any, position: Position) -> None:
        with writing.open_table(self.file(position)) as writer:
            writer.write(rendered)


@dataclass(frozen=True)
class _Predictor:
    encoder: Encoder  # It keeps the columns that are echoed, and those that the outputs need.
    echoed: tuple[str, ...]
    identifier: str | None
    outputs: Outputs
    table_format: writing.Format
    folder: Folder | None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([*((name, pa.string()) for name in self.echoed), *self.outputs.fields(self.echoed)])

    def score(self, piece: Piece, position: Position) -> Subtotal:
        rows = piece.rows(self.encoder)
        echoed = (
            _as_echoed(rows.kept.select(self.echoed), self.identifier).table.columns if self.echoed else []
        )
        table = pa.Table.from_arrays([*echoed, *self.outputs.columns(rows)], self.schema.names)
        counts = Counter(rows=len(rows), bad_rows=int(np.count_nonzero(rows.bad)))
        counts.update({_WORDS + name: count for name, count in rows.words.items()})
        rendered = self.table_format.render(table)
        if self.folder is None:
            return Subtotal(counts, len(rows), rendered)
        self.folder.write(rendered, position)
        return Subtotal(counts, len(rows))
