"""Three or more classes for a streaming model: a run for each class against the rest, over one spill."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.labels import choose_classes, label_token
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.models.forest.recipe import MAX_BOOSTED_TREES, MAX_DEALS, TREE_BUDGET, TREES, ForestParameters
from streamclf.models.model import Model
from streamclf.models.online import BITS, StreamParameters
from streamclf.models.predictors import OneVsRest
from streamclf.running.job import Observer
from streamclf.running.spill import Spill
from streamclf.training.preparation import SIDES
from streamclf.training.store import SpillStore, spill_store
from streamclf.training.streaming.binary import look_before, train_binary
from streamclf.training.streaming.holdout import ClassTable
from streamclf.training.streaming.job import Job, Versus
from streamclf.training.streaming.sample import Sample
from streamclf.training.vocabularies import for_encoding

MAX_STREAM_CLASSES = 100
FULL_BUDGETS = 8  # More classes than this share so many two-class models' trees.
_OF_ONE_CLASS = ("crosses", "rate", "trees", "blend")


def one_vs_rest(job: Job, sample: Sample, spill: Spill) -> Model:
    """Every run has the same plan, so all hold out the same rows."""
    data, previous, store = job.data, job.previous, sample.store
    classes = _classes(job, sample.labels)
    if not sample.plan.whole:
        if not isinstance(store, SpillStore):
            store = spill_store(data, job.encoder, spill, job.observer)
        classes = _classes(job, store.labels)
    job = replace(job, labels=set(classes))
    sample = replace(sample, store=store).fingerprinted(job).arranged(job, spill)
    before = look_before(job, sample, None)
    versus = Versus(
        # The tables of all the classes together hold at most twice the slots of a two-class model's.
        most_bits=BITS + 1 - (len(classes) - 1).bit_length(),
        vocabularies=()
        if previous
        else for_encoding(data, job.encoder, job.parameters, job.labels, job.observer),
        table=ClassTable(),
    )
    parameters, members, records = _with_budget(job.parameters, len(classes), sample.plan.whole), [], []
    for number, name in enumerate(classes):
        own_job = replace(
            job,
            parameters=parameters,
            previous=previous and _member(previous, number),
            checkpoint=job.checkpoint and job.checkpoint.of_class(number),
            observer=_Share(job.observer, number, len(classes)),
            versus=versus,
        )
        model = train_binary(own_job, sample.recoded(job, partial(_relabel, token=label_token(name))))
        assert isinstance(model.parameters, StreamParameters)
        parameters = model.parameters  # The first run settles the size of the tables for all.
        members.append(model.streamed)
        own = {key: model.training.pop(key) for key in _OF_ONE_CLASS if key in model.training}
        own.pop("blend", None)
        records.append({"class": name, **own, "crosses": len(own["crosses"])})
    holdout = model.training["holdout"] | {"table": versus.table.rows()}
    training: dict[str, Any] = model.training | {"holdout": holdout, "against_the_rest": records}
    if previous:
        training["update"] |= {"earlier_model": before}
    return replace(model, classes=classes, predictor=OneVsRest(tuple(members)), training=training)


def _classes(job: Job, found: set[str]) -> tuple[str, ...]:
    roles, named = job.encoder.roles, job.previous.classes if job.previous else job.labels or found
    if len(named) > MAX_STREAM_CLASSES:
        raise StreamclfError(
            f"The label {roles.label!r} has at least {len(named):,} classes, and a streaming model takes "
            f"up to {MAX_STREAM_CLASSES}. Is --label the right column? If so, merge classes "
            "or use --model lda."
        )
    classes = choose_classes(named, roles.positive, roles.label)
    if strays := found.difference(classes):
        raise StreamclfError(
            f"{job.data.source.name}: the label {min(strays)!r} is not one of the classes, "
            f"{', '.join(map(repr, classes))}."
        )
    return classes


def _with_budget(parameters: StreamParameters, classes: int, small: bool) -> StreamParameters:
    if not isinstance(parameters, ForestParameters) or parameters.tree_budget or classes <= FULL_BUDGETS:
        return parameters
    budget = MAX_DEALS * MAX_BOOSTED_TREES if small else TREE_BUDGET
    return replace(parameters, tree_budget=max(TREES, budget * FULL_BUDGETS // classes))


def _member(model: Model, number: int) -> Model:
    assert isinstance(model.predictor, OneVsRest)
    return replace(model, classes=SIDES, predictor=model.predictor.members[number])


def _relabel(rows: Rows, token: int) -> Rows:
    assert rows.label is not None
    names = {label_token(name): name for name in SIDES}
    label = np.array(list(names), np.uint32).take(rows.label == token)
    label[rows.label == NO_LABEL] = NO_LABEL
    return replace(rows, label=label, label_names=names)


@dataclass
class _Share(Observer):
    """Shows one class's run as its share of the whole."""

    whole: Observer
    number: int
    count: int

    def progress(self, stage: str, done: float, rows: int, *_: Any, **__: Any) -> None:
        self.whole.progress(stage, (self.number + done) / self.count, rows)

    def note(self, message: str) -> None:
        if not self.number:
            self.whole.note(message)
