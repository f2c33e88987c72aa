"""The kernel of FTRL-Proximal: score a row and take a step, eight terms at a time."""

from typing import Any

import numpy as np

from streamclf.features.block import NO_TOKEN
from streamclf.features.items import most_items
from streamclf.jit import inlined, prefetch, vector_kernel
from streamclf.simd import LANES, clip, gather_pairs, load, scatter_pairs, splat, sqrt, store, total

TILE_ROWS = 64
ITEMS_AHEAD = 64
ROWS_AHEAD = 8  # How many rows early a row's table slots are asked for.
# What is held for each term of a row. WANTED is 0 for the lanes that only pad, and for the intercept's.
Z, ROOT, WEIGHT, X, WANTED, PENALISED = range(6)
# The settings. A penalty grows so much with each unit of weight; INTERCEPT adds to the learned one.
RATE, SMOOTHING, L1, L2, INTERCEPT, L1_GROWTH, L2_GROWTH = range(7)


@inlined
def _weights(z: Any, root: Any, l1: Any, l2: Any, smoothing: np.float32, per_rate: np.float32) -> Any:
    return (clip(z, l1 * -1, l1) - z) / ((root + smoothing) * per_rate + l2)


@inlined
def _score_items(
    table: np.ndarray,
    shift: np.uint32,
    items: tuple[np.ndarray, ...],
    row: np.uint64,
    rule: tuple[np.float32, ...],
    slots: np.ndarray,
    terms: np.ndarray,
) -> Any:
    """Lanes that add up to the items' part of the logit. `slots` and `terms` are left for `_step_items`."""
    (offsets, tokens, values, _), (l1, l2, smoothing, per_rate) = items, rule
    first, count, size = offsets[row], offsets[row + np.uint64(1)] - offsets[row], terms.shape[1]
    for item in range(first + ITEMS_AHEAD, min(first + count + ITEMS_AHEAD, len(tokens))):
        prefetch(table, 2 * np.int64(tokens[np.uint64(item)] >> shift))
    store(terms, X * size + count // LANES * LANES, splat(0))
    for k in range(count):
        slots[k], terms[X, k] = tokens[np.uint64(first + k)] >> shift, values[np.uint64(first + k)]
    products = splat(0)
    for k in range(0, count, LANES):
        z, root = gather_pairs(table, slots, k)
        w = _weights(z, root, splat(l1), splat(l2), smoothing, per_rate)
        store(terms, ROOT * size + k, root)
        store(terms, WEIGHT * size + k, w)
        products = products + w * load(terms, X * size + k)
    return products


@inlined
def _step_items(
    table: np.ndarray,
    count: int,
    error: np.float32,
    per_rate: np.float32,
    slots: np.ndarray,
    terms: np.ndarray,
) -> None:
    """The steps are added to the table, not stored in it, so that a token which recurs takes them all."""
    size = terms.shape[1]
    for k in range(0, count, LANES):
        gradient, root = load(terms, X * size + k) * error, load(terms, ROOT * size + k)
        growth = sqrt(root * root + gradient * gradient) - root
        store(terms, Z * size + k, gradient - growth * load(terms, WEIGHT * size + k) * per_rate)
        store(terms, ROOT * size + k, growth)
    for k in range(count):
        table[slots[k], 0] += terms[Z, k]
        table[slots[k], 1] += terms[ROOT, k]


@vector_kernel
def ftrl(
    table: np.ndarray,
    shift: np.uint32,
    dense: np.ndarray,
    settings: np.ndarray,
    tokens: np.ndarray,
    scores: np.ndarray,
    items: tuple[np.ndarray, ...] | None,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, then learn from it unless `y` is empty.

    A row's terms are its tokens, then the intercept and its scores, each group padded to whole lanes.
    """
    one = np.float32(1)
    per_rate, smoothing, start = one / settings[RATE], settings[SMOOTHING], settings[INTERCEPT]
    l1, l2, learned = settings[L1], settings[L2], 0.0
    fields, numbers = tokens.shape[1], scores.shape[1]
    hashed = (fields + LANES - 1) // LANES * LANES
    size = hashed + (numbers + LANES) // LANES * LANES
    terms = np.zeros((6, size), np.float32)
    for k in range(size):
        terms[WANTED, k], terms[PENALISED, k] = k < fields or hashed < k <= hashed + numbers, k != hashed
    for k in range(len(dense)):
        terms[Z, hashed + k], terms[ROOT, hashed + k] = dense[k, 0], dense[k, 1]
    # A tile's rows lie end to end in these, so a row's padding is the start of the next row.
    slots = np.zeros((TILE_ROWS + ROWS_AHEAD) * fields + LANES, np.uint32)
    present = np.zeros(len(slots), np.float32)
    values = np.zeros(TILE_ROWS * numbers + LANES + 1, np.float32)
    if items is not None:
        longest = most_items(items[0]) + LANES
        item_slots, item_terms = np.zeros(longest, np.uint32), np.zeros((4, longest), np.float32)
    for first in range(0, len(tokens), TILE_ROWS):
        tile = tokens[first : first + TILE_ROWS + ROWS_AHEAD].ravel()
        for k in range(len(tile)):
            slots[k], present[k] = tile[k] >> shift, tile[k] != NO_TOKEN
        tile_scores = scores[first : first + TILE_ROWS].ravel()
        for k in range(len(tile_scores)):
            values[1 + k] = tile_scores[k]
        for at in range(min(TILE_ROWS, len(tokens) - first)):
            row, products = np.uint64(first + at), splat(0)
            for k in range(0, hashed, LANES):
                for lane in range(LANES):
                    prefetch(table, 2 * np.int64(slots[np.uint64((at + ROWS_AHEAD) * fields + k + lane)]))
                z, root = gather_pairs(table, slots, at * fields + k)
                w = _weights(z, root, splat(l1), splat(l2), smoothing, per_rate)
                x = load(present, at * fields + k) * load(terms, WANTED * size + k)
                store(terms, Z * size + k, z)
                store(terms, ROOT * size + k, root)
                store(terms, WEIGHT * size + k, w)
                store(terms, X * size + k, x)
                products = products + w * x
            for k in range(hashed, size, LANES):
                z, root = load(terms, Z * size + k), load(terms, ROOT * size + k)
                penalised = load(terms, PENALISED * size + k)
                w = _weights(z, root, penalised * l1, penalised * l2, smoothing, per_rate)
                x = load(values, at * numbers + k - hashed) * load(terms, WANTED * size + k)
                x = x + (splat(1) - penalised)
                store(terms, WEIGHT * size + k, w)
                store(terms, X * size + k, x)
                products = products + w * x
            if items is not None:
                rule = l1, l2, smoothing, per_rate
                products = products + _score_items(table, shift, items, row, rule, item_slots, item_terms)
            logits[row] = logit = start + total(products)
            if len(y) == 0:
                continue
            error = (one / (one + np.exp(-logit)) - y[row]) * weight[row]
            learned += weight[row]
            l1 = np.float32(settings[L1] + learned * settings[L1_GROWTH])
            l2 = np.float32(settings[L2] + learned * settings[L2_GROWTH])
            # Backwards, as the padding is put back unchanged, and may share a slot with a term.
            for k in range(size - LANES, -1, -LANES):
                gradient, root = load(terms, X * size + k) * error, load(terms, ROOT * size + k)
                grown = sqrt(root * root + gradient * gradient)
                pull = (grown - root) * load(terms, WEIGHT * size + k) * per_rate
                z = load(terms, Z * size + k) + gradient - pull
                if k < hashed:
                    scatter_pairs(table, slots, at * fields + k, z, grown)
                else:
                    store(terms, Z * size + k, z)
                    store(terms, ROOT * size + k, grown)
            if items is not None:
                count = items[0][row + np.uint64(1)] - items[0][row]
                _step_items(table, count, error, per_rate, item_slots, item_terms)
    if len(y):
        settings[L1], settings[L2] = l1, l2
        for k in range(len(dense)):
            dense[k, 0], dense[k, 1] = terms[Z, hashed + k], terms[ROOT, hashed + k]
