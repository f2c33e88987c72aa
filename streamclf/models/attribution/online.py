"""What each term of a block adds to an online member's logits, beyond what it adds on the reference rows.

The terms are the block's tokens, then each part of its items, then its standard scores, whose mean is 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from streamclf.features.block import NO_TOKEN, Block
from streamclf.jit import kernel
from streamclf.models.attribution.crosses import MainEffects
from streamclf.models.attribution.rescale import Curve, multipliers, relu
from streamclf.models.fm.kernels import WEIGHT
from streamclf.models.fm.learner import Factorisation
from streamclf.models.ftrl import L1, L2, RATE, SMOOTHING
from streamclf.models.linear import Linear
from streamclf.models.logits import sigmoid, softmax
from streamclf.models.network.kernels import ACTIVATIONS
from streamclf.models.network.learner import Network
from streamclf.models.online import Member, slot_shift
from streamclf.models.packing import PackedTable
from streamclf.models.softmax import Softmax
from streamclf.simd import LANES, whole_lanes

_CURVES: dict[str, Curve] = {"relu": relu, "tanh": np.tanh, "logistic": sigmoid, "identity": np.positive}


class MemberParts(ABC):
    def __init__(self, crosses: np.ndarray, reference: Block) -> None:
        self.means = _looked_up(self.weights, reference).mean(axis=1, keepdims=True)
        self.main_effects = MainEffects(self.weights, crosses, reference)

    @abstractmethod
    def weights(self, tokens: np.ndarray) -> np.ndarray:
        """(tokens, width): what the member's table holds for each."""

    @abstractmethod
    def parts(self, block: Block, logits: np.ndarray) -> np.ndarray:
        """float32 (rows, outputs, terms). `logits` are the member's."""

    def centred(self, block: Block) -> np.ndarray:
        """(terms, rows, width): the weights less their means, with the crosses' main effects moved out."""
        own = _looked_up(self.weights, block) - self.means
        self.main_effects.move(block, own)
        return own


class LinearParts(MemberParts):
    def __init__(self, member: Linear, crosses: np.ndarray, reference: Block) -> None:
        self.member, self.slopes = member, member.dense_weights()[1:].astype(np.float32)
        super().__init__(crosses, reference)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        return (self.member.token_weights(tokens) * (tokens != NO_TOKEN))[:, None]

    def parts(self, block: Block, logits: np.ndarray) -> np.ndarray:
        own = self.centred(block)
        return np.hstack([own[:, :, 0].T, block.scores * self.slopes], dtype=np.float32)[:, None]


class SoftmaxParts(MemberParts):
    def __init__(self, member: Softmax, crosses: np.ndarray, reference: Block) -> None:
        self.member = member
        self.slopes = self._weights(member.dense[1:]).T
        super().__init__(crosses, reference)

    def _weights(self, slots: np.ndarray) -> np.ndarray:
        z, root = (half[:, : len(self.member.intercepts)] for half in np.hsplit(slots, 2))
        rate, smoothing, l1, l2 = self.member.settings[[RATE, SMOOTHING, L1, L2]]
        return (np.clip(z, -l1, l1) - z) / ((root + smoothing) / rate + l2)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        return self._weights(_slots(self.member, tokens)) * (tokens != NO_TOKEN)[:, None]

    def parts(self, block: Block, logits: np.ndarray) -> np.ndarray:
        own = self.centred(block).transpose(1, 2, 0)
        parts = np.concatenate([own, block.scores[:, None] * self.slopes], axis=2)
        # Its logits are log probabilities. The normaliser's slope is taken midway from the classes' shares.
        midway = ((softmax(logits) + np.exp(self.member.intercepts)) / 2).astype(np.float32)
        return parts - midway[:, None] @ parts


