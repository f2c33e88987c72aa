"""Gradient boosting under the logistic or the softmax loss, for as long as it pays on watched rows.

Each tree is grown on rows drawn in proportion to their gradients, and weighted to make up for it. Once most
rows are well predicted, as they are for any one of many classes, a tree therefore costs very little.
"""

from dataclasses import dataclass

import numpy as np

from streamclf.features.words import combine
from streamclf.jit import inlined, vector_kernel
from streamclf.metrics import log_loss
from streamclf.models.forest.grower import grow
from streamclf.models.forest.trees import Trees, add_leaves

SURE = 0.03  # A row whose gradient and hessian add up to less is drawn seldom, however few others are left.
MOST_STEP = 4.0  # Of a leaf, before the rate.


@dataclass(frozen=True)
class Shape:
    """Of boosted trees."""

    depth: int
    rate: float
    leaf_size: int
    l2: float
    columns: int  # Tried at each split.
    row_share: float


class Booster:
    """Adds trees to `logits`, (outputs, rows). The rows from `watched` on are only predicted."""

    def __init__(
        self,
        columns: np.ndarray,
        pools: np.ndarray,
        spans: np.ndarray,
        logits: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        watched: int,
    ) -> None:
        self.columns, self.pools, self.spans, self.logits = columns, pools.astype(np.uint32), spans, logits
        self.y, self.weight, self.watched = y, weight, watched
        self.work = 0.0  # About a nanosecond's worth each. Unlike a clock, it is the same on any machine.

    def watched_logits(self) -> np.ndarray:
        own = self.logits[:, self.watched :]
        return (own[0] if len(own) == 1 else own.T).copy()

    def loss(self) -> float:
        return log_loss(self.y[self.watched :], self.watched_logits(), self.weight[self.watched :])

    def add(self, rounds: int, shape: Shape, seed: int) -> Trees:
        """A round is a tree for each output."""
        count, room = rounds * len(self.logits), 2 * min(1 << shape.depth, self.watched, 4096)
        nodes, values = np.empty(count * room, np.uint64), np.empty(count * room, np.float32)
        sizes, gains = np.empty((count, 2), np.int64), np.zeros(len(self.columns))
        used, work = _boost(
            self.columns, self.pools, self.spans, self.logits, self.y[: self.watched], self.weight,
            shape.depth, float(shape.rate), shape.leaf_size, float(shape.l2), shape.columns,
            float(shape.row_share), seed, nodes, values, sizes, gains,
        )  # fmt: skip
        self.work += work
        return Trees(nodes[:used].copy(), values[:used].copy(), sizes, gains)


@inlined
def _exp(x: np.float32) -> np.float32:
    """Close enough for a gradient, and unlike `np.exp` it vectorises."""
    t = min(max(x, np.float32(-20)), np.float32(20)) * np.float32(1 / 256)
    power = np.float32(1) + t * (np.float32(1) + t * (np.float32(1 / 2) + t * np.float32(1 / 6)))
    for _ in range(8):
        power *= power
    return power


@inlined
def _probabilities(logits: np.ndarray, probabilities: np.ndarray, scratch: np.ndarray) -> None:
    rows = probabilities.shape[1]
    if len(logits) == 1:
        for row in range(rows):
            probabilities[0, row] = np.float32(1) / (np.float32(1) + _exp(-logits[0, row]))
        return
    for row in range(rows):
        scratch[0, row], scratch[1, row] = logits[0, row], 0
    for output in range(1, len(logits)):
        for row in range(rows):
            scratch[0, row] = max(scratch[0, row], logits[output, row])
    for output in range(len(logits)):
        for row in range(rows):
            probabilities[output, row] = odds = _exp(logits[output, row] - scratch[0, row])
            scratch[1, row] += odds
    for output in range(len(logits)):
        for row in range(rows):
            probabilities[output, row] /= scratch[1, row]


