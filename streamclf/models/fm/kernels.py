"""Scoring a row with the factorisation machine, and its AdaGrad step.

A vector is cut into groups of lanes. Loops over groups are the outer ones, as there is usually only one.
"""

from typing import Any

import numpy as np

from streamclf.jit import borrowed, inlined, prefetch, vector_kernel
from streamclf.simd import LANES, gather_pairs, load, scatter_pairs, splat, sqrt, store, total, totals

# A slot holds these in its first lanes, and then its vector, padded to whole lanes.
WEIGHT, WEIGHT_SQUARES, VECTOR_SQUARES = 0, 1, 2
RATE, VECTOR_RATE, SMOOTHING, INTERCEPT, WAIT = range(
    5
)  # The settings. WAIT counts rows to the strengths' step.
STARTS = 256  # Distinct random vectors that a token's vector starts from.
STRENGTH_RATE, STRENGTH_SMOOTHING = 0.07, 1e-3
STRENGTH_EVERY = 8  # Rows between steps of the strengths, which are few and so learn quickly.
VECTOR_SMOOTHING = 4.0
ITEMS_AHEAD = 32
ROWS_AHEAD = 8  # A row's slots are asked for when it is the last of so many rows to come.


@inlined
def _find_contexts(
    strengths: np.ndarray, vectors: np.ndarray, contexts: np.ndarray, sizes: np.ndarray, group: int
) -> Any:
    """Fill in each field's context, the other fields' vectors summed by strength, and add its squared length
    to `sizes`. Return lanes that add up to twice the pairs' logit.
    """
    count, room = strengths.shape[1:]
    base, twice = group * room * LANES, splat(0)
    for first in range(0, room, LANES):  # Eight sums at once hide the latency of each addition.
        c0 = c1 = c2 = c3 = c4 = c5 = c6 = c7 = splat(0)
        for other in range(count):
            vector, own = load(vectors, base + other * LANES), strengths[0, other, first:]
            c0, c1 = c0 + vector * own[0], c1 + vector * own[1]
            c2, c3 = c2 + vector * own[2], c3 + vector * own[3]
            c4, c5 = c4 + vector * own[4], c5 + vector * own[5]
            c6, c7 = c6 + vector * own[6], c7 + vector * own[7]
        at = base + first * LANES
        twice = twice + (
            (_kept(c0, contexts, vectors, at, 0) + _kept(c1, contexts, vectors, at, 1))
            + (_kept(c2, contexts, vectors, at, 2) + _kept(c3, contexts, vectors, at, 3))
            + (_kept(c4, contexts, vectors, at, 4) + _kept(c5, contexts, vectors, at, 5))
            + (_kept(c6, contexts, vectors, at, 6) + _kept(c7, contexts, vectors, at, 7))
        )
        size = totals((c0 * c0, c1 * c1, c2 * c2, c3 * c3, c4 * c4, c5 * c5, c6 * c6, c7 * c7))
        store(sizes, first, size + load(sizes, first) if group else size)
    return twice


@inlined
def _kept(context: Any, contexts: np.ndarray, vectors: np.ndarray, at: int, k: int) -> Any:
    """Store the `k`th context from `at`, and return its product with that field's vector."""
    store(contexts, at + k * LANES, context)
    return context * load(vectors, at + k * LANES)


@inlined
def _step_strengths(
    strengths: np.ndarray, vectors: np.ndarray, across: np.ndarray, error: np.float32
) -> None:
    """`across` takes the vectors with a field to a lane."""
    count, room = strengths.shape[1:]
    for group in range(len(vectors)):
        for field in range(count):
            for lane in range(LANES):
                across[group, lane, field] = vectors[group, field, lane]
    for field in range(count):
        for first in range(0, room, LANES):
            product, at = splat(0), field * room + first
            for group in range(len(vectors)):
                for lane in range(LANES):
                    others = load(across, (group * LANES + lane) * room + first)
                    product = product + others * vectors[group, field, lane]
            gradient = product * error
            squares = load(strengths, count * room + at) + gradient * gradient
            store(strengths, count * room + at, squares)
            step = gradient * STRENGTH_RATE / sqrt(squares + STRENGTH_SMOOTHING)
            store(strengths, at, load(strengths, at) - step)


