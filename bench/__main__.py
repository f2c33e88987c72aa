"""Measure streamclf and its peers, and rewrite the tables in the documentation."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.datasets import SIZES, Unavailable, Workspace
from bench.jobs import Runner
from bench.process import ROOT, CommandFailed
from bench.suites import SUITES


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--size", choices=SIZES, default="quick", help="default: quick")
    add(
        "--repeats", type=int, default=1, help="runs of each program, of which the median counts (default: 1)"
    )
    add("--data-dir", type=Path, default=ROOT / "data" / "bench", help="keeps generated data between runs")
    add("--real-dir", type=Path, default=ROOT.parent / "shared" / "data", help="holds the real samples")
    add("--results-dir", type=Path, default=ROOT / "bench" / "results", help="gets one JSON file per suite")
    add("--page", type=Path, default=ROOT / "docs" / "benchmarks.md", help="the page whose tables to rewrite")
    add("--prepare", action="store_true", help="only generate and convert the data")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def _run_suite(name: str, space: Workspace, runner: Runner, arguments: argparse.Namespace) -> None:
    plan = SUITES[name](space)
    if arguments.prepare:
        return
    record = report.record(name, arguments.size, arguments.repeats, plan, runner.run(plan.entries))
    tables = report.markdown(record)
    print(f"\n## {name}\n\n{tables}\n", flush=True)
    arguments.results_dir.mkdir(parents=True, exist_ok=True)
    (arguments.results_dir / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
    report.rewrite(arguments.page, name, tables)


def main() -> int:
    """A missed target is a result. Only a program that fails makes the exit status non-zero."""
    arguments = _parse()
    data_dir = arguments.data_dir.resolve()
    data_dir.mkdir(parents=True, exist_ok=True)
    runner, status = Runner(arguments.repeats), 0
    with tempfile.TemporaryDirectory(prefix="run-", dir=data_dir) as scratch:
        space = Workspace(SIZES[arguments.size], data_dir, arguments.real_dir.resolve(), Path(scratch))
        for name in arguments.suites or SUITES:
            print(name, file=sys.stderr)
            try:
                _run_suite(name, space, runner, arguments)
            except Unavailable as reason:
                print(f"  skipped: {reason}", file=sys.stderr)
            except CommandFailed as failure:
                print(f"  failed: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
