"""Train a model: settle what is to be learned, and start again if the sample proves misleading."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles, infer_roles
from streamclf.features.spec import Spec
from streamclf.models.kinds import parameters_for
from streamclf.reading import Piece
from streamclf.training import update
from streamclf.training.attempt import Attempt
from streamclf.training.checkpoint import Checkpoint
from streamclf.training.fading import HalfLife
from streamclf.training.fingerprints import unseen
from streamclf.training.history import History
from streamclf.training.inputs import Data, Input, Path
from streamclf.training.job import Observer, Reading, Running
from streamclf.training.model import Model
from streamclf.training.preparation import SortedByLabel, UnseenClass
from streamclf.training.remix import remix
from streamclf.training.scheduler import Position
from streamclf.training.spill import Spill, respilling
from streamclf.training.store import PieceEncoder, Store, open_store


def train(
    data: Data,
    spec: Spec | None = None,
    model: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    *,
    previous: Model | None = None,
    in_place: bool = False,
    classes: Sequence[str] | None = None,
    roles: Roles | None = None,
    allow_overlap: bool = False,
    output: Path | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> Model:
    """Train the `model` of that name on one path or several. `spec` needs at least a label.

    The model is an ensemble by default. `classes` are the labels, for data that may not show them all.
    `roles` are the columns' roles, if they have been inferred already.

    Training goes on from `previous`, which then supplies the kind, columns, classes and parameters. It is
    left as it was unless `in_place` is set, which saves copying its tables; use only the result after that.
    Files that it has learned are skipped, and if all are, `previous` itself is returned. Other rows within
    the time that it has learned are refused without `allow_overlap`.

    With `output` the model is saved there. Only then is the checkpoint, if there is one, removed.
    """
    spec = spec or Spec()
    if previous:
        update.check_same(previous, model, spec, classes)
        model, checked = previous.kind, update.parameters(previous, parameters or {})
        spec = replace(previous.spec, names=spec.names or previous.names)
    else:
        model = model or "ensemble"
        checked = parameters_for(model, parameters or {})
    labels = None if classes is None else set(map(str, classes))
    with Input.open(data, spec, reading, running) as opened:
        source = opened.source
        encoder = Encoder(
            previous.roles if previous else roles or infer_roles(source.sample(), spec, source.name)
        )
        half_life = HalfLife.parse(checked.half_life, encoder.roles)
        checkpoint = None
        if running.checkpoint:
            settings = {"--model": model, "parameters": checked.to_json(), "classes": sorted(labels or ())}
            checkpoint = Checkpoint.open(running.checkpoint, opened, encoder, previous, settings)
        new, files = unseen(opened, previous.history if previous else History(), observer)
        if new is None:
            assert previous is not None
            trained = previous
        else:
            if checkpoint:
                checkpoint.refuse_another_job()
            observer.roles(encoder.roles)
            attempt = partial(
                Attempt,
                model,
                checked,
                spec,
                encoder,
                new,
                observer,
                previous,
                in_place,
                allow_overlap,
                files,
                half_life,
                checkpoint,
            )
            job = partial(_persevere, attempt, new, encoder, observer, labels)
            # Tables that were changed in place cannot be started from a second time.
            trained = job() if previous and in_place and new.scheduler.in_place else respilling(job)
        if output is not None:
            trained.save(output)
            # With nothing new, it may be left by this very job, killed just after it had updated the model.
            if checkpoint and "data" not in checkpoint.differences():
                checkpoint.remove()
    return trained


def _persevere(
    start: Callable[[Store], Attempt],
    data: Input,
    encoder: Encoder,
    observer: Observer,
    labels: set[str] | None,
) -> Model:
    name, spill = data.source.name, Spill(data.running.temp_dir)
    try:
        attempt = start(open_store(data, encoder, spill, observer))
        if attempt.store.rows == 0:
            raise StreamclfError(f"{name}: no rows to train on{data.reading.why_none}.")
        attempt = replace(
            attempt,
            parameters=attempt.parameters.settled(attempt.store.rows),
            labels=attempt.checkpoint.labels or labels if attempt.checkpoint else labels,
        )
        while True:
            try:
                return attempt.run()
            except SortedByLabel:
                store = remix(attempt.store, attempt.plan, spill, data.scheduler, observer)
                attempt = replace(attempt, store=store, remixed=True)
            except UnseenClass as unseen_class:
                if attempt.previous or labels is not None:
                    raise StreamclfError(f"{name}: {unseen_class}") from None
                if attempt.labels is not None:
                    raise StreamclfError(f"{name}: the labels changed while it was read.") from None
                attempt = replace(attempt, labels=_all_labels(data, encoder))
    finally:
        data.scheduler.remove(spill)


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
