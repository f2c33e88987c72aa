"""Train a model: settle the columns, look at a sample, make the passes, finish on the held-out rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes, encode_labels
from streamclf.features.roles import infer_roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.ensemble import ONLINE_LEARNERS, Ensemble, learner_names
from streamclf.models.forest.trees import Trees
from streamclf.models.kinds import parameters_for
from streamclf.models.online import StreamParameters
from streamclf.reading import Piece
from streamclf.training.graph import Graph
from streamclf.training.holdout import finish
from streamclf.training.inputs import Data, Input
from streamclf.training.job import Observer, Reading, Running
from streamclf.training.model import Model
from streamclf.training.order import Holdout, deal_blocks
from streamclf.training.passes import Passes, State
from streamclf.training.plan import BLOCK_ROWS, SAMPLE_ROWS, Plan
from streamclf.training.preparation import Preparer, UnseenClass
from streamclf.training.scheduler import Position
from streamclf.training.store import Store, open_store


def train(
    data: Data,
    spec: Spec,
    model: str = "ensemble",
    parameters: Mapping[str, Any] | None = None,
    *,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> Model:
    """Train the `model` of that name on one path or several. `spec` needs at least a label."""
    checked = parameters_for(model, parameters or {})
    opened = Input.open(data, spec, reading, running)
    encoder = Encoder(infer_roles(opened.source.sample(), spec, opened.source.name))
    observer.roles(encoder.roles)
    with open_store(opened, encoder, observer) as store:
        if store.rows == 0:
            raise StreamclfError(f"{opened.source.name}: no rows to train on{reading.why_none}.")
        training = _Training(model, checked, spec, encoder, opened, store, observer)
        with suppress(UnseenClass):
            return training.run(None)
        return training.run(_all_labels(opened, encoder))


@dataclass(frozen=True)
class _Training:
    kind: str
    parameters: StreamParameters
    spec: Spec
    encoder: Encoder
    data: Input
    store: Store
    observer: Observer

    def run(self, labels: set[str] | None) -> Model:
        """Train for these labels, or else for those of the sample, raising `UnseenClass` if they are not all."""
        roles, scheduler, running = self.encoder.roles, self.data.scheduler, self.data.running
        head_times = self.store.head_times() if roles.time else None
        columns = len(self.encoder.token_names) + len(self.encoder.number_names)
        plan = Plan(self.store.rows, columns, running.seed, head_times)

        graph = Graph()
        parts = [
            self.store.read(graph, part, []) for part in deal_blocks(plan.sample(), plan.sized(BLOCK_ROWS))
        ]
        [sample] = scheduler.run(graph, [graph.call(Rows.join, parts)])
        preparer, features, learners = _set_up(sample, plan, self.encoder, self.parameters, labels)

        def read(graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
            return (
                graph.call(Rows.join, [sample], after=after)
                if plan.whole
                else self.store.read(graph, slices, after)
            )

        state = State(learners)
        Passes(
            plan, read, preparer, features, self.parameters, running.chunk_rows, scheduler, self.observer
        ).run(state)
        tally = state.tally
        if not tally["weight"]:
            raise StreamclfError(
                f"{self.data.source.name}: no row with a weight above 0 is left to learn from."
            )

        ensemble = Ensemble(state.learners, Trees.join(state.trees) if state.trees else None)
        base_rate = (tally["positive_weight"] + 0.5) / (tally["weight"] + 1)
        ensemble, holdout = finish(
            ensemble, preparer.held_out_block(features, state.held_out), self.kind, base_rate
        )
        training = {name: tally[name] for name in ("rows", "positives", "blank_labels", "bad_rows")}
        training |= {"seed": running.seed, **ensemble.describe(), "holdout": holdout}
        return Model(
            self.kind, self.parameters, roles, self.spec.names, preparer.classes, features, ensemble, training
        )


def _set_up(
    sample: Rows, plan: Plan, encoder: Encoder, parameters: StreamParameters, labels: set[str] | None
) -> tuple[Preparer, FeatureMap, dict[str, Any]]:
    roles = encoder.roles
    if labels is None and len(sample.label_names) < 2 and not plan.whole:
        raise UnseenClass
    classes = choose_classes(
        sample.label_names.values() if labels is None else labels, roles.positive, roles.label
    )
    if len(classes) > 2:
        raise StreamclfError(
            f"The label {roles.label!r} has {len(classes)} classes ({', '.join(classes[:5])}); this model needs two."
        )
    holdout = Holdout.choose(
        plan.holdout_share(parameters.holdout), sample.time if plan.whole else plan.head_times
    )
    preparer = Preparer(classes, holdout, plan.seed)
    codes, order, _ = preparer.split(sample, plan.sample())
    order = order[:: 1 + len(order) // (2 * SAMPLE_ROWS)]
    features = FeatureMap.fit(sample.take(order), [name in roles.integer for name in encoder.number_names])
    block = features.transform(sample, order, codes)
    return (
        preparer,
        features,
        {name: ONLINE_LEARNERS[name].start(parameters, block) for name in learner_names(parameters)},
    )


def _all_labels(data: Input, encoder: Encoder) -> set[str]:
    labels: set[str] = set()
    data.scheduler.stream(partial(_labels, encoder.roles.label), data.parts(encoder.roles), labels.update)
    return labels


def _labels(column: str, piece: Piece, position: Position) -> set[str]:
    batch = piece.read([column])
    return set(encode_labels(batch.table.column(0), column, batch.decimal_comma)[1].values())