@vector_kernel
def _boost(
    columns: np.ndarray,
    pools: np.ndarray,
    spans: np.ndarray,
    logits: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    depth: int,
    rate: float,
    leaf_size: int,
    l2: float,
    tried: int,
    row_share: float,
    seed: int,
    nodes: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
    gains: np.ndarray,
) -> tuple[int, float]:
    """Fill `sizes` with trees. Return how many nodes they have, and the work done."""
    outputs, rows, room, one = len(logits), len(y), len(nodes) // len(sizes), np.float32(1)
    probabilities, scratch = np.empty((outputs, rows), np.float32), np.empty((2, rows), np.float32)
    drawn, packed, chances = (
        np.empty(rows + 1, np.uint32),
        np.empty(rows, np.int64),
        np.empty(rows, np.float32),
    )
    own_gains, used, work = np.empty(len(gains)), 0, 0.0
    for tree in range(len(sizes)):
        output = tree % outputs
        if output == 0:
            _probabilities(logits, probabilities, scratch)
        wanted, own, size = np.float32(output + (outputs == 1)), probabilities[output], np.float32(0)
        for row in range(rows):
            scratch[0, row] = gradient = (np.float32(y[row] == wanted) - own[row]) * weight[row]
            scratch[1, row] = hessian = own[row] * (one - own[row]) * weight[row]
            size += abs(gradient) + hessian
        per_size, stream = np.float32(1 / max(float(size) / rows / row_share, SURE)), combine(seed, tree)
        for row in range(rows):
            chance = min((abs(scratch[0, row]) + scratch[1, row]) * per_size, one)
            lot = np.uint32((np.uint32(row) ^ stream) * np.uint32(0x9E3779B1))
            lot = np.uint32(np.uint32(lot ^ (lot >> np.uint32(15))) * np.uint32(0x85EBCA6B))
            chances[row] = (
                chance if np.float32(np.int32(lot >> np.uint32(8))) < chance * np.float32(1 << 24) else 0
            )
        count = np.uint64(0)
        for row in range(rows):
            drawn[count] = row
            count += np.uint64(chances[row] > 0)
        taken, gradients, hessians = int(np.int64(count)), 1e-30, 1e-30
        for k in range(taken):
            scale = one / chances[drawn[k]]
            scratch[0, k], scratch[1, k] = scratch[0, drawn[k]] * scale, scratch[1, drawn[k]] * scale
            gradients, hessians = gradients + abs(scratch[0, k]), hessians + scratch[1, k]
        per_gradient, per_hessian = 2**29 / gradients, 2**30 / hessians
        for k in range(taken):
            packed[k] = (np.int64(np.rint(scratch[0, k] * per_gradient)) << 32) + np.int64(
                np.rint(scratch[1, k] * per_hessian)
            )
        least = max(1, int(min(2**30 / max(taken, 1) * (leaf_size - 0.5), 2**30)))
        own_gains[:] = 0
        to_nats = per_hessian / per_gradient**2 / 2
        sizes[tree, 0], sizes[tree, 1] = grow(
            columns.ravel(), (1, columns.shape[1]), drawn[:taken], packed[:taken], pools[output], spans,
            depth, least, tried, l2 * per_hessian, int(np.int64(stream)),
            nodes[used : used + room], values[used:], own_gains,
        )  # fmt: skip
        for column in range(len(gains)):
            gains[column] += own_gains[column] * to_nats
        for node in range(used, used + sizes[tree, 0]):
            values[node] = rate * min(max(values[node] * per_hessian / per_gradient, -MOST_STEP), MOST_STEP)
        add_leaves(nodes[used:], values[used:], sizes[tree : tree + 1], columns, logits[output : output + 1])
        used += sizes[tree, 0]
        work += (
            (3 + sizes[tree, 1] / 2) * columns.shape[1]
            + taken * sizes[tree, 1] * (2 + tried / 2)
            + 100 * sizes[tree, 0] * tried
        )
    return used, work
