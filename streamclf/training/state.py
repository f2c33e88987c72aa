"""What the four stages of training share: one configuration, and one state."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.models.ensemble import Ensemble, Learners
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.history import History, Span
from streamclf.models.online import BITS
from streamclf.models.settings import StreamParameters
from streamclf.running.inputs import Input
from streamclf.running.job import Observer
from streamclf.running.scheduler import Scheduler
from streamclf.training.preparation import Preparer

if TYPE_CHECKING:
    from streamclf.training.checkpoint import Checkpoint
    from streamclf.training.forests import Growth
    from streamclf.training.sample import Sample


@dataclass(frozen=True, kw_only=True)
class Config:
    """What training is asked to do."""

    kind: str
    parameters: StreamParameters
    encoder: Encoder
    data: Input
    observer: Observer
    names: tuple[str, ...]  # The columns of a file with no header.
    force: bool  # Whether to learn rows that look broken or incomplete.
    history: History = field(default_factory=History)  # What has been learned before.
    checkpoint: "Checkpoint | None" = None
    in_place: bool = False  # Whether the tables of an earlier model may be changed.
    online_only: bool = False  # Whether an earlier model's forests and blend stay as they are.
    most_bits: int = BITS
    drops_members: bool = False  # Whether those that earn no weight may go.

    @property
    def scheduler(self) -> Scheduler:
        return self.data.scheduler


@dataclass
class Progress:
    """What the passes have found so far. With the learners, it is all that a checkpoint needs."""

    chunks_done: int = 0  # Over all passes. The rest is of the first.
    members: dict[str, list[Any]] = field(default_factory=dict)  # The new ones of each bag.
    weights: dict[str, float] = field(default_factory=dict)  # The blend, by the folds' watched rows.
    # If folds have learned the held-out rows: the logits of the first, which had not, for their later half.
    unseen: dict[str, np.ndarray] = field(default_factory=dict)
    held_out: list[Any] = field(default_factory=list)  # `Rows`, or on a cluster their futures.
    tally: Counter[str] = field(default_factory=Counter)
    curve: list[list[float]] = field(default_factory=list)
    span: Span = ()
    fingerprints: Fingerprints = field(default_factory=Fingerprints)

    @property
    def base_rate(self) -> float:
        return (self.tally["positive_weight"] + 0.5) / (self.tally["weight"] + 1)


@dataclass(kw_only=True)
class State:
    """One ensemble in the making. The survey makes it, and each later stage changes it."""

    sample: "Sample"
    parameters: StreamParameters  # With the size of the tables settled.
    preparer: Preparer
    span: Span  # Of the sample.
    features: FeatureMap
    learners: Learners
    growth: "Growth"
    earlier: Ensemble | None  # The one that training goes on from.
    calibration: Any = None  # A `Calibration`, or on a cluster its future.
    progress: Progress = field(default_factory=Progress)
