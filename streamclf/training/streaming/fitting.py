"""Train a streaming model on what it has not seen: find the classes, then make the run, or runs."""

from dataclasses import replace
from functools import partial

from streamclf.errors import StreamclfError
from streamclf.features.rows import Rows
from streamclf.models.drift import record_baselines
from streamclf.models.model import Model
from streamclf.reading import Piece
from streamclf.running.scheduler import Position
from streamclf.running.spill import Spill, respilling
from streamclf.training import guard
from streamclf.training.preparation import UnseenClass
from streamclf.training.store import PieceEncoder, open_store
from streamclf.training.streaming.binary import train_binary
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.sample import Sample
from streamclf.training.streaming.unlearned import unlearned_rows, unseen
from streamclf.training.streaming.versus import one_vs_rest


def train_streaming(job: Job) -> Model:
    """Return `job.previous` itself if it has learned all of the files."""
    data, files = unseen(job.data, job.history, job.observer)
    if data is None:
        assert job.previous is not None
        return job.previous
    if job.checkpoint:
        job.checkpoint.refuse_another_job()
    job.observer.roles(job.encoder.roles)
    job = replace(job, data=data)
    # Tables that were changed in place cannot be started from a second time.
    model = _from_the_start(job) if job.in_place else respilling(partial(_from_the_start, job))
    if model is job.previous:
        return model
    if job.previous and not job.force:
        guard.check_outcome(job.kind, model.training["holdout"], data.source.name)
    return replace(model, history=model.history.with_files(files))


def _from_the_start(job: Job) -> Model:
    data, spill = job.data, Spill(job.data.running.temp_dir)
    are_given = job.previous or job.labels is not None
    try:
        readings = job.parameters.passes + 2 * bool(
            job.previous
        )  # An update first baselines for rows it knows.
        store = open_store(data, job.encoder, readings, spill, job.observer)
        if store.rows == 0:
            raise StreamclfError(f"{data.source.name}: no rows to train on{data.reading.why_none}.")
        if job.previous:
            given, store = store.rows, unlearned_rows(job, store, spill)
            if store.rows == 0:
                return job.previous
            job = replace(job, learned_before=given - store.rows)
        labels = (job.checkpoint and job.checkpoint.labels) or job.labels
        job = replace(job, parameters=job.parameters.settled(store.rows), labels=labels)
        sample = Sample.draw(job, store)
        if job.previous and not data.scheduler.call(_has_weight, sample.rows) and sample.plan.whole:
            return job.previous
        earlier = job.previous.baselines if job.previous else {}
        baselines = data.scheduler.call(
            record_baselines, sample.rows, sample.plan.whole, job.encoder, earlier
        )
        if not are_given and labels is None:
            try:
                return replace(_train(job, sample, spill), baselines=baselines)
            except UnseenClass:  # The sample missed a class.
                job = _with_all_labels(job)
        return replace(_train(job, sample, spill), baselines=baselines)
    except UnseenClass as error:
        problem = error if are_given else "the labels changed while it was read."
        raise StreamclfError(f"{data.source.name}: {problem}") from None
    finally:
        data.scheduler.remove(spill)


def _train(job: Job, sample: Sample, spill: Spill) -> Model:
    if not job.previous and job.labels is None and len(sample.labels) < 2 and not sample.plan.whole:
        job = _with_all_labels(job)
    if len(job.previous.classes if job.previous else job.labels or sample.labels) > 2:
        return one_vs_rest(job, sample, spill)
    return train_binary(job, sample.arranged(job, spill))


def _has_weight(rows: Rows) -> bool:
    return rows.weight is None or bool(rows.weight.any())


def _with_all_labels(job: Job) -> Job:
    data, labels = job.data, set[str]()
    encoder = PieceEncoder(job.encoder, data.reading.skip_bad_rows)
    data.scheduler.stream(partial(_labels, encoder), data.parts(job.encoder.roles), labels.update)
    return replace(job, labels=labels)


def _labels(encoder: PieceEncoder, piece: Piece, position: Position) -> set[str]:
    return set(encoder.encode(piece).label_names.values())
