"""Figures of merit, from summaries of chunks that add up."""

from streamclf.metrics.loss import log_loss, row_losses
from streamclf.metrics.scores import BinaryScores, ClassScores
from streamclf.metrics.standings import Outputs, PairedDifference, Standings
from streamclf.metrics.thresholds import Decisions

__all__ = [
    "BinaryScores",
    "ClassScores",
    "Decisions",
    "Outputs",
    "PairedDifference",
    "Standings",
    "log_loss",
    "row_losses",
]
