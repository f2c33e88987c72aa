"""The half-life: before which blocks the evidence so far fades, and by how much."""

import re
from dataclasses import dataclass

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.roles import Roles
from streamclf.models.history import Span, span_of
from streamclf.reading import SLICE_ROWS
from streamclf.training.plan import Plan

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
LEAST_ROWS = 1000
STEPS_PER_HALF_LIFE = 8  # Fading touches whole tables, so it waits for as many blocks as make such a step.
MAX_HALVINGS = 20  # At one step, so that a long gap leaves faint evidence and not zeros.


@dataclass(frozen=True)
class HalfLife:
    length: float  # Seconds if `timed`, or else rows.
    timed: bool

    @staticmethod
    def parse(text: str | None, roles: Roles) -> "HalfLife | None":
        if text is None:
            return None
        match = re.fullmatch(rf"(\d+\.?\d*(?:e\+?\d\d?)?) ?({'|'.join(SECONDS)})?", text)
        if not match or float(match[1]) < (1 / SECONDS[match[2]] if match[2] else LEAST_ROWS):
            raise StreamclfError(
                f"Parameter half_life is {text!r}; it must be a number of rows, at least {LEAST_ROWS}, "
                f"or a time with its unit ({', '.join(SECONDS)}), such as 12h or 3d."
            )
        if match[2] and roles.time is None:
            raise StreamclfError(
                f"half_life={text} is a time, but the model has no time. "
                "Train with --time COLUMN, or give a number of rows."
            )
        return HalfLife(float(match[1]) * SECONDS.get(match[2], 1), bool(match[2]))

    def keeps(self, plan: Plan, before: Span, sampled: Span) -> dict[int, float]:
        """`Step.keep` by block. `before` is what an earlier model learned; `sampled` is the sample's span.

        A step fades up to the end of its last block, so nothing is owed when the next update starts.
        """
        blocks = plan.blocks()
        if not self.timed:
            clock = np.minimum(np.cumsum([0, *map(len, blocks)]) * SLICE_ROWS, plan.rows)
        elif not sampled:
            return {}
        else:
            assert plan.heads is not None
            ends = [max(span_of(plan.heads[slices, 0]), default=sampled[0]) for slices in blocks]
            ends[-1] = max(ends[-1], sampled[1])
            clock = np.maximum.accumulate([before[1] if before else sampled[0], *ends])
        halvings = (clock - clock[0]) / self.length
        firsts = np.flatnonzero(np.diff(np.floor(halvings[1:] * STEPS_PER_HALF_LIFE), prepend=-1))
        steps = np.minimum(np.diff(halvings[[*firsts, len(blocks)]]), MAX_HALVINGS)
        return dict(zip(firsts.tolist(), (0.5**steps).tolist(), strict=True))
