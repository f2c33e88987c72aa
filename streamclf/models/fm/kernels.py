"""Scoring a row with the factorisation machine, and its AdaGrad step."""

import numpy as np

from streamclf.jit import borrowed, inlined, prefetch, vector_kernel
from streamclf.simd import LANES, load, splat, store, total

# A slot holds these in its first lanes, and then its vector, padded to whole lanes.
WEIGHT, WEIGHT_SQUARES, VECTOR_SQUARES = 0, 1, 2
STARTS = 256  # Distinct random vectors that a token's vector starts from.
STRENGTH_RATE = 0.07
STRENGTH_EVERY = 8  # Rows between steps of the strengths, which are few and so learn quickly.
VECTOR_SMOOTHING = 4.0


@inlined
def _find_contexts(strengths: np.ndarray, pairs: np.ndarray, group: int) -> np.float32:
    """Fill in each field's context, the other fields' vectors summed by strength. Return the pairs' logit."""
    count = strengths.shape[1]
    vectors, contexts = group * pairs.shape[2] * LANES, (pairs.shape[1] + group) * pairs.shape[2] * LANES
    for first in range(0, count, 4):  # Four sums at once hide the latency of each addition.
        f0, f1 = np.uint64(first), np.uint64(min(first + 1, count - 1))
        f2, f3 = np.uint64(min(first + 2, count - 1)), np.uint64(min(first + 3, count - 1))
        c0 = c1 = c2 = c3 = splat(0)
        for other in range(count):
            vector = load(pairs, vectors + other * LANES)
            c0, c1 = c0 + vector * strengths[0, f0, other], c1 + vector * strengths[0, f1, other]
            c2, c3 = c2 + vector * strengths[0, f2, other], c3 + vector * strengths[0, f3, other]
        at = contexts + first * LANES
        store(pairs, at, c0)
        store(pairs, at + LANES, c1)
        store(pairs, at + 2 * LANES, c2)
        store(pairs, at + 3 * LANES, c3)
    twice = splat(0)
    for at in range(0, count * LANES, LANES):
        twice = twice + load(pairs, vectors + at) * load(pairs, contexts + at)
    return total(twice) * np.float32(0.5)


@inlined
def _step_strengths(strengths: np.ndarray, pairs: np.ndarray, error: np.float32) -> None:
    for field in range(strengths.shape[1]):
        for other in range(field):
            product = splat(0)
            for group in range(pairs.shape[1]):
                at = group * pairs.shape[2]
                product = product + load(pairs, (at + field) * LANES) * load(pairs, (at + other) * LANES)
            gradient = error * total(product)
            strengths[1, field, other] += gradient * gradient
            step = (
                np.float32(STRENGTH_RATE) * gradient / np.sqrt(np.float32(1e-3) + strengths[1, field, other])
            )
            strengths[0, other, field] = strengths[0, field, other] = strengths[0, field, other] - step


@inlined
def _to_steps(squares: np.ndarray, count: int, rate: np.float32, smoothing: np.float32) -> None:
    for k in range((count + LANES - 1) // LANES * LANES):
        squares[k] = rate / np.sqrt(smoothing + abs(squares[k]))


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
    pairs: np.ndarray,
    per_field: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, then learn from it unless `y` is empty."""
    strengths, pairs = borrowed(strengths), borrowed(pairs)
    steps, fresh = borrowed(per_field[0]), per_field[1]
    rate, vector_rate, smoothing, start = settings[0], settings[1], settings[2], settings[3]
    wait = int(settings[4])
    fields, width, groups, room = tokens.shape[1], table.shape[1], pairs.shape[1], pairs.shape[2]
    for row in range(len(tokens)):
        ahead, logit = min(row + 2, len(tokens) - 1), start
        for field in range(fields):
            prefetch(table, (tokens[ahead, field] >> shift) * width)
            prefetch(table, (tokens[ahead, field] >> shift) * width + width - 1)
            logit += table[tokens[row, field] >> shift, WEIGHT]
        for group in range(groups):
            for k in range(len(paired)):
                at = (tokens[row, np.uint64(paired[k])] >> shift) * width + LANES
                store(pairs, (group * room + k) * LANES, load(table, at + group * LANES))
            logit += _find_contexts(strengths, pairs, group)
        logits[row] = logit
        if len(y) == 0 or weight[row] == 0:
            continue
        error = (np.float32(1) / (np.float32(1) + np.exp(-logit)) - y[row]) * weight[row]

        for field in range(fields):
            slot = tokens[row, field] >> shift
            steps[field] = table[slot, WEIGHT_SQUARES] = table[slot, WEIGHT_SQUARES] + error * error
        _to_steps(steps, fields, rate * error, smoothing)
        for field in range(fields):
            table[tokens[row, field] >> shift, WEIGHT] -= steps[field]

        for k in range(len(paired)):
            slot, size = tokens[row, np.uint64(paired[k])] >> shift, splat(1e-12)
            for group in range(groups):
                context = load(pairs, ((groups + group) * room + k) * LANES) * error
                size = size + context * context
            squares = table[slot, VECTOR_SQUARES]
            fresh[k] = squares == 0  # Until its first step a vector is zero, and adds no noise.
            steps[k] = table[slot, VECTOR_SQUARES] = squares + total(size) * np.float32(1 / LANES)
        _to_steps(steps, len(paired), vector_rate * error, smoothing * np.float32(VECTOR_SMOOTHING))
        for group in range(groups):
            for k in range(len(paired)):
                slot = tokens[row, np.uint64(paired[k])] >> shift
                vector = load(pairs, (group * room + k) * LANES)
                vector = vector + load(starts, ((slot & (STARTS - 1)) * groups + group) * LANES) * fresh[k]
                context = load(pairs, ((groups + group) * room + k) * LANES)
                store(table, slot * width + (1 + group) * LANES, vector - context * steps[k])
        if wait <= 0:
            _step_strengths(strengths, pairs, error)
            wait = STRENGTH_EVERY
        wait -= 1
    if len(y):
        settings[4] = wait
