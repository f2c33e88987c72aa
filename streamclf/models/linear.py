"""Online logistic regression by FTRL-Proximal (McMahan et al., 2013) on hashed tokens and standard scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.metrics import log_loss
from streamclf.models.ftrl import INTERCEPT, L1, L1_GROWTH, L2, L2_GROWTH, RATE, SMOOTHING, ftrl
from streamclf.models.merging import crowding, merge_ftrl, with_snapshot
from streamclf.models.online import Member, new_table, positive_share, restore_table, slot_shift
from streamclf.models.settings import LinearParameters, StreamParameters

RATES = 0.01 * 2.0 ** np.arange(10)
TRIAL_BITS = 20


@dataclass
class Linear(Member):
    """Each weight is kept as FTRL's pair (z, root of the summed squared gradients), side by side."""

    table: np.ndarray  # float32 (2^bits, 2); one pair per hash slot
    dense: np.ndarray  # float32 (1 + numbers, 2); the intercept, then the standard scores
    settings: np.ndarray  # float32; as `ftrl` names them

    @staticmethod
    def start(parameters: StreamParameters, sample: Block) -> "Linear":
        own = parameters.linear
        rate = own.rate or pick_rate(own, parameters.bits, sample)
        return Linear.at_rate(rate, own, parameters.bits, sample)

    @staticmethod
    def at_rate(rate: float, parameters: LinearParameters, bits: int | None, sample: Block) -> "Linear":
        share = positive_share(sample)
        # FTRL's beta follows the size of a typical gradient, so rare positives do not slow learning.
        smoothing = 2 * np.sqrt(share * (1 - share))
        settings = [rate, smoothing, parameters.l1, parameters.l2, np.log(share / (1 - share)), 0, 0]
        return Linear(
            new_table(bits, 2),
            np.zeros((1 + sample.scores.shape[1], 2), np.float32),
            np.array(settings, np.float32),
        )

    @property
    def rate(self) -> float:
        return float(self.settings[RATE])

    def penalise(self, parameters: LinearParameters, weight: float) -> None:
        """Spread the penalty over a pass, whose rows weigh `weight` in all.

        FTRL sums the loss of every pass, so the penalty must grow in step, or further passes would undo it.
        """
        if parameters.C or parameters.penalty:
            self.settings[L1_GROWTH if parameters.penalty == "l1" else L2_GROWTH] = 1 / (
                (parameters.C or 1) * weight
            )

    def token_weights(self, tokens: np.ndarray) -> np.ndarray:
        return self._weights(self.table[tokens >> slot_shift(self.table)])

    def dense_weights(self) -> np.ndarray:
        """The intercept, then the weight of each standard score."""
        weights = self._weights(self.dense, np.arange(len(self.dense)) > 0)
        weights[0] += self.settings[INTERCEPT]
        return weights

    def _weights(self, pairs: np.ndarray, penalised: np.ndarray | bool = True) -> np.ndarray:
        (z, root), (rate, smoothing), (l1, l2) = (
            pairs.T,
            self.settings[[RATE, SMOOTHING]],
            self.settings[[L1, L2]],
        )
        return (np.clip(z, -l1 * penalised, l1 * penalised) - z) / (
            (smoothing + root) / rate + l2 * penalised
        )

    def learn(self, block: Block) -> np.ndarray:
        return self._run(block, block.y)

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0])

    def _run(self, block: Block, y: np.ndarray) -> np.ndarray:
        logits = np.empty(len(block), np.float32)
        shift = slot_shift(self.table)
        ftrl(
            self.table, shift, self.dense, self.settings,
            block.tokens, block.scores, block.item_arrays, y, block.weight, logits,
        )  # fmt: skip
        return logits

    def add_to_intercept(self, logit: float) -> None:
        self.settings[INTERCEPT] += logit

    def steady(self, tokens: np.ndarray, squares: float) -> None:
        self.table[tokens >> slot_shift(self.table), 1] = np.sqrt(squares)

    def age(self, keep: float) -> None:
        # Scaling z and the root alike leaves a well-known weight where it is, but quicker to move.
        if keep < 1:
            self.table *= np.float32(keep**0.5)
            self.dense *= np.float32(keep**0.5)
            self.settings[[L1, L2]] *= np.where(self.settings[[L1_GROWTH, L2_GROWTH]] > 0, keep**0.5, 1)

    def merge(self, shards: Sequence[tuple[np.ndarray, "Linear"]]) -> None:
        start, dense = self.settings.copy(), self.dense.copy()
        self.settings[[L1, L2]] += sum(shard.settings[[L1, L2]] - start[[L1, L2]] for _, shard in shards)
        every = np.arange(len(dense), dtype=np.uint32)
        for slots, before, shard in with_snapshot(self, shards):
            gained = np.r_[
                shard.table[:, 1] ** 2 - before[:, 1] ** 2, shard.dense[:, 1] ** 2 - dense[:, 1] ** 2
            ]
            rule = np.stack([start, self.settings, shard.settings]), start[RATE] * crowding(gained)
            merge_ftrl(self.table, slots, before, shard.table, *rule, 0)
            merge_ftrl(self.dense, every, dense, shard.dense, *rule, 1)

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Linear":
        return Linear(
            restore_table(arrays, 2),
            modelfile.take(arrays, "dense", np.float32, (1 + features.numbers, 2)),
            modelfile.take(arrays, "settings", np.float32, (7,)),
        )


def pick_rate(parameters: LinearParameters, bits: int | None, sample: Block) -> float:
    bits = min(bits or TRIAL_BITS, TRIAL_BITS)
    return best_rate(lambda rate: Linear.at_rate(rate, parameters, bits, sample), sample)


def best_rate(start: Callable[[float], Member], sample: Block) -> float:
    """Walk along `RATES` while the progressive loss on the later half of the sample falls."""
    late = slice(len(sample) // 2, None)
    losses: dict[int, float] = {}

    def loss(step: int) -> float:
        if step not in losses:
            logits = start(RATES[step]).progressive(sample)
            losses[step] = log_loss(sample.y[late], logits[late], sample.weight[late])
        return losses[step]

    best = 3
    for direction in (1, -1) if np.any(sample.y != sample.y[:1]) else ():  # One class would want the highest.
        while 0 <= best + direction < len(RATES) and loss(best + direction) < loss(best):
            best += direction
    return float(RATES[best])
