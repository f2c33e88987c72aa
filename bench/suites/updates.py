"""Ten daily updates of one model against a retrain on all ten days."""

from dataclasses import replace

from bench import programs
from bench.datasets import K, Workspace
from bench.jobs import Entry, Job
from bench.measured import Results
from bench.plan import Check, Plan, loss_ratio, synthetic
from bench.programs import STREAMCLF, Model

RETRAIN, UPDATES, FADING = "a retrain on ten days", "the tenth daily update", "the same, `half_life=7d`"
_SIZED_DAYS = (1, 3, 5, 10)


def plan(space: Workspace) -> Plan:
    days, test = [space.day(day, 500 * K) for day in range(10)], space.next_day(500 * K)

    def daily(*options: str) -> list[Model]:
        models = [programs.streamclf(space, days[0], "--spec", "avazu", *options)]
        for day in days[1:]:
            model = programs.streamclf(space, day, "--continue-from", models[-1].path)
            models.append(programs.saved(model.path, replace(model.train, needs=(models[-1].train,))))
        return models

    def sized(models: dict[str, Model], last: Model) -> Entry:
        return replace(
            last.training(test),
            figures=lambda _: {name: model.path.stat().st_size / 1e6 for name, model in models.items()},
        )

    plain, path = daily(), space.scratch / "retrain.model"
    files, rows = [day.path for day in days], sum(day.rows for day in days)
    retrain = programs.saved(path, Job((STREAMCLF, "train", *files, "--spec", "avazu", "-o", path), rows))
    entries = {
        UPDATES: sized({f"mb_{day}": plain[day - 1] for day in _SIZED_DAYS}, plain[-1]),
        FADING: daily("-p", "half_life=7d")[-1].training(test),
        RETRAIN: sized({"mb": retrain}, retrain),
    }
    return Plan(synthetic(test), entries, _checks)


def _checks(results: Results) -> list[Check]:
    sizes = ", ".join(f"{results[UPDATES][f'mb_{day}']:.0f}" for day in _SIZED_DAYS)
    return [
        loss_ratio(results, UPDATES, RETRAIN, at_most=1.005),
        loss_ratio(results, FADING, RETRAIN),
        Check("Model size after 1, 3, 5 and 10 days", f"{sizes} MB"),
        Check("Model size of the retrain", f"{results[RETRAIN]['mb']:.0f} MB"),
    ]
