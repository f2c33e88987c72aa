"""One attempt at training: look at a sample, make the passes, finish on the held-out rows."""

import copy
from dataclasses import dataclass
from functools import cached_property
from operator import getitem
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.ensemble import Ensemble, learner_names
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import input_count
from streamclf.models.forest.recipe import ForestParameters, Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.online import OnlineLearner, StreamParameters
from streamclf.models.predictors import StreamPredictor
from streamclf.running.graph import Graph
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.training import update
from streamclf.training.history import History
from streamclf.training.model import Model
from streamclf.training.order import deal_blocks
from streamclf.training.preparation import SIDES
from streamclf.training.store import Store
from streamclf.training.streaming.checkpoint import Checkpoint
from streamclf.training.streaming.curve import recorded
from streamclf.training.streaming.fading import HalfLife
from streamclf.training.streaming.holdout import ClassTable, finish
from streamclf.training.streaming.passes import Passes, State
from streamclf.training.streaming.plan import BLOCK_ROWS, Plan
from streamclf.training.streaming.progress import Progress
from streamclf.training.streaming.setup import Setup, carry_over, set_up
from streamclf.training.vocabularies import for_encoding, with_names

LEAST_ROWS_TO_HOLD_OUT = 10  # Of a batch. With fewer, none might be left to learn from.


@dataclass(frozen=True)
class Versus:
    """What the runs of one class against the rest share."""

    most_bits: int
    vocabularies: tuple[Vocabulary, ...]
    table: ClassTable


