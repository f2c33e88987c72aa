"""A multi-layer perceptron on a chunk's binned inputs, trained for as many epochs as pay on watched rows.

Each input is embedded by a table: a number as its standard score, a few ramps between its quantiles, and a
flag where it is missing. Adam's weights are averaged as it goes, and the average predicts.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamclf import modelfile
from streamclf.jit import vector_kernel
from streamclf.simd import LANES, load, store

BATCH = 256
RAMPS, MOST_TERMS = 8, 400
DECAY, SQUARE_DECAY = 0.9, 0.99
TILE_ROWS = 1024
UNITS_TOGETHER = 4 * LANES


@dataclass(frozen=True)
class Perceptron:
    sources: np.ndarray  # int64 (terms,); the input behind each term
    embedding: np.ndarray  # float32 (terms, 256); the term for each bin
    units: np.ndarray  # int64; the terms, each hidden layer, and the outputs
    weights: np.ndarray  # float32; for each layer, (inputs + 1, outputs) with the biases last

    @staticmethod
    def start(
        sources: np.ndarray, embedding: np.ndarray, hidden: tuple[int, ...], base: np.ndarray, seed: int
    ) -> "Perceptron":
        """`base` holds each output's logit for a constant prediction."""
        units, random = np.array([len(sources), *hidden, len(base)]), np.random.default_rng(seed)
        network = Perceptron(sources, embedding, units, np.zeros((units[:-1] + 1) @ units[1:], np.float32))
        for layer in network.layers(network.weights)[:-1]:
            layer[:] = random.normal(0, len(layer) ** -0.5, layer.shape)
        network.layers(network.weights)[-1][-1] = base
        return network

    def layers(self, flat: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([0, *((self.units[:-1] + 1) * self.units[1:])])
        return [
            flat[a:b].reshape(-1, units) for (a, b), units in zip(pairwise(ends), self.units[1:], strict=True)
        ]

    def embed(self, bins: np.ndarray, rows: np.ndarray) -> np.ndarray:
        terms = np.empty((len(rows), len(self.sources)), np.float32)
        _embed(bins, rows, self.sources, self.embedding, terms)
        return terms

    def predict(self, bins: np.ndarray) -> np.ndarray:
        """As `Trees.predict`. Not by BLAS, whose rounding of a row depends on how many there are."""
        logits, layers = np.empty((self.units[-1], len(bins)), np.float32), self.layers(self.weights)
        padded = [
            np.pad(own, [(0, 0), (0, -own.shape[1] % UNITS_TOGETHER)])
            if own.shape[1] % UNITS_TOGETHER
            else own
            for own in layers
        ]
        for start in range(0, len(bins), TILE_ROWS):
            x = self.embed(bins, np.arange(start, min(start + TILE_ROWS, len(bins))))
            for layer in padded:
                x, inputs = np.empty((len(x), layer.shape[1]), np.float32), x
                _dense(inputs, layer, layer is not padded[-1], x)
            logits[:, start : start + TILE_ROWS] = x[:, : len(logits)].T
        return logits[0] if len(logits) == 1 else logits.T

    @staticmethod
    def restore(arrays: dict[str, np.ndarray], inputs: int, outputs: int) -> "Perceptron":
        sources, units = (modelfile.take(arrays, name, np.int64, (None,)) for name in ("sources", "units"))
        fits = len(units) > 1 and (units[0], units[-1]) == (len(sources), outputs)
        if not fits or np.any((units < 1) | (units > 1 << 20)) or np.any((sources < 0) | (sources >= inputs)):
            raise modelfile.damaged("a perceptron does not fit the columns")
        embedding = modelfile.take(arrays, "embedding", np.float32, (len(sources), 256))
        return Perceptron(
            sources,
            embedding,
            units,
            modelfile.take(arrays, "weights", np.float32, ((units[:-1] + 1) @ units[1:],)),
        )


def fit_embedding(
    bins: np.ndarray, inputs: np.ndarray, scores: dict[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """`sources` and `embedding` for these `inputs`. Numbers have the `scores` of their bins."""
    terms: list[tuple[int, np.ndarray]] = []
    ramps = min(RAMPS, (MOST_TERMS - len(inputs)) // max(len(scores), 1))
    for column in inputs.tolist():
        counts = np.bincount(bins[:: 1 + len(bins) // 50_000, column], minlength=256)
        own = [scores.get(column, np.arange(256.0))]
        if column in scores:
            present = np.append(0, counts[1:])
            rank = (np.cumsum(present) - present / 2) / max(present.sum(), 1)
            pieces = min(ramps, int(np.count_nonzero(present)) - 1)
            own += [np.clip(rank * pieces - piece, 0, 1) for piece in range(pieces if pieces > 1 else 0)]
            own.append(np.arange(256) == 0)
        for place, term in enumerate(own):
            centred = term - counts @ term / counts.sum()
            if spread := np.sqrt(counts @ centred**2 / counts.sum()):
                terms.append((column, centred if place else np.clip(centred / spread, -6, 6)))
    return np.array([own for own, _ in terms], np.int64), np.array(
        [own for _, own in terms], np.float32
    ).reshape(-1, 256)


class Adam:
    """Trains a copy of a perceptron, and keeps the running mean of its weights."""

    def __init__(self, network: Perceptron, rate: float, weight_decay: float) -> None:
        self.network, self.rate, self.weight_decay, self.steps = network, rate, weight_decay, 0
        # The weights, their gradient, Adam's two moments, and the mean.
        self.state = np.zeros((5, len(network.weights)), np.float32)
        self.state[[0, 4]] = network.weights

    def mean(self) -> Perceptron:
        return Perceptron(
            self.network.sources, self.network.embedding, self.network.units, self.state[4].copy()
        )

    def learn(self, bins: np.ndarray, y: np.ndarray, weight: np.ndarray, rows: np.ndarray) -> None:
        layers, gradients = map(self.network.layers, self.state[:2])
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            values = [self.network.embed(bins, batch)]
            for layer in layers:
                values.append(values[-1] @ layer[:-1])
                _activate(values[-1], layer[-1], layer is not layers[-1])
            error = values.pop()
            _to_errors(error, y, weight, batch)
            for layer, gradient, inputs in zip(layers[::-1], gradients[::-1], values[::-1], strict=True):
                np.matmul(inputs.T, error, out=gradient[:-1])
                np.sum(error, axis=0, out=gradient[-1])
                if layer is not layers[0]:
                    error = error @ layer[:-1].T
                    _gate(error, inputs)
            self.steps += 1
            step = self.rate * np.sqrt(1 - SQUARE_DECAY**self.steps) / (1 - DECAY**self.steps)
            _step(
                self.state,
                np.float32(step),
                np.float32(1 - self.rate * self.weight_decay),
                np.float32(min(1, 8 / self.steps)),
            )


@vector_kernel
def _embed(
    bins: np.ndarray, rows: np.ndarray, sources: np.ndarray, embedding: np.ndarray, terms: np.ndarray
) -> None:
    for k in range(len(rows)):
        own = bins[rows[k]]
        for term in range(len(sources)):
            terms[k, term] = embedding[term, own[np.uint64(sources[term])]]


@vector_kernel
def _dense(x: np.ndarray, layer: np.ndarray, rectified: bool, out: np.ndarray) -> None:
    """Two rows at a time. The last of an odd number is done twice."""
    inputs, units = len(layer) - 1, layer.shape[1]
    for first in range(0, units, UNITS_TOGETHER):
        for row in range(0, len(x), 2):
            other, at = min(row + 1, len(x) - 1), inputs * units + first
            a0 = b0 = load(layer, at)
            a1 = b1 = load(layer, at + LANES)
            a2 = b2 = load(layer, at + 2 * LANES)
            a3 = b3 = load(layer, at + 3 * LANES)
            for k in range(inputs):
                at, a, b = k * units + first, x[row, k], x[np.uint64(other), k]
                w0, w1, w2, w3 = (
                    load(layer, at),
                    load(layer, at + LANES),
                    load(layer, at + 2 * LANES),
                    load(layer, at + 3 * LANES),
                )
                a0, a1, a2, a3 = a0 + w0 * a, a1 + w1 * a, a2 + w2 * a, a3 + w3 * a
                b0, b1, b2, b3 = b0 + w0 * b, b1 + w1 * b, b2 + w2 * b, b3 + w3 * b
            for k, (a_lanes, b_lanes) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                store(out, row * units + first + k * LANES, a_lanes)
                store(out, other * units + first + k * LANES, b_lanes)
    flat = out.ravel()
    for k in range(len(flat) if rectified else 0):
        flat[k] = max(flat[k], np.float32(0))


@vector_kernel
def _activate(values: np.ndarray, biases: np.ndarray, rectified: bool) -> None:
    floor = np.float32(0 if rectified else -np.inf)
    for row in range(len(values)):
        for unit in range(len(biases)):
            values[row, unit] = max(values[row, unit] + biases[unit], floor)


@vector_kernel
def _gate(errors: np.ndarray, values: np.ndarray) -> None:
    flat, own = errors.ravel(), values.ravel()
    for k in range(len(flat)):
        flat[k] = flat[k] if own[k] > 0 else 0


@vector_kernel
def _to_errors(logits: np.ndarray, y: np.ndarray, weight: np.ndarray, rows: np.ndarray) -> None:
    """Replace each logit by the gradient of the batch's mean loss."""
    binary = logits.shape[1] == 1
    for k in range(len(rows)):
        own = logits[k]
        top = max(own.max(), np.float32(0)) if binary else own.max()
        total = np.exp(-top) if binary else np.float32(0)
        for output in range(len(own)):
            own[output] = np.exp(max(own[output] - top, np.float32(-20)))  # Denormal numbers are slow.
            total += own[output]
        for output in range(len(own)):
            own[output] = (own[output] / total - (y[rows[k]] == output + binary)) * weight[rows[k]] / BATCH


@vector_kernel
def _step(state: np.ndarray, rate: np.float32, kept: np.float32, share: np.float32) -> None:
    weights, gradient, moment, square, mean = state[0], state[1], state[2], state[3], state[4]
    tiny = np.float32(1e-12)  # It keeps a dead unit's moments from becoming denormal.
    for k in range(len(weights)):
        own = gradient[k] + tiny
        moment[k] += (own - moment[k]) * np.float32(1 - DECAY)
        square[k] += (own * own - square[k]) * np.float32(1 - SQUARE_DECAY)
        weights[k] = weights[k] * kept - rate * moment[k] / (np.sqrt(square[k]) + np.float32(1e-8))
        mean[k] += (weights[k] - mean[k]) * share
