"""One run, for two classes: set up on the sample, make the passes, finish on the held-out rows."""

from dataclasses import replace
from typing import Any

from streamclf.errors import StreamclfError
from streamclf.features.block import FeatureMap
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import input_count
from streamclf.models.forest.recipe import Recipe
from streamclf.models.forest.trees import Trees
from streamclf.models.history import Span, iso
from streamclf.models.model import COUNTS, Model
from streamclf.models.predictors import StreamPredictor
from streamclf.running.allocator import give_back
from streamclf.running.graph import Graph
from streamclf.training import guard, update
from streamclf.training.streaming.anchor import find_anchor, find_next_day
from streamclf.training.streaming.curve import recorded
from streamclf.training.streaming.holdout import Finish, NextDay, score_table
from streamclf.training.streaming.job import Job
from streamclf.training.streaming.lateness import complete_rates
from streamclf.training.streaming.passes import Passes, State
from streamclf.training.streaming.progress import Progress
from streamclf.training.streaming.sample import Sample
from streamclf.training.streaming.setup import Setup, carry_over, set_up, settle_classes
from streamclf.training.vocabularies import with_names


def train_binary(job: Job, sample: Sample) -> Model:
    classes = settle_classes(job, sample)
    rates, until = complete_rates(job, sample, classes)
    sample = replace(sample, plan=sample.plan.before(until))
    before = {} if job.versus else look_before(job, sample, until)
    setup, learners = (carry_over if job.previous else set_up)(job, sample, classes, until)
    anchor = find_anchor(job, sample, setup, rates)
    recipe = job.recipe(sample.plan)
    state = _make_passes(job, sample, setup, recipe, State(learners))
    ensemble, holdout = _finish(job, sample, setup, recipe, state, anchor, find_next_day(job, setup, rates))
    gap: Span = ()
    if until is not None:
        gap = until, sample.plan.times[1]
        job.observer.note(
            f"Left out the {state.tally['late_rows']:,} rows from {iso(until)} on: they have far fewer "
            "positives than the log's history suggests. A later update can learn them once they are complete."
        )
    features = setup.features
    if not (job.previous or job.versus):
        features = with_names(features, job.data, job.encoder, classes)
    return Model(
        kind=job.kind,
        parameters=setup.parameters,
        roles=job.encoder.roles,
        names=job.names,
        classes=classes,
        predictor=StreamPredictor(features, ensemble),
        training=_record(job, features, state, ensemble.describe() | {"holdout": holdout}, before),
        history=job.history.with_rows(sample.fingerprints or state.fingerprints, state.span, gap, rates),
    )


def look_before(job: Job, sample: Sample, until: int | None) -> dict[str, Any]:
    """The earlier model's figures on the new rows. Refuses rows that look broken."""
    if not job.previous:
        return {}
    source = job.data.source.name
    figures, faults = job.data.scheduler.call(guard.score_earlier, job.previous, sample.rows, until)
    if figures:
        job.observer.note(guard.worded(figures))
    elif until is not None:
        faults = ["all of its rows have far fewer positives than the log's history suggests"]
    if faults and not job.force:
        raise guard.refusal(source, "; and ".join(faults))
    return figures


def _make_passes(job: Job, sample: Sample, setup: Setup, recipe: Recipe | None, state: State) -> State:
    plan, observer, checkpoint = sample.plan, job.observer, job.checkpoint
    count = 1 if list(state.learners) == ["statistics"] else job.parameters.passes
    if checkpoint:
        state = checkpoint.resume(state, setup.features, job.labels)
    progress = Progress(observer, plan.rows * count, plan.rows * state.runs_done // len(plan.runs))
    if state.runs_done:
        observer.note(f"Resuming from the checkpoint, {progress.done / progress.rows:.0%} of the way.")
    if job.half_life and plan.whole and not job.previous:
        observer.note("This input is one block, so half_life takes effect from the first update.")
    passes = Passes(
        plan=plan,
        read=sample.read,
        preparer=setup.preparer,
        features=setup.features,
        recipe=recipe,
        shards=job.data.running.shards or 1,
        scheduler=job.data.scheduler,
        on_block=progress.add,
        keeps=job.half_life.keeps(plan, job.history.span, setup.span) if job.half_life else {},
    )
    for pass_number, runs in passes.legs(count, state.runs_done, checkpoint is not None):
        passes.run_leg(state, pass_number, runs)
        if checkpoint:
            checkpoint.save(state, job.labels)
    return state


def _finish(
    job: Job,
    sample: Sample,
    setup: Setup,
    recipe: Recipe | None,
    state: State,
    anchor: Any,
    next_day: NextDay | None,
) -> tuple[Ensemble, dict[str, Any]]:
    """The ensemble, and the record of its held-out rows."""
    if not state.tally["weight"]:
        raise StreamclfError(
            f"{job.data.source.name}: no row with a weight above 0 is left to learn from; "
            "all have zero weight or are held out."
        )
    base_rate = (state.tally["positive_weight"] + 0.5) / (state.tally["weight"] + 1)
    earlier = job.previous.streamed.ensemble if job.previous else Ensemble({})
    bag, blend = earlier.bag, earlier.blend if job.is_slight(sample.plan.rows) else None
    if recipe:  # The chunks that were given trees may have had no row to learn from.
        logits = len(state.learners) - 1
        blank = Trees.constant(0 if logits else base_rate, input_count(setup.features, logits))
        bag = Bag.of([*(bag.members if bag else ()), *state.trees] or [blank], recipe.budget)

    give_back()
    graph, scheduler = Graph(), job.data.scheduler
    block = graph.call(setup.preparer.held_out_block, setup.features, state.held_out)
    finish = Finish(job.kind, tuple(state.learners), base_rate, sample.plan.timed, setup.stand_ins, next_day)
    lessons = [
        graph.call(finish.learn, name, own, block, anchor, scheduler.in_place)
        for name, own in state.learners.items()
    ]
    compared = earlier if job.previous and not job.in_place else None
    finished = graph.call(finish.blend, lessons, block, bag, blend, compared, anchor)
    [(ensemble, holdout, scored)], _ = scheduler.run(graph, [finished])
    if job.versus:
        job.versus.table.add(scored)
    return ensemble, holdout | {"table": [] if job.versus else score_table(scored, scheduler)}


def _record(
    job: Job, features: FeatureMap, state: State, outcome: dict[str, Any], before: dict[str, Any]
) -> dict[str, Any]:
    training: dict[str, Any] = {name: state.tally[name] for name in COUNTS}
    training |= {"late_rows": late} if (late := state.tally["late_rows"]) else {}
    if job.previous:
        own = training | {"learned_before": job.learned_before, "earlier_model": before}
        training = update.totals(job.previous, {name: training[name] for name in COUNTS}) | {"update": own}
    training |= {"seed": job.data.running.seed, "crosses": features.cross_names(job.encoder), **outcome}
    if state.curve and not job.versus:
        training["learning_curve"] = recorded(state.curve)
    # For arrays, whose columns are known only by position.
    order = job.previous and job.previous.training.get("column_order")
    return training | {"column_order": order or list(job.data.source.columns)}
