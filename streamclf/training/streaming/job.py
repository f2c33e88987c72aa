"""What a streaming model's training is asked to do, and the plan and recipe that follow from that."""

from dataclasses import dataclass, replace

from streamclf.features.encoder import Encoder
from streamclf.features.vocabulary import Vocabulary
from streamclf.models.forest.recipe import ForestParameters, Recipe
from streamclf.models.history import History
from streamclf.models.model import Model
from streamclf.models.online import StreamParameters
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.training import update
from streamclf.training.store import Store
from streamclf.training.streaming.checkpoint import Checkpoint
from streamclf.training.streaming.fading import HalfLife
from streamclf.training.streaming.holdout import ClassTable
from streamclf.training.streaming.plan import Plan

LEAST_ROWS_TO_HOLD_OUT = 10  # Of a batch. With fewer, none might be left to learn from.


@dataclass(frozen=True)
class Versus:
    """What the runs of one class against the rest share."""

    most_bits: int
    vocabularies: tuple[Vocabulary, ...]
    table: ClassTable


@dataclass(frozen=True, kw_only=True)
class Job:
    kind: str
    parameters: StreamParameters
    encoder: Encoder
    data: Input
    observer: Observer
    names: tuple[str, ...]  # The columns of a file with no header.
    labels: set[str] | None  # Given or counted. None to go by the sample.
    previous: Model | None
    in_place: bool  # Whether the tables of `previous` may be changed.
    allow_overlap: bool
    force: bool = False  # Whether to learn rows that look broken or incomplete.
    learned_before: int = 0  # Rows that were left out of the input for that reason.
    checkpoint: Checkpoint | None = None
    versus: Versus | None = None  # If so, the rows' labels are `SIDES`.

    @property
    def history(self) -> History:
        return self.previous.history if self.previous else History()

    @property
    def half_life(self) -> HalfLife | None:
        return HalfLife.parse(self.parameters.half_life, self.encoder.roles)

    def is_slight(self, rows: int) -> bool:
        return self.previous is not None and update.is_slight(self.previous, rows)

    def plan(self, store: Store) -> Plan:
        is_batch = self.previous or self.labels
        few = self.is_slight(store.rows) or (is_batch and store.rows < LEAST_ROWS_TO_HOLD_OUT)
        return Plan(
            rows=store.rows,
            columns=len(self.encoder.token_names) + len(self.encoder.number_names),
            seed=self.data.running.seed,
            heads=store.heads() if self.encoder.roles.time else None,
            chunk_rows=self.data.running.chunk_rows,
            holdout=0 if few else self.parameters.holdout,
            timed=bool(self.encoder.roles.time),
            lagged=bool(self.parameters.lag),
        )

    def recipe(self, plan: Plan) -> Recipe | None:
        """For the forests, if any are to be grown."""
        if "forest" not in self.parameters.member_names() or self.is_slight(plan.rows):
            return None
        assert isinstance(self.parameters, ForestParameters)
        chunks = len(plan.runs) * plan.chunks_per_run
        if self.previous:
            recipe = update.recipe(self.previous, self.parameters, plan.learned_rows, chunks)
        else:
            recipe = Recipe.choose(self.parameters, plan.learned_rows, chunks, plan.whole and chunks == 1)
        return replace(recipe, grouped=plan.grouped)
