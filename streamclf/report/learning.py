"""How each model learned, and what it relies on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.ticker import MaxNLocator

from streamclf.metrics import log_loss
from streamclf.models.forest.bag import Bag
from streamclf.models.model import Model
from streamclf.models.predictors import StreamPredictor
from streamclf.report import charts
from streamclf.report.markup import Html, card, record_table
from streamclf.report.words import counted, title
from streamclf.scoring.importance import RowSample, permutation_importance

BAG_STEPS = 8
MOST_COLUMNS = 15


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


def bag_losses(predictor: StreamPredictor, sample: RowSample) -> dict[int, float]:
    """The loss with the bag's oldest members alone, by their number. With none, the online members' mean."""
    ensemble, block, losses = predictor.ensemble, predictor.features.transform(sample.rows), {}
    assert ensemble.bag is not None
    if online := list(replace(ensemble, bag=None).member_logits(block).values()):
        losses[0] = log_loss(sample.y, np.mean(online, axis=0), sample.rows.weight)
    for size in np.unique(np.geomspace(1, len(ensemble.bag.members), BAG_STEPS).round().astype(int)).tolist():
        logit = replace(ensemble, bag=Bag(ensemble.bag.members[:size])).predict(block)
        losses[size] = log_loss(sample.y, logit, sample.rows.weight)
    return losses


def bag_cards(name: str, model: Model, sample: RowSample, colour: str) -> list[Html]:
    if not isinstance(model.predictor, StreamPredictor) or model.predictor.ensemble.bag is None:
        return []
    losses = bag_losses(model.predictor, sample)
    axes = charts.new_axes("Members of the bag", "Log loss", left=0.7)
    axes.plot(list(losses), list(losses.values()), "o-", color=colour)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    note = f"On {counted(len(sample.y), 'sampled row')}." + " 0 is the online members alone." * (0 in losses)
    return [card(f"{name}: forests joining the bag", note, charts.svg(axes))]


def importance_card(name: str, model: Model, sample: RowSample, seed: int, colour: str) -> Html:
    found = permutation_importance(model, sample, seed)
    top = found["columns"][:MOST_COLUMNS]
    values = [[each[key] for key in ("increase", "low", "high")] for each in top]
    x = f"Rise in {title(found['metric'])} when shuffled"
    axes = charts.intervals([each["column"] for each in top], values, x, colour)
    note = f"On {counted(found['rows'], 'row')}; 95% intervals."
    note += f" Top {len(top)} of {len(found['columns']):,}." * (len(top) < len(found["columns"]))
    return card(f"{name}: column importance", note, charts.svg(axes))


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
