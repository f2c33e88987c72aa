"""The one pass over labelled rows that `evaluate`, `compare` and the report share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.cells import shown
from streamclf.features.encoder import Encoder, word_notes
from streamclf.features.labels import BLANK, UNKNOWN, class_codes, class_indices, tally
from streamclf.features.numbers import parse_numbers
from streamclf.features.rows import Rows
from streamclf.metrics import Outputs, Standings
from streamclf.metrics.ranking import GroupScores
from streamclf.metrics.scores import check_threshold
from streamclf.models.history import Overlap
from streamclf.models.model import Model
from streamclf.reading import Part, Piece, Source
from streamclf.reading.grammar import ANY_NUMBER
from streamclf.reading.names import folded, spellings_of
from streamclf.reading.source import Batch
from streamclf.running.inputs import Data, Input
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.reduction import Subtotal, add_up
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill, respilling
from streamclf.scoring.drift import changed_columns, some_rows
from streamclf.scoring.groups import Runs, group_keys
from streamclf.scoring.importance import RowSample, lowest
from streamclf.scoring.needs import find_column, is_binary, need_binary, need_columns, need_two_classes
from streamclf.scoring.slicing import Slicer, Slices, choose_slicer

AVERAGE = "(average)"


@dataclass(frozen=True)
class Request:
    """What to measure."""

    threshold: float
    weight: str | None
    slices: Sequence[str]
    baseline_column: str | None = None
    sample_rows: int = 0  # How many rows to keep a uniform sample of.
    group: str | None = None  # For the ranking figures.
    trials: str | None = None
    naming: bool = False  # Whether to read some rows with their cells, to name the values by.


@dataclass(frozen=True, eq=False)
class Measurement:
    """All that is kept of the rows. It adds up, and only `runs` grow with them, a little for each piece."""

    counts: Counter[str]
    standings: Standings
    slices: tuple[Slices, ...]
    samples: dict[Encoder, RowSample]  # The same rows, as each model reads them.
    words: Counter[str]  # As the first model's encoder counts them.
    overlaps: dict[str, Overlap]  # With the rows that each model has learned.
    runs: Runs

    def __add__(self, other: "Measurement") -> "Measurement":
        return Measurement(
            self.counts + other.counts,
            self.standings + other.standings,
            tuple(mine + theirs for mine, theirs in zip(self.slices, other.slices, strict=True)),
            {encoder: each + other.samples[encoder] for encoder, each in self.samples.items()},
            self.words + other.words,
            {name: each + other.overlaps[name] for name, each in self.overlaps.items()},
            self.runs + other.runs,
        )


@dataclass(frozen=True)
class Measured:
    measurement: Measurement
    classes: tuple[str, ...]
    label: str
    weight: str | None
    source: str
    notes: list[str]
    changed: list[dict[str, Any]]  # Columns that no longer look as they did in training.
    group: str | None
    rankings: dict[str, GroupScores]  # By model, if there is a `group`.
    written: dict[Encoder, Rows | None]  # For `naming`.

    def figures(self, name: str) -> dict[str, Any]:
        """One model's, on all the rows."""
        ranking = self.rankings[name].report() if self.group else {}
        return self.measurement.standings.figures(name, self.classes) | ranking

    def comparison(self) -> dict[str, Any]:
        report = self.facts() | self.measurement.standings.report(self.classes)
        for figures in report["models"] if self.group else ():
            figures |= self.rankings[figures["model"]].report()
        return report

    def facts(self) -> dict[str, Any]:
        counts = {key: self.measurement.counts[key] for key in ("rows", "blank_labels", "bad_rows")}
        if len(self.classes) == 2:
            counts["positives"] = self.measurement.counts["positives"]
        columns = {"label": self.label, "weight": self.weight} | ({"group": self.group} if self.group else {})
        remarks = {"notes": self.notes, "changed_columns": self.changed}
        return {**counts, **columns, "classes": list(self.classes), **remarks}


