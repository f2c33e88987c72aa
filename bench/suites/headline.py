"""Training on a long click log, and predicting with the result, against Vowpal Wabbit."""

from bench import formats, programs
from bench.datasets import K, M, Workspace
from bench.jobs import Entry
from bench.measured import Results
from bench.plan import Check, Plan, check, loss_ratio, speed_up, synthetic
from bench.programs import job, module, of_kind

LINEAR, ENSEMBLE, VW = "`linear`", "`ensemble`", "Vowpal Wabbit"
CACHE, DASK_ML = "Vowpal Wabbit from its cache", "dask-ml `Incremental`"
PARSE = "pyarrow's parse alone"
GZIP, ISAL, GUNZIP = "`linear` from gzip", "isal's decompression alone", "`gzip -dc` alone"
CRITEO, CRITEO_VW = "`linear`, Criteo-shaped", "Vowpal Wabbit, Criteo-shaped"
PREDICT = {name: f"{name} predicting" for name in (LINEAR, ENSEMBLE, VW)}
LONGEST = {kind: f"`{kind}`, the longest log" for kind in ("linear", "ensemble")}


def plan(space: Workspace) -> Plan:
    log, test = space.log(30 * M), space.next_day(500 * K)
    packed = formats.gzipped(log)
    criteo, criteo_test = space.shaped("criteo", 20 * M), space.shaped("criteo", 500 * K, draw=1)
    models = {
        LINEAR: of_kind(space, log, "linear"),
        ENSEMBLE: of_kind(space, log, "ensemble"),
        VW: programs.vowpal_wabbit(space, log),
    }
    entries = {
        **{name: model.training(test) for name, model in models.items()},
        PARSE: Entry(job(log, *module("floors"), "parse", log.path)),
        CACHE: Entry(programs.vowpal_wabbit(space, space.log(5 * M), cached=True).train),
        DASK_ML: Entry(programs.python_peer(space, "dask_ml_incremental", space.log(500 * K)).train),
        GZIP: of_kind(space, packed, "linear").training(test),
        ISAL: Entry(job(packed, *module("floors"), "inflate", packed.path)),
        GUNZIP: Entry(job(packed, "sh", "-c", 'gzip -dc "$0" > /dev/null', packed.path)),
        CRITEO: of_kind(space, criteo, "linear").training(criteo_test),
        CRITEO_VW: programs.vowpal_wabbit(space, criteo).training(criteo_test),
        **{name: of_kind(space, space.log(40 * M), kind).training(test) for kind, name in LONGEST.items()},
        **{PREDICT[name]: model.predicting(space.next_day(5 * M)) for name, model in models.items()},
    }
    data = (
        f"{synthetic(test)} The Criteo-shaped log has about as many bytes, and is scored on other rows of "
        "its days. Vowpal Wabbit reads its own text format; its cache and dask-ml get fewer rows. Predicting "
        "is from file to file, and its loss is on the rows predicted."
    )
    return Plan(data, entries, _checks)


def _checks(results: Results) -> list[Check]:
    from_gzip = {name: results[GZIP].seconds / results[name].seconds for name in (ISAL, GUNZIP)}
    faster = max(from_gzip, key=from_gzip.__getitem__)
    predicted = round(results[PREDICT[ENSEMBLE]].rows_per_second, -2)
    return [
        speed_up(results, LINEAR, VW, at_least=7),
        loss_ratio(results, LINEAR, VW, at_most=1),
        speed_up(results, ENSEMBLE, VW, at_least=1),
        loss_ratio(results, ENSEMBLE, VW, at_most=1),
        speed_up(results, CRITEO, CRITEO_VW, at_least=5),
        *(
            check(
                f"{GZIP}: time against {name}",
                ratio,
                ".2f",
                "x",
                **{"at_most": 1.5} if name == faster else {},
            )
            for name, ratio in from_gzip.items()
        ),
        speed_up(results, PREDICT[LINEAR], PREDICT[VW], at_least=3),
        check(f"{PREDICT[ENSEMBLE]}: rows/s", predicted, ",.0f", "", at_least=400_000),
        speed_up(results, PARSE, VW),
        speed_up(results, LINEAR, CACHE),
        speed_up(results, LINEAR, DASK_ML),
    ]
