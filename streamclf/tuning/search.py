"""Run dask-ml's search on the job's scheduler."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dask.task_spec import TaskRef
from dask_ml.model_selection import GridSearchCV

from streamclf.running.graph import Graph
from streamclf.running.job import Observer
from streamclf.running.scheduler import Scheduler, Threads
from streamclf.tuning.folds import Fold
from streamclf.tuning.trial import Outcome, Trial

MAX_FITS_AT_ONCE = 8  # On one machine. Each holds its own tables and chunks.

Fit = tuple[float, Outcome]  # With the seconds that fitting took.


def search(
    trial: Trial,
    candidates: Sequence[Mapping[str, Any]],
    folds: Sequence[Fold],
    scheduler: Scheduler,
    observer: Observer,
) -> list[list[Fit]]:
    """For each candidate, its fit on each fold."""
    total, threads = len(candidates) * len(folds), 1
    if isinstance(scheduler, Threads):
        at_once = min(scheduler.threads, total, MAX_FITS_AT_ONCE)
        scheduler, threads = Threads(at_once), scheduler.threads // at_once
    fits: list[Fit] = []
    learned: list[int] = []

    def finished(rows: int, _: object) -> None:
        learned.append(rows)
        observer.progress("tuning", len(learned) / total, sum(learned))

    def get(tasks: Mapping[Any, Any], keys: Sequence[Any], **_: Any) -> list[tuple[float, float, float]]:
        """dask-ml's keys end in the fold's number. It can hold only a number for a score, so we keep ours."""
        graph, refs = _as_graph(tasks)
        watchers = {refs[key]: partial(finished, len(folds[key[-1]].learned.places)) for key in keys}
        results = scheduler.run(graph, [refs[key] for key in keys], watchers=watchers)[0]
        fits.extend((seconds, outcome) for seconds, outcome, _ in results)
        return [(seconds, 0.0, scoring) for seconds, _, scoring in results]

    grid_search = GridSearchCV(
        replace(trial, running=replace(trial.running, threads=threads)),
        {"parameters": list(candidates)},
        cv=[([2 * number], [2 * number + 1]) for number in range(len(folds))],
        scheduler=get,
        iid=False,
        refit=False,
        return_train_score=False,
    )
    observer.progress("tuning", 0.0, 0)
    grid_search.fit([subset for fold in folds for subset in fold])
    return [fits[number :: len(candidates)] for number in range(len(candidates))]


def _as_graph(tasks: Mapping[Any, Any]) -> tuple[Graph, dict[Any, TaskRef]]:
    """dask-ml writes a task as a tuple, after the tasks and values that it names."""
    graph = Graph()
    refs: dict[Any, TaskRef] = {}
    for key, task in tasks.items():
        function, *arguments = task if isinstance(task, tuple) else (_held, task)
        refs[key] = graph.call(function, *(refs.get(a, a) if isinstance(a, str) else a for a in arguments))
    return graph, refs


def _held(value: Any) -> Any:
    return value
