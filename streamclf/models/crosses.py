"""Find the crosses that best explain what a logistic model leaves unexplained in a sample.

A candidate is scored as it would be used: each of its values gets a running Newton step on the residual,
and the score is the loss which that saves on rows not yet seen. A cross that only memorises gains nothing.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from heapq import nlargest
from itertools import combinations, product
from math import ceil

import numpy as np

from streamclf.features.block import CROSS_WIDTH, Block
from streamclf.features.itemmap import cross_items, runs_of, stored_cross
from streamclf.jit import kernel
from streamclf.models.logits import sigmoid
from streamclf.models.online import positive_share

Cross = tuple[int, ...]

SHRINKAGE = 6.0  # One over the prior variance of a value's effect on the logit.
FEW = 8
MAX_FIELDS = 32  # Of a wider table, only the fields that matter most alone are crossed.
MAX_LISTS, LIST_PARTNERS = 6, 12  # The longest text and list columns are crossed with so many fields.
LIST_SHARE = 0.25  # Of the crosses. One of a list adds as many terms to a row as the list has items.
LIST_ITEMS = 1 << 19  # A cross of a list is tried on no more of the sample than gives so many.
MOST_IN_ALL, LEAST_GAIN_OF_ALL = 64, 20.0  # Fields and nats, for the cross of all the fields.
LEAST_GAIN = 2.0  # In nats over the whole sample; noise rarely reaches it.


def find_crosses(
    sample: Block, logits: np.ndarray, count: int, lag: int = 0, threads: int = 1
) -> list[Cross]:
    """Choose up to `count` crosses, best first. The choice does not depend on the `threads`.

    Each of `logits` was given before its row was learned. A row's label is known `lag` rows later, so a cross
    that only follows a passing burst gains nothing. Text and lists are numbered after the plain fields.
    """
    trial = _Trial(sample, logits, lag)
    plain, list_crosses = trial.plain, ceil(LIST_SHARE * count)
    fields = strongest_fields(sample, plain, MAX_FIELDS)
    gains: dict[Cross, float] = {}
    chosen: list[Cross] = []
    candidates: list[Cross] = [*combinations(fields, 2), *_list_candidates(sample, plain)]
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
            widens = len(best) < CROSS_WIDTH and max(best) < plain
            wider = {tuple(sorted({*best, field})) for field in fields if widens}
            if sum(max(cross) >= plain for cross in chosen) == list_crosses:
                gains = {cross: gain for cross, gain in gains.items() if max(cross) < plain}
            candidates = sorted(wider.difference(chosen, gains))
    # Where records repeat, the label that a row's twin had may tell for it or against it.
    every = tuple(range(plain))
    if CROSS_WIDTH < plain <= MOST_IN_ALL and abs(trial.gain(every)) > LEAST_GAIN_OF_ALL:
        return [*chosen[: count - 1], every]
    return chosen


def _list_candidates(sample: Block, plain: int) -> list[Cross]:
    if sample.items is None:
        return []
    sizes = np.bincount(sample.items.columns, minlength=sample.item_columns)[: sample.item_columns]
    lists = sorted((plain + np.argsort(-sizes, kind="stable")[:MAX_LISTS]).tolist())
    return [*product(strongest_fields(sample, plain, LIST_PARTNERS), lists), *combinations(lists, 2)]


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
        self.plain = sample.tokens.shape[1] - sample.crosses
        self._scratch = _Scratch(len(sample))
        self._find_residuals()

    def _find_residuals(self) -> None:
        probability = sigmoid(self.logits)
        self.gradient = (self.sample.y - probability) * self.sample.weight
        self.hessian = probability * (1 - probability) * self.sample.weight

    def gain(self, cross: Cross) -> float:
        own, fields = self._scratch, np.array(cross)
        own.table.fill(0)
        if max(cross) >= self.plain:
            return self._list_gain(cross)
        return _gain(
            self.tokens, fields, self.lag, self.gradient, self.hessian, own.table, own.slots, own.steps
        )

    @cached_property
    def _runs(self) -> np.ndarray:
        assert self.sample.items
        return runs_of(self.sample.items, self.sample.item_columns)

    def _list_gain(self, cross: Cross) -> float:
        """Of a part of the sample if the lists are long, which only understates it."""
        items, own, stored = self.sample.items, self._scratch, stored_cross(cross, self.plain)
        assert items
        lengths = [self._runs[:, column - self.plain, 1] for column in cross if column >= self.plain]
        rows = max(int(np.searchsorted(np.cumsum(np.prod(lengths, axis=0)), LIST_ITEMS)), 1)
        first = replace(items, offsets=items.offsets[: rows + 1])
        crossed = cross_items(first, self._runs[:rows], self.sample.tokens, np.array([stored]), 0, False)
        own.steps.fill(0)
        lag = self.lag * rows // len(self.sample)
        return _items_gain(*crossed.arrays[:3], lag, self.gradient, self.hessian, own.table, own.steps)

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


@kernel
def _items_gain(
    offsets: np.ndarray,
    tokens: np.ndarray,
    values: np.ndarray,
    lag: int,
    gradient: np.ndarray,
    hessian: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
) -> float:
    """As `_gain`, where a row's step is the sum of its items'."""
    mask, agreement, size = np.uint32(len(table) - 1), 0.0, 1e-9
    for row in range(len(offsets) - 1):
        step = np.float32(0)
        for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            slot = tokens[item] & mask
            step += values[item] * table[slot, 0] / (table[slot, 1] + np.float32(SHRINKAGE))
        if row >= lag:
            for item in range(np.uint64(offsets[row - lag]), np.uint64(offsets[row - lag + 1])):
                table[tokens[item] & mask, 0] += values[item] * gradient[row - lag]
                table[tokens[item] & mask, 1] += values[item] * values[item] * hessian[row - lag]
        steps[row] = step
        agreement += step * gradient[row]
        size += step * step * hessian[row]
    return agreement * abs(agreement) / (2 * size)
