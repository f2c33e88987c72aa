"""Three or more classes for a streaming model: a run for each class against the rest, over one spill."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.labels import choose_classes, label_token
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.models.forest.recipe import MAX_BOOSTED_TREES, MAX_DEALS, TREE_BUDGET, TREES, ForestParameters
from streamclf.models.online import BITS, StreamParameters
from streamclf.models.predictors import OneVsRest
from streamclf.running.graph import Graph
from streamclf.running.job import Observer
from streamclf.running.spill import Spill
from streamclf.training.model import Model
from streamclf.training.order import sorted_by_label
from streamclf.training.preparation import SIDES
from streamclf.training.store import SpillStore, Store, spill_store
from streamclf.training.streaming.attempt import Attempt, Versus
from streamclf.training.streaming.holdout import ClassTable
from streamclf.training.streaming.remix import remix
from streamclf.training.vocabularies import for_encoding

MAX_STREAM_CLASSES = 100
FULL_BUDGETS = 8  # More classes than this share so many two-class models' trees.
_OF_ONE_CLASS = ("crosses", "rate", "trees", "blend")


def check_class_count(count: int, label: str) -> None:
    if count > MAX_STREAM_CLASSES:
        raise StreamclfError(
            f"The label {label!r} has at least {count:,} classes, and a streaming model takes up to "
            f"{MAX_STREAM_CLASSES}. Is --label the right column? If so, merge classes or use --model lda."
        )


def one_vs_rest(attempt: Attempt, spill: Spill) -> Model:
    """Every run has the same plan, so all hold out the same rows."""
    data, encoder, observer, previous = attempt.data, attempt.encoder, attempt.observer, attempt.previous
    store = attempt.store
    if not isinstance(store, SpillStore):
        store = spill_store(data, encoder, spill, observer)
    classes = _classes(attempt, store.labels)
    # The tables of all the classes together hold at most twice the slots of a two-class model's.
    most_bits = BITS + 1 - (len(classes) - 1).bit_length()
    known = () if previous else for_encoding(data, encoder, attempt.parameters, set(classes), observer)
    attempt = replace(attempt, store=store, labels=set(classes), remixed=True)
    attempt = replace(attempt, parameters=_with_budget(attempt.parameters, len(classes), attempt.plan.whole))
    if not attempt.plan.whole:
        graph = Graph()
        [is_sorted], _ = data.scheduler.run(graph, [graph.call(_any_sorted, attempt.sample(graph))])
        if is_sorted:
            attempt = replace(attempt, store=remix(store, attempt.plan, spill, data.scheduler, observer))

    table, members, records = ClassTable(), [], []
    for number, name in enumerate(classes):
        model = replace(
            attempt,
            store=_Relabelled(attempt.store, label_token(name)),
            previous=previous and _member(previous, number),
            checkpoint=attempt.checkpoint and attempt.checkpoint.of_class(number),
            observer=_Share(observer, number, len(classes)),
            versus=Versus(most_bits, known, table),
        ).run()
        assert isinstance(model.parameters, StreamParameters)
        attempt = replace(attempt, parameters=model.parameters)
        members.append(model.streamed)
        own = {key: model.training.pop(key) for key in _OF_ONE_CLASS if key in model.training}
        own.pop("blend", None)
        records.append({"class": name, **own, "crosses": len(own["crosses"])})
    holdout = model.training["holdout"] | {"table": table.rows()}
    training = model.training | {"holdout": holdout, "against_the_rest": records}
    return replace(model, classes=classes, predictor=OneVsRest(tuple(members)), training=training)


def _classes(attempt: Attempt, found: set[str]) -> tuple[str, ...]:
    roles = attempt.encoder.roles
    named = attempt.previous.classes if attempt.previous else attempt.labels or found
    classes = choose_classes(named, roles.positive, roles.label)
    check_class_count(len(classes), roles.label)
    for label in sorted(found.difference(classes)):
        raise StreamclfError(
            f"{attempt.data.source.name}: the label {label!r} is not one of the classes, "
            f"{', '.join(map(repr, classes))}."
        )
    return classes


def _with_budget(parameters: StreamParameters, classes: int, small: bool) -> StreamParameters:
    if not isinstance(parameters, ForestParameters) or parameters.tree_budget or classes <= FULL_BUDGETS:
        return parameters
    budget = MAX_DEALS * MAX_BOOSTED_TREES if small else TREE_BUDGET
    return replace(parameters, tree_budget=max(TREES, budget * FULL_BUDGETS // classes))


def _any_sorted(sample: Rows) -> bool:
    assert sample.label is not None
    sides = (sample.label == token for token in np.unique(sample.label))
    return any(map(sorted_by_label, sides))


def _member(model: Model, number: int) -> Model:
    assert isinstance(model.predictor, OneVsRest)
    return replace(model, classes=SIDES, predictor=model.predictor.members[number])


@dataclass(frozen=True)
class _Relabelled:
    store: Store
    token: int

    @property
    def rows(self) -> int:
        return self.store.rows

    def read(self, graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
        return graph.call(_relabel, self.store.read(graph, slices, after), self.token)

    def heads(self) -> np.ndarray:
        return self.store.heads()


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
