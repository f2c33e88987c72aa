"""For a model of two numbers: its probabilities over the plane, its boundaries, and the points."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from streamclf.features.rows import Rows
from streamclf.metrics.classes import class_margin
from streamclf.models.logits import softmax
from streamclf.models.model import Model
from streamclf.report import charts
from streamclf.report.markup import Html, card
from streamclf.scoring.importance import RowSample

GRID = 120
POINTS = 500
ELLIPSE_RADIUS = 2.4477  # Holds 95% of a Gaussian in two dimensions.


def gaussians(model: Model) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each class's mean and covariance under an `lda` or `qda`, from the model's record."""
    facts, names = model.training, model.encoder.number_names
    if model.kind not in ("lda", "qda"):
        return []
    moments = {(each["class"], each["term"]): (each["mean"], each["deviation"]) for each in facts["means"]}
    means, deviations = np.array([[moments[k, term] for term in names] for k in model.classes]).transpose(
        2, 0, 1
    )
    # Any further terms mark missing numbers.
    pairs = {
        e["class"]: e["correlation"] for e in facts["correlations"] if {e["term"], e["with"]} == {*names}
    }
    correlations = np.array([[[1, pairs.get(k, 0)], [pairs.get(k, 0), 1]] for k in model.classes])
    own = correlations * deviations[:, :, None] * deviations[:, None, :]
    pooled = np.average(own, axis=0, weights=[each["rows"] for each in facts["priors"]])
    covariances = own if model.kind == "qda" else np.broadcast_to(pooled, own.shape)
    shrunk = (1 - facts["shrinkage"]) * covariances + facts["shrinkage"] * np.diag(pooled.diagonal())
    return list(zip(means, shrunk, strict=True))


def _reversed_in_file(model: Model) -> bool:
    names = model.encoder.number_names
    return [name for name in model.training.get("column_order", ()) if name in names] == [*names[::-1]]


def surface_cards(name: str, model: Model, sample: RowSample, colours: Mapping[str, str]) -> list[Html]:
    """`colours` are the classes'."""
    names, numbers = model.encoder.number_names, sample.rows.numbers
    if len(names) != 2 or model.encoder.token_names or len(model.classes) > len(charts.PALETTE):
        return []
    finite = (np.abs(numbers) < 1e30).all(axis=1)
    if not finite.any():
        return []
    # The file's first column goes across.
    order = slice(None, None, -1 if _reversed_in_file(model) else 1)
    points, y = numbers[finite][:, order], sample.y[finite]
    low, high = np.quantile(points, (0.002, 0.998), axis=0).astype(np.float64)
    margin = 0.08 * np.where(high > low, high - low, 1 + np.abs(high))
    across, up = np.linspace(low - margin, high + margin, GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)[:, order].astype(numbers.dtype, "C")
    scores = model.scores(Rows(np.empty((len(grid), 0), np.uint32), grid, np.zeros(len(grid), bool)))
    palette = to_rgba_array([colours[k] for k in model.spelt_classes])[:, :3]
    axes = charts.new_axes(names[order][0], names[order][1], 3.3)
    _draw_regions(axes, across, up, scores, palette, model.has_probabilities)
    for k, colour in enumerate(palette):
        axes.plot(*points[:POINTS][y[:POINTS] == k].T, "o", color=colour, mec="white", mew=0.3, ms=3.2)
    turn, ellipses = np.linspace(0, 2 * np.pi, 80), gaussians(model)
    for (mean, covariance), colour in zip(ellipses, palette, strict=False):
        values, vectors = np.linalg.eigh(covariance)
        ring = (vectors * np.sqrt(values.clip(0))) @ [np.cos(turn), np.sin(turn)]
        axes.plot(*(mean[:, None] + ELLIPSE_RADIUS * ring)[order], color=colour, linewidth=1.3)
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    note = (
        "Deeper colour is a surer prediction." if model.has_probabilities else "Coloured by the prediction."
    )
    note += " Ellipses hold 95%." * bool(ellipses)
    return [card(f"{name}: decision boundaries", note, charts.svg(axes, colours))]


def _draw_regions(
    axes: Axes, across: np.ndarray, up: np.ndarray, scores: np.ndarray, palette: np.ndarray, shaded: bool
) -> None:
    """Each class's region in its colour, with its boundary. `scores` is (points of the grid, classes)."""
    winners = scores.argmax(axis=1)
    # White where the classes are level, so that two colours do not blend into a third.
    lead = np.ptp(np.sort(softmax(scores), axis=1)[:, -2:], axis=1)[:, None] if shaded else 1
    image = (1 - 0.36 * lead * (1 - palette[winners])).reshape(GRID, GRID, 3)
    extent = (across[0], across[-1], up[0], up[-1])
    axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="none")
    axes.grid(False)
    for k in range(len(palette)):
        margins = class_margin(scores, k) + 1e-9 * np.where(winners == k, 1, -1)  # Ties fall as argmax does.
        if margins.min() < 0 < margins.max():
            axes.contour(across, up, margins.reshape(GRID, GRID), [0], colors=charts.INK, linewidths=0.7)
