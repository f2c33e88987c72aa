"""The network's forward pass, backward pass and Adam steps, a row at a time with a step for each batch.

`sizes` holds the width of the input scores and of each layer after them, padded to whole lanes. The last
layer's first unit is the logit. A layer's weights are a flat (inputs + 1, width) matrix, ending in the bias.
"""

import numpy as np

from streamclf.features.block import NO_TOKEN
from streamclf.features.items import most_items
from streamclf.jit import borrowed, inlined, prefetch, vector_kernel
from streamclf.simd import LANES, clip, load, splat, sqrt, store, total

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")
RELU, TANH, LOGISTIC = 0, 1, 2
DECAY, SQUARE_DECAY, EPSILON = np.float32(0.9), np.float32(0.999), np.float32(1e-8)
ZERO, ONE = np.float32(0), np.float32(1)


@inlined
def _sum_tokens(
    table: np.ndarray, shift: np.uint32, tokens: np.ndarray, row: int, place_of: np.ndarray, sums: np.ndarray
) -> None:
    ahead, stride = min(row + 2, len(tokens) - 1), 3 * len(sums)
    for field in range(tokens.shape[1]):
        prefetch(place_of, tokens[row, field] >> shift)
    for lane in range(0, len(sums), LANES):
        value = splat(0)
        for field in range(tokens.shape[1]):
            prefetch(table, (tokens[ahead, field] >> shift) * stride + lane)
            value = value + load(table, (tokens[row, field] >> shift) * stride + lane)
        store(sums, lane, value)


@inlined
def _add_items(
    table: np.ndarray, shift: np.uint32, items: tuple[np.ndarray, ...], row: int, sums: np.ndarray
) -> None:
    offsets, tokens, values, _ = items
    for item in range(offsets[row], offsets[row + 1]):
        at, ahead = (tokens[item] >> shift) * 3 * len(sums), tokens[min(item + 16, len(tokens) - 1)] >> shift
        for lane in range(0, len(sums), LANES):
            prefetch(table, ahead * 3 * len(sums) + lane)
            store(sums, lane, load(sums, lane) + load(table, at + lane) * values[item])


@inlined
def _add_item_gradients(
    items: tuple[np.ndarray, ...],
    row: int,
    shift: np.uint32,
    touched: np.ndarray,
    count: int,
    place_of: np.ndarray,
    errors: np.ndarray,
    gradients: np.ndarray,
) -> int:
    """As `_place_tokens`, and add to each place's `gradients` the first layer's `errors`."""
    offsets, tokens, values, _ = items
    for item in range(offsets[row], offsets[row + 1]):
        slot = tokens[item] >> shift
        if place_of[slot] == 0:
            touched[count], place_of[slot] = slot, count + 1
            count += 1
        for lane in range(0, len(errors), LANES):
            at = place_of[slot] * len(errors) + lane
            store(gradients, at, load(gradients, at) + load(errors, lane) * values[item])
    return count


@inlined
def _forward(
    weights: np.ndarray, sizes: np.ndarray, activation: int, alive: np.ndarray, units: np.ndarray
) -> None:
    """`units` holds the scores, then the tokens' sum for the first layer, then zeros."""
    at, below = 0, 0
    for layer in range(1, len(sizes)):
        inputs, width = sizes[layer - 1], sizes[layer]
        above = below + inputs
        for lane in range(0, width, LANES):
            value = load(units, above + lane) + load(weights, at + inputs * width + lane)
            other = splat(0)  # Two sums hide the latency of each addition.
            for unit in range(0, inputs, 2):
                value = value + load(weights, at + unit * width + lane) * units[np.uint64(below + unit)]
                other = (
                    other + load(weights, at + (unit + 1) * width + lane) * units[np.uint64(below + unit + 1)]
                )
            store(units, above + lane, value + other)
        if layer < len(sizes) - 1:
            for place in range(np.uint64(above), np.uint64(above + width)):
                if activation == RELU:
                    units[place] = max(units[place], np.float32(0))
                elif activation == TANH:
                    units[place] = 2 / (ONE + np.exp(np.float32(-2) * units[place])) - ONE
                elif activation == LOGISTIC:
                    units[place] = alive[place] / (ONE + np.exp(-units[place]))
        at, below = at + (inputs + 1) * width, above


