"""Train a model: settle the columns, look at a sample, make the passes, finish on the held-out rows."""

import copy
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import getitem
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import infer_roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.ensemble import Ensemble, learner_names
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import input_count
from streamclf.models.forest.recipe import ForestParameters, Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.kinds import parameters_for
from streamclf.models.online import OnlineLearner, StreamParameters
from streamclf.reading import Piece
from streamclf.training.graph import Graph
from streamclf.training.holdout import finish
from streamclf.training.inputs import Data, Input
from streamclf.training.job import Observer, Reading, Running
from streamclf.training.model import Model
from streamclf.training.order import deal_blocks
from streamclf.training.passes import Counts, Passes, State
from streamclf.training.plan import BLOCK_ROWS, Plan
from streamclf.training.preparation import SortedByLabel, UnseenClass
from streamclf.training.remix import remix
from streamclf.training.scheduler import Position
from streamclf.training.setup import Setup, set_up
from streamclf.training.spill import Spill
from streamclf.training.store import PieceEncoder, Store, open_store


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
    spill = Spill(running.temp_dir)
    try:
        store = open_store(opened, encoder, spill, observer)
        if store.rows == 0:
            raise StreamclfError(f"{opened.source.name}: no rows to train on{reading.why_none}.")
        training = _Training(model, checked, spec, encoder, opened, store, observer)
        while True:
            try:
                return training.run()
            except SortedByLabel:
                store = remix(store, training.plan, spill, opened.scheduler, observer)
                training = replace(training, store=store, remixed=True)
            except UnseenClass:
                if training.labels is not None:
                    raise StreamclfError(
                        f"{opened.source.name}: the labels changed while it was read."
                    ) from None
                training = replace(training, labels=_all_labels(opened, encoder))
    finally:
        spill.remove()


@dataclass(frozen=True)
class _Training:
    kind: str
    parameters: StreamParameters
    spec: Spec
    encoder: Encoder
    data: Input
    store: Store
    observer: Observer
    labels: set[str] | None = None  # All of the input's, once the sample's have proved too few.
    remixed: bool = False

    def run(self) -> Model:
        scheduler, running, plan = self.data.scheduler, self.data.running, self.plan
        graph = Graph()
        parts = [
            self.store.read(graph, part, []) for part in deal_blocks(plan.sample, plan.sized(BLOCK_ROWS))
        ]
        sample = graph.call(Rows.join, parts)
        ready = graph.call(set_up, sample, plan, self.encoder, self.parameters, self.labels, self.remixed)
        names = learner_names(self.parameters)
        learners = [graph.call(getitem, graph.call(getitem, ready, 1), name) for name in names]
        [setup], kept = scheduler.run(
            graph, [graph.call(getitem, ready, 0)], keep=learners + [sample] * plan.whole
        )

        def read(graph: Graph, slices: np.ndarray, after: list[TaskRef]) -> TaskRef:
            if plan.whole:
                return graph.call(Rows.join, kept[-1:], after=after)
            return self.store.read(graph, slices, after)

        state = State(dict(zip(names, kept, strict=False)))
        recipe = self._recipe()
        pass_count = 1 if names == ["statistics"] else self.parameters.passes
        progress = _Progress(self.observer, plan.rows * pass_count)
        passes = Passes(
            plan, read, setup.preparer, setup.features, recipe, running.shards or 1, scheduler, progress.add
        )
        for pass_number, runs in passes.legs(pass_count):
            passes.run_leg(state, pass_number, runs)
        return self._finish(setup, state, recipe)

    @cached_property
    def plan(self) -> Plan:
        heads = self.store.heads() if self.encoder.roles.time else None
        columns = len(self.encoder.token_names) + len(self.encoder.number_names)
        running = self.data.running
        return Plan(
            self.store.rows, columns, running.seed, heads, running.chunk_rows, self.parameters.holdout
        )

    def _recipe(self) -> Recipe | None:
        if (
            not isinstance(self.parameters, ForestParameters)
            or "forest" not in self.parameters.member_names()
        ):
            return None
        chunks = len(self.plan.runs) * self.plan.chunks_per_run
        return Recipe.choose(self.parameters, self.plan.learned_rows, chunks, self.plan.whole and chunks == 1)

    def _finish(self, setup: Setup, state: State, recipe: Recipe | None) -> Model:
        tally = state.tally
        if not tally["weight"]:
            raise StreamclfError(
                f"{self.data.source.name}: no row with a weight above 0 is left to learn from."
            )
        base_rate = (tally["positive_weight"] + 0.5) / (tally["weight"] + 1)
        bag = None
        if recipe:  # The chunks that were given trees may have had no row to learn from.
            logits = len(state.learners) - 1
            blank = Trees.constant(0 if logits else base_rate, input_count(setup.features, logits))
            bag = Bag.of(state.trees or [blank], recipe.budget)
        graph = Graph()
        held_out = graph.call(setup.preparer.held_out_block, setup.features, state.held_out)
        names, learners = tuple(state.learners), list(state.learners.values())
        ensemble = graph.call(_assemble, names, learners, bag, self.data.scheduler.in_place)
        [(ensemble, holdout)], _ = self.data.scheduler.run(
            graph, [graph.call(finish, ensemble, held_out, self.kind, base_rate)]
        )
        training: dict[str, Any] = {
            name: tally[name] for name in ("rows", "positives", "blank_labels", "bad_rows")
        }
        training |= {"seed": self.plan.seed, "crosses": setup.features.cross_names(self.encoder)}
        training |= {**ensemble.describe(), "holdout": holdout}
        roles, classes = self.encoder.roles, setup.preparer.classes
        return Model(
            self.kind, setup.parameters, roles, self.spec.names, classes, setup.features, ensemble, training
        )


def _assemble(
    names: tuple[str, ...], learners: list[OnlineLearner], bag: Bag | None, in_place: bool
) -> Ensemble:
    return Ensemble(dict(zip(names, learners if in_place else copy.deepcopy(learners), strict=True)), bag)


@dataclass
class _Progress:
    observer: Observer
    rows: int
    total: Counter[str] = field(default_factory=Counter)

    def add(self, counts: Counts) -> None:
        self.total.update(counts)
        done = sum(self.total[kind] for kind in ("rows", "bad_rows", "blank_labels"))
        loss = self.total["loss"] / self.total["weight"] if "loss" in self.total else None
        self.observer.progress("training", done / self.rows, done, loss)


def _all_labels(data: Input, encoder: Encoder) -> set[str]:
    labels: set[str] = set()
    data.scheduler.stream(
        partial(_labels, PieceEncoder(encoder, data.reading.skip_bad_rows)),
        data.parts(encoder.roles),
        labels.update,
    )
    return labels


def _labels(encoder: PieceEncoder, piece: Piece, position: Position) -> set[str]:
    return set(encoder.encode(piece).label_names.values())
