"""Order the candidates by a figure of `evaluate`."""

from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev
from typing import Any, NamedTuple

from streamclf.errors import StreamclfError, suggestion
from streamclf.models.kinds import KINDS

LOSSES = ("log_loss", "normalized_entropy", "brier")
METRICS = (*LOSSES, "auc", "pr_auc", "accuracy", "precision", "recall", "f1")


class Result(NamedTuple):
    """How one candidate did."""

    scores: list[Any]  # The metric on each fold, or None where the candidate failed.
    fit_seconds: float
    error: str | None


def choose_metric(metric: str | None, kind: str) -> str:
    if metric is None:
        return "log_loss" if getattr(KINDS[kind], "has_probabilities", True) else "accuracy"
    if metric not in METRICS:
        raise StreamclfError(
            f"There is no --metric {metric!r}.{suggestion(metric, METRICS)} Choose from {', '.join(METRICS)}."
        )
    return metric


def sign(metric: str) -> int:
    """The factor that makes greater better."""
    return -1 if metric in LOSSES else 1


def rank(
    candidates: Sequence[Mapping[str, Any]], results: Sequence[Result], metric: str
) -> list[dict[str, Any]]:
    """Best first, and failures last. Ties keep their order."""
    entries: list[dict[str, Any]] = [
        {
            "rank": None,
            "parameters": dict(candidate),
            "mean": None if result.error else fmean(result.scores),
            "std": None if result.error or len(result.scores) == 1 else pstdev(result.scores),
            **result._asdict(),
        }
        for candidate, result in zip(candidates, results, strict=True)
    ]
    scored = [each for each in entries if not each["error"]]
    if not scored:
        causes = list(dict.fromkeys(each["error"] for each in entries))
        raise StreamclfError(f"Every candidate failed. {' '.join(causes[:3])}")
    scored.sort(key=lambda each: -sign(metric) * each["mean"])
    ranked = [each | {"rank": number} for number, each in enumerate(scored, 1)]
    return ranked + [each for each in entries if each["error"]]
