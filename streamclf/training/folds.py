"""Stages 2 and 3 for an input of one block: each of several folds gives every bag a member."""

from typing import Any, NamedTuple

import numpy as np

from streamclf.features.block import Block, FeatureMap
from streamclf.features.rows import Rows
from streamclf.metrics import log_loss
from streamclf.models.blend import weigh
from streamclf.models.ensemble import bag_logits
from streamclf.models.forest.bag import Bag
from streamclf.models.forest.chunk import Chunk
from streamclf.models.growing import Grower, Grown
from streamclf.models.online import OnlineLearner, blended, copied
from streamclf.models.softmax import Softmax
from streamclf.running.graph import Graph
from streamclf.training.curve import Curve, block_losses, extend
from streamclf.training.fading import HalfLife
from streamclf.training.forests import earlier_member, first_watched
from streamclf.training.order import group_lots
from streamclf.training.plan import Plan
from streamclf.training.preparation import Prepared, Preparer
from streamclf.training.state import Config, State

FOLDS_TOGETHER = 2
FULL_WORK_ROWS = 12_000  # Fewer rows get less work, so that a small job is a quick one.
LEAST_HELD_ROWS = 10  # With fewer, the later folds do not learn them.
LEAST_GAUGED_ROWS = 400  # Watched, before a small gain ends the folds.
JUDGING_ROWS = 5000  # With so many watched rows, a member that has earned no weight is grown no further.


class _Fold(NamedTuple):
    """What is known of a fold's watched rows, and of any after them, which only are to be scored."""

    y: np.ndarray
    weight: np.ndarray
    logits: dict[str, np.ndarray]
    curve: Curve


def learn_folds(config: Config, state: State) -> None:
    """The first pass over an input of one block. Each fold learns it afresh, and they are averaged."""
    growth, plan, progress, scheduler = state.growth, state.sample.plan, state.progress, config.scheduler
    grower, names, start = growth.grower, list(growth.names), state.learners.chains()
    means: list[Any] = []
    assert grower is not None
    half_life = HalfLife.parse(config.parameters.half_life, config.encoder.roles)
    keep = half_life.keeps(plan, config.history.span, state.span).get(0, 1.0) if half_life else 1.0
    graph = Graph()
    prepared = graph.call(state.preparer.prepare, state.sample.rows, state.features, plan.sample, 0)
    blocks = graph.call(
        _with_held_out, prepared, state.sample.rows, plan, state.preparer, state.features, growth.out_of_fold
    )
    [summary], [blocks, held_out] = scheduler.run(
        graph, [graph.call(_summary, prepared)], keep=[blocks, graph.item(prepared, 1)]
    )
    progress.tally, progress.span, progress.fingerprints, pass_work = summary
    progress.held_out.append(held_out)
    folds: list[_Fold] = []
    budget = grower.effort.total_work * min(plan.rows / FULL_WORK_ROWS, 1)
    work, done = 0.0, float(not progress.tally["weight"])
    while done < 1:
        graph, numbers, wanted = Graph(), range(growth.folds)[len(folds) :][:FOLDS_TOGETHER], []
        for number in numbers:
            learned = graph.call(
                _learn_fold, blocks, tuple(state.learners.members), start, keep, number, plan
            )
            chunk, seed = graph.item(learned, 0), plan.seed + (number << 32)
            wanted += [graph.item(learned, 1)]
            wanted += [
                graph.call(_grow_fold, grower, name, chunk, earlier_member(state, name, number), seed)
                for name in names
            ]
            ends = [graph.item(learned, 2 + place) for place in range(len(start))]
            means = (
                [
                    graph.call(blended, *pair, 1 / (number + 1), scheduler.in_place)
                    for pair in zip(means, ends, strict=True)
                ]
                if number
                else ends
            )
        results, means = scheduler.run(graph, wanted, keep=means)
        for at in range(0, len(results), 1 + len(names)):
            folds.append(results[at])
            work += pass_work * grower.outputs**0.5
            for name, grown in zip(names, results[at + 1 :], strict=False):
                progress.members.setdefault(name, []).append(grown.member)
                folds[-1].logits[name], work = grown.logits, work + grown.work
        done = 1 if work > 0.85 * budget else max(len(folds) / growth.folds, work / budget)
        y, weight, logits = _pooled(folds, [*state.learners.members, *names])
        if len(y) >= LEAST_GAUGED_ROWS and _gain(y, weight, logits, names) < grower.effort.least_gain:
            done = 1
        drops = config.drops_members and (done == 1 or len(y) >= JUDGING_ROWS)
        if done == 1 or drops:
            progress.weights = scheduler.call(_weigh, y, weight, logits, names, start[0], drops)
            names = [name for name in names if name in progress.weights]
            progress.members = {name: progress.members[name] for name in names}
        config.observer.progress("training", done / config.parameters.passes, int(done * plan.rows), None)
    if folds:
        state.learners, progress.curve, watched = (
            state.learners.replaced(means),
            folds[0].curve,
            len(folds[0].y),
        )
        unseen = {name: folds[0].logits[name][watched:] for name in [*state.learners.members, *names]}
        progress.unseen = unseen if all(map(len, unseen.values())) and len(folds) > 1 else {}
    progress.chunks_done = 1


