"""Grow one tree from gradients and hessians, by histograms of a few columns drawn at each node.

A row's gradient and hessian are scaled to integers and packed into one int64, so a histogram costs one
addition per cell and its sums are exact in any order.
"""

import numpy as np

from streamclf.features.bins import BINS
from streamclf.features.words import combine
from streamclf.jit import float_bits, inlined, prefetch, vector_kernel
from streamclf.models.forest.trees import LEAF, MISSING_RIGHT, Trees

HESSIAN_MASK = (1 << 32) - 1
ROWS_AHEAD = 12
COLUMNS_TOGETHER = 4


def bin_spans(columns: np.ndarray, gapped: np.ndarray) -> np.ndarray:
    """int64 (columns, 3): the lowest bin of each, one past its highest, and whether bin 0 means missing."""
    return np.column_stack([columns.min(axis=1), columns.max(axis=1).astype(np.int64) + 1, gapped])


def grow_tree(
    bins: np.ndarray,
    rows: np.ndarray,
    pool: np.ndarray,
    spans: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
    *,
    depth: int,
    leaf_size: int,
    columns: int,
    l2: float,
    seed: int,
) -> Trees:
    """Fit leaves of sum(gradient) / (sum(hessian) + l2) to the `rows` of `bins`.

    `bins` may be in either order: by column is twice as fast for a shallow tree, and slower for a deep one.
    Each split tries `columns` of those in `pool`. A leaf holds at least `leaf_size` rows' worth of the mean
    hessian. `spans` are as `bin_spans` gives them.
    """
    gradient_unit = max(float(np.abs(gradient).sum(dtype=np.float64)), 1e-30) / 2**29
    hessian_unit = max(float(hessian.sum(dtype=np.float64)), 1e-30) / 2**30
    whole_hessian = np.rint(hessian / hessian_unit).astype(np.int64)
    packed = (np.rint(gradient / gradient_unit).astype(np.int64) << 32) + whole_hessian
    least = max(1, int(whole_hessian.mean() * (leaf_size - 0.5)))
    capacity = 2 * min(1 << depth, len(rows))
    nodes, values = np.empty(capacity, np.uint64), np.empty(capacity, np.float32)
    gains = np.zeros(bins.shape[1])
    size = grow(
        bins.ravel("K"),
        bins.strides,
        rows.astype(np.uint32),
        packed,
        pool.astype(np.uint32),
        spans,
        depth,
        least,
        min(columns, len(pool)),
        l2 / hessian_unit,
        seed,
        nodes,
        values,
        gains,
    )
    scale = gradient_unit / hessian_unit
    values = (values[: size[0]] * scale).astype(np.float32)
    return Trees(nodes[: size[0]].copy(), values, np.array([size]), gains * gradient_unit * scale / 2)


@inlined
def _score(packed: int, l2: float) -> float:
    gradient = float(packed >> 32)
    return gradient * gradient / ((packed & HESSIAN_MASK) + l2)


