"""An export, explanations, the server beside LightGBM's and in a soak, a backtest, and ranking in groups."""

import sys
from dataclasses import replace

from bench.datasets import SIZES, K, M, Workspace
from bench.jobs import Entry, Job
from bench.measured import Results
from bench.plan import Check, Plan, check, loss_ratio, peak, synthetic
from bench.programs import STREAMCLF, Model, job, module, of_kind, python_peer, saved

SERVE, SOAK = "`serve`", "`serve` with its model replaced every 3 s"
DEFAULTS, LONGER = "LightGBM's defaults", "LightGBM given 10x our training time"
EVALUATE, EXPORT, FIRST = "`evaluate`", "`export`", "Python's start to an export's first prediction"
PREDICT, EXPLAIN, CONTRIBUTIONS = "`predict`", "`explain`", "LightGBM's `pred_contrib`"
_PREDICT_ONE = "import sys, streamclf; streamclf.Scorer(sys.argv[1]).predict({'banner_pos': 0})"
# Each update has costs of its own, such as its forest, which weigh less in a larger log.
BACKTESTS = {
    rows: (f"`backtest`, {size} log", f"`train`, {size} log")
    for size, rows in (("smaller", 10 * M), ("larger", 30 * M))
}
LARGER = BACKTESTS[30 * M][1]
# Many small groups, and then one that holds most of the rows.
GROUPED = {f"`evaluate --group {column}`": column for column in ("device_ip", "device_id")}
SPEED_SECONDS, SOAK_SECONDS = 20, 600


def plan(space: Workspace) -> Plan:
    log, large, test = space.log(5 * M), space.log(10 * M), space.next_day(500 * K)
    ours = of_kind(space, log, "ensemble")
    peers = {
        DEFAULTS: python_peer(space, "lightgbm_boosted", log, once=True),
        LONGER: python_peer(space, "lightgbm_boosted", log, once=True, allowance=(10, ours.train)),
    }

    def served(model: Model, seconds: int, *options: str) -> Job:
        length = ("--seconds", str(max(seconds // SIZES[space.size], 2)))
        return Job(
            (*module("serving"), model.path, test.path, *length, *options), needs=(model.train,), once=True
        )

    evaluate = job(large, STREAMCLF, "evaluate", ours.path, large.path, after=(ours,))
    listed = {
        EVALUATE: evaluate,
        **{
            name: replace(evaluate, command=(*evaluate.command, "--group", own))
            for name, own in GROUPED.items()
        },
    }
    explained, parts = space.next_day(1 * M), space.scratch / "parts.csv"
    for name, command in {PREDICT: "predict", EXPLAIN: "explain"}.items():
        listed[name] = job(
            explained, STREAMCLF, command, ours.path, explained.path, "-o", parts, after=(ours,)
        )
    peer_parts = (
        explained.path,
        peers[DEFAULTS].path,
        "--label",
        explained.label,
        "--avazu",
        "--predict",
        parts,
    )
    listed[CONTRIBUTIONS] = replace(
        job(explained, *module("peers.lightgbm_parts"), *peer_parts, after=(peers[DEFAULTS],)), once=True
    )
    for rows, (backtest, train) in BACKTESTS.items():
        days = space.log(rows)
        listed[train] = of_kind(space, days, "ensemble").train
        listed[backtest] = job(days, STREAMCLF, "backtest", days.path, "--spec", "avazu", "--every", "1d")
    entries = {name: Entry(timed) for name, timed in listed.items()}
    whole, small = of_kind(space, space.log(30 * M), "ensemble"), space.scratch / "export.model"
    exported = saved(small, Job((STREAMCLF, "export", whole.path, "-o", small), needs=(whole.train,)))
    entries[EXPORT] = replace(
        exported.training(test), figures=lambda _: {"share": small.stat().st_size / whole.path.stat().st_size}
    )
    entries[LARGER] = whole.training(test)
    entries[FIRST] = Entry(Job((sys.executable, "-c", _PREDICT_ONE, small), needs=(exported.train,)))
    entries[SERVE] = Entry(served(ours, SPEED_SECONDS), ours.predict(test))
    for name, peer in peers.items():
        entries[name] = Entry(served(peer, SPEED_SECONDS, "--lightgbm"), peer.predict(test))
    entries[SOAK] = Entry(served(ours, SOAK_SECONDS, "--replace-every", "3"))
    data = (
        f"{synthetic(test)} The models that are served learned {log.rows:,} rows, and have one worker. "
        "A request has one context and 100 candidates, and is timed by a Python client on the same machine."
    )
    return Plan(data, entries, _checks, unlisted=entries.keys() - listed.keys())


def _checks(results: Results) -> list[Check]:
    ours, soak = results[SERVE], results[SOAK]
    added_loss = results[EXPORT].loss - results[LARGER].loss
    checks = [
        check(f"{EXPORT}: size against the larger log's model", results[EXPORT]["share"], at_most=0.2),
        check(f"{EXPORT}: log loss added", added_loss, ".5f", "", at_most=0.0002),
        check(FIRST, results[FIRST].seconds, unit=" s", under=0.6),
        check(f"{SERVE}: median latency", ours["median_ms"], unit=" ms", under=2),
        check(f"{SERVE}: 99th percentile", ours["p99_ms"], unit=" ms", under=5),
        check(f"{SERVE}: requests a second", ours["per_second"], ",.0f", ""),
    ]
    for peer, target in {DEFAULTS: {}, LONGER: {"at_least": 2}}.items():
        ratio = ours["per_second"] / results[peer]["per_second"]
        checks += [
            check(f"{peer}: median latency", results[peer]["median_ms"], unit=" ms"),
            check(f"{SERVE}: requests a second against {peer}", ratio, ".2f", "x", **target),
            loss_ratio(results, SERVE, peer),
        ]
    checks += [
        Check(SOAK, f"{soak.seconds:.0f} s, {soak['requests']:,.0f} requests, {soak['reloads']:.0f} models"),
        check("Its failed requests", soak["failed"], ".0f", "", at_most=0),
        check("Its 99th percentile", soak["p99_ms"], unit=" ms"),
        check("Its peak memory, last third against first", soak["growth"], at_most=1.1),
    ]
    for backtest, train in BACKTESTS.values():
        ratio = results[backtest].seconds / results[train].seconds
        checks.append(check(f"{backtest}: time against one training", ratio, at_most=2))
    seconds = results[EXPLAIN].seconds
    checks += [
        check(f"{EXPLAIN}: time against {PREDICT}", seconds / results[PREDICT].seconds, at_most=5),
        check(
            f"{EXPLAIN}: speed against {CONTRIBUTIONS}", results[CONTRIBUTIONS].seconds / seconds, at_least=10
        ),
    ]
    for name in GROUPED:
        ratio = results[name].seconds / results[EVALUATE].seconds
        checks += [check(f"{name}: time against {EVALUATE}", ratio, at_most=2), peak(results, name, 1)]
    return checks
