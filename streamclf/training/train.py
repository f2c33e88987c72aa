"""Train a model: settle what is to be learned, and start again if the sample proves misleading."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import infer_roles
from streamclf.features.spec import Spec
from streamclf.models.kinds import parameters_for
from streamclf.reading import Piece
from streamclf.training import update
from streamclf.training.attempt import Attempt
from streamclf.training.inputs import Data, Input
from streamclf.training.job import Observer, Reading, Running
from streamclf.training.model import Model
from streamclf.training.preparation import SortedByLabel, UnseenClass
from streamclf.training.remix import remix
from streamclf.training.scheduler import Position
from streamclf.training.spill import Spill, respilling
from streamclf.training.store import PieceEncoder, open_store


def train(
    data: Data,
    spec: Spec | None = None,
    model: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    *,
    previous: Model | None = None,
    in_place: bool = False,
    classes: Sequence[str] | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> Model:
    """Train the `model` of that name on one path or several. `spec` needs at least a label.

    The model is an ensemble by default. `classes` are the labels, for data that may not show them all.

    Training goes on from `previous`, which then supplies the kind, columns, classes and parameters. It is
    left as it was unless `in_place` is set, which saves copying its tables; use only the result after that.
    """
    spec = spec or Spec()
    if previous:
        update.check_same(previous, model, spec, classes)
        model, checked = previous.kind, update.parameters(previous, parameters or {})
        spec = replace(previous.spec, names=spec.names or previous.names)
    else:
        model = model or "ensemble"
        checked = parameters_for(model, parameters or {})
    opened = Input.open(data, spec, reading, running)
    spill = Spill(running.temp_dir)

    def learn() -> Model:
        store = open_store(opened, encoder, spill, observer)
        if store.rows == 0:
            raise StreamclfError(f"{opened.source.name}: no rows to train on{reading.why_none}.")
        training = Attempt(model, checked, spec, encoder, opened, store, observer, previous, in_place)
        if classes is not None:
            training = replace(training, labels=set(map(str, classes)))
        while True:
            try:
                return training.run()
            except SortedByLabel:
                store = remix(store, training.plan, spill, opened.scheduler, observer)
                training = replace(training, store=store, remixed=True)
            except UnseenClass as unseen:
                if previous or classes is not None:
                    raise StreamclfError(f"{opened.source.name}: {unseen}") from None
                if training.labels is not None:
                    raise StreamclfError(
                        f"{opened.source.name}: the labels changed while it was read."
                    ) from None
                training = replace(training, labels=_all_labels(opened, encoder))

    with opened:
        encoder = Encoder(
            previous.roles if previous else infer_roles(opened.source.sample(), spec, opened.source.name)
        )
        observer.roles(encoder.roles)
        try:
            # Tables that were changed in place are no longer there to start again from.
            return learn() if in_place and opened.scheduler.in_place else respilling(learn)
        finally:
            opened.scheduler.remove(spill)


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
