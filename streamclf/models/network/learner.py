"""A neural network on tokens and standard scores, trained on binary cross-entropy by Adam.

The first layer is a table: a token adds its slot's weights, as a one-hot column would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from streamclf import modelfile
from streamclf.features.block import Block, FeatureMap
from streamclf.models.merging import add_moves
from streamclf.models.network.kernels import ACTIVATIONS, DECAY, SQUARE_DECAY, run_network
from streamclf.models.online import Member, new_table, positive_share, restore_table, slot_shift
from streamclf.models.settings import MAX_BATCH, MAX_LAYERS, MAX_UNITS, StreamParameters
from streamclf.simd import LANES, whole_lanes

RATE, L2, STEPS = range(3)  # The settings.
FEWER_BITS = 4  # A slot is some fifty times the size of a logistic weight's.
BATCH, LEAST_BATCH = 128, 8
LEAST_STEPS = 800  # A small input gets smaller batches, so that one pass takes about this many steps.
START_BIAS = 0.1
STEADY_STEPS = 500  # After about this many steps the rate falls with their square root.


@dataclass
class Network(Member):
    table: np.ndarray  # float32 (slots, 3 * first layer's width); weights, then Adam's two moments
    layers: np.ndarray  # float32 (3, weights); every layer's weights, and their moments
    shape: np.ndarray  # int64; activation, batch size, scores, then the units of each hidden layer
    settings: np.ndarray  # float64; rate, L2 penalty, steps taken

    @staticmethod
    def start(parameters: StreamParameters, sample: Block) -> "Network":
        own = parameters.network
        units = [sample.scores.shape[1], *own.layers(), 1]
        random, matrices = np.random.default_rng(0), []
        for inputs, outputs in pairwise(units):
            matrices.append(np.zeros((whole_lanes(inputs) + 1, whole_lanes(outputs)), np.float32))
            limit = np.sqrt(6 / (inputs + outputs))
            matrices[-1][:inputs, :outputs] = random.uniform(-limit, limit, (inputs, outputs))
            # The table starts at zero, so that an unseen token adds nothing; the bias keeps units awake.
            matrices[-1][-1, :outputs] = START_BIAS
        share = positive_share(sample)
        matrices[-1][-1, 0] = np.log(share / (1 - share))
        weights = np.concatenate([matrix.ravel() for matrix in matrices])
        batch = own.batch_size or np.clip(np.count_nonzero(sample.weight) // LEAST_STEPS, LEAST_BATCH, BATCH)
        return Network(
            new_table(parameters.bits, 3 * matrices[0].shape[1], FEWER_BITS),
            np.stack([weights, 0 * weights, 0 * weights]),
            np.array([ACTIVATIONS.index(own.activation), batch, *units[:-1]], np.int64),
            np.array([own.adam_rate, own.alpha, 0.0]),
        )

    def learn(self, block: Block) -> np.ndarray:
        rate, taken = self.settings[[RATE, STEPS]]
        t = taken + np.arange(1, 1 + ceil(np.count_nonzero(block.weight) / self.shape[1]))
        self.settings[STEPS] += len(t)
        steps = rate * np.sqrt(1 - SQUARE_DECAY**t) / (1 - DECAY**t) / np.sqrt(1 + t / STEADY_STEPS)
        return self._run(block, block.y, steps.astype(np.float32))

    def predict(self, block: Block) -> np.ndarray:
        return self._run(block, block.y[:0], block.y[:0])

    def _run(self, block: Block, y: np.ndarray, steps: np.ndarray) -> np.ndarray:
        activation, batch, *units = [*map(int, self.shape), 1]
        sizes = whole_lanes(np.array(units))
        alive = np.concatenate([np.arange(size) < real for size, real in zip(sizes, units, strict=True)])
        logits = np.empty(len(block), np.float32)
        run_network(
            self.table.reshape(-1), slot_shift(self.table), self.layers.reshape(-1), sizes,
            alive.astype(np.float32), activation, batch if len(y) else 0, steps,
            np.float32(self.settings[L2]), block.tokens, block.scores, block.item_arrays,
            y, block.weight, logits,
        )  # fmt: skip
        return logits

    def add_to_intercept(self, logit: float) -> None:
        self.layers[0, -LANES] += logit  # The last bias.

    def age(self, keep: float) -> None:
        self.settings[STEPS] *= keep  # The learning rate rises again.

    def merge(self, shards: Sequence[tuple[np.ndarray, "Network"]]) -> None:
        """Take the mean of the shards, and for a slot, of those that touched it."""
        counts = np.zeros(len(self.table), np.float32)
        for slots, shard in shards:
            counts[slots] += 1
            add_moves(self.table, slots, self.table.take(slots, 0), shard.table, 1 / counts[slots])
        self.layers[:] = np.mean([shard.layers for _, shard in shards], axis=0)
        self.settings[STEPS] = max(shard.settings[STEPS] for _, shard in shards)

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], features: FeatureMap) -> "Network":
        shape = modelfile.take(arrays, "shape", np.int64, (None,))
        if (
            not 4 <= len(shape) <= 3 + MAX_LAYERS
            or not 0 <= shape[0] < len(ACTIVATIONS)
            or shape[2] != features.numbers
            or not 0 < shape[1] <= MAX_BATCH
            or np.any((shape[3:] < 1) | (shape[3:] > MAX_UNITS))
        ):
            raise modelfile.damaged("the network's layers do not fit the columns")
        sizes = whole_lanes(np.append(shape[2:], 1))
        return Network(
            restore_table(arrays, 3 * sizes[1]),
            modelfile.take(arrays, "layers", np.float32, (3, (sizes[:-1] + 1) @ sizes[1:])),
            shape,
            modelfile.take(arrays, "settings", np.float64, (3,)),
        )
