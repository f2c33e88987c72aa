"""Train a streaming model: arrange the rows, and take them through the four stages."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes, label_token
from streamclf.features.rows import NO_LABEL, Rows
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.drift import record_baselines
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.random import TREE_BUDGET, TREES
from streamclf.models.history import COUNTS, iso
from streamclf.models.model import Model
from streamclf.models.online import BITS
from streamclf.models.predictors import OneVsRest
from streamclf.reading import Piece
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill
from streamclf.simd import whole_lanes
from streamclf.training import forests, online
from streamclf.training.blend import Scored, blend, score_table
from streamclf.training.curve import recorded
from streamclf.training.preparation import UnseenClass
from streamclf.training.sample import Sample, plan_for
from streamclf.training.state import Config, State
from streamclf.training.store import SpillStore, Store, open_store, spill_store
from streamclf.training.survey import survey
from streamclf.training.vocabularies import for_encoding, with_names

MAX_STREAM_CLASSES = 100
LEAST_ROWS_TO_HOLD_OUT = 10  # Of a batch. With fewer, none might be left to learn from.
BOOSTED_BUDGET = 1500
FULL_BUDGETS = 8  # More classes than this share so many two-class models' trees.
SIDES = ("0", "1")  # The classes of one against the rest.

Start = Ensemble | tuple[Vocabulary, ...]  # As `survey` takes it.


def train_ensemble(config: Config, sample: Sample, start: Start) -> tuple[Ensemble, Scored, State]:
    state = survey(config, sample, start)
    online.learn(config, state)  # The forests grow beside it, each as soon as its chunk is full.
    if not state.progress.tally["weight"]:
        raise StreamclfError(
            f"{config.data.source.name}: no row with a weight above 0 is left to learn from; "
            "all have zero weight or are held out."
        )
    return *blend(config, state, forests.bags(state)), state


def train_streaming(config: Config, labels: set[str] | None) -> Model:
    """A first training. `labels` are given for data that may not show them all."""
    with open_rows(config) as (store, spill):
        holdout = 0 if labels and store.rows < LEAST_ROWS_TO_HOLD_OUT else config.parameters.holdout
        sample = Sample.draw(config, store, spill, plan_for(config, store, holdout))
        baselines = config.scheduler.call(
            record_baselines, sample.rows, sample.plan.whole, config.encoder, {}
        )

        def attempt(labels: Iterable[str]) -> Model:
            settled = config.parameters.settled(store.rows, len(set(labels)))
            together = settled.suits_softmax
            settled_config = replace(config, parameters=settled, drops_members=settled.has_usual_members)
            arranged = with_classes(settled_config, sample, labels, together).arranged(config)
            own, encoder = config.parameters.categories, config.encoder
            vocabularies = for_encoding(config.data, encoder, own, set(arranged.classes), config.observer)
            model = fit(
                settled_config,
                arranged,
                [vocabularies] * (1 if together else len(arranged.classes)),
            )
            if isinstance(ensemble := model.predictor, Ensemble) and len(model.classes) == 2:
                ensemble.features = with_names(ensemble.features, config.data, encoder, model.classes)
            return replace(model, baselines=baselines)

        if labels is not None:
            return attempt(labels)
        likely = (config.checkpoint and config.checkpoint.classes) or sample.labels
        if len(likely) > 1 or sample.plan.whole:
            with suppress(UnseenClass):  # The sample may have missed a class.
                return attempt(likely)
        found: set[str] = set()
        encoder = config.data.encoder(config.encoder)
        config.scheduler.stream(
            partial(_labels, encoder), config.data.parts(config.encoder.roles), found.update
        )
        return attempt(found)


@contextmanager
def open_rows(config: Config, readings: int = 0) -> Iterator[tuple[Store, Spill]]:
    """`readings` are those besides the passes."""
    data, spill = config.data, config.data.spill()
    try:
        store = open_store(data, config.encoder, config.parameters.passes + readings, spill, config.observer)
        if store.rows == 0:
            raise StreamclfError(f"{data.source.name}: no rows to train on{data.reading.why_none}.")
        yield store, spill
    except UnseenClass as error:
        raise StreamclfError(f"{data.source.name}: {error}") from None
    finally:
        data.scheduler.remove(spill)


def with_classes(config: Config, sample: Sample, labels: Iterable[str], together: bool) -> Sample:
    """Many classes are learned `together`, or else each against the rest."""
    roles = config.encoder.roles
    if (count := len(set(labels))) > MAX_STREAM_CLASSES:
        raise StreamclfError(
            f"The label {roles.label!r} has at least {count:,} classes, and a streaming model takes "
            f"up to {MAX_STREAM_CLASSES}. Is --label the right column? If so, merge classes "
            "or use --model lda."
        )
    sample = replace(sample, classes=choose_classes(labels, roles.positive, roles.label))
    if len(sample.classes) == 2:
        return sample
    if together:  # Each token has a rate of each class, so a chunk's rows are wider.
        columns = sample.plan.columns * (len(sample.classes) + 1) // 2
        return (
            sample if sample.plan.whole else replace(sample, plan=replace(sample.plan, chunk_columns=columns))
        )
    found, store = sample.labels, sample.store
    if not sample.plan.whole:  # Each class reads the rows again, so they are parsed once.
        if not isinstance(store, SpillStore):
            store = spill_store(config.data, config.encoder, sample.spill, config.observer)
        found = store.labels
    if strays := found.difference(sample.classes):
        raise UnseenClass(
            f"the label {min(strays)!r} is not one of the classes, {', '.join(map(repr, sample.classes))}."
        )
    return replace(sample, store=store).fingerprinted(config)


def fit(config: Config, sample: Sample, starts: Sequence[Start]) -> Model:
    """With one of `starts` for each ensemble that the classes need."""
    predictor: Ensemble | OneVsRest
    if len(sample.classes) > 2 and len(starts) > 1:
        predictor, scored, state, table = _one_vs_rest(config, sample, starts)
        choices = [member.choices(config.encoder) for member in predictor.members]
        facts: dict[str, Any] = {
            "against_the_rest": [
                {
                    "class": name,
                    **{key: own[key] for key in own if key != "blend"},
                    "crosses": len(own["crosses"]),
                }
                for name, own in zip(sample.classes, choices, strict=True)
            ]
        }
    else:
        config = replace(
            config,
            most_bits=BITS if len(sample.classes) == 2 else _shared_bits(whole_lanes(len(sample.classes))),
        )
        predictor, scored, state = train_ensemble(config, sample, starts[0])
        table, facts = score_table(scored, config.scheduler), predictor.choices(config.encoder)
        facts |= {"learning_curve": recorded(state.progress.curve)} if state.progress.curve else {}
    progress, until = state.progress, sample.plan.until
    counts = {name: progress.tally[name] for name in COUNTS}
    if until is not None:
        counts["late_rows"] = progress.tally["late_rows"]
        config.observer.note(
            f"Left out the {counts['late_rows']:,} rows from {iso(until)} on: they have far fewer positives "
            "than the log's history suggests. A later update can learn them once they are complete."
        )
    losses = {row["model"]: row["log_loss"] for row in table}
    holdout = {"blend_rows": scored.blend_rows, "table_rows": len(scored.y), "table": table}
    return Model(
        kind=config.kind,
        parameters=state.parameters,
        roles=config.encoder.roles,
        names=config.names,
        classes=sample.classes,
        predictor=predictor,
        training=counts | {"seed": sample.plan.seed, **facts, "holdout": holdout},
        history=config.history.with_rows(
            counts,
            sample.fingerprints or progress.fingerprints,
            progress.span,
            () if until is None else (until, sample.plan.times[1]),
            sample.rates,
            skill=1 - losses[config.kind] / losses["constant"] if table else None,
        ),
    )


def _shared_bits(classes: int) -> int:
    """The tables of all the classes together hold at most twice the slots of a two-class model's."""
    return BITS + 1 - (classes - 1).bit_length()


