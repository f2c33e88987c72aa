"""Scoring a row with the factorisation machine, and its AdaGrad step.

A vector is cut into groups of lanes. Loops over groups are the outer ones, as there is usually only one.
"""

import numpy as np

from streamclf.jit import borrowed, inlined, prefetch, vector_kernel
from streamclf.simd import LANES, load, splat, sqrt, store, total

# A slot holds these in its first lanes, and then its vector, padded to whole lanes.
WEIGHT, WEIGHT_SQUARES, VECTOR_SQUARES = 0, 1, 2
RATE, VECTOR_RATE, SMOOTHING, INTERCEPT, WAIT = range(
    5
)  # The settings. WAIT counts rows to the strengths' step.
STARTS = 256  # Distinct random vectors that a token's vector starts from.
STRENGTH_RATE, STRENGTH_SMOOTHING = 0.07, 1e-3
STRENGTH_EVERY = 8  # Rows between steps of the strengths, which are few and so learn quickly.
VECTOR_SMOOTHING = 4.0
ROWS_AHEAD = 2  # How many rows early a row's slots are asked for.


@inlined
def _find_contexts(
    strengths: np.ndarray, vectors: np.ndarray, contexts: np.ndarray, group: int
) -> np.float32:
    """Fill in each field's context, the other fields' vectors summed by strength. Return the pairs' logit."""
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
        for k, context in enumerate((c0, c1, c2, c3, c4, c5, c6, c7)):
            store(contexts, base + (first + k) * LANES, context)
            twice = twice + context * load(vectors, base + (first + k) * LANES)
    return total(twice) * np.float32(0.5)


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
def _to_steps(squares: np.ndarray, count: int, rate: np.float32, smoothing: np.float32) -> None:
    for k in range(0, count, LANES):
        store(squares, k, splat(rate) / sqrt(load(squares, k) + smoothing))


@vector_kernel
def factorise(
    table: np.ndarray,
    shift: np.uint32,
    paired: np.ndarray,
    strengths: np.ndarray,
    starts: np.ndarray,
    settings: np.ndarray,
    tokens: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, then learn from it unless `y` is empty.

    `strengths` is (2, paired, paired padded to whole lanes), and symmetric.
    """
    rate, vector_rate, smoothing, start = (
        settings[RATE],
        settings[VECTOR_RATE],
        settings[SMOOTHING],
        settings[INTERCEPT],
    )
    wait = int(settings[WAIT])
    fields, count, width, groups = tokens.shape[1], len(paired), table.shape[1], starts.shape[1] // LANES
    strengths, room = borrowed(strengths), strengths.shape[2]
    vectors = np.zeros((groups, room, LANES), np.float32)
    contexts, across = np.zeros_like(vectors), np.zeros((groups, LANES, room), np.float32)
    steps, fresh = np.zeros(fields + LANES, np.float32), np.zeros(count, np.float32)
    slots, own = np.empty(fields, np.uint32), np.empty(count, np.uint32)
    for row in range(len(tokens)):
        ahead, logit = np.uint64(min(row + ROWS_AHEAD, len(tokens) - 1)), start
        for field in range(fields):
            prefetch(table, (tokens[ahead, field] >> shift) * width)
            prefetch(table, (tokens[ahead, field] >> shift) * width + width - 1)
            slots[field] = slot = tokens[row, field] >> shift
            logit += table[slot, WEIGHT]
        for group in range(groups):
            for k in range(count):
                own[k] = slot = slots[np.uint64(paired[k])]
                store(vectors, (group * room + k) * LANES, load(table, slot * width + (1 + group) * LANES))
            logit += _find_contexts(strengths, vectors, contexts, group)
        logits[row] = logit
        if len(y) == 0 or weight[row] == 0:
            continue
        error = (np.float32(1) / (np.float32(1) + np.exp(-logit)) - y[row]) * weight[row]

        for field in range(fields):
            slot = slots[field]
            steps[field] = table[slot, WEIGHT_SQUARES] = table[slot, WEIGHT_SQUARES] + error * error
        _to_steps(steps, fields, rate * error, smoothing)
        for field in range(fields):
            table[slots[field], WEIGHT] -= steps[field]

        for k in range(count):  # Until its first step a vector is zero, and adds no noise.
            fresh[k] = table[own[k], VECTOR_SQUARES] == 0
        for group in range(groups):
            for k in range(count):
                gradient = load(contexts, (group * room + k) * LANES) * error
                size = total(gradient * gradient + 1e-12) * np.float32(1 / LANES)
                steps[k] = table[own[k], VECTOR_SQUARES] = table[own[k], VECTOR_SQUARES] + size
        _to_steps(steps, count, vector_rate * error, smoothing * np.float32(VECTOR_SMOOTHING))
        for group in range(groups):
            for k in range(count):
                slot, at = own[k], (group * room + k) * LANES
                first = load(starts, ((slot & (STARTS - 1)) * groups + group) * LANES) * fresh[k]
                vector = load(vectors, at) + first - load(contexts, at) * steps[k]
                store(table, slot * width + (1 + group) * LANES, vector)
        if wait <= 0:
            _step_strengths(strengths, vectors, across, error)
            wait = STRENGTH_EVERY
        wait -= 1
    if len(y):
        settings[WAIT] = wait
