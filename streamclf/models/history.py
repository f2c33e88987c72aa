"""What a model has learned, so that nothing is learned twice: its files, its rows and its span of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamclf import modelfile
from streamclf.features.rows import NO_LABEL, NO_TIME, Rows
from streamclf.models.fingerprints import Fingerprints, row_keys

MAX_FILES = 10_000  # The oldest are forgotten, but never those of the latest job.
KEPT_BINS = 4032  # Four weeks of ten minutes.
COUNTS = ("rows", "positives", "blank_labels", "bad_rows")
MAX_GAPS = 1000

Span = tuple[int, ...]  # The earliest and the latest time in epoch seconds, or empty.


def span_of(times: np.ndarray | Sequence[int]) -> Span:
    times = np.asarray(times, np.int64)
    times = times[times != NO_TIME]
    return (int(times.min()), int(times.max())) if len(times) else ()


def iso(seconds: int) -> str:
    return str(np.datetime64(seconds, "s"))


@dataclass(frozen=True)
class Overlap:
    """How some rows compare with those that were learned. It adds up."""

    rows: int = 0
    matched: int = 0  # Known one by one.
    suspects: int = 0  # Others that could have been learned, as far as their time tells.
    inside: int = 0  # Those of them that are not at either end of the span. Logs are often cut within a time.
    hits: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))  # The suspects' sampled keys.

    def __add__(self, other: "Overlap") -> "Overlap":
        counts = (vars(self)[name] + vars(other)[name] for name in ("rows", "matched", "suspects", "inside"))
        return Overlap(*counts, np.concatenate([self.hits, other.hits]))  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False)
class History:
    files: tuple[str, ...] = ()  # Oldest first: a fingerprint, then a mark of the rows selected, if not all.
    span: Span = ()
    gaps: tuple[Span, ...] = ()  # Times whose rows were left out, as their labels were incomplete.
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    rates: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # (bins, 3); start, rows, positives
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys((*COUNTS, "trainings"), 0))
    skill: float = 0.0  # The share of the constant's loss that the model saved on its latest held-out rows.

    def with_files(self, files: Sequence[str]) -> "History":
        return replace(self, files=(*self.files, *files)[-max(MAX_FILES, len(files)) :])

    def with_rows(
        self,
        counts: Mapping[str, int],
        fingerprints: Fingerprints,
        span: Span,
        gap: Span,
        rates: np.ndarray,
        skill: float | None,
    ) -> "History":
        """After learning the rows of `span`, and leaving out those of `gap`."""
        gaps = list(self.gaps)
        if span:  # What is left of a gap on either side of the new rows.
            sides = [((low, min(high, span[0] - 1)), (max(low, span[1] + 1), high)) for low, high in gaps]
            gaps = [(low, high) for both in sides for low, high in both if low <= high]
        return History(
            self.files,
            span_of(self.span + span),
            tuple(sorted({*gaps, gap} - {()}))[-MAX_GAPS:],
            Fingerprints.join([self.fingerprints, fingerprints]),
            joined(self.rates, rates)[-KEPT_BINS:],
            {name: total + {**counts, "trainings": 1}[name] for name, total in self.counts.items()},
            self.skill if skill is None else skill,
        )

    def compare(
        self, rows: Rows, starts: bool, ends: bool, own: slice
    ) -> tuple[np.ndarray, np.ndarray, Overlap]:
        """Mark those of the `own` rows that were surely learned, and those that may have been.

        `rows` are consecutive, and may be where an input `starts` or `ends`.
        """
        keys, possible = row_keys(rows), rows.label != NO_LABEL
        inside = np.zeros(len(rows), bool)
        if rows.time is not None:
            for low, high in self.gaps:
                possible &= (rows.time < low) | (rows.time > high)
        matched = possible & self.fingerprints.matches(keys, starts, ends)
        suspects = possible & ~matched
        if rows.time is not None and self.span:
            suspects &= (rows.time >= self.span[0]) & (rows.time <= self.span[1])
            inside = suspects & (rows.time > self.span[0]) & (rows.time < self.span[1])
        judged = np.zeros(len(rows), bool)
        judged[own] = suspects[own]
        hits = self.fingerprints.hits(keys, rows)
        counts = (int(np.count_nonzero(mask[own])) for mask in (matched, suspects, inside))
        return matched[own], suspects[own], Overlap(len(keys[own]), *counts, keys[hits[judged[hits]]])  # type: ignore[call-arg, arg-type]

    def copies(self, overlap: Overlap) -> int:
        """About how many of the suspects were learned."""
        return self.fingerprints.copies(overlap.hits, overlap.suspects)

    def describe(self) -> dict[str, Any]:
        return {"files": len(self.files), **dict(zip(("from", "to"), map(iso, self.span), strict=False))}

    def to_json(self) -> dict[str, Any]:
        return {
            "files": self.files,
            "span": self.span,
            "gaps": self.gaps,
            "counts": self.counts,
            "skill": self.skill,
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return {**self.fingerprints.arrays(), "rates": self.rates}

    @staticmethod
    def restore(stored: Any, arrays: dict[str, np.ndarray]) -> "History":
        span, gaps = tuple(stored["span"]), tuple(map(tuple, stored["gaps"]))
        rates = modelfile.take(arrays, "rates", np.float64, (None, 3))
        spans = [*gaps, span] if span else gaps
        if not all(len(own) == 2 and all(type(t) is int and abs(t) < 2**62 for t in own) for own in spans):
            raise modelfile.damaged("its span of time makes no sense")
        if not (np.all(np.abs(rates) < 2**62) and np.all(rates[:, 1:] >= 0)):
            raise modelfile.damaged("its record of rates makes no sense")
        counts = {name: stored["counts"][name] for name in History().counts}
        if not all(type(count) is int and 0 <= count < 2**63 for count in counts.values()):
            raise modelfile.damaged("its counts of rows make no sense")
        return History(
            tuple(map(str.__str__, stored["files"])),
            span,
            gaps,
            Fingerprints.restore(arrays),
            rates,
            counts,
            float(stored["skill"]),
        )


def joined(*counts: np.ndarray) -> np.ndarray:
    """One line for each bin that has rows, in time order."""
    starts, rows, positives = np.concatenate(counts).T
    starts, places = np.unique(starts, return_inverse=True)
    total = np.column_stack([starts, *(np.bincount(places, own, len(starts)) for own in (rows, positives))])
    return total[total[:, 1] > 0]
