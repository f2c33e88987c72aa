"""The learning curve: the mean loss so far, each row scored before it was learned."""

from collections.abc import Sequence

import numpy as np

from streamclf.features.block import Block
from streamclf.metrics.loss import logit_losses

SCORED_ROWS = 16_384  # Of a block. Only a picture and the progress bar show the loss, so some rows will do.
PARTS = 16
GROWTH = 1.15  # Of the rows from one point to the next, so a billion rows take under 120 points.

Curve = list[list[float]]  # Each point is rows, weighted loss and weight.


def block_losses(block: Block, logits: Sequence[np.ndarray], stride: int = 1) -> Curve:
    """Sums over each part of a block. `logits` are the online members', for one row in `stride`."""
    step = stride * (1 + logits[0].size // SCORED_ROWS)
    logit = np.array([each[:: step // stride] for each in logits], np.float64).mean(axis=0)
    weight = block.weight[::step].astype(np.float64)
    loss = np.nan_to_num(logit_losses(block.y[::step], logit)) * weight
    starts = np.unique(np.arange(PARTS) * len(loss) // PARTS)
    rows = np.diff(starts * step, append=len(block))
    return np.column_stack(
        [rows, *(np.add.reduceat(each, starts) * step for each in (loss, weight))]
    ).tolist()


def extend(curve: Curve, parts: Curve) -> None:
    """Add to the running sums. The last point moves on until it is far enough from the one before."""
    for part in parts:
        point = [own + before for own, before in zip(part, curve[-1], strict=True)] if curve else part
        if len(curve) > 1 and curve[-1][0] < GROWTH * curve[-2][0]:
            curve.pop()
        curve.append(point)


def recorded(curve: Curve) -> Curve:
    """Rows and mean loss, for the model's record of its training."""
    return [[int(rows), round(loss / weight, 5)] for rows, loss, weight in curve if weight]
