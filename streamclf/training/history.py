"""The files and the span of time that a model has learned, so that nothing is learned twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.errors import StreamclfError
from streamclf.features.rows import NO_TIME

MAX_FILES = 10_000  # The oldest are forgotten, but never those of the latest job.

Span = tuple[int, ...]  # The earliest and the latest time in epoch seconds, or empty.


def span_of(times: np.ndarray | Sequence[int]) -> Span:
    times = np.asarray(times, np.int64)
    times = times[times != NO_TIME]
    return (int(times.min()), int(times.max())) if len(times) else ()


@dataclass(frozen=True)
class History:
    files: tuple[str, ...] = ()  # Oldest first: a fingerprint, then a mark of the rows selected, if not all.
    span: Span = ()

    def with_files(self, files: Sequence[str]) -> "History":
        return History((*self.files, *files)[-max(MAX_FILES, len(files)) :], self.span)

    def with_span(self, span: Span) -> "History":
        return History(self.files, span_of(self.span + span))

    def refuse_overlap(self, span: Span) -> None:
        """Logs are often cut within a timestamp, so the two may share an end."""
        if span and self.span and span[0] < self.span[1] and span[1] > self.span[0]:
            first, last = self.span
            raise StreamclfError(
                f"The model has learned {_iso(first)} to {_iso(last)}, and the new rows overlap that. "
                f"Give --since {_iso(last + 1)} to learn only later rows, "
                "or --allow-overlap to learn them all."
            )

    def describe(self) -> dict[str, Any]:
        return {"files": len(self.files), **dict(zip(("from", "to"), map(_iso, self.span), strict=False))}

    @staticmethod
    def from_json(stored: Any) -> "History":
        history = History(tuple(map(str.__str__, stored["files"])), tuple(stored["span"]))
        if len(history.span) not in (0, 2) or not all(
            type(t) is int and abs(t) < 2**62 for t in history.span
        ):
            raise modelfile.damaged("its span of time makes no sense")
        return history


def _iso(seconds: int) -> str:
    return str(np.datetime64(seconds, "s"))
