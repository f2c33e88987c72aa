"""What a model relies on: each column's importance, and the direction in which the main ones act."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamclf.features.rows import Rows
from streamclf.models.attribution.explainer import Explainer, can_explain
from streamclf.models.model import Model
from streamclf.report import charts
from streamclf.report.markup import Html, card
from streamclf.report.words import counted, title
from streamclf.scoring.directions import grouping
from streamclf.scoring.importance import RowSample, permutation_importance

MOST_COLUMNS, MOST_DIRECTIONS = 15, 5


def column_cards(
    name: str, model: Model, sample: RowSample, written: Rows | None, seed: int, colour: str
) -> list[Html]:
    found = permutation_importance(model, sample, seed)
    cards = [_importance_card(name, found, colour)]
    if len(model.classes) == 2 and can_explain(model):
        main = [each["column"] for each in found["columns"] if (each["increase"] or 0) > 0]
        cards += _direction_cards(name, model, main, sample.rows, written, colour)
    return cards


def _importance_card(name: str, found: dict[str, Any], colour: str) -> Html:
    top = found["columns"][:MOST_COLUMNS]
    values = [[each[key] for key in ("increase", "low", "high")] for each in top]
    x = f"Rise in {title(found['metric'])} when shuffled"
    axes = charts.intervals([each["column"] for each in top], values, x, colour)
    note = f"On {counted(found['rows'], 'row')}; 95% intervals."
    note += f" Top {len(top)} of {len(found['columns']):,}." * (len(top) < len(found["columns"]))
    return card(f"{name}: column importance", note, charts.svg(axes))


def _direction_cards(
    name: str, model: Model, columns: Sequence[str], rows: Rows, written: Rows | None, colour: str
) -> list[Html]:
    explainer, cards = Explainer(model), list[Html]()
    parts = explainer.explain(rows).parts.astype(np.float64)
    x = f"Mean part of the {'logit' if model.has_probabilities else 'score'}"
    note = f"To the right favours {model.roles.label} = {model.spelt_classes[1]}. Lines span 80% of the rows."
    for column in columns:
        if len(cards) < MOST_DIRECTIONS and (groups := grouping(column, model.encoder, rows, written)):
            names, effects = zip(*groups.effects(parts[:, explainer.columns.index(column)]), strict=True)
            axes = charts.intervals(names, effects, x, colour)
            cards.append(card(f"{name}: effect of {groups.by}", note, charts.svg(axes)))
    return cards
