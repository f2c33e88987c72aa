"""Tell the observer how far the passes have come."""

from collections import Counter
from dataclasses import dataclass, field

from streamclf.running.job import Observer
from streamclf.training.streaming.leg import Account


@dataclass
class Progress:
    observer: Observer
    rows: int
    done: float  # Rows, including those of an interrupted run.
    total: Counter[str] = field(default_factory=Counter)

    def add(self, account: Account) -> None:
        for _, summed, weight in account.losses:
            self.total.update({"loss": summed, "weight": weight})
        self.done = min(
            self.rows,
            self.done
            + sum(account.tally[k] for k in ("rows", "bad_rows", "blank_labels", "late_rows", "copies")),
        )
        loss = self.total["loss"] / self.total["weight"] if self.total["weight"] else None
        self.observer.progress("training", self.done / self.rows, int(self.done), loss)
