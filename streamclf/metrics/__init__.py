"""Figures of merit, from summaries of chunks that add up."""

from streamclf.metrics.binary import BinaryScores
from streamclf.metrics.classes import ClassScores
from streamclf.metrics.loss import log_loss, row_losses
from streamclf.metrics.paired import PairedDifference
from streamclf.metrics.standings import Outputs, Standings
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
