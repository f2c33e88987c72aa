"""The targets for speed: against the released commit, Vowpal Wabbit, plain CSV, and other yardsticks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bench import formats, programs, report, tables
from bench.datasets import Dataset, K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check, chosen, peak, synthetic
from bench.programs import STREAMCLF, Model, job, module, of_kind

LINEAR, ENSEMBLE, VW = "`linear`", "`ensemble`", "Vowpal Wabbit"
CACHE, DASK_ML = "Vowpal Wabbit from its cache", "dask-ml `Incremental`"
CRITEO, WIDE = "`linear`, Criteo-shaped", "`linear`, 300 columns"
PLAIN, QUOTED, PARQUET, GZIP = (f"`linear` from {form}" for form in ("CSV", "quoted CSV", "Parquet", "gzip"))
ISAL, GLM, STATSMODELS = "isal's decompression of gzip alone", "`glm`", "statsmodels, against `glm`"
PREDICT = {name: f"{name} predicting" for name in (LINEAR, ENSEMBLE)}
EVALUATE = {name: f"{name} evaluating" for name in (LINEAR, ENSEMBLE)}
WORKERS = {1: "`ensemble` on 1 worker", 2: "`ensemble` on 2 workers"}
_RELEASED = "{}, released"
# How many times as fast as the released commit.
_GAINS = {LINEAR: 2.5, ENSEMBLE: 1.8, CRITEO: 2.5, WIDE: 2.5} | dict.fromkeys(
    [*PREDICT.values(), *EVALUATE.values()], 2.0
)

Rows = dict[str, Callable[[], Entry]]  # A row's data is made only if the row is wanted.


def plan(space: Workspace) -> Plan:
    test, short = space.next_day(500 * K), partial(space.log, 10 * M)
    today, released = (_compared(replace(space, checkout=own), test) for own in (None, space.released))
    rows: Rows = {}
    for name in today:
        rows |= {name: today[name]} | ({_RELEASED.format(name): released[name]} if space.released else {})

    def from_form(convert: Callable[[Dataset], Dataset]) -> Entry:
        return of_kind(space, convert(short()), "linear").training(test)

    def inflating() -> Entry:
        packed = formats.gzipped(short())
        return Entry(job(packed, *module("floors"), "inflate", packed.path))

    def on_workers(count: int) -> Entry:
        return Entry(programs.on_cluster(space, of_kind(space, short(), "ensemble").train, count))

    numbers = partial(tables.numeric, space, 5 * M)
    rows |= {
        VW: lambda: programs.vowpal_wabbit(space, space.log(30 * M)).training(test),
        CACHE: lambda: Entry(programs.vowpal_wabbit(space, space.log(5 * M), cached=True).train),
        DASK_ML: lambda: Entry(programs.python_peer(space, "dask_ml_incremental", space.log(500 * K)).train),
        PLAIN: partial(from_form, lambda data: data),
        QUOTED: partial(from_form, formats.quoted),
        PARQUET: partial(from_form, formats.parquet),
        GZIP: partial(from_form, formats.gzipped),
        ISAL: inflating,
        GLM: lambda: Entry(of_kind(space, numbers(), "glm").train),
        STATSMODELS: lambda: Entry(programs.python_peer(space, "statsmodels_logit", numbers()).train),
        **{name: partial(on_workers, count) for count, name in WORKERS.items()},
    }
    entries = chosen(space, rows)
    data = (
        f"{synthetic(test)} Other shapes are scored on other rows of their own kind. Vowpal Wabbit reads its "
        "own text format. In the quoted file every cell is quoted, and lines end in CRLF. Predicting is from "
        "file to file. Workers have one thread each. Ratios are of the best runs, unless they say otherwise."
    )
    return Plan(data, entries, _checks, table=partial(_table, list(entries)))


def _compared(space: Workspace, test: Dataset) -> Rows:
    """The rows that the released commit runs too."""

    def model(kind: str) -> Model:
        return of_kind(space, space.log(30 * M), kind)

    def evaluating(kind: str) -> Entry:
        own, rows = model(kind), space.next_day(10 * M)
        return Entry(
            replace(own.predict(rows), command=(STREAMCLF, "evaluate", own.path, rows.path), predictions=None)
        )

    def shaped(draw: Callable[[int, int], Dataset], rows: int) -> Entry:
        return of_kind(space, draw(rows, 0), "linear").training(draw(rows // 20, 1))

    def of(name: str, kind: str) -> Rows:
        return {
            name: lambda: model(kind).training(test),
            PREDICT[name]: lambda: Entry(model(kind).predict(space.next_day(10 * M))),
            EVALUATE[name]: partial(evaluating, kind),
        }

    return {
        **of(LINEAR, "linear"),
        **of(ENSEMBLE, "ensemble"),
        CRITEO: partial(shaped, partial(space.shaped, "criteo"), 10 * M),
        WIDE: partial(shaped, partial(tables.mixed, space, columns=300), M),
    }


def _table(names: list[str], results: Results) -> str:
    def row(name: str) -> tuple[str, ...]:
        own = results[name]
        figures = map(report.cell, (own.best_seconds, own.seconds, own["cpu_seconds"], own.peak_gb))
        return name, f"{own.rows:,}", *figures, report.cell(own.loss, ".4f"), str(len(own.runs))

    header = ("Program", "Rows", "Best (s)", "Median (s)", "CPU (s)", "Peak memory (GB)", "Log loss", "Runs")
    return report.table(header, (row(name) for name in names if name in results))


def _checks(results: Results) -> list[Check]:
    def faster(ours: str, other: str, called: str = "", **target: float) -> Check:
        ratio = results[other].best_seconds / results[ours].best_seconds
        return check(f"{ours}: speed against {called or other}", ratio, ".2f", "x", **target)

    def slower(ours: str, other: str, most: float) -> Check:
        ratio = results[ours].best_seconds / results[other].best_seconds
        return check(f"{ours}: time against {other}", ratio, at_most=most)

    def lost(ours: str, other: str) -> Check:
        gap = results[ours].loss - results[other].loss
        return check(f"{ours}: log loss less that of {other}", gap, "+.4f", "", at_most=0)

    checks = [faster(n, _RELEASED.format(n), "the release", at_least=gain) for n, gain in _GAINS.items()]
    for name in (LINEAR, ENSEMBLE):
        against_median = results[VW].seconds / results[name].best_seconds
        checks += [faster(name, VW, f"{VW}'s fastest"), check(f"{name}: against its median", against_median)]
    return [
        *checks,
        peak(results, LINEAR, under=0.4),
        peak(results, ENSEMBLE, under=0.8),
        lost(LINEAR, VW),
        lost(ENSEMBLE, _RELEASED.format(ENSEMBLE)),
        slower(QUOTED, PLAIN, 1.3),
        slower(PARQUET, PLAIN, 1.3),
        slower(GZIP, ISAL, 1.8),
        faster(GLM, STATSMODELS, "statsmodels", at_least=5),
        faster(WORKERS[2], WORKERS[1], "1 worker", at_least=1.7),
    ]