@inlined
def _pool_items(
    table: np.ndarray,
    shift: np.uint32,
    items: tuple[np.ndarray, ...],
    row: np.uint64,
    vectors: np.ndarray,
    own: int,
    count: int,
) -> np.float32:
    """Sum each pooled column's vectors into the fields from `own` to `count`. Return the weights' logit."""
    (offsets, tokens, values, parts), (groups, room, _) = items, vectors.shape
    start, stop, width, logit = offsets[row], offsets[row + np.uint64(1)], table.shape[1], np.float32(0)
    for item in range(start + ITEMS_AHEAD, min(stop + ITEMS_AHEAD, len(tokens))):
        prefetch(table, (tokens[np.uint64(item)] >> shift) * width)
    for group in range(groups):
        for field in range(own, count):
            store(vectors, (group * room + field) * LANES, splat(0))
    for item in range(np.uint64(start), np.uint64(stop)):
        slot, x, field = tokens[item] >> shift, values[item], own + parts[item]
        logit += table[slot, WEIGHT] * x
        for group in range(groups if field < count else 0):
            at = (group * room + field) * LANES
            store(vectors, at, load(vectors, at) + load(table, slot * width + (1 + group) * LANES) * x)
    return logit


@inlined
def _step_items(
    table: np.ndarray,
    shift: np.uint32,
    items: tuple[np.ndarray, ...],
    row: np.uint64,
    error: np.float32,
    settings: np.ndarray,
    starts: np.ndarray,
    contexts: np.ndarray,
    sizes: np.ndarray,
    own: int,
    count: int,
) -> None:
    """One item at a time, so that a token which recurs takes every step."""
    (offsets, tokens, values, parts), (groups, room, _) = items, contexts.shape
    rate, vector_rate, smoothing = settings[RATE], settings[VECTOR_RATE], settings[SMOOTHING]
    for item in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
        slot, gradient, field = tokens[item] >> shift, values[item] * error, own + parts[item]
        table[slot, WEIGHT_SQUARES] += gradient * gradient
        table[slot, WEIGHT] -= gradient * rate / np.sqrt(table[slot, WEIGHT_SQUARES] + smoothing)
        if field >= count:
            continue
        before = table[slot, VECTOR_SQUARES]
        grown = before + sizes[np.uint64(field)] * gradient * gradient / np.float32(LANES) + np.float32(1e-12)
        table[slot, VECTOR_SQUARES] = grown
        step = vector_rate * gradient / np.sqrt(grown + smoothing * np.float32(VECTOR_SMOOTHING))
        for group in range(groups):
            at = slot * table.shape[1] + (1 + group) * LANES
            vector = load(table, at) - load(contexts, (group * room + field) * LANES) * step
            if before == 0:
                vector = vector + load(starts, (slot % STARTS * groups + group) * LANES)
            store(table, at, vector)


