"""A suite's results as JSON and as Markdown, and their place in the documentation."""

import json
import os
import platform
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from importlib import metadata
from math import isnan
from pathlib import Path

import psutil

from bench import release
from bench.measured import Result, Results
from bench.plan import Plan

_PACKAGES = (
    *("streamclf", "numpy", "numba", "pyarrow", "isal", "dask", "pandas", "polars", "duckdb"),
    *(
        "scikit-learn",
        "statsmodels",
        "lightgbm",
        "catboost",
        "xgboost-cpu",
        "xgboost",
        "vowpalwabbit",
        "dask-ml",
    ),
)
_VERDICTS = {True: "yes", False: "**no**", None: ""}


def save(path: Path, command: str, plan: Plan, results: Results) -> None:
    record = {
        "command": command,
        "date": date.today().isoformat(),
        "commit": release.current(),
        "hardware": hardware(),
        "versions": versions(),
        "data": plan.data,
        "results": {name: asdict(results[name]) for name in plan.entries if name in results},
        "checks": [asdict(check) for check in plan.checks(results)],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record, indent=1) + "\n")


def load(path: Path, command: str) -> Results:
    """The saved results, if the same command gave them, with any number of repeats."""
    record = json.loads(path.read_text()) if path.exists() else {}
    earlier, wanted = (own.partition(" --repeats")[0] for own in (record.get("command", ""), command))
    saved = record["results"] if earlier == wanted else {}
    return Results({name: Result(**result) for name, result in saved.items()})


def markdown(command: str, plan: Plan, results: Results) -> str:
    listed = (_row(name, results[name]) for name in plan.entries if name not in plan.unlisted)
    header = ("Program", "Rows", "Time (s)", "CPU (s)", "Rows/s", "Peak memory (GB)", "Log loss", "Runs")
    parts = [plan.data, plan.table(results) if plan.table else table(header, listed)]
    if checks := plan.checks(results):
        rows = ((check.what, check.measured, check.target, _VERDICTS[check.met]) for check in checks)
        parts.append(table(("What", "Measured", "Target", "Met"), rows))
    return "\n\n".join(
        [*parts, f"<sub>`{command}`, {date.today()}, commit {release.current()}; {hardware()}.</sub>"]
    )


def _row(name: str, result: Result) -> tuple[str, ...]:
    return (
        name,
        f"{result.rows:,}" if result.rows else "",
        cell(result.seconds) or "**no result**",
        cell(result["cpu_seconds"]),
        cell(round(result.rows_per_second, -2), ",.0f"),
        cell(result.peak_gb),
        cell(result.loss, ".4f"),
        str(len(result.runs)),
    )


def cell(value: float, form: str = ".2f") -> str:
    return "" if isnan(value) else format(value, form)


def rewrite(page: Path, suite: str, body: str) -> None:
    """Replace what lies between the suite's markers. A suite that has none gets a section at the end."""
    begin, end = f"<!-- begin {suite} -->", f"<!-- end {suite} -->"
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    if begin not in text and end not in text:
        text += f"\n## {suite}\n\n{begin}\n{end}\n"
    section = f"{re.escape(begin)}.*?{re.escape(end)}"
    text, found = re.subn(section, lambda _: f"{begin}\n{body}\n{end}", text, flags=re.DOTALL)
    if not found:
        raise ValueError(f"{page} needs {begin} and then {end}.")
    page.write_text(text, encoding="utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], words: Container[int] = (0,)) -> str:
    """The columns numbered in `words` are set to the left."""
    alignment = ["---" if number in words else "---:" for number in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignment, *rows))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hardware() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return (
        f"{cores()} cores of {processor}, {psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}"
    )


def versions() -> str:
    found = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    return ", ".join(found)
