"""The online learners for many classes: logistic regression under the softmax loss, and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamclf import modelfile
from streamclf.features.block import NO_TOKEN, Block, FeatureMap
from streamclf.jit import borrowed, float_bits, inlined, prefetch, vector_kernel
from streamclf.models.ftrl import L1, L1_GROWTH, L2, L2_GROWTH, RATE, SMOOTHING
from streamclf.models.linear import best_rate
from streamclf.models.merging import add_moves
from streamclf.models.online import Member, new_table, restore_table, slot_shift
from streamclf.models.settings import LinearParameters, StreamParameters
from streamclf.models.statistics import Statistics
from streamclf.simd import LANES, clip, load, splat, sqrt, store, whole_lanes

ROWS_AHEAD, ITEMS_AHEAD = 4, 16
PRIOR_ROWS = 1.0  # A token's rates are shrunk towards the overall ones by so many rows.
TRIAL_CELLS = 1 << 22  # Of the table on which rates are tried.


def class_shares(sample: Block, classes: int) -> np.ndarray:
    """Kept off 0."""
    weights = np.bincount(sample.y.astype(np.intp), sample.weight, classes) + 0.5
    return weights / weights.sum()


@dataclass
class Softmax(Member):
    """FTRL-Proximal, as in `Linear`, with a lane for each class. Its logits are (rows, classes)."""

    table: np.ndarray  # float32 (2^bits, 2 * padded classes); every class's z, then every class's root
    dense: np.ndarray  # float32 (1 + numbers, 2 * padded classes)
    settings: np.ndarray  # float32; as `ftrl` names them
    intercepts: np.ndarray  # float32 (classes,); the logarithms of the classes' shares

    @staticmethod
    def start(parameters: StreamParameters, sample: Block, classes: int, weight: float) -> "Softmax":
        """`weight` is that of a whole pass, over which any penalty is spread."""
        own, width = parameters.linear, 2 * whole_lanes(classes)
        bits = min(parameters.bits or 32, (TRIAL_CELLS // width).bit_length())
        rate = own.rate or best_rate(lambda rate: Softmax._at_rate(rate, own, bits, sample, classes), sample)
        learner = Softmax._at_rate(rate, own, parameters.bits, sample, classes)
        if own.C or own.penalty:
            learner.settings[L1_GROWTH if own.penalty == "l1" else L2_GROWTH] = 1 / ((own.C or 1) * weight)
        return learner

    @staticmethod
    def _at_rate(
        rate: float, own: LinearParameters, bits: int | None, sample: Block, classes: int
    ) -> "Softmax":
        width, settings = 2 * whole_lanes(classes), np.zeros(7, np.float32)
        settings[[RATE, SMOOTHING, L1, L2]] = rate, classes**-0.5, own.l1, own.l2
        dense = np.zeros((1 + sample.scores.shape[1], width), np.float32)
        return Softmax(
            new_table(bits, width), dense, settings, np.log(class_shares(sample, classes), dtype=np.float32)
        )

    @property
    def rate(self) -> float:
        return float(self.settings[RATE])

    def learn(self, block: Block) -> np.ndarray:
        return self._run(block, block.y)

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0])

    def _run(self, block: Block, y: np.ndarray) -> np.ndarray:
        logits = np.empty((len(block), len(self.intercepts)), np.float32)
        _softmax(
            self.table, slot_shift(self.table), self.dense, self.settings, self.intercepts,
            block.tokens, block.scores, block.item_arrays, y, block.weight, logits,
        )  # fmt: skip
        return logits

    def add_to_intercept(self, logit: float) -> None:
        """The same for every class changes no probability."""

    def age(self, keep: float) -> None:
        if keep < 1:
            self.table *= np.float32(keep**0.5)
            self.dense *= np.float32(keep**0.5)

    def merge(self, shards: Sequence[tuple[np.ndarray, "Softmax"]]) -> None:
        """Take the mean of the shards, and for a slot, of those that touched it."""
        counts = np.zeros(len(self.table), np.float32)
        for slots, shard in shards:
            counts[slots] += 1
            add_moves(self.table, slots, self.table.take(slots, 0), shard.table, 1 / counts[slots])
        self.dense[:] = np.mean([shard.dense for _, shard in shards], axis=0)
        self.settings += sum(shard.settings - self.settings for _, shard in shards)

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap, classes: int) -> "Softmax":
        width = 2 * whole_lanes(classes)
        return Softmax(
            restore_table(arrays, width),
            modelfile.take(arrays, "dense", np.float32, (1 + features.numbers, width)),
            modelfile.take(arrays, "settings", np.float32, (7,)),
            modelfile.take(arrays, "intercepts", np.float32, (classes,)),
        )


class ClassStatistics(Statistics):
    """A slot holds the weight of each class, padded to an even number. `prior` has an entry for each."""

    @staticmethod
    def of_classes(parameters: StreamParameters, sample: Block, classes: int) -> "ClassStatistics":
        prior = (PRIOR_ROWS * class_shares(sample, classes)).astype(np.float32)
        return ClassStatistics(new_table(parameters.bits, classes + classes % 2), prior, np.zeros(1))

    @staticmethod
    def restore_classes(arrays: dict[str, np.ndarray], classes: int) -> "ClassStatistics":
        prior, total = (
            modelfile.take(arrays, "prior", np.float32, (classes,)),
            modelfile.take(arrays, "total", np.float64, (1,)),
        )
        return ClassStatistics(restore_table(arrays, classes + classes % 2), prior, total)

    def _run(self, block: Block, y: np.ndarray, binned: bool = True) -> np.ndarray:
        """uint8 (rows, fields * (classes + 1)): each field's rate of each class, then each field's share."""
        bins = np.empty((len(block) * binned, block.tokens.shape[1] * (len(self.prior) + 1)), np.uint8)
        _count(
            self.table, slot_shift(self.table), self.prior, self.total, block.tokens, y, block.weight, bins
        )
        return bins


@inlined
def _add_term(
    source: np.ndarray,
    at: int,
    x: np.float32,
    penalties: tuple[np.float32, np.float32],
    settings: np.ndarray,
    sums: np.ndarray,
) -> None:
    padded, (l1, l2) = len(sums), penalties
    for k in range(0, padded, LANES):
        z, root = load(source, at + k), load(source, at + padded + k)
        weights = (clip(z, splat(-l1), splat(l1)) - z) / (
            (root + settings[SMOOTHING]) * (1 / settings[RATE]) + l2
        )
        store(sums, k, load(sums, k) + weights * x)


@inlined
def _step_term(
    source: np.ndarray,
    at: int,
    x: np.float32,
    penalties: tuple[np.float32, np.float32],
    settings: np.ndarray,
    errors: np.ndarray,
) -> None:
    padded, (l1, l2), per_rate = len(errors), penalties, 1 / settings[RATE]
    for k in range(0, padded, LANES):
        z, root, gradient = load(source, at + k), load(source, at + padded + k), load(errors, k) * x
        weights = (clip(z, splat(-l1), splat(l1)) - z) / ((root + settings[SMOOTHING]) * per_rate + l2)
        grown = sqrt(root * root + gradient * gradient)
        store(source, at + k, z + gradient - (grown - root) * weights * per_rate)
        store(source, at + padded + k, grown)


@vector_kernel
def _softmax(
    table: np.ndarray,
    shift: np.uint32,
    dense: np.ndarray,
    settings: np.ndarray,
    intercepts: np.ndarray,
    tokens: np.ndarray,
    scores: np.ndarray,
    items: tuple[np.ndarray, ...] | None,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Give each row's log probabilities, then learn from it unless `y` is empty."""
    table, dense, settings = borrowed(table), borrowed(dense), borrowed(settings)
    width, classes, one, none = table.shape[1], len(intercepts), np.float32(1), (np.float32(0), np.float32(0))
    room, learned = np.zeros((2, width // 2), np.float32), 0.0
    sums, errors, penalties = borrowed(room[0]), borrowed(room[1]), (settings[L1], settings[L2])
    for row in range(len(tokens)):
        for k in range(classes):
            sums[k] = intercepts[k]
        _add_term(dense, 0, one, none, settings, sums)
        for k in range(scores.shape[1]):
            _add_term(dense, (1 + k) * width, scores[row, k], penalties, settings, sums)
        for k in range(tokens.shape[1]):
            prefetch(table, (tokens[min(row + ROWS_AHEAD, len(tokens) - 1), k] >> shift) * width)
            _add_term(
                table,
                (tokens[row, k] >> shift) * width,
                np.float32(tokens[row, k] != NO_TOKEN),
                penalties,
                settings,
                sums,
            )
        if items is not None:
            offsets, item_tokens, values, _ = items
            for item in range(offsets[row], offsets[row + 1]):
                prefetch(table, (item_tokens[min(item + ITEMS_AHEAD, len(values) - 1)] >> shift) * width)
                at = (item_tokens[item] >> shift) * width
                _add_term(table, at, values[item], penalties, settings, sums)
        top, total = sums[0], np.float32(0)
        for k in range(classes):
            top = max(top, sums[k])
        for k in range(classes):
            errors[k] = np.exp(max(sums[k] - top, np.float32(-15)))  # Denormal numbers are slow.
            total += errors[k]
        top += np.log(total)
        for k in range(classes):
            logits[row, k] = sums[k] - top
        if len(y) == 0:
            continue
        for k in range(classes):
            errors[k] = (errors[k] / total - np.float32(y[row] == k)) * weight[row]
        _step_term(dense, 0, one, none, settings, errors)
        for k in range(scores.shape[1]):
            _step_term(dense, (1 + k) * width, scores[row, k], penalties, settings, errors)
        for k in range(tokens.shape[1]):
            _step_term(
                table,
                (tokens[row, k] >> shift) * width,
                np.float32(tokens[row, k] != NO_TOKEN),
                penalties,
                settings,
                errors,
            )
        if items is not None:
            for item in range(offsets[row], offsets[row + 1]):
                at = (item_tokens[item] >> shift) * width
                _step_term(table, at, values[item], penalties, settings, errors)
        learned += weight[row]
        penalties = (
            np.float32(settings[L1] + learned * settings[L1_GROWTH]),
            np.float32(settings[L2] + learned * settings[L2_GROWTH]),
        )
    if len(y):
        settings[L1], settings[L2] = penalties
    room[:] = 0  # This keeps it alive for as long as it is borrowed.


@vector_kernel
def _count(
    table: np.ndarray,
    shift: np.uint32,
    prior: np.ndarray,
    total: np.ndarray,
    tokens: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    bins: np.ndarray,
) -> None:
    """As in `Statistics`, with each class's odds against the rest."""
    fields, classes, all_prior = tokens.shape[1], len(prior), prior.sum()
    prior_odds = np.array([float_bits(own) - float_bits(all_prior - own) for own in prior], np.int32)
    for row in range(len(tokens)):
        everything = float_bits(total[0] + 1)
        for field in range(fields):
            prefetch(table, (tokens[min(row + ROWS_AHEAD, len(tokens) - 1), field] >> shift) * table.shape[1])
        for field in range(fields if len(bins) else 0):
            slot, seen = tokens[row, field] >> shift, np.float32(0)
            for k in range(classes):
                seen += table[slot, k]
            for k in range(classes):
                own = table[slot, k] + prior[k]
                odds = float_bits(own) - float_bits(seen + all_prior - own) - prior_odds[k]
                bins[row, np.uint64(field * classes + k)] = min(max(128 + (odds >> 20), 0), 255)
            bins[row, np.uint64(fields * classes + field)] = min(
                max(100 + ((float_bits(seen) - everything) >> 21), 0), 100
            )
        if len(y):
            for field in range(fields):
                table[tokens[row, field] >> shift, np.uint64(y[row])] += weight[row]
            total[0] += weight[row]
