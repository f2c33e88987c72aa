"""Synthetic click logs, shaped like Avazu's and Criteo's, whose true click probability is known."""

from streamclf.synth.log import SHAPES, LogSummary, write_log

__all__ = ["SHAPES", "LogSummary", "write_log"]
