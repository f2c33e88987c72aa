"""Go on from an earlier model: what may change, which rows are new, and whether the result is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from streamclf.errors import StreamclfError
from streamclf.features.labels import canonical_label, choose_classes
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.models.drift import record_baselines
from streamclf.models.history import COUNTS
from streamclf.models.kinds import parameters_for
from streamclf.models.model import Model
from streamclf.models.predictors import AnyParameters, Ensemble, OneVsRest
from streamclf.models.settings import ForestParameters, StreamParameters
from streamclf.reading.names import folded
from streamclf.reading.spill import Spill
from streamclf.training import guard
from streamclf.training.sample import Sample, plan_for
from streamclf.training.state import Config
from streamclf.training.store import Store
from streamclf.training.streaming import LEAST_ROWS_TO_HOLD_OUT, fit, open_rows, with_classes
from streamclf.training.unlearned import unlearned_rows

# Every other parameter is built into the features or into an online learner's state.
CHANGEABLE = {
    *ForestParameters.fields(),
    "boost_rate",
    "effort",
    "negative_rate",
    "holdout",
    "passes",
    "half_life",
    "lag",
}
SLIGHT_ROWS, SLIGHT_SHARE = 10_000, 0.25


def update_model(config: Config, previous: Model, allow_overlap: bool) -> Model:
    """Return `previous` itself if there is nothing new to learn."""
    with open_rows(config, readings=2) as (given, spill):
        store = unlearned_rows(config, given, spill, allow_overlap)
        return learn_rows(config, previous, store, spill, given.rows - store.rows)


def learn_rows(config: Config, previous: Model, store: Store, spill: Spill, learned_before: int = 0) -> Model:
    """The update itself, on rows that are all new. `learned_before` counts those that were left out."""
    counts = previous.history.counts
    if store.rows == 0:
        return previous
    # The forest and the blend of a batch much smaller than usual would be worse than the old.
    is_slight = store.rows < min(SLIGHT_ROWS, SLIGHT_SHARE * counts["rows"] / max(counts["trainings"], 1))
    config = replace(config, online_only=is_slight)
    holdout = 0 if is_slight or store.rows < LEAST_ROWS_TO_HOLD_OUT else config.parameters.holdout
    sample, call = (
        Sample.draw(config, store, spill, plan_for(config, store, holdout)),
        config.scheduler.call,
    )
    if sample.plan.whole and not call(_has_weight, sample.rows):
        return previous
    baselines = call(record_baselines, sample.rows, sample.plan.whole, config.encoder, previous.baselines)
    sample = with_classes(
        config, sample, previous.classes, isinstance(previous.predictor, Ensemble)
    ).arranged(config)
    before = guard.check_rows(config, previous, sample)
    predictor = previous.predictor
    model = fit(
        config, sample, predictor.members if isinstance(predictor, OneVsRest) else [cast(Ensemble, predictor)]
    )
    guard.check_outcome(config, model.training["holdout"])
    facts, totals = dict(model.training), dict(model.history.counts)
    own = {name: facts.pop(name) for name in (*COUNTS, "late_rows") if name in facts}
    own |= {"learned_before": learned_before, "earlier_model": before}
    totals["updates"] = totals.pop("trainings") - 1
    return replace(model, training=totals | {"update": own} | facts, baselines=baselines)


def _has_weight(rows: Rows) -> bool:
    return rows.weight is None or bool(rows.weight.any())


def check_same(previous: Model, kind: str | None, spec: Spec, classes: Sequence[str] | None) -> None:
    """Settings may be repeated, so that one command line serves every day, but not contradicted."""
    roles = previous.roles
    if previous.is_export:
        raise StreamclfError(
            "This model is an export, which only predicts, so it cannot be continued. "
            "Continue from the model that it was made from, and export the result."
        )
    if not isinstance(previous.parameters, StreamParameters):
        raise StreamclfError(
            f"A {previous.kind} model is fitted on all of its rows at once, so it cannot be continued."
        )
    if spec.confounders or previous.weighting:
        raise StreamclfError(
            "The weights of --confounders are fitted on all the rows at once, so a model cannot be continued "
            "with them. Write each batch's with 'streamclf weights', and train on those with --weight."
        )
    if kind not in (None, previous.kind):
        raise _fixed(f"--model {kind}", f"is {previous.kind!r}")
    own = {folded(name): role for name, role, _ in roles.describe()}
    if spec.turns_time_off(list(own)):
        if roles.time:
            raise _fixed("--time none", f"has the time {roles.time!r}")
        spec = replace(spec, time=None)
    for name, setting in spec.declared():
        role = own.get(folded(name), "ignored")
        if role.replace("vector", "numeric") != setting.replace("drop", "ignored"):
            raise _fixed(f"--{setting} {name}", f"has that column as {role}")
    if spec.time and not roles.time:
        raise _fixed(f"--time {spec.time}", "was trained without --time")
    if spec.group and folded(spec.group) != folded(roles.group or ""):
        raise _fixed(f"--group {spec.group}", "was trained without it")
    if spec.positive is not None and canonical_label(spec.positive) not in (
        previous.classes[-1],
        canonical_label(roles.positive or ""),
    ):
        raise _fixed(f"--positive {spec.positive}", f"predicts {previous.classes[-1]!r}")
    if (
        classes is not None
        and choose_classes(map(str, classes), roles.positive, roles.label) != previous.classes
    ):
        raise _fixed(f"classes={list(classes)}", f"has {list(previous.classes)}")


def parameters(previous: Model, given: Mapping[str, Any]) -> AnyParameters:
    own = previous.parameters.to_json()
    wanted = parameters_for(previous.kind, {**own, **given}).to_json()
    for name in sorted(own.keys() - CHANGEABLE):
        if wanted[name] not in (None, own[name]):
            has = "chose its own" if own[name] is None else f"has {name}={own[name]}"
            raise _fixed(f"-p {name}={wanted[name]}", has)
    return parameters_for(previous.kind, own | {name: wanted[name] for name in own.keys() & CHANGEABLE})


def _fixed(asked: str, has: str) -> StreamclfError:
    return StreamclfError(
        f"{asked} cannot apply: the model to continue from {has}. Leave it out, or train a new model."
    )
