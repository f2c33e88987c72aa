"""Walk forward through a log: score each period with the model of the time, then learn it as an update."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from streamclf.errors import StreamclfError
from streamclf.features.encoder import Encoder
from streamclf.features.labels import choose_classes, class_codes
from streamclf.features.roles import Roles
from streamclf.features.rows import Rows
from streamclf.features.spec import Spec
from streamclf.metrics import Outputs, Standings
from streamclf.metrics.ranking import GroupScores
from streamclf.metrics.scores import ratio
from streamclf.models.history import iso
from streamclf.models.kinds import parameters_for
from streamclf.models.model import Model
from streamclf.models.settings import StreamParameters
from streamclf.reading.names import folded
from streamclf.reading.spill import Spill
from streamclf.running.inputs import Data, Input
from streamclf.running.job import Observer, Quiet, Reading, Running
from streamclf.running.roles import roles_of
from streamclf.running.spill import respilling
from streamclf.scoring.groups import Runs
from streamclf.scoring.needs import find_column, need_two_classes
from streamclf.scoring.periods import Period, cut_periods, seconds_in
from streamclf.training.fading import HalfLife
from streamclf.training.guard import Refused
from streamclf.training.order import slice_count
from streamclf.training.state import Config
from streamclf.training.store import Stored, summarise_blocks
from streamclf.training.streaming import open_rows, train_streaming
from streamclf.training.train import roles_for
from streamclf.training.update import learn_rows

SLICES_AT_ONCE, BLOCKS_AT_ONCE = 256, 64
_MODEL, _BASELINE = "model", "baseline"


def backtest(
    data: Data,
    spec: Spec,
    model: str = "ensemble",
    parameters: Mapping[str, Any] | None = None,
    *,
    every: str = "1d",
    delay: str = "0h",
    baseline_column: str | None = None,
    group: str | None = None,
    force: bool = False,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Measure what a model would have done, had it been updated `every` so long, such as 6h, 1d or 1w.

    A period is learned once `delay` has passed since its end, for labels that take time to arrive. `periods`
    has the figures of each one that there was a model for, and `total` has theirs together. The earlier ones
    are `trained_only`. An update that `train` would refuse is skipped, unless `force` is set.

    `baseline_column` holds existing probabilities, and is not learned from. `group` is the column for the
    ranking figures, and does not affect training.
    """
    length, wait = seconds_in(every, "--every"), seconds_in(delay, "--delay")
    checked = parameters_for(model, parameters or {})
    if not length:
        raise StreamclfError(f"--every is {every}; a period cannot be empty.")
    if not isinstance(checked, StreamParameters) or spec.confounders:
        what = "The weights of --confounders are" if spec.confounders else f"A {model} model is"
        raise StreamclfError(f"{what} fitted on all the rows at once, so there are no updates to backtest.")
    with Input.open(data, spec, reading, running) as opened:
        source = opened.source
        group = group and find_column(source, group, "Set it with --group.")
        column = baseline_column and find_column(source, baseline_column, "Set it with --baseline-column.")
        spec = spec.overridden_by(Spec(drop=(column,))) if column else spec
        roles = roles_for(checked, _timed_roles(opened, spec, observer))
        HalfLife.parse(checked.half_life, roles)
        observer.roles(roles)
        config = Config(
            kind=model,
            parameters=checked,
            encoder=Encoder(roles),
            data=opened,
            observer=observer,
            names=spec.names,
            force=force,
        )
        found = respilling(_Backtest(config, length, wait, group, column).run)
    columns = {"label": roles.label, "time": roles.time, "weight": roles.weight, "group": group}
    return {"model": model, "every": every, "delay": delay, **columns, "baseline_column": column, **found}


def _timed_roles(data: Input, spec: Spec, observer: Observer) -> Roles:
    """Training takes a time column for the log's only if the rows are sorted by it. Here any lone one is."""
    roles = roles_of(data, spec, observer)
    if roles.time:
        return roles
    if folded(spec.time or "") == "none" or not (time := data.clock(roles).time):
        raise StreamclfError(f"{data.source.name}: a backtest needs the rows' time. Name it with --time.")
    return roles_of(data, replace(spec, time=time), Quiet())


@dataclass(frozen=True)
class _Scores:
    """A summary that adds up over periods."""

    standings: Standings
    rankings: dict[str, GroupScores]
    constant_loss: float  # Weighted sums, as is the next.
    weight: float

    def __add__(self, other: "_Scores") -> "_Scores":
        rankings = {name: each + other.rankings[name] for name, each in self.rankings.items()}
        sums = self.constant_loss + other.constant_loss, self.weight + other.weight
        return _Scores(self.standings + other.standings, rankings, *sums)

    def report(self, classes: Sequence[str]) -> dict[str, Any]:
        def figures(name: str) -> dict[str, Any]:
            ranking = self.rankings[name].report() if self.rankings else {}
            return self.standings.figures(name, classes) | ranking

        report = figures(_MODEL) | {"constant_log_loss": ratio(self.constant_loss, self.weight)}
        if _BASELINE in self.standings.scores:
            difference = self.standings.differences[_MODEL, _BASELINE].report()
            report |= {"baseline": figures(_BASELINE), "against_baseline": difference}
        return report