def _one_vs_rest(
    config: Config, sample: Sample, starts: Sequence[Start]
) -> tuple[OneVsRest, Scored, State, list[dict[str, Any]]]:
    """An ensemble for each class. All have the same plan, so all hold out the same rows."""
    classes, parameters, members = sample.classes, config.parameters, []
    if len(classes) > FULL_BUDGETS and parameters.grows and not parameters.forest.tree_budget:
        budget = (BOOSTED_BUDGET if parameters.boosts else TREE_BUDGET) * FULL_BUDGETS // len(classes)
        parameters = replace(parameters, forest=replace(parameters.forest, tree_budget=max(TREES, budget)))
    # By model, (3, rows): the sum of the probabilities, the true class's, and the best of the others.
    running: dict[str, np.ndarray] = {}
    for number, (name, start) in enumerate(zip(classes, starts, strict=True)):
        own = replace(
            config,
            parameters=parameters,
            checkpoint=config.checkpoint and config.checkpoint.of_class(number, classes),
            observer=_Share(config.observer, number, len(classes)),
            most_bits=_shared_bits(len(classes)),
        )
        sides = replace(
            sample.recoded(config, partial(_against_the_rest, token=label_token(name))), classes=SIDES
        )
        ensemble, scored, state = train_ensemble(own, sides, start)
        members.append(ensemble)
        parameters = state.parameters  # The first settles the size of the tables for all.
        for model, probability in scored.probabilities.items():
            total, true, rival = running.setdefault(model, np.zeros((3, len(scored.y))))
            total += probability
            true += probability * scored.y
            np.maximum(rival, probability * (scored.y == 0), out=rival)
    mean = partial(np.average, weights=scored.weight.astype(np.float64))
    table = [
        {"model": model, "log_loss": float(mean(np.log(total / true))), "accuracy": float(mean(true > rival))}
        for model, (total, true, rival) in running.items()
    ]
    return OneVsRest(tuple(members)), scored, state, table


def _against_the_rest(rows: Rows, token: int) -> Rows:
    assert rows.label is not None
    names = {label_token(name): name for name in SIDES}
    label = np.array(list(names), np.uint32).take(rows.label == token)
    label[rows.label == NO_LABEL] = NO_LABEL
    return replace(rows, label=label, label_names=names)


@dataclass
class _Share(Observer):
    """Shows one class's training as its share of the whole."""

    whole: Observer
    number: int
    count: int

    def progress(self, stage: str, done: float, rows: int, *_: Any, **__: Any) -> None:
        self.whole.progress(stage, (self.number + done) / self.count, rows)

    def note(self, message: str) -> None:
        if not self.number:
            self.whole.note(message)


def _labels(encoder: Encoder, piece: Piece, position: Position) -> set[str]:
    return set(piece.rows(encoder).label_names.values())