@vector_kernel
def factorise(
    table: np.ndarray,
    shift: np.uint32,
    fields: np.ndarray,
    strengths: np.ndarray,
    starts: np.ndarray,
    settings: np.ndarray,
    tokens: np.ndarray,
    items: tuple[np.ndarray, ...] | None,
    pooled: int,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, then learn from it unless `y` is empty.

    `fields` are those with a weight, the paired ones first. `strengths` is (2, paired, paired padded to whole
    lanes), and symmetric. Its last `pooled` fields are the first columns of the items.
    """
    rate, vector_rate, smoothing = settings[RATE], settings[VECTOR_RATE], settings[SMOOTHING]
    start, wait, one = settings[INTERCEPT], int(settings[WAIT]), np.float32(1)
    strengths, (count, room) = borrowed(strengths), strengths.shape[1:]
    width, groups, single = table.shape[1], starts.shape[1] // LANES, count - pooled
    size = max(-(-len(fields) // LANES) * LANES, room)
    # At a slot's place, `pairs` has its weight and the weight's squares, and `later_pairs` the vector's.
    pairs = borrowed(table).reshape(-1, 2)
    later_pairs = pairs[VECTOR_SQUARES // 2 :]
    vectors = np.zeros((groups, room, LANES), np.float32)
    contexts, across = np.zeros_like(vectors), np.zeros((groups, LANES, room), np.float32)
    weights, squares = np.zeros(size, np.float32), np.zeros(size, np.float32)
    sizes, steps, before = np.zeros(room, np.float32), np.zeros(room, np.float32), np.zeros(room, np.float32)
    wanted, paired = np.zeros(size, np.float32), np.zeros(room, np.float32)  # 0 for the lanes that pad.
    wanted[: len(fields)], paired[:single] = 1, 1
    places = np.zeros(ROWS_AHEAD * size, np.int64)  # In `pairs`, for a ring of rows. The padding is slot 0.
    for ahead in range(len(tokens) + ROWS_AHEAD - 1):
        if ahead < len(tokens):
            first = ahead % ROWS_AHEAD * size
            for k in range(len(fields)):
                place = (tokens[np.uint64(ahead), np.uint64(fields[k])] >> shift) * (width // 2)
                places[np.uint64(first + k)] = place
                prefetch(pairs, 2 * place)
                if groups > 1:
                    prefetch(pairs, 2 * place + width - 1)
        if ahead < ROWS_AHEAD - 1:
            continue
        row, first = np.uint64(ahead - ROWS_AHEAD + 1), (ahead + 1) % ROWS_AHEAD * size
        terms, logit = splat(0), start
        if items is not None:
            logit += _pool_items(table, shift, items, row, vectors, single, count)
        for group in range(groups):
            for k in range(single):
                at = 2 * places[np.uint64(first + k)] + (1 + group) * LANES
                store(vectors, (group * room + k) * LANES, load(table, at))
            terms = terms + _find_contexts(strengths, vectors, contexts, sizes, group) * 0.5
        for k in range(0, size, LANES):
            own, own_squares = gather_pairs(pairs, places, first + k)
            store(weights, k, own)
            store(squares, k, own_squares)
            terms = terms + own * load(wanted, k)
        logits[row] = logit = logit + total(terms)
        if len(y) == 0 or weight[row] == 0:
            continue
        error = (one / (one + np.exp(-logit)) - y[row]) * weight[row]

        # Backwards, as the padding is put back unchanged, and may share a slot with a field.
        for k in range(room - LANES, -1, -LANES):
            so_far, spare = gather_pairs(later_pairs, places, first + k)
            grown = so_far + (load(sizes, k) * (error * error / LANES) + 1e-12) * load(paired, k)
            store(before, k, so_far)
            store(steps, k, splat(vector_rate * error) / sqrt(grown + smoothing * VECTOR_SMOOTHING))
            scatter_pairs(later_pairs, places, first + k, grown, spare)
        for k in range(size - LANES, -1, -LANES):
            gradient = load(wanted, k) * error
            grown = load(squares, k) + gradient * gradient
            moved = load(weights, k) - gradient * rate / sqrt(grown + smoothing)
            scatter_pairs(pairs, places, first + k, moved, grown)
        for group in range(groups):
            for k in range(single):
                place, at = places[np.uint64(first + k)], (group * room + k) * LANES
                vector = load(vectors, at) - load(contexts, at) * steps[k]
                if before[k] == 0:  # Until its first step a vector is zero, and adds no noise.
                    vector = vector + load(starts, (2 * place // width % STARTS * groups + group) * LANES)
                store(table, 2 * place + (1 + group) * LANES, vector)
        if items is not None:
            _step_items(table, shift, items, row, error, settings, starts, contexts, sizes, single, count)
        if wait <= 0:
            _step_strengths(strengths, vectors, across, error)
            wait = STRENGTH_EVERY
        wait -= 1
    if len(y):
        settings[WAIT] = wait
