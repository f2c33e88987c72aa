"""Inside a model: how it learned, its coefficients, and its boundaries if it has two numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator

from streamclf.features.rows import Rows
from streamclf.metrics import log_loss
from streamclf.metrics.scores import class_margin
from streamclf.models.ensemble import Ensemble
from streamclf.models.forest.bag import Bag
from streamclf.models.logits import softmax
from streamclf.models.model import Model
from streamclf.report import charts
from streamclf.report.markup import Html, card, record_table
from streamclf.report.words import counted
from streamclf.scoring.importance import RowSample

BAG_STEPS = 8

GRID = 120
POINTS = 500
ELLIPSE_RADIUS = 2.4477  # Holds 95% of a Gaussian in two dimensions.


def learning_cards(models: Mapping[str, Model], colours: Mapping[str, str]) -> list[Html]:
    curves = {name: model.training.get("learning_curve") for name, model in models.items()}
    series = {name: tuple(zip(*curve, strict=True)) for name, curve in curves.items() if curve}
    if not series:
        return []
    axes = charts.lines(
        {k: (v[0], v[1]) for k, v in series.items()}, colours, "Rows learned", "Log loss so far"
    )
    charts.log_x(axes)
    note = "Online members, scored before learning each row."
    return [card("Learning curve", note, charts.svg(axes, {name: colours[name] for name in series}))]


def bag_losses(predictor: Ensemble, sample: RowSample) -> dict[int, float]:
    """The loss with the bag's oldest members alone, by their number. With none, the online members' mean."""
    ensemble, block, losses = predictor, predictor.features.transform(sample.rows), {}
    if online := list(replace(ensemble, bags={}, random=False).member_logits(block).values()):
        losses[0] = log_loss(sample.y, np.mean(online, axis=0), sample.rows.weight)
    most = max(len(bag.members) for bag in ensemble.bags.values())
    for size in np.unique(np.geomspace(1, most, BAG_STEPS).round().astype(int)).tolist():
        logit = replace(
            ensemble, bags={name: Bag(bag.members[:size]) for name, bag in ensemble.bags.items()}
        ).predict(block)
        losses[size] = log_loss(sample.y, logit, sample.rows.weight)
    return losses


def bag_cards(name: str, model: Model, sample: RowSample, colour: str) -> list[Html]:
    if not isinstance(model.predictor, Ensemble) or not model.predictor.bags:
        return []
    losses = bag_losses(model.predictor, sample)
    axes = charts.new_axes("Members of the bag", "Log loss", left=0.7)
    axes.plot(list(losses), list(losses.values()), "o-", color=colour)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    note = f"On {counted(len(sample.y), 'sampled row')}." + " 0 is the online members alone." * (0 in losses)
    return [card(f"{name}: forests joining the bag", note, charts.svg(axes))]


def coefficient_cards(name: str, model: Model, colour: str) -> list[Html]:
    if not (records := model.training.get("coefficients")):
        return []
    level = getattr(model.parameters, "confidence", None)
    note = f"With {100 * level:g}% intervals." if level else "This model has no intervals."
    if model.training.get("separated") or not model.training["converged"]:
        note += " The fit did not converge, or some estimates are not finite: see 'streamclf inspect'."
    keys = ("class", "term", "estimate", "std_error", "z", "p_value", "ci_low", "ci_high", "odds_ratio")
    cards = [card(f"{name}: all coefficients", note, record_table(records, keys), wide=True)]
    slopes = [each for each in records if each["term"] != "intercept" and each.get("estimate") is not None]
    if len(slopes) > charts.MOST_BARS:
        note += f" The {charts.MOST_BARS} clearest of {len(slopes):,}."
        slopes = sorted(slopes, key=lambda each: -abs(each.get("z") or each["estimate"]))[: charts.MOST_BARS]
    if slopes:
        terms = [
            f"{each['class']}: {each['term']}" if "class" in each else str(each["term"]) for each in slopes
        ]
        values = [[each.get(key) for key in ("estimate", "ci_low", "ci_high")] for each in slopes]
        axes = charts.intervals(terms, values, "Estimate, per unit of the term", colour)
        cards.insert(0, card(f"{name}: coefficients", note, charts.svg(axes)))
    return cards


def weight_cards(name: str, model: Model, colour: str) -> list[Html]:
    if len(stored := model.training.get("weight_histogram", [])) < 2:
        return []
    edges, counts = np.array(stored).T
    axes = charts.new_axes("Weight", "Rows")
    axes.stairs(counts[:-1], edges, fill=True, color=colour)
    charts.log_x(axes)
    note = f"Of the first {counted(int(counts.sum()), 'training row')}."
    return [card(f"{name}: inverse probability weights", note, charts.svg(axes))]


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
    return [name for name in model.column_order if name in names] == [*names[::-1]]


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
