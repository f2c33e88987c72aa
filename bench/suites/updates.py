"""Ten daily updates of one model against a retrain on all ten days."""

from pathlib import Path

from bench.datasets import Workspace
from bench.jobs import Entry, Job, Predictions
from bench.plan import Check, Plan, Results, synthetic
from bench.programs import STREAMCLF

DAYS = 10
RETRAIN, UPDATES, FADING = "retrain on ten days", "the tenth daily update", "the same, `half_life=7d`"


def plan(space: Workspace) -> Plan:
    days = [space.day(day, space.size.medium // DAYS) for day in range(DAYS)]
    test = space.next_day(space.size.test)

    def path(name: str) -> Path:
        return space.scratch / f"updates-{name}.model"

    def entry(train: Job, name: str) -> Entry:
        out = Predictions(path(name).with_suffix(".csv"), test)
        command = (STREAMCLF, "predict", path(name), test.path, "-o", out.path)
        return Entry(train, Job(command, test.rows, test.path, (train,), predictions=out))

    def daily(name: str, *options: str) -> Entry:
        jobs: tuple[Job, ...] = ()
        for number, day in enumerate(days):
            start = (
                ["--continue-from", str(path(f"{name}{number}"))] if number else ["--spec", "avazu", *options]
            )
            update: tuple[str | Path, ...] = (
                STREAMCLF,
                "train",
                day.path,
                *start,
                "-o",
                path(f"{name}{number + 1}"),
            )
            jobs = (Job(update, day.rows, day.path, jobs),)
        return entry(jobs[0], f"{name}{DAYS}")

    def checks(results: Results) -> list[Check]:
        ratios = {name: results[name].loss / results[RETRAIN].loss for name in (UPDATES, FADING)}
        sizes = ", ".join(f"{path(f'plain{day}').stat().st_size / 1e6:.0f}" for day in (1, 3, 5, DAYS))
        return [
            Check(
                "Log loss against the retrain",
                f"{ratios[UPDATES]:.4f}x",
                "at most 1.005",
                ratios[UPDATES] <= 1.005,
            ),
            Check("The same with a half-life", f"{ratios[FADING]:.4f}x"),
            Check("Model size after 1, 3, 5 and 10 days", f"{sizes} MB"),
            Check("Model size of the retrain", f"{path('all').stat().st_size / 1e6:.0f} MB"),
        ]

    command: tuple[str | Path, ...] = (
        STREAMCLF,
        "train",
        *(day.path for day in days),
        "--spec",
        "avazu",
        "-o",
        path("all"),
    )
    entries = {
        UPDATES: daily("plain"),
        FADING: daily("fading", "-p", "half_life=7d"),
        RETRAIN: entry(Job(command, sum(day.rows for day in days)), "all"),
    }
    return Plan(synthetic(test), entries, checks)
