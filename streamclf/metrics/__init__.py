"""Figures of merit, from summaries of chunks that add up."""

from streamclf.metrics.binary import BinaryScores
from streamclf.metrics.loss import log_loss

__all__ = ["BinaryScores", "log_loss"]