@inlined
def _backward(
    weights: np.ndarray,
    sizes: np.ndarray,
    activation: int,
    units: np.ndarray,
    errors: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """From the last layer's `errors`, fill in the others' and add to the weights' `gradients`."""
    at, above = len(weights), len(units) - LANES
    for layer in range(len(sizes) - 1, 0, -1):
        inputs, width = sizes[layer - 1], sizes[layer]
        at, below = at - (inputs + 1) * width, above - inputs
        bias = at + inputs * width
        for lane in range(0, width, LANES):
            error = load(errors, above + lane)
            store(gradients, bias + lane, load(gradients, bias + lane) + error)
            for unit in range(inputs):
                place = at + unit * width + lane
                store(gradients, place, load(gradients, place) + error * units[np.uint64(below + unit)])
            for unit in range(inputs * (layer > 1)):  # The scores need no errors.
                back = total(load(weights, at + unit * width + lane) * error)
                errors[np.uint64(below + unit)] = back + (errors[np.uint64(below + unit)] if lane else ZERO)
        for own in range(np.uint64(below), np.uint64(below + inputs * (layer > 1))):
            value = units[own]
            slope = np.float32(value > 0) if activation == RELU else ONE
            slope = ONE - value * value if activation == TANH else slope
            errors[own] *= value * (ONE - value) if activation == LOGISTIC else slope
        above = below


@inlined
def _place_tokens(
    tokens: np.ndarray,
    row: int,
    shift: np.uint32,
    touched: np.ndarray,
    count: int,
    place_of: np.ndarray,
    places: np.ndarray,
) -> int:
    """Add the row's new slots to the `count` in `touched`, and give each token its place: 0 for NO_TOKEN."""
    for field in range(tokens.shape[1]):
        slot, present = tokens[row, field] >> shift, tokens[row, field] != NO_TOKEN
        new = present & (place_of[slot] == 0)  # A branch on this would be mispredicted for rare tokens.
        touched[np.uint64(count)] = slot
        count += new
        place_of[slot] += count * new
        places[field] = place_of[slot] * present
    return count


@inlined
def _adam(
    state: np.ndarray,
    at: int,
    gradients: np.ndarray,
    first: int,
    count: int,
    step: np.float32,
    l2: np.float32,
) -> None:
    """Step the `count` weights from `state[at]`, which their moments follow, and clear their gradients."""
    for k in range(0, count, LANES):
        weights = load(state, at + k)
        gradient = load(gradients, first + k) + weights * l2
        mean = load(state, at + count + k) * DECAY + gradient * (ONE - DECAY)
        squares = load(state, at + 2 * count + k) * SQUARE_DECAY + gradient * gradient * (ONE - SQUARE_DECAY)
        store(gradients, first + k, splat(0))
        store(state, at + k, weights - mean * step / (sqrt(squares) + EPSILON))
        # Both moments are kept from fading into subnormal numbers, which are very slow.
        store(state, at + count + k, mean - clip(mean, splat(-1e-20), splat(1e-20)))
        store(state, at + 2 * count + k, squares + 1e-30)


@vector_kernel
def run_network(
    table: np.ndarray,
    shift: np.uint32,
    layers: np.ndarray,
    sizes: np.ndarray,
    alive: np.ndarray,
    activation: int,
    batch: int,
    steps: np.ndarray,
    l2: np.float32,
    tokens: np.ndarray,
    scores: np.ndarray,
    items: tuple[np.ndarray, ...] | None,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Score each row, and unless `y` is empty take the next of `steps` after every `batch` of rows.

    Weightless rows are in no batch, and the last batch may be short.
    `table` and `layers` are flat. Only the slots that a batch touches are stepped, as in lazy Adam.
    """
    fields, first, width = tokens.shape[1], sizes[0], sizes[1]
    most = batch * fields  # Of the slots that a batch touches.
    if items is not None:
        most = min(most + min(batch * most_items(items[0]), len(items[1])), len(table) // (3 * width) + 1)
    # Units, errors, and the gradients: the layers', a spare row for NO_TOKEN, then each touched slot's.
    scratch = np.zeros(2 * len(alive) + len(layers) // 3 + (1 + most) * width, np.float32)
    flat, table, layers = borrowed(scratch), borrowed(table), borrowed(layers)
    sizes, alive = borrowed(sizes), borrowed(alive)
    units, errors = flat[: len(alive)], flat[len(alive) : 2 * len(alive)]
    weights, gradients = layers[: len(layers) // 3], flat[2 * len(alive) :]
    touched, places = np.empty(most, np.int64), np.empty(fields, np.int64)
    place_of = np.zeros(len(table) // (3 * width) if len(y) else 0, np.uint32)  # In `touched`, from 1.
    count, learned, last = 0, 0, np.count_nonzero(weight)
    for row in range(len(tokens)):
        for k in range(len(units)):
            units[k] = 0
        for k in range(scores.shape[1]):
            units[k] = scores[row, k]
        _sum_tokens(table, shift, tokens, row, place_of, units[first : first + width])
        if items is not None:
            _add_items(table, shift, items, row, units[first : first + width])
        _forward(weights, sizes, activation, alive, units)
        logits[row] = units[len(units) - LANES]
        if len(y) == 0 or weight[row] == 0:
            continue

        errors[len(units) - LANES] = (ONE / (ONE + np.exp(-logits[row])) - y[row]) * weight[row]
        _backward(weights, sizes, activation, units, errors, gradients)
        count = _place_tokens(tokens, row, shift, touched, count, place_of, places)
        for lane in range(0, width, LANES):
            error = load(errors, first + lane)
            for field in range(fields):
                at = len(weights) + places[field] * width + lane
                store(gradients, at, load(gradients, at) + error)
        if items is not None:
            own, by_slot = errors[first : first + width], gradients[len(weights) :]
            count = _add_item_gradients(items, row, shift, touched, count, place_of, own, by_slot)

        learned += 1
        if learned % batch == 0 or learned == last:
            step = steps[(learned - 1) // batch]
            _adam(layers, 0, gradients, 0, len(weights), step, l2)
            for k in range(count):
                for lane in range(width, 3 * width, 2 * LANES):
                    prefetch(table, touched[min(k + 4, count - 1)] * 3 * width + lane)
                at = len(weights) + (k + 1) * width
                _adam(table, touched[k] * 3 * width, gradients, at, width, step, l2)
                place_of[touched[k]] = 0
            count = 0
    scratch[0] = 0  # Keeps the scratch alive for as long as its borrowed views.
