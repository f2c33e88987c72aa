"""Tune a model: check the request, sample, search, and refit the best."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamclf.atomic import check_output
from streamclf.errors import StreamclfError, redacted
from streamclf.features.labels import UNKNOWN, choose_classes, class_codes
from streamclf.features.roles import Roles
from streamclf.features.rows import NO_TIME
from streamclf.features.spec import Spec
from streamclf.running.inputs import Data, Input, Path, files_behind, paths_of
from streamclf.running.job import Observer, Reading, Running, Status, WithoutRoles
from streamclf.running.roles import roles_of
from streamclf.training.fading import HalfLife
from streamclf.training.train import train
from streamclf.tuning.candidates import Grid, list_candidates
from streamclf.tuning.folds import Fold, forward, stratified
from streamclf.tuning.ranking import choose_metric, rank
from streamclf.tuning.sample import read_sample
from streamclf.tuning.spaces import default_candidates

SAMPLE_ROWS = 1_000_000
FOLDS, MAX_FOLDS = 3, 100


def tune(
    data: Data,
    spec: Spec | None = None,
    model: str = "ensemble",
    parameters: Mapping[str, Any] | None = None,
    *,
    grid: Grid | None = None,
    trials: int | None = None,
    folds: int | None = None,
    validation: Data | None = None,
    metric: str | None = None,
    output: Path | None = None,
    reading: Reading = Reading(),
    running: Running = Running(),
    observer: Observer = Observer(),
) -> dict[str, Any]:
    """Rank the combinations in `grid`, or `trials` random ones, with `parameters` held fixed.

    `grid` gives each name a list of values, or text as `--grid` takes it. Without one, the defaults and a
    few changes to them are tried. The search uses `reading.sample` rows, by default a million. With `output`,
    the best is refitted on all of `data` and `validation`.
    """
    spec, fixed = spec or Spec(), parameters or {}
    if folds is not None and validation is not None:
        raise StreamclfError("Give --folds or --validation, not both.")
    if folds is not None and not 2 <= folds <= MAX_FOLDS:
        raise StreamclfError(f"--folds is {folds}; it must be from 2 to {MAX_FOLDS}.")
    candidates = (
        list_candidates(model, grid, fixed, trials, running.seed)
        if grid
        else default_candidates(model, fixed, trials, running.seed)
    )
    metric = choose_metric(metric, model)
    parameter_sets = [{**fixed, **candidate} for candidate in candidates]
    inputs = [data] if validation is None else [data, validation]
    if output is not None:
        check_output(output, [path for each in inputs for path in files_behind(each)])
        if validation is not None:
            _check_joinable(data, validation)

    sampling = replace(reading, sample=reading.sample or SAMPLE_ROWS)
    with Input.open(data, spec, sampling, running) as opened:
        roles = roles_of(opened, spec, observer)
        for values in parameter_sets:
            HalfLife.parse(
                None if values.get("half_life") in (None, "auto") else str(values["half_life"]), roles
            )
        observer.roles(roles)
        splits, classes, scheme = _split(opened, validation, spec, roles, folds or FOLDS, observer)
        if model == "ensemble" and not grid and folds is None:
            del splits[:-1]  # Each of its fits has folds of its own, and is slow.
        observer.note(Status(f"Candidates: {len(candidates):,}. Fits: {len(candidates) * len(splits):,}."))

        # Mistakes are reported before the seconds that dask-ml takes to import.
        from streamclf.tuning.search import Trial, search

        local = replace(running, scheduler=None, scheduler_file=None, checkpoint=None)
        trial = Trial(model, spec, roles, classes, local)
        results = search(trial, parameter_sets, splits, metric, opened.scheduler, observer)
    ranked = rank(candidates, results, metric)
    sizes = [{"learned_rows": each.learned.length, "scored_rows": each.scored.length} for each in splits]
    del splits  # The sample is not held during the refit.
    best = ranked[0]["parameters"]
    if output is not None:
        # Should the refit fail, the search is not lost.
        observer.note(
            Status(f"Refitting with {', '.join(f'{name}={value}' for name, value in best.items())}.")
        )
        train(
            opened.source if validation is None else paths_of(data) + paths_of(validation),
            spec,
            model,
            {**fixed, **best},
            roles=roles,
            output=output,
            reading=replace(reading, sample=None),
            running=running,
            observer=WithoutRoles(observer),
        )
    return {
        "model": model,
        "metric": metric,
        "best": best,
        "score": ranked[0]["mean"],
        "scheme": scheme,
        "folds": sizes,
        "candidates": ranked,
        "output": None if output is None else redacted(os.fspath(output)),
    }


def _check_joinable(*inputs: Data) -> None:
    for each in inputs:
        paths = paths_of(each)
        if not paths or any(path == "-" or _is_stream(path) for path in paths):
            raise StreamclfError(
                "With --validation and -o, the inputs are read twice. Give files, not pipes or tables."
            )


def _is_stream(path: str) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _split(
    data: Input, validation: Data | None, spec: Spec, roles: Roles, count: int, observer: Observer
) -> tuple[list[Fold], tuple[str, ...], str]:
    """The folds, the classes, and the name of the scheme."""
    scored = None
    if validation is not None:  # First, as it is the smaller and may be mistyped.
        with Input.open(validation, spec, data.reading, data.running, roles) as opened:
            scored = read_sample(opened, roles, observer, spec.confounders)
    sample, targets = read_sample(data, roles, observer, spec.confounders)
    classes = choose_classes(targets.label_names.values(), roles.positive, roles.label)
    if scored is not None:
        if (class_codes(scored[1], classes) == UNKNOWN).any():
            raise StreamclfError(
                f"{scored[0].name}: has a label outside the learned classes ({', '.join(classes)})."
            )
        return [Fold(sample, scored[0])], classes, "validation"
    # Too few times for the folds are an error only if the user asked for time.
    if targets.time is not None and (
        spec.time or len(np.unique(targets.time[targets.time != NO_TIME])) > count
    ):
        return forward(sample, targets.time, count), classes, "forward"
    return stratified(sample, targets, count, data.running.seed), classes, "stratified"
