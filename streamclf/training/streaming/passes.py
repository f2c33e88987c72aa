"""Passes over the input, cut into legs. Between legs, `State` is all that there is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from streamclf.models.fingerprints import Fingerprints
from streamclf.models.forest.trees import Trees
from streamclf.models.history import Span, span_of
from streamclf.training.streaming.curve import Curve, extend
from streamclf.training.streaming.leg import Account, Course, Leg

RUNS_PER_LEG = 32
RUNS_PER_SHORT_LEG = 8  # The most that a killed job loses, given a checkpoint.


@dataclass
class State:
    """Everything that has been learned so far. On a cluster, learners and held-out rows are futures."""

    learners: dict[str, Any]
    trees: list[Trees] = field(default_factory=list)
    held_out: list[Any] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # Of the first pass.
    curve: Curve = field(default_factory=list)  # Likewise.
    span: Span = ()
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    runs_done: int = 0  # Over all passes.


class Passes(Course):
    def legs(self, passes: int, done: int, checkpointed: bool) -> Iterator[tuple[int, range]]:
        """Each leg's pass, and its runs of blocks, after the runs that are `done`."""
        runs = len(self.plan.runs)
        while done < passes * runs:
            if self.shards > 1:  # A leg's end cuts a round short, so a checkpoint must not move it.
                size = max(RUNS_PER_SHORT_LEG, self.shards)
            else:
                size = min(max(done, 1), RUNS_PER_SHORT_LEG) if checkpointed else RUNS_PER_LEG
            pass_number, first = divmod(done, runs)
            leg = range(first, min(first + size, runs))
            yield pass_number, leg
            done += len(leg)

    def run_leg(self, state: State, pass_number: int, runs: range) -> None:
        # A second pass would show the statistics each row's own label.
        learners = {
            name: own for name, own in state.learners.items() if not pass_number or name != "statistics"
        }
        leg = Leg(self, pass_number, learners, runs)

        def note(accounts: list[Account]) -> None:
            for account in accounts:
                self.on_block(account)

        results, kept = self.scheduler.run(
            leg.graph,
            leg.accounts + leg.forests,
            keep=[*leg.learners.values(), *leg.held_out],
            watchers=dict.fromkeys(leg.accounts, note),
        )
        state.learners |= dict(zip(learners, kept, strict=False))
        state.held_out += kept[len(learners) :]
        state.trees += chain.from_iterable(results[len(leg.accounts) :])
        state.runs_done += len(runs)
        accounts = list(chain.from_iterable(() if pass_number else results[: len(leg.accounts)]))
        state.fingerprints = Fingerprints.join(
            [state.fingerprints, *(each.fingerprints for each in accounts)]
        )
        for account in accounts:
            state.tally.update(account.tally)
            state.span = span_of([*state.span, *account.span])
            extend(state.curve, account.losses)
