"""Find the crosses that best explain what a logistic model leaves unexplained in a sample.

A candidate is scored as it would be used: each of its values gets a running Newton step on the residual,
and the score is the loss which that saves on rows not yet seen. A cross that only memorises gains nothing.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from heapq import nlargest
from itertools import combinations

import numpy as np

from streamclf.features.block import CROSS_WIDTH, Block
from streamclf.jit import kernel
from streamclf.models.logits import sigmoid
from streamclf.models.online import positive_share

Cross = tuple[int, ...]

SHRINKAGE = 6.0  # One over the prior variance of a value's effect on the logit.
FEW = 8
MAX_FIELDS = 32  # Of a wider table, only the fields that matter most alone are crossed.
LEAST_GAIN = 2.0  # In nats over the whole sample; noise rarely reaches it.


def find_crosses(
    sample: Block, logits: np.ndarray, count: int, lag: int = 0, threads: int = 1
) -> list[Cross]:
    """Choose up to `count` crosses, best first. The choice does not depend on the `threads`.

    Each of `logits` was given before its row was learned. A row's label is known `lag` rows later, so a cross
    that only follows a passing burst gains nothing.
    """
    trial = _Trial(sample, logits, lag)
    fields = strongest_fields(sample, sample.tokens.shape[1] - sample.crosses, MAX_FIELDS)
    gains: dict[Cross, float] = {}
    chosen: list[Cross] = []
    candidates: list[Cross] = list(combinations(fields, 2))
    # What is scored next follows from the last score, so the work cannot be laid out as a graph.
    with ThreadPoolExecutor(threads) as pool:

        def score(crosses: list[Cross]) -> dict[Cross, float]:
            return dict(zip(crosses, (pool.map if threads > 1 else map)(trial.gain, crosses), strict=True))

        while len(chosen) < count:
            fresh = score(candidates)
            gains |= fresh
            best = _leader(gains, fresh, score, threads)
            if best is None or gains.pop(best) < LEAST_GAIN:
                break
            chosen.append(best)
            # With room for many crosses, each takes only part of what it explains: overlapping ones help.
            trial.accept(best, min(1, FEW / count))
            wider = {tuple(sorted({*best, field})) for field in fields if len(best) < CROSS_WIDTH}
            candidates = sorted(wider.difference(chosen, gains))
    return chosen


def _leader(
    gains: dict[Cross, float],
    fresh: dict[Cross, float],
    score: Callable[[list[Cross]], dict[Cross, float]],
    threads: int,
) -> Cross | None:
    """Update the leader's gain until it keeps the lead. A choice seldom raises another candidate's gain.

    Spare threads score the runners-up, but such a score counts only once its cross leads.
    """
    while gains:
        best = max(gains, key=gains.__getitem__)
        if best not in fresh:
            fresh |= score([c for c in nlargest(threads, gains, key=gains.__getitem__) if c not in fresh])
        if gains[best] is fresh[best]:  # Not `==`, so that a NaN ends the search too.
            return best
        gains[best] = fresh[best]
    return None


def strongest_fields(sample: Block, fields: int, count: int) -> list[int]:
    """Up to `count` of the first `fields`: those that vary, and of too many, those that tell most alone."""
    varying = np.flatnonzero((sample.tokens[:, :fields] != sample.tokens[:1, :fields]).any(axis=0)).tolist()
    if len(varying) <= count:
        return varying
    share = positive_share(sample)
    alone = _Trial(sample, np.full(len(sample), np.log(share / (1 - share)), np.float32), 0)
    return sorted(sorted(varying, key=lambda field: -alone.gain((field,)))[:count])


class _Scratch(threading.local):
    def __init__(self, rows: int) -> None:
        self.table = np.empty((1 << (rows.bit_length() + 1), 2), np.float32)
        self.slots, self.steps = np.empty(rows, np.uint32), np.empty(rows, np.float32)


class _Trial:
    def __init__(self, sample: Block, logits: np.ndarray, lag: int) -> None:
        self.sample, self.logits, self.lag = sample, logits.copy(), lag
        self.tokens = np.ascontiguousarray(sample.tokens.T)
        self._scratch = _Scratch(len(sample))
        self._find_residuals()

    def _find_residuals(self) -> None:
        probability = sigmoid(self.logits)
        self.gradient = (self.sample.y - probability) * self.sample.weight
        self.hessian = probability * (1 - probability) * self.sample.weight

    def gain(self, cross: Cross) -> float:
        own, fields = self._scratch, np.array(cross)
        own.table.fill(0)
        return _gain(
            self.tokens, fields, self.lag, self.gradient, self.hessian, own.table, own.slots, own.steps
        )

    def accept(self, cross: Cross, taken: float) -> None:
        self.gain(cross)
        steps = self._scratch.steps
        scale = np.sum(steps * self.gradient) / np.sum(steps**2 * self.hessian)
        self.logits += taken * scale * steps
        self._find_residuals()


@kernel
def _gain(
    tokens: np.ndarray,
    cross: np.ndarray,
    lag: int,
    gradient: np.ndarray,
    hessian: np.ndarray,
    table: np.ndarray,
    slots: np.ndarray,
    steps: np.ndarray,
) -> float:
    """The second-order gain of the cross's running steps, at their best scale. `tokens` is (fields, rows)."""
    for row in range(len(slots)):
        slots[row] = 0
    for field in cross:
        own = tokens[field]
        for row in range(len(slots)):
            slots[row] = np.uint32(slots[row] * np.uint32(0x9E3779B1) + own[row])
    mask = np.uint32(len(table) - 1)
    agreement, size = 0.0, 1e-9
    for row in range(len(slots)):
        slot = slots[row] & mask
        step = table[slot, 0] / (table[slot, 1] + np.float32(SHRINKAGE))
        if row >= lag:
            known = np.uint64(row - lag)
            table[slots[known] & mask, 0] += gradient[known]
            table[slots[known] & mask, 1] += hessian[known]
        steps[row] = step
        agreement += step * gradient[row]
        size += step * step * hessian[row]
    return agreement * abs(agreement) / (2 * size)