@inlined
def _fill_by_row(
    cells: np.ndarray, width: int, rows: np.ndarray, packed: np.ndarray, drawn: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(rows)):
        ahead = rows[min(i + ROWS_AHEAD, len(rows) - 1)] * width
        prefetch(cells, ahead)
        prefetch(cells, ahead + width // 2)
        prefetch(cells, ahead + width - 1)
        row, amount = cells[rows[i] * width :], packed[i]
        for k in range(len(drawn)):
            sums[np.uint64(k * BINS) + row[drawn[k]]] += amount


@inlined
def _fill_by_column(
    cells: np.ndarray, height: int, rows: np.ndarray, packed: np.ndarray, drawn: np.ndarray, sums: np.ndarray
) -> None:
    """Several columns at once, so that no addition waits for the one before. The last may be repeated."""
    for k in range(0, len(drawn), COLUMNS_TOGETHER):
        a, b = _column(cells, height, drawn, k), _column(cells, height, drawn, k + 1)
        c, d = _column(cells, height, drawn, k + 2), _column(cells, height, drawn, k + 3)
        own = sums[k * BINS :]
        for i in range(len(rows)):
            row, amount = rows[i], packed[i]
            found = a[row], b[row], c[row], d[row]
            for j in range(COLUMNS_TOGETHER):
                own[np.uint64(j * BINS) + found[j]] += amount


@inlined
def _column(cells: np.ndarray, height: int, drawn: np.ndarray, k: int) -> np.ndarray:
    return cells[drawn[min(k, len(drawn) - 1)] * height :]


@inlined
def _best_cut(lefts: np.ndarray, less: int, total: int, least: int, l2: float, keys: np.ndarray) -> int:
    """The best of the left sums, each without `less`: its score's bits, and its place in the low byte."""
    best, penalty = np.int32(0), np.float32(l2 + 1)
    for place in range(len(lefts)):
        left = lefts[place] - less
        right = total - left
        low, high = np.float32(np.int32(left >> 32)), np.float32(np.int32(right >> 32))
        below, above = np.int32(left), np.int32(right)
        score = low * low / (np.float32(below) + penalty) + high * high / (np.float32(above) + penalty)
        keys[place] = key = np.int32(float_bits(score) * np.int32(min(below, above) >= least))
        best = max(best, key)
    place = 0
    while place + 1 < len(lefts) and keys[place] != best:
        place += 1
    return int(np.int64(best) << 8) | place


@inlined
def _best_split(
    histograms: np.ndarray,
    drawn: np.ndarray,
    spans: np.ndarray,
    total: int,
    least: int,
    l2: float,
    scratch: tuple[np.ndarray, ...],
) -> tuple[int, int, int]:
    """Return the best split's column (-1 for none), its low bits as a node, and its left sum.

    Empties the histograms.
    """
    (lefts, filled, keys), best, best_column, best_test, best_left = scratch, 0, -1, 0, 0
    for k in range(len(drawn)):
        column, histogram = np.int64(drawn[k]), histograms[k * BINS : (k + 1) * BINS]
        missing, left, count = histogram[0] * spans[column, 2], 0, np.uint64(0)
        for at in range(np.uint64(spans[column, 0]), np.uint64(spans[column, 1])):
            amount, histogram[at] = histogram[at], 0
            left += amount
            lefts[count], filled[count] = left, at
            count += np.uint64(amount != 0)
        cuts = np.int64(count) - 1
        for wrap in range(1 + (missing != 0)):  # Missing values go left, and then right.
            if cuts > wrap:
                found = _best_cut(lefts[wrap:cuts], missing * wrap, total, least, l2, keys)
                if found >> 8 > best:
                    place = wrap + (found & 255)
                    threshold = int(filled[place] + filled[place + 1] - 1) // 2
                    best, best_column, best_left = found >> 8, int(column), lefts[place] - missing * wrap
                    best_test = wrap * MISSING_RIGHT + threshold - wrap
    return best_column, best_test, best_left


@inlined
def _partition(
    column: np.ndarray, step: int, test: int, rows: np.ndarray, packed: np.ndarray, spare: np.ndarray
) -> int:
    """Move the left child's rows to the front, keeping their order, without a branch. Return their count."""
    lefts, rights, wrap, threshold = np.uint64(0), np.uint64(0), np.uint8(test >> 31), np.uint8(test)
    for i in range(len(rows)):
        prefetch(column, rows[min(i + 2 * ROWS_AHEAD, len(rows) - 1)] * step)
        row, amount = rows[i], packed[i]
        right = np.uint64(np.uint8(column[np.uint64(row * step)] - wrap) > threshold)
        rows[lefts], packed[lefts] = row, amount
        spare[rights, 0], spare[rights, 1] = row, amount
        rights += right
        lefts += np.uint64(1) - right
    for j in range(rights):
        rows[lefts + j], packed[lefts + j] = spare[j, 0], spare[j, 1]
    return int(np.int64(lefts))


@vector_kernel
def grow(
    cells: np.ndarray,
    strides: tuple[int, ...],
    rows: np.ndarray,
    packed: np.ndarray,
    pool: np.ndarray,
    spans: np.ndarray,
    max_depth: int,
    least: int,
    columns: int,
    l2: float,
    seed: int,
    nodes: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
) -> tuple[int, int]:
    """Grow depth first, so that a subtree's rows stay in the cache. Return the node count and depth."""
    histograms = np.zeros((columns + COLUMNS_TOGETHER) * BINS, np.int64)
    spare = np.empty((len(rows), 2), np.int64)
    scratch = np.empty(BINS + 1, np.int64), np.empty(BINS + 1, np.int64), np.empty(BINS, np.int32)
    total = 0
    for amount in packed:
        total += amount
    waiting = [(0, 0, len(rows), 0, total)]
    count, deepest = 1, 0
    while waiting:
        node, start, stop, depth, total = waiting.pop()
        nodes[node] = (node << 32) | LEAF
        values[node] = (total >> 32) / max((total & HESSIAN_MASK) + l2, 1.0)
        deepest = max(deepest, depth)
        if depth == max_depth or (total & HESSIAN_MASK) < 2 * least or count + 2 > len(nodes):
            continue
        for k in range(columns):
            other = k + combine(combine(seed, node), k) % (len(pool) - k)
            pool[k], pool[other] = pool[other], pool[k]
        own_rows, own_packed = rows[start:stop], packed[start:stop]
        if strides[0] == 1:
            _fill_by_column(cells, strides[1], own_rows, own_packed, pool[:columns], histograms)
        else:
            _fill_by_row(cells, strides[0], own_rows, own_packed, pool[:columns], histograms)
        column, test, left = _best_split(histograms, pool[:columns], spans, total, least, l2, scratch)
        gain = _score(left, l2) + _score(total - left, l2) - _score(total, l2) * (1 + 1e-9)
        if column < 0 or gain <= 0:
            continue
        gains[column] += gain
        nodes[node] = (count << 32) | (column << 8) | test
        middle = start
        if depth + 1 < max_depth:  # A leaf needs only its sums.
            middle += _partition(cells[column * strides[1] :], strides[0], test, own_rows, own_packed, spare)
        waiting.append((count + 1, middle, stop, depth + 1, total - left))
        waiting.append((count, start, middle, depth + 1, left))
        count += 2
    return count, deepest
