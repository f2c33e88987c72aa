"""Score the earlier model on an update's rows, and refuse an update that looks broken or does harm."""

from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.labels import class_codes
from streamclf.features.rows import Rows
from streamclf.metrics.loss import row_losses
from streamclf.models.drift import compare_columns, complaint
from streamclf.models.model import Model
from streamclf.running.job import Status
from streamclf.training.blend import FIGURES, figures
from streamclf.training.sample import Sample
from streamclf.training.state import Config

LEAST_ROWS = 200  # A smaller batch can do little harm, and may well hold one class.
LEAST_EXPECTED = 12  # Rows of a class, for their absence to be surprising.
MOST_CHANGE = 6  # Times, in a class's share.
LEAST_SLOPE = 0.25  # Of the outcomes on the probabilities. It is 1 for a calibrated model, and 0 for noise.
LEAST_SKILL = 0.01  # The share of the constant's loss that a model must save for its ranking to be a guide.
CLEARLY_WORSE = 0.02


class Refused(StreamclfError):
    def __init__(self, source: str, cause: str) -> None:
        super().__init__(f"{source}: the update is refused, as {cause}. --force accepts it.")
        self.source, self.cause = source, cause

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Refused, (self.source, self.cause)


def check_rows(config: Config, model: Model, sample: Sample) -> dict[str, Any]:
    """Show and return the earlier model's figures on the new rows."""
    scores, faults = config.scheduler.call(_score_earlier, model, sample.rows, sample.plan.until)
    if scores:
        titles = zip(FIGURES, ("log loss", "ROC AUC", "predicted/observed"), strict=True)
        shown = ", ".join(
            f"{title} {scores[key]:.4f}" for key, title in titles if scores.get(key) is not None
        )
        config.observer.note(Status(f"The earlier model on {scores['rows']:,} of the new rows: {shown}."))
    elif sample.plan.until is not None:
        faults = ["all of its rows have far fewer positives than the log's history suggests"]
    _refuse(config, faults)
    return scores


def check_outcome(config: Config, holdout: dict[str, Any]) -> None:
    losses = {row["model"]: row["log_loss"] for row in holdout["table"]}
    if "earlier" in losses:
        after, before = losses[config.kind], losses["earlier"]
        # A row's difference in loss has a variance of about twice its mean, so 18 is three standard errors.
        if after - before > max(CLEARLY_WORSE * before, 18 / holdout["table_rows"]):
            harm = f"a log loss of {after:.4f} on its held-out rows, against {before:.4f} now"
            _refuse(config, [f"the model would be worse: {harm}"])


def _refuse(config: Config, faults: list[str]) -> None:
    if faults and not config.force:
        raise Refused(config.data.source.name, "; and ".join(faults))


def _score_earlier(model: Model, rows: Rows, until: int | None) -> tuple[dict[str, Any], list[str]]:
    """The model's figures on those of the `rows` that come before `until`, and what looks broken in them."""
    codes = class_codes(rows, model.classes)
    used = (codes >= 0) & (rows.weight is None or rows.weight > 0)
    used &= rows.time is None or until is None or rows.time < until
    rows, codes = rows.take(np.flatnonzero(used)), codes[used]
    if not len(rows):
        return {}, []
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight.astype(np.float64)
    probabilities = model.probabilities(rows)
    scores = {"log_loss": float(np.average(row_losses(codes, probabilities), weights=weight))}
    if len(model.classes) == 2:
        scores = figures(codes, weight, probabilities[:, 1])
    faults = []
    if len(rows) >= LEAST_ROWS:
        changed = compare_columns(rows, model.encoder, model.baselines)
        # A column that had one value may be a batch's own, as its date is.
        faults = [complaint(each) for each in changed if len(model.baselines[each["column"]].tokens) != 1]
        faults += _label_faults(model, codes, probabilities, weight * weight.sum() / np.sum(weight**2))
    return {"rows": len(rows), **scores}, faults


def _label_faults(
    model: Model, codes: np.ndarray, probabilities: np.ndarray, weight: np.ndarray
) -> list[str]:
    if (
        len(model.classes) == 2
        and not LEAST_EXPECTED
        <= model.history.counts["positives"]
        <= model.history.counts["rows"] - LEAST_EXPECTED
    ):
        return []
    label, total = model.roles.label, weight.sum()
    seen, expected = np.bincount(codes, weight, len(model.classes)), weight @ probabilities
    for code in reversed(range(len(seen))):
        low, high = sorted((seen[code], expected[code]))
        if high > max(MOST_CHANGE * low + LEAST_EXPECTED / 2, LEAST_EXPECTED, total / 20 * (len(seen) > 2)):
            return [
                f"{label} = {model.spelt_classes[code]} in {seen[code] / total:.2%} of its rows, "
                f"where the model expects {expected[code] / total:.2%}"
            ]
    if model.history.skill < LEAST_SKILL:
        return []
    matched = probabilities * (seen / expected)  # So that a change of rate alone leaves the slope near 1.
    matched /= matched.sum(axis=1, keepdims=True)
    centred = matched - weight @ matched / total
    terms = centred[np.arange(len(codes)), codes] - centred @ (seen / total)
    variance = max(weight @ np.sum(centred**2, axis=1), 1e-12)
    slope, error = weight @ terms / variance, np.sqrt(weight @ terms**2) / variance
    if slope < LEAST_SLOPE and slope + 4 * error < 0.7:
        return [f"{label!r} no longer follows the columns: labels may be inverted, or joined to other rows"]
    return []