def measure(
    models: Mapping[str, Model],
    data: Data,
    request: Request,
    reading: Reading,
    running: Running,
    observer: Observer,
) -> Measured:
    _check(models, request)
    first, roles = next(iter(models.values())), [model.roles for model in models.values()]
    spec = next((model.spec for model in models.values() if model.spec.names), first.spec)
    timed = next((each for each in roles if each.time), first.roles)
    with Input.open(data, spec, reading, running, timed) as opened:
        source = opened.source
        [labels] = first.roles.stored([first.roles.label])
        find_column(source, labels, "It holds the labels, which measuring a model needs.")
        for name, model in models.items():
            need_columns(source, model.encoder.feature_columns, name)
        weight, notes = (request.weight, []) if request.weight else _trained_weight(models, source.columns)
        trained = (name for own in roles for name in spellings_of(own.trials or "", source.columns))
        trials = request.trials or next(trained, None)
        request = _spelt_as(source, replace(request, weight=weight, trials=trials))
        slicers = [choose_slicer(column, source.sample(), roles) for column in request.slices]
        changed: list[dict[str, Any]] = []
        for model_name, model in models.items():
            told = {each["column"] for each in changed}
            baselines = {name: baseline for name, baseline in model.baselines.items() if name not in told}
            changed += changed_columns(opened, model.encoder, baselines, observer, model_name)
        named = {model.encoder for model in models.values() if request.naming}
        written = {encoder: some_rows(opened, encoder.for_naming()) for encoder in named}
        measurer = Measurer(models, request, slicers, reading.skip_bad_rows, running.seed)
        found, rankings = respilling(partial(_add_up, opened, opened.parts(timed), measurer, observer))
    if found is None or not found.counts["rows"]:
        raise StreamclfError(f"{source.name}: no labelled rows to evaluate on{reading.why_none}.")
    for note in word_notes(found.words):
        observer.note(note)
    learned = {name: own.matched + models[name].history.copies(own) for name, own in found.overlaps.items()}
    for name, rows in learned.items():
        if rows:
            whose = f"the model {name}" if name else "the model"
            notes.append(f"About {rows:,} of these rows were learned by {whose}, so its figures flatter it.")
    columns = first.classes, first.roles.label, request.weight
    return Measured(found, *columns, source.name, notes, changed, request.group, rankings, written)


def _add_up(
    data: Input, parts: Sequence[Part], measurer: "Measurer", observer: Observer
) -> tuple[Measurement | None, dict[str, GroupScores]]:
    spill = data.spill() if measurer.request.group else None
    try:
        score, progress = partial(measurer.score, spill), partial(observer.progress, "evaluating")
        found = add_up(data.scheduler, score, parts, progress)
        return found, found.runs.scores(data.scheduler) if found else {}
    finally:
        if spill:
            data.scheduler.remove(spill)


def _spelt_as(source: Source, request: Request) -> Request:
    """With its columns as the source spells them, and each slice once."""

    def found(name: str, flag: str) -> str:
        return find_column(source, name, f"Set it with {flag}.")

    slices = [request.slices] if isinstance(request.slices, str) else request.slices
    return replace(
        request,
        baseline_column=request.baseline_column and found(request.baseline_column, "--baseline-column"),
        group=request.group and found(request.group, "--group"),
        weight=request.weight and found(request.weight, "--weight"),
        trials=request.trials and found(request.trials, "--trials"),
        slices=list(dict.fromkeys(found(name, "--slice") for name in slices)),
    )


def _check(models: Mapping[str, Model], request: Request) -> None:
    (first_name, first), *others = models.items()
    for name, model in others:
        places = class_indices(model.classes)
        alike = len(model.classes) == len(first.classes) and all(each in places for each in first.classes)
        if not alike or folded(model.roles.label) != folded(first.roles.label):
            raise StreamclfError(
                f"{first_name} predicts {first.roles.label!r} ({', '.join(first.classes)}), "
                f"but {name} predicts {model.roles.label!r} ({', '.join(model.classes)}). "
                "Compare models of one label."
            )
    check_threshold(request.threshold)
    need_two_classes(
        first.classes,
        {"--baseline-column": request.baseline_column, "--group": request.group, "--trials": request.trials},
    )
    if request.threshold != 0.5 and not any(map(is_binary, models.values())):
        need_binary([first], "--threshold")


def _trained_weight(models: Mapping[str, Model], columns: Sequence[str]) -> tuple[str | None, list[str]]:
    """The first weight column that a model was trained with and the data has, and notes on the choice."""
    trained = [model.roles.weight for model in models.values()]
    present = set(map(folded, columns))
    chosen = next((name for name in trained if name and folded(name) in present), None)
    if chosen is None:
        absent = dict.fromkeys(filter(None, trained))
        return None, [
            f"The data has no weight column {name!r}, so every row has weight 1." for name in absent
        ]
    return chosen, [f"Every model is measured with the weights in {chosen!r}."] * (len(set(trained)) > 1)


