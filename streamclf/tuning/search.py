"""dask-ml's grid search over an estimator that calls `train`, and a scorer that calls `evaluate`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Self

import dask
import numpy as np
import pyarrow as pa
from dask.task_spec import TaskRef
from dask_ml.model_selection import GridSearchCV
from sklearn.base import BaseEstimator

from streamclf.errors import StreamclfError
from streamclf.features.roles import Roles
from streamclf.features.spec import Spec
from streamclf.reading.tables import TableSource
from streamclf.running.graph import Graph
from streamclf.running.inputs import Input
from streamclf.running.job import Observer, Quiet, Reading, Running
from streamclf.running.scheduler import Scheduler, Threads
from streamclf.scoring.evaluation import evaluate
from streamclf.training.propensity import Weighting, fit_weighting
from streamclf.training.train import train
from streamclf.tuning.folds import Fold
from streamclf.tuning.ranking import Result, sign

MAX_FITS_AT_ONCE = 8  # On one machine. Each holds its own tables and chunks.
WEIGHT_COLUMN = "<weight>"


@dataclass(repr=False, eq=False)
class Trial(BaseEstimator):
    """One candidate on one fold. X is a list of one source, which holds the labels too.

    Errors are kept in `error_` and not raised, because on a cluster one would end the whole search.
    """

    kind: str
    spec: Spec
    roles: Roles
    classes: Sequence[str]
    running: Running
    parameters: Mapping[str, Any] | None = None

    def fit(self, X: Sequence[TableSource], y: None = None) -> Self:
        self.error_: str | None = None
        self.weighting_: Weighting | None = None
        try:
            if self.spec.confounders:
                with Input.open(X[0], self.spec, Reading(), self.running) as learned:
                    self.weighting_ = fit_weighting(learned, self.spec, self.roles, Quiet())
            self.model_ = train(
                X[0],
                self.spec,
                self.kind,
                self.parameters,
                roles=self.roles,
                classes=self.classes,
                weighting=self.weighting_,
                running=self.running,
                observer=Quiet(),
            )
        except Exception as error:
            self.error_ = _message(error)
        return self


def scorer(metric: str, trial: Trial, X: Sequence[TableSource], y: None = None) -> float:
    """As scikit-learn's scorers: greater is better, so a loss is negated, and a failed trial scores NaN."""
    if trial.error_:
        return math.nan
    scored, weight = X[0], None
    try:
        if trial.weighting_:  # Fitted on the learned rows alone, like the model.
            scored, weight = _weighted(scored, trial.weighting_), WEIGHT_COLUMN
        score = evaluate(trial.model_, scored, weight=weight, running=trial.running, observer=Quiet()).get(
            metric
        )
        if score is None:
            raise StreamclfError(
                f"{metric} is undefined for this model on the scored rows. Choose another --metric."
            )
    except Exception as error:
        trial.error_ = _message(error)
        return math.nan
    return sign(metric) * score


def search(
    trial: Trial,
    candidates: Sequence[Mapping[str, Any]],
    folds: Sequence[Fold],
    metric: str,
    scheduler: Scheduler,
    observer: Observer,
) -> list[Result]:
    """Fit and score each candidate on each fold."""
    fits, threads = len(candidates) * len(folds), 1
    if isinstance(scheduler, Threads):
        at_once = min(scheduler.threads, fits, MAX_FITS_AT_ONCE)
        scheduler, threads = Threads(at_once), scheduler.threads // at_once
    trial = replace(trial, running=replace(trial.running, threads=threads))
    learned_rows, finished = len(candidates) * sum(fold.learned.length for fold in folds), count()

    def advance(_: object = None) -> None:
        done = next(finished)
        observer.progress("tuning", done / fits, learned_rows * done // fits)

    grid_search = GridSearchCV(
        trial,
        {"parameters": list(candidates)},
        scoring=partial(scorer, metric),
        cv=[([2 * number], [2 * number + 1]) for number in range(len(folds))],
        scheduler=partial(_get, scheduler, advance),
        iid=False,
        refit=False,
    )
    advance()
    # Delayed, which gives this search's tasks names of their own without hashing the sample.
    sources = dask.delayed([source for fold in folds for source in fold], traverse=False)
    with np.errstate(invalid="ignore"):  # dask-ml casts the rank of a NaN to an integer.
        table = grid_search.fit(sources).cv_results_
    by_fold = [(sign(metric) * table[f"split{n}_test_score"]).tolist() for n in range(len(folds))]
    scores = [[None if math.isnan(score) else score for score in own] for own in zip(*by_fold, strict=True)]

    # dask-ml returns only numbers, so a failed candidate is run once more, on one fold, for its message.
    failed, graph = [number for number, own in enumerate(scores) if None in own], Graph()
    tasks = [graph.call(_error, trial, candidates[n], metric, *folds[scores[n].index(None)]) for n in failed]
    errors = dict(zip(failed, scheduler.run(graph, tasks)[0], strict=True))
    seconds = table["mean_fit_time"].tolist()
    return [Result(own, seconds[number], errors.get(number)) for number, own in enumerate(scores)]


def _get(
    scheduler: Scheduler, finished: Callable[[Any], None], tasks: Any, keys: Sequence[Any], **_: Any
) -> list[Any]:
    """The job's scheduler as a Dask `get` function.

    Given the `Client` itself, dask-ml would retry for ever a fit that kills its worker.
    """
    graph, wanted = Graph(), [TaskRef(key) for key in keys]
    graph.tasks.update(tasks)
    return scheduler.run(graph, wanted, watchers=dict.fromkeys(wanted, finished))[0]


def _error(
    trial: Trial, parameters: Mapping[str, Any], metric: str, learned: TableSource, scored: TableSource
) -> str:
    trial = replace(trial, parameters=parameters).fit([learned])
    scorer(metric, trial, [scored])
    return trial.error_ or "It failed, but not when tried again. Memory or disk space may have run short."


def _weighted(source: TableSource, weighting: Weighting) -> TableSource:
    """With a column of weights for the whole table, whose other columns then need no copy."""
    cells = replace(source, rows=None).piece(range(source.table.num_rows)).read(weighting.columns())
    column = pa.array(weighting.weights(cells), from_pandas=True)
    return replace(source, table=source.table.append_column(WEIGHT_COLUMN, column))


def _message(error: Exception) -> str:
    return str(error) if isinstance(error, StreamclfError) else f"{type(error).__name__}: {error}"
