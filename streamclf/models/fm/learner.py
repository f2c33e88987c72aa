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
    INTERCEPT,
    RATE,
    SMOOTHING,
    STARTS,
    STRENGTH_RATE,
    STRENGTH_SMOOTHING,
    VECTOR_RATE,
    VECTOR_SMOOTHING,
    VECTOR_SQUARES,
    WEIGHT,
    WEIGHT_SQUARES,
    factorise,
)
from streamclf.models.linear import pick_rate
from streamclf.models.merging import AdaGrad, with_snapshot
from streamclf.models.online import (
    Member,
    new_table,
    positive_share,
    restore_table,
    slot_shift,
)
from streamclf.models.settings import LinearParameters, StreamParameters
from streamclf.simd import LANES, whole_lanes

MAX_PAIRED_FIELDS = 32
FEWER_BITS = 2  # A slot is eight times the size of a logistic weight's.
START_SPREAD = 0.05
START_STRENGTH = 0.2
WEIGHT_RATE_SHARE = 0.6  # Of the best rate for weights alone; the vectors take up part of each effect.
# For merging, as multiples of their rates: a vector's step moves all its lanes, and few pairs are alike.
VECTOR_STIFFNESS, STRENGTH_STIFFNESS = 4.0, 0.25


@dataclass
class Factorisation(Member):
    table: np.ndarray  # float32 (slots, LANES + padded rank)
    paired: np.ndarray  # int64; the fields with vectors
    unweighted: np.ndarray  # int64; the fields that it leaves out
    strengths: np.ndarray  # float32 (2, paired, paired); the strengths, and below the diagonal their squares
    starts: np.ndarray  # float32 (STARTS, padded rank); zero past the rank, where the vectors stay zero
    settings: np.ndarray  # float32; as `kernels` names them

    @staticmethod
    def start(parameters: StreamParameters, sample: Block) -> "Factorisation":
        share = positive_share(sample)
        fields = sample.tokens.shape[1]
        plain = fields - sample.crosses
        paired = np.array(strongest_fields(sample, plain, MAX_PAIRED_FIELDS), np.int64)
        # A logistic member has weights for the crosses already, and the blend gains from members that differ.
        unweighted = np.arange(plain if "linear" in parameters.member_names() else fields, fields)
        count = len(paired) + min(sample.item_columns, MAX_PAIRED_FIELDS)
        strengths = np.zeros((2, count, count), np.float32)
        strengths[0] = (1 - np.eye(count)) * START_STRENGTH
        starts = np.zeros((STARTS, whole_lanes(parameters.fm.rank)), np.float32)
        starts[:, : parameters.fm.rank] = np.random.default_rng(0).normal(
            0, START_SPREAD, (STARTS, parameters.fm.rank)
        )
        rate = WEIGHT_RATE_SHARE * pick_rate(LinearParameters(), None, sample)
        settings = [rate, parameters.fm.vector_rate, 4 * share * (1 - share), np.log(share / (1 - share)), 0]
        table = new_table(parameters.bits, LANES + starts.shape[1], FEWER_BITS)
        return Factorisation(table, paired, unweighted, strengths, starts, np.array(settings, np.float32))

    @property
    def _count(self) -> int:
        """The paired fields, and then the text and list columns, each as the sum of its items' vectors."""
        return self.strengths.shape[1]

    def learn(self, block: Block) -> np.ndarray:
        padded = self._padded_strengths()
        strengths, squares = padded[:, :, : self._count]
        squares += self.strengths[1].T
        np.fill_diagonal(squares, np.inf)  # So a field's strength with itself takes no step.
        logits = self._run(block, block.y, padded)
        self.strengths[:] = strengths, np.tril(squares, -1)
        return logits

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0], self._padded_strengths())

    def _padded_strengths(self) -> np.ndarray:
        count = self._count
        padded = np.zeros((2, count, whole_lanes(count)), np.float32)
        padded[:, :, :count] = self.strengths
        return padded

    def _run(self, block: Block, y: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        logits = np.empty(len(block), np.float32)
        unpaired = np.ones(block.tokens.shape[1], bool)
        unpaired[self.paired] = unpaired[self.unweighted] = False
        fields = np.concatenate([self.paired, np.flatnonzero(unpaired)])
        factorise(
            self.table, slot_shift(self.table), fields, strengths, self.starts, self.settings,
            block.tokens, block.item_arrays, self._count - len(self.paired), y, block.weight, logits,
        )  # fmt: skip
        return logits

    def add_to_intercept(self, logit: float) -> None:
        self.settings[INTERCEPT] += logit

    def steady(self, tokens: np.ndarray, squares: float) -> None:
        for column in (WEIGHT_SQUARES, VECTOR_SQUARES):
            self.table[tokens >> slot_shift(self.table), column] = squares

    def age(self, keep: float) -> None:
        if keep < 1:
            self.table[:, [WEIGHT_SQUARES, VECTOR_SQUARES]] *= np.float32(keep)
            self.strengths[1] *= np.float32(keep)

    def merge(self, shards: Sequence[tuple[np.ndarray, "Factorisation"]]) -> None:
        rate, vector_rate, smoothing = self.settings[[RATE, VECTOR_RATE, SMOOTHING]]
        weights = AdaGrad(WEIGHT, WEIGHT + 1, WEIGHT_SQUARES, smoothing, rate)
        vectors = AdaGrad(
            LANES,
            self.table.shape[1],
            VECTOR_SQUARES,
            smoothing * VECTOR_SMOOTHING,
            vector_rate * VECTOR_STIFFNESS,
        )
        for slots, before, shard in with_snapshot(self, shards):
            # Every shard gives a new vector the same start, which is no part of its move.
            fresh = np.flatnonzero(before[:, VECTOR_SQUARES] == 0)
            before[fresh, LANES:] = self.starts.take(slots[fresh] % STARTS, 0)
            weights.merge(self.table, slots, before, shard.table)
            vectors.merge(self.table, slots, before, shard.table)
        self._merge_strengths([shard.strengths for _, shard in shards])

    def _merge_strengths(self, shards: list[np.ndarray]) -> None:
        rule = AdaGrad(0, 1, 1, STRENGTH_SMOOTHING, STRENGTH_RATE * STRENGTH_STIFFNESS)
        field, other = np.tril_indices(self._count, -1)
        merged, before, *learned = (own[:, field, other].T.copy() for own in [self.strengths] * 2 + shards)
        for after in learned:
            rule.merge(merged, np.arange(len(merged), dtype=np.uint32), before, after)
        self.strengths[:, field, other], self.strengths[0, other, field] = merged.T, merged[:, 0]

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Factorisation":
        paired = modelfile.take(arrays, "paired", np.int64, (None,))
        unweighted = modelfile.take(arrays, "unweighted", np.int64, (None,))
        named = np.concatenate([paired, unweighted])
        starts = modelfile.take(arrays, "starts", np.float32, (STARTS, None))
        if (
            starts.shape[1] % LANES
            or len(paired) > features.token_fields
            or np.any((named < 0) | (named >= features.token_fields))
        ):
            raise modelfile.damaged("the factorisation machine does not fit the columns")
        count = len(paired) + min(len(features.items.names), MAX_PAIRED_FIELDS)
        return Factorisation(
            restore_table(arrays, LANES + starts.shape[1]),
            paired,
            unweighted,
            modelfile.take(arrays, "strengths", np.float32, (2, count, count)),
            starts,
            modelfile.take(arrays, "settings", np.float32, (5,)),
        )
