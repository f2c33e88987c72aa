"""Grow one tree from gradients and hessians, by histograms of a few columns drawn at each node.

A row's gradient and hessian are scaled to integers and packed into one int64, so a histogram costs one
addition per cell and its sums are exact in any order.
"""

import numpy as np

from streamclf.features.bins import BINS
from streamclf.features.words import combine
from streamclf.jit import inlined, kernel, prefetch
from streamclf.models.forest.trees import LEAF, Trees

HESSIAN_MASK = (1 << 32) - 1
ROWS_AHEAD = 12
COLUMNS_TOGETHER = 4


def grow_tree(
    bins: np.ndarray,
    rows: np.ndarray,
    pool: np.ndarray,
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
    hessian.
    """
    gradient_unit = max(float(np.abs(gradient).sum(dtype=np.float64)), 1e-30) / 2**29
    hessian_unit = max(float(hessian.sum(dtype=np.float64)), 1e-30) / 2**30
    whole_hessian = np.rint(hessian / hessian_unit).astype(np.int64)
    packed = (np.rint(gradient / gradient_unit).astype(np.int64) << 32) + whole_hessian
    least = max(1, int(whole_hessian.mean() * (leaf_size - 0.5)))
    capacity = 2 * min(1 << depth, len(rows))
    nodes, values = np.empty(capacity, np.uint64), np.empty(capacity, np.float32)
    gains = np.zeros(bins.shape[1])
    size = _grow(
        bins.ravel("K"),
        bins.strides,
        rows.astype(np.uint32),
        packed,
        pool.astype(np.uint32),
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
def _best_split(
    histograms: np.ndarray, drawn: int, total: int, least: int, l2: float
) -> tuple[float, int, int, int]:
    """Return the best score, its histogram (-1 for none), threshold and left sum. Empties the histograms."""
    best, best_k, best_bin, best_left = _score(total, l2) * (1 + 1e-9), -1, 0, 0
    for k in range(drawn):
        left, below = 0, 0
        histogram = histograms[k * BINS : (k + 1) * BINS]
        for above in range(BINS):
            amount = histogram[above]
            if amount == 0:
                continue
            histogram[above] = 0
            if min(left & HESSIAN_MASK, (total - left) & HESSIAN_MASK) >= least:
                score = _score(left, l2) + _score(total - left, l2)
                if score > best:
                    best, best_k, best_bin, best_left = score, k, (below + above - 1) // 2, left
            left += amount
            below = above
    return best, best_k, best_bin, best_left


@inlined
def _partition(
    column: np.ndarray, step: int, threshold: int, rows: np.ndarray, packed: np.ndarray, spare: np.ndarray
) -> int:
    """Move the left child's rows to the front, keeping their order, without a branch. Return their count."""
    lefts, rights = np.uint64(0), np.uint64(0)
    for i in range(len(rows)):
        prefetch(column, rows[min(i + 2 * ROWS_AHEAD, len(rows) - 1)] * step)
        row, amount = rows[i], packed[i]
        right = np.uint64(column[np.uint64(row * step)] > threshold)
        rows[lefts], packed[lefts] = row, amount
        spare[rights, 0], spare[rights, 1] = row, amount
        rights += right
        lefts += np.uint64(1) - right
    for j in range(rights):
        rows[lefts + j], packed[lefts + j] = spare[j, 0], spare[j, 1]
    return int(np.int64(lefts))


@kernel
def _grow(
    cells: np.ndarray,
    strides: tuple[int, ...],
    rows: np.ndarray,
    packed: np.ndarray,
    pool: np.ndarray,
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
        if depth == max_depth or (total & HESSIAN_MASK) < 2 * least:
            continue
        for k in range(columns):
            other = k + combine(combine(seed, node), k) % (len(pool) - k)
            pool[k], pool[other] = pool[other], pool[k]
        own_rows, own_packed = rows[start:stop], packed[start:stop]
        if strides[0] == 1:
            _fill_by_column(cells, strides[1], own_rows, own_packed, pool[:columns], histograms)
        else:
            _fill_by_row(cells, strides[0], own_rows, own_packed, pool[:columns], histograms)
        score, k, threshold, left = _best_split(histograms, columns, total, least, l2)
        if k < 0:
            continue
        column = int(np.int64(pool[k]))
        gains[column] += score - _score(total, l2)
        nodes[node] = (count << 32) | (column << 8) | threshold
        middle = start
        if depth + 1 < max_depth:  # A leaf needs only its sums.
            middle += _partition(
                cells[column * strides[1] :], strides[0], threshold, own_rows, own_packed, spare
            )
        waiting.append((count + 1, middle, stop, depth + 1, total - left))
        waiting.append((count, start, middle, depth + 1, left))
        count += 2
    return count, deepest
