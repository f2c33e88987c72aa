"""What may change, and what may not, when training goes on from an earlier model."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.labels import canonical_label, choose_classes
from streamclf.features.spec import Spec
from streamclf.models.forest.recipe import TREES, ForestParameters, Recipe
from streamclf.models.kinds import parameters_for
from streamclf.models.model import Model
from streamclf.models.online import StreamParameters
from streamclf.models.predictors import AnyParameters
from streamclf.reading.names import folded

# Every other parameter is built into the features or into an online learner's state.
_BUILT_IN = {"bits", "crosses", "cross", "encoding", "top", "coverage", "min_count", "groups"}
CHANGEABLE = {field.name for field in fields(ForestParameters)} - _BUILT_IN | {"boost_rate"}
SLIGHT_ROWS, SLIGHT_SHARE = 10_000, 0.25
LEAST_FORESTS = 4  # Boosted ones that the bag has room for, so that one update does not replace it whole.


def check_same(previous: Model, kind: str | None, spec: Spec, classes: Sequence[str] | None) -> None:
    """Settings may be repeated, so that one command line serves every day, but not contradicted."""
    roles = previous.roles
    if not isinstance(previous.parameters, StreamParameters):
        raise StreamclfError(
            f"A {previous.kind} model is fitted on all of its rows at once, so it cannot be continued."
        )
    if spec.confounders or "weighting" in previous.training:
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
        if role != setting.replace("drop", "ignored"):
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


def is_slight(previous: Model, rows: int) -> bool:
    """Whether a batch is so much smaller than usual that its forest and blend would be worse than the old."""
    usual = previous.training["rows"] / (previous.training.get("updates", 0) + 1)
    return rows < min(SLIGHT_ROWS, SLIGHT_SHARE * usual)


def recipe(previous: Model, parameters: ForestParameters, rows: int, chunks: int) -> Recipe:
    """The default budget follows the input's size, so it is raised to what the bag already holds."""
    assert previous.streamed.ensemble.bag is not None
    chosen = Recipe.choose(parameters, rows, chunks, can_deal=False)
    held = sum(map(len, previous.streamed.ensemble.bag.members))
    budget = parameters.tree_budget or max(chosen.budget, held)
    if chosen.rate and parameters.trees is None:
        trees = min(max(chosen.counts), max(budget // LEAST_FORESTS, TREES))
        chosen = Recipe.choose(replace(parameters, trees=trees), rows, chunks, can_deal=False)
    return replace(chosen, budget=budget)


def totals(previous: Model, counts: Mapping[str, int]) -> dict[str, int]:
    """The counts of rows since the first training, and how many updates there have been."""
    return {name: previous.training.get(name, 0) + count for name, count in {**counts, "updates": 1}.items()}


def _fixed(asked: str, has: str) -> StreamclfError:
    return StreamclfError(
        f"{asked} cannot apply: the model to continue from {has}. Leave it out, or train a new model."
    )
