"""The ensemble's members that are grown on chunks, each for as long as it pays on some watched rows."""

from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from streamclf.features.block import FeatureMap
from streamclf.features.encoder import Encoder
from streamclf.metrics import log_loss
from streamclf.models import mlp
from streamclf.models.forest.boosting import Booster, Shape
from streamclf.models.forest.chunk import LOGIT_BINS_PER_UNIT, Chunk
from streamclf.models.forest.grower import bin_spans
from streamclf.models.forest.random import columns_tried
from streamclf.models.forest.trees import Trees, by_column
from streamclf.models.mlp import Perceptron
from streamclf.models.settings import EnsembleParameters

# By name, whether each sees only the raw columns. The others see the statistics and the online members too.
TREES = {"forest": False, "shallow-trees": True, "deep-trees": True}
PERCEPTRONS = {"mlp": True, "stacked-mlp": False}
OFFERED = {"forest": ("forest",), "trees": ("shallow-trees", "deep-trees"), "mlp": tuple(PERCEPTRONS)}
MOST_ROUNDS = 3000
USUAL_ROWS = 40_000  # On more, the rate is raised, so that the trees get as far in less time.
LONG_BOOSTING = 100  # Rounds. With so many, a forest does better to learn half of the online logits afresh.
LEAST_NATS = 2.0  # That new trees must save on the watched rows to join an earlier member.
CLASS_WORK = 0.08e9  # The least for each class, up to a normal effort in all.
OVERRUN = 1.2  # The mean of several forests gains from more trees than is best for one.


class Effort(NamedTuple):
    """Work is counted in about nanoseconds, but by arithmetic, so that any machine makes the same model."""

    member_work: float  # For one member on one fold or chunk.
    total_work: float  # For all the folds of a small input.
    rate: float  # Times the usual one.
    units: int  # In a hidden layer.
    least_gain: float  # As a share of the online members' loss, for further folds to be worth their time.


EFFORTS = {
    "low": Effort(0.25e9, 0.9e9, 1.5, 64, -np.inf),
    "normal": Effort(1.6e9, 8e9, 1.0, 128, 0.007),
    "high": Effort(8e9, 60e9, 0.5, 256, -np.inf),
}


class Grown(NamedTuple):
    member: Trees | Perceptron
    logits: np.ndarray  # Of the watched rows.
    work: float