def _with_held_out(
    prepared: Prepared, rows: Rows, plan: Plan, preparer: Preparer, features: FeatureMap, wanted: bool
) -> tuple[Block, int]:
    """The rows of the folds, and where the held-out ones begin."""
    block = prepared.block
    if wanted and len(prepared.held_out) >= LEAST_HELD_ROWS:
        codes, order, held = preparer.split(rows, plan.sample)
        block = features.transform(
            rows, np.r_[order, held[preparer.held_out_order(prepared.held_out)]], codes
        )
    return block, len(prepared.block)


def _summary(prepared: Prepared) -> tuple[Any, ...]:
    return prepared.tally, prepared.span, prepared.fingerprints, 15.0 * prepared.block.tokens.size + 3e7


def _learn_fold(
    rows: tuple[Block, int],
    names: tuple[str, ...],
    start: list[OnlineLearner],
    keep: float,
    fold: int,
    plan: Plan,
) -> tuple[Any, ...]:
    """The chunk with where its watched rows begin and end, the `_Fold`, and then each learner."""
    (block, learned), random = rows, np.random.default_rng((plan.seed, fold))
    watched, end = first_watched(len(block)), len(block)
    places = np.roll(np.arange(end), fold * (end - watched))  # The fold's own rows come last.
    if learned < len(block) and not fold:
        watched, end = learned, (learned + end) // 2
    elif learned < len(block):  # The rows that judge the model must not sway the blend.
        places = np.r_[learned:end, np.roll(np.arange(learned), (fold - 1) * (end - watched))]
    if not plan.timed:  # A timed log stays in order for the online learners.
        rest = places[:watched]
        lots = (
            random.random(watched)
            if block.group is None
            else group_lots(block.group[rest], plan.seed + fold + 1)
        )
        block = block[np.r_[rest[np.argsort(lots, kind="stable")], places[watched:]]]
    learners = [copied(own) for own in start]
    for learner in learners:
        learner.age(keep)
    *logits, statistics = (learner.progressive(block, plan.lag) for learner in learners)
    chunk, curve = Chunk.of(block, statistics, logits), Curve()
    if logits and not fold:
        extend(curve, block_losses(block[:learned], [own[:learned] for own in logits]))
    if plan.timed:
        chunk, logits = chunk[places], [own[places] for own in logits]
    known = {name: own[watched:].copy() for name, own in zip(names, logits, strict=True)}
    return (
        (chunk, watched, end),
        _Fold(chunk.y[watched:end], chunk.weight[watched:end], known, curve),
        *learners,
    )


def _grow_fold(grower: Grower, name: str, rows: tuple[Chunk, int, int], earlier: Any, seed: int) -> Grown:
    chunk, watched, end = rows
    grown = grower.grow(name, chunk[:end], watched, earlier, seed)
    if end == len(chunk):
        return grown
    unseen = bag_logits(name, Bag((grown.member,)), chunk[end:], grower.outputs)
    return grown._replace(logits=np.concatenate([grown.logits, unseen]))


def _pooled(folds: list[_Fold], names: list[str]) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The labels, weights and logits of every fold's watched rows."""
    logits = {name: np.concatenate([own.logits[name][: len(own.y)] for own in folds]) for name in names}
    return np.concatenate([own.y for own in folds]), np.concatenate([own.weight for own in folds]), logits


def _gain(y: np.ndarray, weight: np.ndarray, logits: dict[str, np.ndarray], grown: list[str]) -> float:
    """The share of the online members' loss that the best of the `grown` saves, or their mean."""
    online, own = [logits[name] for name in logits if name not in grown], [logits[name] for name in grown]
    least = min(log_loss(y, each, weight) for each in (*own, np.mean(own, axis=0)))
    return 1 - least / (log_loss(y, np.mean(online, axis=0), weight) + 1e-12) if online else 1


def _weigh(
    y: np.ndarray,
    weight: np.ndarray,
    logits: dict[str, np.ndarray],
    grown: list[str],
    first: OnlineLearner,
    drops: bool,
) -> dict[str, float]:
    constant = first.intercepts if isinstance(first, Softmax) else None
    return weigh(logits, y, weight, grown, constant, 1 if drops else len(grown))