class FactorisationParts(MemberParts):
    """A pair is shared by its Shapley values, so a field whose vector never varies gets none of it."""

    def __init__(self, member: Factorisation, crosses: np.ndarray, reference: Block) -> None:
        self.member, pooled = member, member.strengths.shape[1] - len(member.paired)
        self.paired = np.append(member.paired, np.arange(pooled) + reference.tokens.shape[1])
        self.mean_vectors = self._vectors(reference).mean(axis=1, keepdims=True)
        super().__init__(crosses[: 0 if len(member.unweighted) else None], reference)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        return _slots(self.member, tokens, slice(WEIGHT, WEIGHT + 1))

    def _vectors(self, block: Block) -> np.ndarray:
        slots = _looked_up(partial(_slots, self.member), block, self.member.paired)
        return np.ascontiguousarray(slots[: len(self.paired), :, LANES:])

    def parts(self, block: Block, logits: np.ndarray) -> np.ndarray:
        vectors, parts = self._vectors(block), self.centred(block)[:, :, 0]
        parts[self.member.unweighted] = 0
        contexts = np.tensordot(self.member.strengths[0] / 2, vectors + self.mean_vectors, 1)
        parts[self.paired] += np.einsum("frk,frk->fr", vectors - self.mean_vectors, contexts)
        return np.hstack([parts.T, np.zeros_like(block.scores)])[:, None]


class NetworkParts(MemberParts):
    def __init__(self, member: Network, crosses: np.ndarray, reference: Block) -> None:
        activation, units = member.shape[0], np.append(member.shape[2:], 1)
        sizes = whole_lanes(units)
        matrices = np.split(member.layers[0], np.cumsum((sizes[:-1] + 1) * sizes[1:])[:-1])
        self.member, self.curve = member, _CURVES[ACTIVATIONS[activation]]
        self.first, *self.later = (
            own.reshape(-1, whole_lanes(outputs))[[*range(inputs), -1], :outputs]
            for own, (inputs, outputs) in zip(matrices, pairwise(units), strict=True)
        )
        super().__init__(crosses, reference)

    def weights(self, tokens: np.ndarray) -> np.ndarray:
        return _slots(self.member, tokens, slice(self.first.shape[1]))

    def parts(self, block: Block, logits: np.ndarray) -> np.ndarray:
        own, reference = self.centred(block), self.means.sum(axis=0) + self.first[-1]
        first = reference + own.sum(axis=0) + block.scores @ self.first[:-1]
        slopes = multipliers(first, reference, self.later, self.curve, np.ones((len(block), 1), np.float32))
        parts = np.einsum("fru,ru->rf", own, slopes), block.scores * (slopes @ self.first[:-1].T)
        return np.hstack(parts)[:, None]


def member_parts(member: Member, crosses: np.ndarray, reference: Block) -> MemberParts:
    match member:
        case Linear():
            return LinearParts(member, crosses, reference)
        case Softmax():
            return SoftmaxParts(member, crosses, reference)
        case Factorisation():
            return FactorisationParts(member, crosses, reference)
    assert isinstance(member, Network)
    return NetworkParts(member, crosses, reference)


def _looked_up(
    weights: Callable[[np.ndarray], np.ndarray], block: Block, fields: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """(fields and parts of items, rows, width). A part has the sum of its items' weights."""
    tokens = block.tokens[:, fields].T
    found = weights(tokens.ravel())
    found = found.reshape(*tokens.shape, found.shape[1])
    if block.items is None:
        return found
    sums = np.zeros((block.item_parts, *found.shape[1:]), np.float32)
    _add_items(block.items.arrays, np.ascontiguousarray(weights(block.items.tokens)), sums)
    return np.concatenate([found, sums])


def _slots(member: Member, tokens: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
    table, slots = member.table, tokens >> slot_shift(member.table)
    return (table[slots] if isinstance(table, PackedTable) else table.take(slots, axis=0))[:, columns]


@kernel
def _add_items(items: tuple[np.ndarray, ...], weights: np.ndarray, sums: np.ndarray) -> None:
    offsets, _, values, parts = items
    for row in range(len(offsets) - 1):
        for item in range(offsets[row], offsets[row + 1]):
            for k in range(weights.shape[1]):
                sums[parts[item], row, k] += weights[item, k] * values[item]
