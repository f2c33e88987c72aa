"""An online field-weighted factorisation machine (Pan et al., 2018), trained by AdaGrad.

Every token has a weight, and the tokens of some fields also a vector. Each pair of those fields adds the dot
product of its vectors, times a strength learned for the pair, so pairs that do not interact fall silent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.models.crosses import strongest_fields
from streamclf.models.fm.kernels import (
    STARTS,
    VECTOR_SMOOTHING,
    VECTOR_SQUARES,
    WEIGHT,
    WEIGHT_SQUARES,
    factorise,
)
from streamclf.models.linear import LinearParameters, pick_rate
from streamclf.models.merging import crowding, merge_adagrad, with_snapshot
from streamclf.models.online import BITS, StreamParameters, positive_share, restore_table, slot_shift
from streamclf.models.parameters import parameter
from streamclf.simd import LANES

MAX_PAIRED_FIELDS = 32
START_SPREAD = 0.05
START_STRENGTH = 0.2
WEIGHT_RATE_SHARE = 0.5  # Of the best rate for weights alone; the vectors take up part of each effect.


@dataclass(frozen=True)
class FactorisationParameters(StreamParameters):
    rank: int = parameter(8, "length of a token's vector in the factorisation machine", 1, 128)
    vector_rate: float = parameter(0.25, "learning rate of the vectors", 1e-6, 10)

    def member_names(self) -> tuple[str, ...]:
        return ("fm",)


@dataclass
class Factorisation:
    table: np.ndarray  # float32 (slots, LANES + padded rank)
    paired: np.ndarray  # int64; the fields with vectors
    strengths: np.ndarray  # float32 (2, paired, paired); the strengths, then their summed squared gradients
    starts: np.ndarray  # float32 (STARTS, padded rank); zero past the rank, where the vectors stay zero
    settings: np.ndarray  # float32; two rates, smoothing, starting logit, rows until the strengths' step

    @staticmethod
    def start(parameters: FactorisationParameters, sample: Block) -> "Factorisation":
        share = positive_share(sample)
        paired = np.array(
            strongest_fields(sample, sample.tokens.shape[1] - sample.crosses, MAX_PAIRED_FIELDS), np.int64
        )
        strengths = np.zeros((2, len(paired), len(paired)), np.float32)
        strengths[0] = (1 - np.eye(len(paired))) * START_STRENGTH
        starts = np.zeros((STARTS, -(-parameters.rank // LANES) * LANES), np.float32)
        starts[:, : parameters.rank] = np.random.default_rng(0).normal(
            0, START_SPREAD, (STARTS, parameters.rank)
        )
        rate = WEIGHT_RATE_SHARE * pick_rate(LinearParameters(), sample)
        settings = [rate, parameters.vector_rate, 4 * share * (1 - share), np.log(share / (1 - share)), 0]
        # A slot is eight times the size of a logistic weight's, so there are a quarter as many.
        table = np.zeros((1 << ((parameters.bits or BITS) - 2), LANES + starts.shape[1]), np.float32)
        return Factorisation(table, paired, strengths, starts, np.array(settings, np.float32))

    def learn(self, block: Block) -> np.ndarray:
        return self._run(block, block.y)

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0])

    def _run(self, block: Block, y: np.ndarray) -> np.ndarray:
        logits = np.empty(len(block), np.float32)
        # Scratch for one row: its vectors and their contexts, by group of lanes; and numbers per field.
        pairs = np.zeros((2, self.starts.shape[1] // LANES, len(self.paired) + 3, LANES), np.float32)
        per_field = np.zeros((2, block.tokens.shape[1] + LANES), np.float32)
        factorise(
            self.table, slot_shift(self.table), self.paired, self.strengths, self.starts, self.settings,
            block.tokens, y, block.weight, pairs, per_field, logits,
        )  # fmt: skip
        return logits

    def raise_level(self, logit: float) -> None:
        self.settings[3] += logit

    def age(self, keep: float) -> None:
        if keep < 1:
            self.table[:, [WEIGHT_SQUARES, VECTOR_SQUARES]] *= np.float32(keep)
            self.strengths[1] *= np.float32(keep)

    def merge(self, shards: Sequence[tuple[np.ndarray, "Factorisation"]]) -> None:
        rate, vector_rate, smoothing = self.settings[:3]
        weights, vectors = (WEIGHT, WEIGHT + 1, WEIGHT_SQUARES), (LANES, self.table.shape[1], VECTOR_SQUARES)
        for slots, before, shard in with_snapshot(self, shards):
            # Every shard gives a new vector the same start, which is no part of its move.
            fresh = np.flatnonzero(before[:, VECTOR_SQUARES] == 0)
            before[fresh, LANES:] = self.starts[slots[fresh] % STARTS]
            for columns, own_rate, own_smoothing in (
                (weights, rate, smoothing),
                (vectors, vector_rate * LANES, smoothing * VECTOR_SMOOTHING),  # A step moves every lane.
            ):
                stiffness = own_rate * crowding(shard.table[:, columns[2]] - before[:, columns[2]])
                merge_adagrad(self.table, slots, before, shard.table, columns, own_smoothing, stiffness)
        moved = np.sum([shard.strengths - self.strengths for _, shard in shards], axis=0)
        self.strengths[0] += moved[0] / len(shards)
        self.strengths[1] += moved[1]

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Factorisation":
        paired = modelfile.take(arrays, "paired", np.int64, (None,))
        starts = modelfile.take(arrays, "starts", np.float32, (STARTS, None))
        if (
            starts.shape[1] % LANES
            or len(paired) > features.fields
            or np.any((paired < 0) | (paired >= features.fields))
        ):
            raise modelfile.damaged("the factorisation machine does not fit the columns")
        return Factorisation(
            restore_table(arrays, LANES + starts.shape[1]),
            paired,
            modelfile.take(arrays, "strengths", np.float32, (2, len(paired), len(paired))),
            starts,
            modelfile.take(arrays, "settings", np.float32, (5,)),
        )
