"""Order the candidates by a figure of `evaluate`."""

from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev
from typing import TYPE_CHECKING, Any

from streamclf.errors import StreamclfError, suggestion

if TYPE_CHECKING:
    from streamclf.tuning.search import Fit

LOSSES = ("log_loss", "normalized_entropy", "brier")
METRICS = (*LOSSES, "auc", "pr_auc", "accuracy", "precision", "recall", "f1")


def check_metric(metric: str | None) -> None:
    if metric is not None and metric not in METRICS:
        raise StreamclfError(
            f"There is no --metric {metric!r}.{suggestion(metric, METRICS)} Choose from {', '.join(METRICS)}."
        )


def default_metric(fits: Sequence[Sequence["Fit"]]) -> str:
    """A model without probabilities is known by its having no log loss."""
    has_loss = any(outcome.figures.get("log_loss") is not None for own in fits for _, outcome in own)
    return "log_loss" if has_loss else "accuracy"


def rank(
    candidates: Sequence[Mapping[str, Any]], fits: Sequence[Sequence["Fit"]], metric: str
) -> list[dict[str, Any]]:
    """Best first, and failures last. Ties keep their order."""
    entries = [_entry(candidate, own, metric) for candidate, own in zip(candidates, fits, strict=True)]
    sign = 1 if metric in LOSSES else -1
    scored = sorted((each for each in entries if not each["error"]), key=lambda each: sign * each["mean"])
    if not scored:
        causes = list(dict.fromkeys(each["error"] for each in entries))
        raise StreamclfError(f"Every candidate failed. {' '.join(causes[:3])}")
    ranked = [each | {"rank": number} for number, each in enumerate(scored, 1)]
    return ranked + [each for each in entries if each["error"]]


def _entry(candidate: Mapping[str, Any], fits: Sequence["Fit"], metric: str) -> dict[str, Any]:
    scores: list[Any] = [outcome.figures.get(metric) for _, outcome in fits]
    error = next((outcome.error for _, outcome in fits if outcome.error), None)
    if error is None and None in scores:
        error = f"{metric} is undefined for this model on the scored rows. Choose another --metric."
    return {
        "rank": None,
        "parameters": dict(candidate),
        "mean": None if error else fmean(scores),
        "std": None if error or len(scores) == 1 else pstdev(scores),
        "scores": scores,
        "fit_seconds": fmean(seconds for seconds, _ in fits),
        "error": error,
    }
