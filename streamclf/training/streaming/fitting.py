"""Train a streaming model on what it has not seen, and start again if the sample proves misleading."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.models.online import StreamParameters
from streamclf.reading import Piece
from streamclf.running.inputs import Input, Path
from streamclf.running.job import Observer
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill, respilling
from streamclf.training.history import History
from streamclf.training.model import Model
from streamclf.training.preparation import ManyClasses, SortedByLabel, UnseenClass
from streamclf.training.store import PieceEncoder, Store, open_store
from streamclf.training.streaming.attempt import Attempt
from streamclf.training.streaming.checkpoint import Checkpoint
from streamclf.training.streaming.fading import HalfLife
from streamclf.training.streaming.fingerprints import unseen
from streamclf.training.streaming.remix import remix
from streamclf.training.streaming.versus import check_class_count, one_vs_rest


def train_streaming(
    kind: str,
    parameters: StreamParameters,
    spec: Spec,
    roles: Roles,
    data: Input,
    observer: Observer,
    *,
    previous: Model | None,
    in_place: bool,
    labels: set[str] | None,
    allow_overlap: bool,
    output: Path | None,
    complete: Callable[[Model], Model],
) -> Model:
    encoder, half_life = Encoder(roles), HalfLife.parse(parameters.half_life, roles)
    checkpoint = None
    if data.running.checkpoint:
        settings = {"--model": kind, "parameters": parameters.to_json(), "classes": sorted(labels or ())}
        checkpoint = Checkpoint.open(data.running.checkpoint, data, encoder, previous, settings)
    new, files = unseen(data, previous.history if previous else History(), observer)
    if new is None:
        assert previous is not None
        trained = previous
    else:
        if checkpoint:
            checkpoint.refuse_another_job()
        observer.roles(roles)
        attempt = partial(
            Attempt, kind, parameters, spec, encoder, new, observer, previous, in_place, allow_overlap, files,
            half_life, checkpoint,
        )  # fmt: skip
        job = partial(_persevere, attempt, new, encoder, observer, labels)
        # Tables that were changed in place cannot be started from a second time.
        trained = complete(job() if previous and in_place and new.scheduler.in_place else respilling(job))
    if output is not None:
        trained.save(output)
        # With nothing new, it may be left by this very job, killed just after it had updated the model.
        if checkpoint and "data" not in checkpoint.differences():
            checkpoint.remove(len(trained.classes))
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
        unmixed = attempt.store
        while len(attempt.previous.classes if attempt.previous else attempt.labels or ()) <= 2:
            try:
                return attempt.run()
            except ManyClasses as found:
                check_class_count(found.args[0], encoder.roles.label)
                break
            except SortedByLabel:
                store = remix(attempt.store, attempt.plan, spill, data.scheduler, observer)
                attempt = replace(attempt, store=store, remixed=True)
            except UnseenClass as unseen_class:
                if attempt.previous or labels is not None:
                    raise StreamclfError(f"{name}: {unseen_class}") from None
                if attempt.labels is not None:
                    raise StreamclfError(f"{name}: the labels changed while it was read.") from None
                attempt = replace(attempt, labels=_all_labels(data, encoder))
        return one_vs_rest(replace(attempt, store=unmixed), spill)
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
