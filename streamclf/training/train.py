"""Train a model: settle its kind, parameters and columns, and hand them to the driver for that kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streamclf.atomic import check_output
from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import spelt, stray_classes
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.models.drift import record_baselines
from streamclf.models.fingerprints import Fingerprints
from streamclf.models.history import History
from streamclf.models.kinds import parameters_for
from streamclf.models.model import Model, as_model
from streamclf.models.settings import StreamParameters
from streamclf.reading import Source
from streamclf.reading.names import spellings_of
from streamclf.running.inputs import Data, Input, Path, files_behind
from streamclf.running.job import Observer, Reading, Running
from streamclf.running.roles import roles_of
from streamclf.running.spill import respilling
from streamclf.training import update
from streamclf.training.checkpoint import Checkpoint
from streamclf.training.exact.fitting import train_exact
from streamclf.training.fading import HalfLife
from streamclf.training.propensity import Weighting, fit_weighting, weight_histogram, weighting_settings
from streamclf.training.state import Config
from streamclf.training.streaming import train_streaming
from streamclf.training.unlearned import unseen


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
    weighting: Weighting | None = None,
    allow_overlap: bool = False,
    force: bool = False,
    output: Path | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> Model:
    """Train the `model` of that name on one path or several. `spec` needs at least a label.

    The model is an ensemble by default. `classes` are the labels, for data that may not show them all.
    `roles` are the columns' roles, if they have been inferred already, and `weighting` likewise is the fit
    to the spec's confounders.

    Training goes on from `previous`, which then supplies the kind, columns, classes and parameters. It is
    left as it was unless `in_place` and `force` are set, which saves copying its tables; use only the result
    after that. Rows that it has learned are skipped, and if all are, `previous` itself is returned. Rows of
    which some may have been learned are refused without `allow_overlap`.

    Recent rows with implausibly few positives are left out, and an update that looks broken or makes the
    model worse is refused. `force` turns both off.

    With `output` the model is saved there. Only then is the checkpoint, if there is one, removed.
    """
    spec, previous = spec or Spec(), previous and as_model(previous)
    if output is not None:
        check_output(output, files_behind(data))
    if previous:
        update.check_same(previous, model, spec, classes)
        model, checked = previous.kind, update.parameters(previous, parameters or {})
        spec = replace(previous.spec, names=spec.names or previous.names)
    else:
        model = model or "ensemble"
        checked = parameters_for(model, parameters or {})
    with Input.open(data, spec, reading, running, previous.roles if previous else roles) as opened:
        source, checkpoint = opened.source, None
        roles = previous.roles if previous else roles or roles_of(opened, spec, observer, classes is not None)
        if not previous and isinstance(checked, StreamParameters):
            roles = roles_for(checked, roles)
        if not (isinstance(checked, StreamParameters) and checked.categories.encoding == "hash"):
            if spec.text or spec.list:
                raise StreamclfError("--text and --list are for the streaming models, with encoding=hash.")
            roles = roles.without_items()
        own_weight = roles.weight
        if spec.confounders:
            weighting = weighting or fit_weighting(opened, spec, roles, observer)
            roles = replace(roles, weight=weighting.column)

        if isinstance(checked, StreamParameters):
            HalfLife.parse(checked.half_life, roles)  # Refuse a wrong one before any row is read.
            config = Config(
                kind=model,
                parameters=checked,
                encoder=Encoder(roles, weighting=weighting),
                data=opened,
                observer=observer,
                names=spec.names,
                force=force,
                history=previous.history if previous else History(),
                in_place=bool(previous) and in_place and force and opened.scheduler.in_place,
            )
            labels = None if classes is None else set(map(str, classes))
            if running.checkpoint:
                settings = {
                    "--model": model,
                    "parameters": checked.to_json(),
                    "classes": sorted(labels or ()),
                    "--force": force,
                }
                checkpoint = Checkpoint.open(running.checkpoint, opened, config.encoder, previous, settings)
            trained = _stream(replace(config, checkpoint=checkpoint), labels, previous, allow_overlap)
        else:
            trained = respilling(
                partial(train_exact, model, checked, spec, roles, opened, observer, weighting)
            )
            trained = _with_sample_on_record(trained, opened)

        if trained is not previous:
            if weighting:
                trained = _unweighted(trained, own_weight, weighting, spec, source)
            if not previous and classes is None:
                _note_strays(trained, source, observer)
            order = (previous and previous.column_order) or tuple(source.columns)
            trained = replace(trained, column_order=order, spellings=_spellings(trained, previous, opened))
        if output is not None:
            trained.save(output, running.threads)
            # With nothing new, it may be left by this very job, killed just after it had updated the model.
            if checkpoint and "data" not in checkpoint.differences():
                checkpoint.remove(len(trained.classes))
        return trained


def roles_for(parameters: StreamParameters, roles: Roles) -> Roles:
    """In a lone linear model the user only repeats its columns, and crowds the table."""
    is_linear = parameters.member_names() == ("linear",)
    return replace(roles, user=(), user_placeholder=None) if is_linear else roles


def _stream(config: Config, labels: set[str] | None, previous: Model | None, allow_overlap: bool) -> Model:
    data, files = unseen(config.data, config.history, config.observer)
    if data is None:
        assert previous is not None
        return previous
    if config.checkpoint:
        config.checkpoint.refuse_another_job()
    config.observer.roles(config.encoder.roles)
    config = replace(config, data=data)
    job = (
        partial(update.update_model, config, previous, allow_overlap)
        if previous
        else partial(train_streaming, config, labels)
    )
    model = job() if config.in_place else respilling(job)  # Tables changed in place give no second start.
    return model if model is previous else replace(model, history=model.history.with_files(files))


def _with_sample_on_record(model: Model, data: Input) -> Model:
    """An exact model is never updated, so a sample tells enough of its rows."""
    encoder = replace(model.encoder, roles=replace(model.roles, weight=None, group=None), skip_bad_rows=True)
    columns = data.spread.table.column_names
    if data.reading.selects or not set(encoder.columns()) <= set(columns):
        return model
    rows, total = encoder.encode(data.spread), model.training["rows"]
    history = History(fingerprints=Fingerprints.of_sample(rows, total))
    return replace(model, history=history, baselines=record_baselines(rows, len(rows) >= total, encoder, {}))


def _unweighted(model: Model, weight: str | None, weighting: Weighting, spec: Spec, source: Source) -> Model:
    """Later input has no column of the confounders' weights, so the model keeps only a record of them."""
    return replace(
        model,
        roles=replace(model.roles, weight=weight),
        weighting=weighting_settings(spec),
        training=model.training | {"weight_histogram": weight_histogram(weighting, source.sample())},
    )


def _note_strays(model: Model, source: Source, observer: Observer) -> None:
    sample, label = source.sample(), model.roles.label
    if label in sample.table.column_names and (
        strays := stray_classes(
            sample.table.column(label), model.classes, model.roles.notation.token_rules(label, sample.style)
        )
    ):
        observer.note(
            f"Warning: the label {label!r} has two values in nearly all of the first rows, but the model has "
            f"further classes: {', '.join(map(repr, strays[:5]))}. Remove any row of totals, units or errors."
        )


def _spellings(model: Model, previous: Model | None, data: Input) -> tuple[str, ...]:
    """The classes in the letter case of the input, for a model whose predictions name them."""
    if (len(model.classes) == 2 and model.has_probabilities) or all(c == c.upper() for c in model.classes):
        return ()
    table = (data.source.sample() if previous else data.spread).table
    labels = map(table.column, spellings_of(model.roles.label, table.column_names))
    cells = dict.fromkeys(cell for column in labels for cell in column.to_pylist() if isinstance(cell, str))
    earlier = [name for name in previous.spelt_classes if name not in model.classes] if previous else []
    names = spelt(model.classes, [*earlier, *cells])
    return () if names == model.classes else names