@dataclass(frozen=True)
class Grower:
    """Knows what the inputs of a `Chunk` are, and how each member is grown on them."""

    parameters: EnsembleParameters
    effort: Effort
    outputs: int
    online_members: int
    scores: np.ndarray  # (numbers, 256); the standard score of each bin
    derived: np.ndarray  # The fields that are crosses, or only repeat a number.
    unsteady: np.ndarray  # The field of a timed log's weekday, whose statistics differ on any later day.
    tree_rows: int
    streaming: bool = False  # Whether there are more chunks to come, so that no row need be seen twice.

    @staticmethod
    def of(
        parameters: EnsembleParameters,
        encoder: Encoder,
        features: FeatureMap,
        classes: int,
        online_members: int,
        tree_rows: int,
    ) -> "Grower":
        edges = np.where(np.isfinite(features.bins.edges), features.bins.edges, np.nan).astype(np.float64)
        following, (centres, per_spread) = np.roll(edges, -1, axis=1), features.bins.scales.T[:, :, None]
        middles = np.where(
            np.isnan(edges), following, np.where(np.isnan(following), edges, (edges + following) / 2)
        )
        middles[:, 1] -= np.nan_to_num(middles[:, 2] - middles[:, 1])  # The outer bins have one edge.
        scores = np.nan_to_num((middles - centres) * per_spread).clip(-5, 5)
        scores[np.isnan(following) & ~np.isnan(edges)] += 0.1
        fields = features.table(encoder)[: features.fields]
        derived = [
            k
            for k, own in enumerate(fields)
            if own.kind in ("cross", "level") or own.name in encoder.roles.integer
        ]
        unsteady = [k for k, own in enumerate(fields) if own.name == f"{encoder.roles.time}.weekday"]
        outputs, effort = classes if classes > 2 else 1, EFFORTS[parameters.effort]
        # A round is a tree for each class, so with many a low effort would end after the first few.
        effort = effort._replace(
            member_work=max(effort.member_work, min(outputs * CLASS_WORK, EFFORTS["normal"].member_work))
        )
        return Grower(
            parameters,
            effort,
            outputs,
            online_members,
            scores,
            np.array(derived, np.intp),
            np.array(unsteady, np.intp),
            tree_rows,
        )

    def candidates(self) -> list[str]:
        """Without numbers, the raw columns are only some of the statistics."""
        names = [name for member in self.parameters.member_names() for name in OFFERED.get(member, ())]
        return [name for name in names if len(self.scores) or not (TREES | PERCEPTRONS)[name]] or names[:1]

    def grow(
        self, name: str, chunk: Chunk, watched: int, earlier: Trees | Perceptron | None, seed: int
    ) -> Grown:
        """On the rows before `watched`, going on from the `earlier` member if there is one."""
        if name in TREES:
            return self._boost(name, chunk, watched, earlier if isinstance(earlier, Trees) else None, seed)
        return self._fit_perceptron(
            name, chunk, watched, earlier if isinstance(earlier, Perceptron) else None, seed
        )

    def _pools(self, chunk: Chunk, raw: bool) -> np.ndarray:
        """(outputs, inputs): those that each output's trees may split on. A class sees only its own rates."""
        first_number = self._numbers(chunk).start
        fields = np.arange(first_number // (self.outputs + 1))
        used = np.setdiff1d(fields, np.r_[self.derived, self.unsteady] if raw else self.unsteady)
        shared = np.arange(first_number, self._numbers(chunk).stop if raw else chunk.bins.shape[1])
        shared = np.intersect1d(np.r_[len(fields) * self.outputs + used, shared], chunk.varying)
        if self.outputs == 1:
            used = np.intersect1d(used, chunk.varying)
        pools = np.array([np.r_[used * self.outputs + output, shared] for output in range(self.outputs)])
        return pools if pools.size else np.zeros((self.outputs, 1), np.intp)

    def _numbers(self, chunk: Chunk) -> range:
        stop = chunk.bins.shape[1] - self.online_members * self.outputs
        return range(stop - len(self.scores), stop)

    def _constant(self, chunk: Chunk) -> np.ndarray:
        """Each output's logit."""
        weights = np.bincount(chunk.y.astype(np.intp), chunk.weight, max(self.outputs, 2)) + 0.5
        return np.log(weights / weights.sum() if self.outputs > 1 else weights[1:] / weights[0])

    def _shape(self, name: str, rows: int, inputs: int) -> Shape:
        own, share = self.parameters.forest, min(0.5, self.tree_rows / max(rows, 1))
        size = sqrt(share * rows)
        depth, rate, leaf_size, l2 = {
            "forest": (8, 0.04, size / 5, 12.0),
            "shallow-trees": (5, 0.07, size / 4, 5.0),
            "deep-trees": (12, 0.08, size / 14, 1.0),
        }[name]
        if self.streaming:  # Shallower trees are quicker to put to each new chunk.
            depth, rate = (6, 0.2) if name == "forest" else (min(depth, 7), 0.1)
            leaf_size = size / 4
        else:
            rate *= min(max(sqrt(rows / USUAL_ROWS), 1), 3)
        rate *= self.effort.rate
        rate = max(rate, 8 / own.trees) if own.trees else rate
        return Shape(
            own.depth or depth,
            self.parameters.boost_rate or min(rate, 0.3),
            own.leaf_size or max(1, round(leaf_size)),
            l2,
            columns_tried(inputs, own.column_share, 3 if name == "deep-trees" and self.outputs == 1 else 1.8),
            own.row_share or share,
        )

    def _boost(self, name: str, chunk: Chunk, watched: int, earlier: Trees | None, seed: int) -> Grown:
        own, columns, pools = self.parameters.forest, by_column(chunk.bins), self._pools(chunk, TREES[name])
        logits = np.zeros((self.outputs, len(chunk)), np.float32)
        if name == "forest" and len(chunk.base):
            logits[:] = chunk.base.T
        start = earlier or self._first_trees(name, chunk)
        start.add_to(logits, columns)
        gapped = np.isin(np.arange(len(columns)), self._numbers(chunk))
        booster = Booster(columns, pools, bin_spans(columns, gapped), logits, chunk.y, chunk.weight, watched)
        shape, random = self._shape(name, watched, pools.shape[1]), np.random.default_rng(seed)
        most = min(
            own.trees or MOST_ROUNDS,
            ((own.tree_budget or MOST_ROUNDS * self.outputs) - len(start)) // self.outputs,
        )
        # The loss is looked at after as many rounds as add up to a fair step.
        step, rounds, best = max(2, round((1 if self.streaming else 0.4) / shape.rate)), 0, 0
        patience = step * (2 if self.streaming else 1 if earlier else 3)
        parts, least, kept = [start], booster.loss(), [booster.watched_logits()]
        if earlier:  # Or over many small updates it would gather all the trees that gained by luck.
            least -= LEAST_NATS / max(chunk.weight[watched:].sum(), 1)
        while (
            watched
            and rounds < min(most, patience + 1.4 * best * step)
            and booster.work < self.effort.member_work
        ):
            parts.append(booster.add(min(step, most - rounds), shape, int(random.integers(1 << 32))))
            rounds += step
            kept.append(booster.watched_logits())
            if not (loss := booster.loss()) >= least:  # With no watched row, every round is kept.
                best, least = len(parts) - 1, loss
            kept[:best] = [kept[-1][:0]] * best
        count = 1 + min(best if self.streaming else round(OVERRUN * best), len(parts) - 1)
        trees = Trees.join(parts[:count])  # Its gains are rounded as in a file, so that a resumed job agrees.
        return Grown(replace(trees, gains=trees.gains.astype(np.float32)), kept[count - 1], booster.work)

    def _first_trees(self, name: str, chunk: Chunk) -> Trees:
        """The constant; or for the forest, trees that pull the online logits halfway to their mean."""
        inputs, members = chunk.bins.shape[1], self.online_members
        if name != "forest" or not members:
            return Trees.join([Trees.constant(logit, inputs) for logit in self._constant(chunk)])
        own = self.parameters.forest
        if self.streaming or min(own.trees or MOST_ROUNDS, own.tree_budget or MOST_ROUNDS) < LONG_BOOSTING:
            return Trees.join([Trees.constant(0, inputs)] * self.outputs)
        per_bin = 1 / (2 * members * LOGIT_BINS_PER_UNIT)
        return Trees.join(
            [
                Trees.lookup(column, (chunk.bins[:, column].mean() - np.arange(256)) * per_bin, inputs)
                for column in range(self._numbers(chunk).stop, inputs)
            ]
        )

    def _fit_perceptron(
        self, name: str, chunk: Chunk, watched: int, earlier: Perceptron | None, seed: int
    ) -> Grown:
        raw, random = PERCEPTRONS[name], np.random.default_rng(seed)
        best = earlier or self._new_perceptron(raw, chunk, seed)
        rate, weight_decay = (0.003, 0.02) if self.streaming else (0.008, 0.3) if raw else (0.003, 1.0)
        adam, y, weight = mlp.Adam(best, rate, weight_decay), chunk.y[watched:], chunk.weight[watched:]
        logits = best.predict(chunk.bins[watched:])
        least, epoch, best_epoch, work = log_loss(y, logits, weight), 0, 0, 0.0
        per_row = 0.09 * len(best.weights) + 4 * best.units.sum()
        while (
            watched
            and epoch < (1 if self.streaming else 3 + 1.4 * best_epoch)
            and work < 1.5 * self.effort.member_work
        ):
            rows = random.permutation(watched)[: int(1.5 * self.effort.member_work / per_row)]
            adam.learn(chunk.bins, chunk.y, chunk.weight, np.resize(rows, max(len(rows), 16 * mlp.BATCH)))
            network, epoch, work = adam.mean(), epoch + 1, work + max(len(rows), 16 * mlp.BATCH) * per_row
            if not (loss := log_loss(y, own := network.predict(chunk.bins[watched:]), weight)) >= least:
                best, logits, least, best_epoch = network, own, loss, epoch
        return Grown(best, logits, work)

    def _new_perceptron(self, raw: bool, chunk: Chunk, seed: int) -> Perceptron:
        numbers, inputs = self._numbers(chunk), np.unique(self._pools(chunk, raw))
        if len(inputs) > mlp.MOST_TERMS:  # The numbers and the logits come last, and matter most.
            inputs = np.union1d(
                self._pools(chunk, True), np.intersect1d(inputs, np.arange(numbers.start, inputs[-1] + 1))
            )
        embedding = mlp.fit_embedding(
            chunk.bins, inputs[-2 * mlp.MOST_TERMS :], dict(zip(numbers, self.scores, strict=True))
        )
        units = self.effort.units // (1 + self.streaming)
        return Perceptron.start(*embedding, (units,) * (2 + raw), self._constant(chunk), seed)

    def with_work(self, work: float) -> "Grower":
        return replace(self, effort=self.effort._replace(member_work=work))
