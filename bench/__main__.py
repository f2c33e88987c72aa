"""Measure streamclf and its peers, and rewrite the tables in the documentation."""

import argparse
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench import release, report
from bench.datasets import SIZES, Unavailable, Workspace
from bench.jobs import Runner
from bench.measured import Results
from bench.plan import SKIPPED
from bench.process import ROOT
from bench.suites import SUITES


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--size", choices=SIZES, default="quick", help="default: quick")
    add("--repeats", type=int, default=1, help="runs of each program; a quick one gets 3 (default: 1)")
    add("--data-dir", type=Path, default=ROOT / "data" / "bench", help="keeps generated data between runs")
    add(
        "--real-dir",
        type=Path,
        default=ROOT.parent / "shared" / "data",
        help="holds the real samples; the folder league is beside it",
    )
    add("--results-dir", type=Path, default=ROOT / "bench" / "results", help="gets one JSON file per suite")
    add("--page", type=Path, default=ROOT / "docs" / "benchmarks.md", help="the page whose tables to rewrite")
    add("--only", metavar="REGEX", help="run the rows whose names match, and keep the others' saved results")
    add(
        "--released",
        metavar="COMMIT",
        help="a git revision, or a checkout's folder, for the headline and the league to beat",
    )
    add("--resume", action="store_true", help="run the rows that have no saved result")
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
    command = f"python -m bench {name} --size {arguments.size} --repeats {arguments.repeats}"
    command += f" --released {arguments.released}" * (
        name in ("headline", "league") and bool(arguments.released)
    )
    saved = arguments.results_dir / f"{name}.json"
    results = report.load(saved, command) if arguments.only or arguments.resume else Results()
    wanted = {
        row: entry
        for row, entry in plan.entries.items()
        if entry is not SKIPPED
        and re.search(arguments.only or "", row)
        and not (arguments.resume and row in results)
    }
    for row in wanted:
        results.pop(row, None)
    for row, result in runner.run(wanted):
        results[row] = result
        report.save(saved, command, plan, results)  # An interrupted suite can be resumed.
    tables = report.markdown(command, plan, results)
    print(f"\n## {name}\n\n{tables}\n", flush=True)
    report.rewrite(arguments.page, name, tables)
    report.rewrite(arguments.page, "versions", f"{report.versions()}.")


def main() -> int:
    """A missed target is a result. Only a failure makes the exit status non-zero, and it stops nothing."""
    arguments = _parse()
    data_dir = arguments.data_dir.resolve()
    data_dir.mkdir(parents=True, exist_ok=True)
    released = release.checkout(arguments.released, data_dir) if arguments.released else None
    runner, broken = Runner(arguments.repeats), False
    with tempfile.TemporaryDirectory(prefix="run-", dir=data_dir) as scratch:
        space = Workspace(
            arguments.size,
            data_dir,
            arguments.real_dir.resolve(),
            Path(scratch),
            arguments.only or "",
            released,
        )
        for name in arguments.suites or SUITES:
            print(name, file=sys.stderr)
            start = time.perf_counter()
            try:
                _run_suite(name, space, runner, arguments)
            except Unavailable as reason:
                print(f"  skipped: {reason}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
                broken = True
            print(f"{name} took {(time.perf_counter() - start) / 60:.1f} min", file=sys.stderr)
    return int(broken or bool(runner.failed))


if __name__ == "__main__":
    sys.exit(main())