@dataclass(frozen=True)
class _Backtest:
    config: Config
    every: int  # Seconds, as is the next.
    delay: int
    group: str | None
    baseline_column: str | None

    def run(self) -> dict[str, Any]:
        config, roles = self.config, self.config.encoder.roles
        spill = config.data.spill()
        try:
            periods, left_out = cut_periods(
                config.data,
                config.encoder,
                self.every,
                self.group,
                self.baseline_column,
                spill,
                config.observer,
            )
            labels = {name for period in periods for name in period.weights}
            classes = choose_classes(labels, roles.positive, roles.label)
            need_two_classes(classes, {"--group": self.group, "--baseline-column": self.baseline_column})
            if periods[-1].start < periods[0].end + self.delay:
                raise StreamclfError(
                    f"{config.data.source.name}: no period is left to score after the first, from "
                    f"{iso(periods[0].start)}, has been learned. "
                    f"Lower --every{' or --delay' * bool(self.delay)}."
                )
            records, total = self._walk(periods, classes)
        finally:
            config.scheduler.remove(spill)
        return {
            "classes": list(classes),
            **{key: left_out[key] for key in ("blank_labels", "bad_rows", "undated_rows")},
            "trained_only": [record for record in records if "log_loss" not in record],
            "periods": [record for record in records if "log_loss" in record],
            "total": total.report(classes),
        }

    def _walk(self, periods: list[Period], classes: Sequence[str]) -> tuple[list[dict[str, Any]], _Scores]:
        records = [
            {"start": iso(each.start), "end": iso(each.end), "rows": each.rows.rows} for each in periods
        ]
        model: Model | None = None
        total: _Scores | None = None
        seen, scored, done, rows = Counter[str](), 0, 0, sum(each.rows.rows for each in periods)
        for period, record in zip(periods, records, strict=True):
            # Those that begin before this one's labels are in meet the model without it.
            while scored < len(periods) and periods[scored].start < period.end + self.delay:
                if model is not None:
                    scores = self._score(model, periods[scored], seen)
                    records[scored] |= scores.report(classes)
                    total = scores if total is None else total + scores
                scored += 1
            observer = _Within(self.config.observer, done, period.rows.rows, rows)
            model, outcome = self._learn(model, period, classes, observer)
            record |= outcome
            seen.update(period.weights if outcome["update"] == "learned" else ())
            done += period.rows.rows
        assert total is not None
        return records, total

    def _learn(
        self, model: Model | None, period: Period, classes: Sequence[str], observer: Observer
    ) -> tuple[Model, dict[str, Any]]:
        """The model after the period, and what became of the update."""
        log = self.config.data
        # Only an encoding that counts values reads the log again, and it must not see the future.
        reading = replace(log.reading, until=iso(period.end))
        data = Stored(log.source, reading, log.running, log.scheduler, period.rows)
        config = replace(self.config, data=data, observer=observer)
        try:
            if model is None:
                updated = train_streaming(config, set(classes))
            else:
                assert isinstance(model.parameters, StreamParameters)
                config = replace(config, parameters=model.parameters, history=model.history)
                with open_rows(config) as (store, spill):
                    updated = learn_rows(config, model, store, spill)
        except Refused as refusal:
            assert model is not None
            return model, {"update": "refused", "cause": refusal.cause}
        if updated is model:
            return model, {"update": "skipped", "cause": "no row has any weight"}
        counts = updated.training.get("update", updated.training)
        return updated, {"update": "learned", "late_rows": counts.get("late_rows", 0)}

    def _score(self, model: Model, period: Period, seen: Counter[str]) -> _Scores:
        """`seen` has the weight of each class so far, which is all that the constant knows."""
        scheduler, spill = self.config.scheduler, self.config.data.spill()
        slices = np.arange(slice_count(period.rows.rows))
        blocks = np.split(slices, slices[::SLICES_AT_ONCE][1:])
        measure = partial(_measure, model, bool(self.baseline_column), spill if self.group else None)
        summaries: list[tuple[Standings, Runs]] = []
        try:
            for first in range(0, len(blocks), BLOCKS_AT_ONCE):
                summaries += summarise_blocks(
                    period.read, blocks[first:][:BLOCKS_AT_ONCE], measure, scheduler
                )
                standings, runs = (reduce(add, each) for each in zip(*summaries, strict=True))
                summaries = [(standings, runs)]
            rankings = runs.scores(scheduler)
        finally:
            scheduler.remove(spill)
        known, weights = (
            np.array([own[name] for name in model.classes], float) for own in (seen, period.weights)
        )
        shares = (known + 0.5) / np.sum(known + 0.5)
        return _Scores(standings, rankings, float(-weights @ np.log(shares)), float(weights.sum()))


def _measure(
    model: Model, has_baseline: bool, spill: Spill | None, read: list[Rows], _: np.ndarray
) -> tuple[Standings, Runs]:
    """`spill` is for the ranking figures, if they are wanted."""
    rows, extras = read[0], read[-1]
    codes, outputs = class_codes(rows, model.classes), {}
    if has_baseline:
        outputs[_BASELINE] = Outputs.of_positive(extras.numbers[:, 0])
    outputs[_MODEL] = Outputs(model.probabilities(rows))
    runs = Runs.of(spill, extras.tokens[:, 0], codes, outputs, rows.weight) if spill else Runs({})
    return Standings.of(codes, outputs, rows.weight, 0.5, rows.group, rows.count), runs


@dataclass
class _Within(Quiet):
    """Shows an update as its share of the log's rows. Its notes are left to the period's record."""

    whole: Observer
    before: int
    rows: int
    total: int

    def progress(self, stage: str, done: float, rows: int, loss: float | None = None) -> None:
        if stage == "training":
            rows = self.before + round(done * self.rows)
            self.whole.progress("backtesting", rows / self.total, rows)
