"""Turn a model into one that only predicts: drop the training state, and pack the hash tables."""

import os
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamclf.atomic import check_output
from streamclf.errors import StreamclfError
from streamclf.models.fm.kernels import WEIGHT, WEIGHT_SQUARES
from streamclf.models.fm.learner import Factorisation
from streamclf.models.ftrl import L1, L2, RATE, SMOOTHING
from streamclf.models.history import History
from streamclf.models.linear import Linear
from streamclf.models.model import Model, ModelLike, as_model, model_files
from streamclf.models.network.learner import Network
from streamclf.models.packing import SHARED_ROWS, PackedTable
from streamclf.models.predictors import Ensemble, OneVsRest
from streamclf.models.softmax import Softmax
from streamclf.models.statistics import Statistics
from streamclf.simd import LANES

KEEP = 0.06
LEAST_KEPT = 1 << 15  # A table with no more slots in use loses nothing.
SAMPLE_SLOTS, ROUNDS = 30_000, 10  # For k-means.
SLOTS_AT_ONCE = 1 << 15
SMALL_COUNT = 0.25  # Counts above this are compared by their ratio, as their bins are.


def export(model: ModelLike, output: str | os.PathLike[str] | None = None, *, keep: float = KEEP) -> Model:
    """A much smaller model that predicts nearly the same, and cannot be updated. `output` gets it too.

    The share `keep` of the slots that a large hash table uses stay as they are, and the others are rounded.
    """
    if not 0 <= keep <= 1:
        raise StreamclfError(f"--keep is {keep}; it must be from 0 to 1.")
    if output is not None:
        check_output(output, model_files(model))
    model = as_model(model)
    if model.is_export:
        raise StreamclfError("This model is an export already. Export the model that it was made from.")
    predictor = model.predictor
    if isinstance(predictor, Ensemble):
        predictor = _packed(predictor, keep)
    elif isinstance(predictor, OneVsRest):
        predictor = OneVsRest(tuple(_packed(member, keep) for member in predictor.members))
    history = History(span=model.history.span, counts=model.history.counts)
    exported = replace(model, predictor=predictor, history=history, is_export=True)
    if output is not None:
        exported.save(output)
    return exported


def _packed(ensemble: Ensemble, keep: float) -> Ensemble:
    chains: list[Any] = ensemble.learners.chains()
    packed = [replace(own, table=_packed_table(own, keep)) for own in chains]
    return replace(ensemble, learners=ensemble.learners.replaced(packed))


class _Needed(NamedTuple):
    """What a learner's predictions read of its table."""

    columns: np.ndarray
    values: np.ndarray  # (slots, columns); they predict the same when the other columns are 0
    evidence: np.ndarray  # (slots,); grows with how often a slot is met, and so with the cost of rounding it


def _needed(learner: Linear | Softmax | Factorisation | Network | Statistics) -> _Needed:
    table, width = learner.table, learner.table.shape[1]
    if isinstance(learner, Statistics):
        return _Needed(np.arange(len(learner.prior)), table[:, : len(learner.prior)], table.sum(axis=1))
    if isinstance(learner, Factorisation):
        columns = np.append(WEIGHT, LANES + np.flatnonzero(learner.starts.any(axis=0)))
        return _Needed(columns, table.take(columns, axis=1), table[:, WEIGHT_SQUARES])
    if isinstance(learner, Network):
        units = int(learner.shape[3])
        return _Needed(np.arange(units), table[:, :units], table[:, 2 * width // 3 :].sum(axis=1))
    outputs = len(learner.intercepts) if isinstance(learner, Softmax) else 1
    z, root = table[:, :outputs], table[:, width // 2 :][:, :outputs]
    rate, smoothing, l1, l2 = learner.settings[[RATE, SMOOTHING, L1, L2]]
    # The z that gives FTRL the same weight with a root of 0.
    excess = (z - z.clip(-l1, l1)) * ((smoothing + l2 * rate) / (root + smoothing + l2 * rate))
    return _Needed(np.arange(outputs), excess + np.sign(excess) * l1, np.square(root).sum(axis=1))


def _packed_table(learner: Any, keep: float) -> PackedTable:
    columns, values, evidence = _needed(learner)
    if not (np.isfinite(values).all() and np.isfinite(evidence).all()):
        raise StreamclfError("The model has weights that are not numbers. Train it anew.")
    own = used = np.flatnonzero(values.any(axis=1))
    codes, shared = np.zeros(len(values), np.uint8), np.zeros((SHARED_ROWS, len(columns)), np.float32)
    if (rounded := len(used) - max(round(keep * len(used)), LEAST_KEPT)) > 0:
        counts = isinstance(learner, Statistics)
        points = np.log1p(values[used] / SMALL_COUNT) if counts else values[used]
        centres, nearest, distances = _clustered(points, np.argpartition(evidence[used], rounded)[:rounded])
        # Row 0 is left for the slots that are not in use.
        shared[1 : 1 + len(centres)] = np.expm1(centres) * SMALL_COUNT if counts else centres
        codes[used] = 1 + nearest
        own = np.sort(used[np.argpartition(evidence[used] * distances**2, rounded)[rounded:]])
    held = np.isin(np.arange(learner.table.shape[1]), columns)
    return PackedTable.of(codes, np.concatenate([shared, values[own]]), own, held)


def _clustered(points: np.ndarray, typical: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres by k-means on the `typical` points, then every point's nearest one and its distance from it."""
    from scipy.cluster.vq import kmeans2, vq

    random = np.random.default_rng(0)
    sample = points[random.choice(np.sort(typical), SAMPLE_SLOTS)]
    starts = random.permutation(np.unique(sample, axis=0))[: SHARED_ROWS - 1]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres, _ = kmeans2(sample, starts, ROUNDS, minit="matrix")
    found = [vq(points[at : at + SLOTS_AT_ONCE], centres) for at in range(0, len(points), SLOTS_AT_ONCE)]
    nearest, distances = map(np.concatenate, zip(*found, strict=True))
    return centres, nearest, distances