@dataclass(frozen=True)
class Attempt:
    kind: str
    parameters: StreamParameters
    spec: Spec
    encoder: Encoder
    data: Input
    observer: Observer
    previous: Model | None
    in_place: bool
    allow_overlap: bool
    files: list[str]  # For the `History`.
    half_life: HalfLife | None
    checkpoint: Checkpoint | None
    store: Store
    labels: set[str] | None = None  # Given, or all of the input's once the sample's have proved too few.
    remixed: bool = False
    versus: Versus | None = None  # If so, the store's labels are `SIDES`.

    def sample(self, graph: Graph) -> TaskRef:
        blocks = deal_blocks(self.plan.sample, self.plan.sized(BLOCK_ROWS))
        return graph.call(Rows.join, [self.store.read(graph, part, []) for part in blocks])

    def run(self) -> Model:
        scheduler, running, plan = self.data.scheduler, self.data.running, self.plan
        graph = Graph()
        sample = self.sample(graph)
        if self.previous:
            in_place = self.in_place and scheduler.in_place
            learned = History() if self.allow_overlap else self._history
            ready = graph.call(
                carry_over, sample, plan, self.previous, self.parameters, learned, in_place, self.remixed
            )
        elif self.versus:
            shared = self.versus.vocabularies, self.versus.most_bits
            ready = graph.call(set_up, sample, plan, self.encoder, self.parameters, set(SIDES), True, *shared)
        else:
            known = for_encoding(self.data, self.encoder, self.parameters, self.labels, self.observer)
            ready = graph.call(
                set_up, sample, plan, self.encoder, self.parameters, self.labels, self.remixed, known
            )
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
        if self.checkpoint:
            state = self.checkpoint.resume(state, setup.features, self.labels)
        progress = Progress(
            self.observer, plan.rows * pass_count, plan.rows * state.runs_done // len(plan.runs)
        )
        if state.runs_done:
            self.observer.note(
                f"Resuming from the checkpoint, {progress.done / progress.rows:.0%} of the way."
            )
        keeps = self.half_life.keeps(plan, self._history.span, setup.span) if self.half_life else {}
        if self.half_life and plan.whole and not self.previous:
            self.observer.note("This input is one block, so half_life takes effect from the first update.")
        passes = Passes(
            plan,
            read,
            setup.preparer,
            setup.features,
            recipe,
            running.shards or 1,
            scheduler,
            progress.add,
            keeps,
        )
        for pass_number, runs in passes.legs(pass_count, state.runs_done, self.checkpoint is not None):
            passes.run_leg(state, pass_number, runs)
            if self.checkpoint:
                self.checkpoint.save(state, self.labels)
        return self._finish(setup, state, recipe)

    @cached_property
    def plan(self) -> Plan:
        heads = self.store.heads() if self.encoder.roles.time else None
        columns = len(self.encoder.token_names) + len(self.encoder.number_names)
        running = self.data.running
        batch = self.previous or self.labels
        few = self._slight or (batch and self.store.rows < LEAST_ROWS_TO_HOLD_OUT)
        return Plan(
            self.store.rows,
            columns,
            running.seed,
            heads,
            running.chunk_rows,
            0 if few else self.parameters.holdout,
            bool(self.parameters.lag),
        )

    @property
    def _history(self) -> History:
        return self.previous.history if self.previous else History()

    @property
    def _slight(self) -> bool:
        return self.previous is not None and update.is_slight(self.previous, self.store.rows)

    def _recipe(self) -> Recipe | None:
        if (
            not isinstance(self.parameters, ForestParameters)
            or "forest" not in self.parameters.member_names()
            or self._slight
        ):
            return None
        chunks = len(self.plan.runs) * self.plan.chunks_per_run
        if self.previous:
            return update.recipe(self.previous, self.parameters, self.plan.learned_rows, chunks)
        return Recipe.choose(self.parameters, self.plan.learned_rows, chunks, self.plan.whole and chunks == 1)

    def _finish(self, setup: Setup, state: State, recipe: Recipe | None) -> Model:
        tally = state.tally
        if not tally["weight"]:
            raise StreamclfError(
                f"{self.data.source.name}: no row with a weight above 0 is left to learn from; "
                "all have zero weight or are held out."
            )
        base_rate = (tally["positive_weight"] + 0.5) / (tally["weight"] + 1)
        earlier = self.previous.streamed.ensemble if self.previous else Ensemble({})
        bag, blend = earlier.bag, copy.copy(earlier.blend) if self._slight else None
        if recipe:  # The chunks that were given trees may have had no row to learn from.
            logits = len(state.learners) - 1
            blank = Trees.constant(0 if logits else base_rate, input_count(setup.features, logits))
            bag = Bag.of([*(bag.members if bag else ()), *state.trees] or [blank], recipe.budget)
        graph = Graph()
        held_out = graph.call(setup.preparer.held_out_block, setup.features, state.held_out)
        names, learners = tuple(state.learners), list(state.learners.values())
        ensemble = graph.call(_assemble, names, learners, bag, blend, self.data.scheduler.in_place)
        [(ensemble, holdout, scored)], _ = self.data.scheduler.run(
            graph,
            [
                graph.call(
                    finish,
                    ensemble,
                    held_out,
                    self.kind,
                    base_rate,
                    self.plan.heads is not None,
                    bool(self.versus),
                )
            ],
        )
        if self.versus and scored:
            self.versus.table.add(scored)
        training: dict[str, Any] = {
            name: tally[name] for name in ("rows", "positives", "blank_labels", "bad_rows")
        }
        if self.previous:
            training = update.totals(self.previous, training)
        training |= {"seed": self.plan.seed, "crosses": setup.features.cross_names(self.encoder)}
        training |= {**ensemble.describe(), "holdout": holdout}
        if state.curve and not self.versus:
            training["learning_curve"] = recorded(state.curve)
        # For arrays, whose columns are known only by position.
        order = self.previous.training.get("column_order") if self.previous else None
        training["column_order"] = order or list(self.data.source.columns)
        roles, classes = self.encoder.roles, setup.preparer.classes
        history = self._history.extended(self.files, state.span)
        return Model(
            self.kind,
            setup.parameters,
            roles,
            self.spec.names,
            classes,
            StreamPredictor(
                setup.features
                if self.previous or self.versus
                else with_names(setup.features, self.data, self.encoder, classes),
                ensemble,
            ),
            training,
            history,
        )


def _assemble(
    names: tuple[str, ...],
    learners: list[OnlineLearner],
    bag: Bag | None,
    blend: np.ndarray | None,
    in_place: bool,
) -> Ensemble:
    return Ensemble(
        dict(zip(names, learners if in_place else copy.deepcopy(learners), strict=True)), bag, blend
    )