@dataclass(frozen=True)
class Measurer:
    models: Mapping[str, Model]  # The first gives the order of the classes.
    request: Request
    slicers: Sequence[Slicer]
    skip_bad_rows: bool
    seed: int

    def score(self, spill: Spill | None, piece: Piece, position: Position) -> Subtotal:
        first = next(iter(self.models.values()))
        labelled, others = self._encoders
        own = piece.rows(labelled)
        encoded = {first.encoder: own} | {key: each.encode(own.kept) for key, each in others.items()}
        # A row that one model cannot read is left out for all, so that the comparison stays paired.
        rows = replace(encoded[first.encoder], bad=np.any([each.bad for each in encoded.values()], axis=0))
        codes, outputs = _known_codes(first, piece, rows), self._outputs(encoded, first.classes)
        if column := self.request.baseline_column:
            positive, unreadable = baseline_probabilities(
                own.kept, column, codes != BLANK, self.skip_bad_rows
            )
            outputs[f"(column {column})"] = Outputs.of_positive(positive)
            rows.bad[unreadable], codes[unreadable] = True, BLANK

        def standings(places: np.ndarray) -> Standings:
            chosen = {name: each.take(places) for name, each in outputs.items()}
            weight = None if rows.weight is None else rows.weight[places]
            group = None if rows.group is None else rows.group[places]
            count = None if rows.count is None else rows.count[places]
            return Standings.of(codes[places], chosen, weight, self.request.threshold, group, count)

        used, samples = np.flatnonzero(codes != BLANK), {}
        if size := self.request.sample_rows:
            lots = np.random.default_rng((self.seed, *position)).random(len(used))
            kept = lowest(lots, size)
            for encoder, each in encoded.items():
                drawn = replace(each, weight=rows.weight, count=rows.count).take(used[kept])
                samples[encoder] = RowSample(drawn, codes[used[kept]], lots[kept], size)
        overlaps = {
            name: model.history.compare(
                replace(encoded[model.encoder], label=rows.label, weight=rows.weight), True, True, slice(None)
            )[-1]
            for name, model in self.models.items()
        }
        slices = tuple(Slices.of(slicer, own.kept, used, standings) for slicer in self.slicers)
        runs = Runs({})
        if spill and self.request.group:
            groups = group_keys(own.kept, self.request.group, first.roles.notation)
            runs = Runs.of(spill, groups, codes, outputs, rows.weight)
        return Subtotal(
            Measurement(tally(rows, codes), standings(used), slices, samples, own.words, overlaps, runs),
            len(used),
        )

    @property
    def _encoders(self) -> tuple[Encoder, dict[Encoder, Encoder]]:
        """The first model's, which reads the labels and keeps the cells that the rest need; and the rest."""
        first, *rest = dict.fromkeys(model.encoder for model in self.models.values())
        others = {each: replace(each, labelled=False, skip_bad_rows=self.skip_bad_rows) for each in rest}
        keep = [slicer.column for slicer in self.slicers] + [name for e in rest for name in e.feature_columns]
        keep += filter(None, [self.request.baseline_column, self.request.group])
        roles = replace(first.roles, weight=self.request.weight, trials=self.request.trials, group=None)
        labelled = replace(first, roles=roles, skip_bad_rows=self.skip_bad_rows, keep=(*dict.fromkeys(keep),))
        return labelled, others

    def _outputs(self, encoded: Mapping[Encoder, Rows], classes: Sequence[str]) -> dict[str, Outputs]:
        """Each model's, and their average, with a column for each of `classes`."""
        outputs = {}
        for name, model in self.models.items():
            rows = encoded[model.encoder]
            values = model.probabilities(rows) if model.has_probabilities else model.scores(rows)
            if model.classes != classes:
                places = class_indices(model.classes)
                values = values[:, [places[each] for each in classes]]
            outputs[name] = Outputs(values, model.has_probabilities)
        if len(averaged := [each.values for each in outputs.values() if each.are_probabilities]) > 1:
            outputs[AVERAGE] = Outputs(sum(averaged[1:], averaged[0]) / len(averaged))
        return outputs


def baseline_probabilities(
    batch: Batch, name: str, used: np.ndarray, skip_bad_rows: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The column's values, and which of the `used` rows have none that is a probability."""
    column = batch.table.column(name)
    positive = parse_numbers(column, ANY_NUMBER)[0]
    unreadable = used & ~((positive >= 0) & (positive <= 1))
    if unreadable.any() and not skip_bad_rows:
        row = int(np.argmax(unreadable))
        raise StreamclfError(
            f"{batch.place(row)}: {shown(column, row)} in the --baseline-column {name!r} is not a "
            "probability from 0 to 1. --skip-bad-rows skips such rows."
        )
    return positive, unreadable


def _known_codes(model: Model, piece: Piece, rows: Rows) -> np.ndarray:
    codes = class_codes(rows, model.classes)
    if np.any(codes == UNKNOWN):
        row, batch = int(np.argmax(codes == UNKNOWN)), piece.read([model.roles.label])
        raise StreamclfError(
            f"{batch.place(row)}: the label {shown(batch.table.column(model.roles.label), row)} "
            f"is not one that the model was trained on ({', '.join(model.classes)})."
        )
    return codes
