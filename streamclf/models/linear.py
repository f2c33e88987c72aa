"""Online logistic regression by FTRL-Proximal (McMahan et al., 2013) on hashed tokens and standard scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.jit import vector_kernel
from streamclf.metrics import log_loss
from streamclf.models.online import (
    StreamParameters,
    new_table,
    positive_share,
    prefetch_slots,
    restore_table,
    slot_shift,
)
from streamclf.models.parameters import parameter

RATES = 0.01 * 2.0 ** np.arange(8)
TRIAL_BITS = 20
LANES = 8  # A row's terms are padded to whole vector registers.


@dataclass(frozen=True)
class LinearParameters(StreamParameters):
    rate: float | None = parameter(None, "learning rate; by default, the best on a sample", 1e-6, 100)
    l1: float = parameter(0.0, "L1 penalty on the summed loss", 0)
    l2: float = parameter(0.0, "L2 penalty on the summed loss", 0)

    def member_names(self) -> tuple[str, ...]:
        return ("linear",)


@dataclass
class Linear:
    """Each weight is kept as FTRL's pair (z, root of the summed squared gradients), side by side."""

    table: np.ndarray  # float32 (2^bits, 2); one pair per hash slot
    dense: np.ndarray  # float32 (1 + numbers, 2); the intercept, then the standard scores
    settings: np.ndarray  # float32; rate, smoothing, l1, l2, and the logit that learning starts from

    @staticmethod
    def start(parameters: LinearParameters, sample: Block) -> "Linear":
        rate = parameters.rate or pick_rate(parameters, sample)
        share = positive_share(sample)
        # FTRL's beta follows the size of a typical gradient, so rare positives do not slow learning.
        smoothing = 2 * np.sqrt(share * (1 - share))
        settings = [rate, smoothing, parameters.l1, parameters.l2, np.log(share / (1 - share))]
        return Linear(
            new_table(parameters, 2),
            np.zeros((1 + sample.scores.shape[1], 2), np.float32),
            np.array(settings, np.float32),
        )

    @property
    def rate(self) -> float:
        return float(self.settings[0])

    def learn(self, block: Block) -> np.ndarray:
        return self._run(block, block.y)

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0])

    def _run(self, block: Block, y: np.ndarray) -> np.ndarray:
        logits = np.empty(len(block), np.float32)
        shift = slot_shift(self.table)
        _ftrl(
            self.table, shift, self.dense, self.settings, block.tokens, block.scores, y, block.weight, logits
        )
        return logits

    def age(self, keep: float) -> None:
        # Scaling z and the root alike leaves a well-known weight where it is, but quicker to move.
        if keep < 1:
            self.table *= np.float32(keep**0.5)
            self.dense *= np.float32(keep**0.5)

    def merge(self, shards: Sequence[tuple[np.ndarray, "Linear"]]) -> None:
        every = np.arange(len(self.dense))
        self._merge(self.table, [(slots, shard.table) for slots, shard in shards])
        self._merge(self.dense, [(every, shard.dense) for _, shard in shards])

    def _merge(self, pairs: np.ndarray, shards: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Average each weight over the shards, by the squared gradient each gave it. A sum would diverge."""
        rate, smoothing, _, l2, _ = self.settings
        moves, squares = np.zeros((2, len(pairs)), np.float32)
        for slots, learned in shards:
            z, root = learned.T
            gained = (root - pairs[slots, 1]) * (root + pairs[slots, 1])
            moves[slots] += gained * z / ((smoothing + root) / rate + l2)
            squares[slots] += gained
        slots = np.flatnonzero(squares > 0)
        root = np.sqrt(pairs[slots, 1] ** 2 + squares[slots])
        pairs[slots, 0] = moves[slots] / squares[slots] * ((smoothing + root) / rate + l2)
        pairs[slots, 1] = root

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Linear":
        return Linear(
            restore_table(arrays, 2),
            modelfile.take(arrays, "dense", np.float32, (1 + features.numbers, 2)),
            modelfile.take(arrays, "settings", np.float32, (5,)),
        )


def pick_rate(parameters: LinearParameters, sample: Block) -> float:
    """Walk along `RATES` while the progressive loss on the later half of the sample falls."""
    late = slice(len(sample) // 2, None)
    losses: dict[int, float] = {}

    def loss(step: int) -> float:
        if step not in losses:
            trial = replace(parameters, rate=RATES[step], bits=min(parameters.bits or TRIAL_BITS, TRIAL_BITS))
            logits = Linear.start(trial, sample).learn(sample)
            losses[step] = log_loss(sample.y[late], logits[late], sample.weight[late])
        return losses[step]

    best = 3
    for direction in (1, -1):
        while 0 <= best + direction < len(RATES) and loss(best + direction) < loss(best):
            best += direction
    return float(RATES[best])


@vector_kernel
def _ftrl(
    table: np.ndarray,
    shift: np.uint32,
    dense: np.ndarray,
    settings: np.ndarray,
    tokens: np.ndarray,
    scores: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, then learn from it unless `y` is empty."""
    zero, one = np.float32(0), np.float32(1)
    per_rate, smoothing, l1, l2, start = one / settings[0], settings[1], settings[2], settings[3], settings[4]
    fields = tokens.shape[1]
    terms = (fields + len(dense) + LANES - 1) // LANES * LANES
    x = np.zeros(terms, np.float32)
    z = np.zeros(terms, np.float32)
    root = np.zeros(terms, np.float32)
    w = np.zeros(terms, np.float32)
    for k in range(fields + 1):
        x[k] = one
    for k in range(len(dense)):
        z[fields + k], root[fields + k] = dense[k, 0], dense[k, 1]

    for row in range(len(tokens)):
        prefetch_slots(table, tokens, row, shift)
        for k in range(fields):
            slot = tokens[row, k] >> shift
            z[k], root[k] = table[slot, 0], table[slot, 1]
        for k in range(scores.shape[1]):
            x[fields + 1 + k] = scores[row, k]
        logit = start
        for k in range(terms):
            shrunk = max(z[k] - l1, zero) + min(z[k] + l1, zero)
            w[k] = -shrunk / ((smoothing + root[k]) * per_rate + l2)
            logit += w[k] * x[k]
        logits[row] = logit
        if len(y) == 0:
            continue
        error = (one / (one + np.exp(-logit)) - y[row]) * weight[row]
        for k in range(terms):
            gradient = error * x[k]
            grown = np.sqrt(root[k] * root[k] + gradient * gradient)
            z[k] += gradient - (grown - root[k]) * per_rate * w[k]
            root[k] = grown
        for k in range(fields):
            slot = tokens[row, k] >> shift
            table[slot, 0], table[slot, 1] = z[k], root[k]

    if len(y):
        for k in range(len(dense)):
            dense[k, 0], dense[k, 1] = z[fields + k], root[fields + k]
