"""A suite's results as JSON and as Markdown, and their place in the documentation."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from bench.plan import Plan, Results

Record = dict[str, Any]

_PACKAGES = (
    *("streamclf", "numpy", "numba", "pyarrow", "dask", "pandas"),
    *("scikit-learn", "lightgbm", "catboost", "vowpalwabbit", "dask-ml"),
)


def record(suite: str, size: str, repeats: int, plan: Plan, results: Results) -> Record:
    return {
        "suite": suite,
        "command": f"python -m bench {suite} --size {size} --repeats {repeats}",
        "date": date.today().isoformat(),
        "hardware": hardware(),
        "versions": _versions(),
        "data": plan.data,
        "results": {
            name: {
                "rows": result.rows,
                "seconds": result.seconds,
                "peak_gb": result.peak_gb,
                "log_loss": result.log_loss,
                "runs": [{"seconds": run.seconds, "peak_bytes": run.peak_bytes} for run in result.runs],
            }
            for name, result in results.items()
        },
        "checks": [asdict(check) for check in plan.checks(results)],
    }


def markdown(record: Record) -> str:
    measurements = table(
        ("Program", "Rows", "Time (s)", "Rows/s", "Peak memory (GB)", "Log loss", "Runs"),
        (
            (
                name,
                f"{result['rows']:,}" if result["rows"] else "",
                f"{result['seconds']:.2f}",
                f"{round(result['rows'] / result['seconds'], -2):,.0f}" if result["rows"] else "",
                f"{result['peak_gb']:.2f}",
                "" if result["log_loss"] is None else f"{result['log_loss']:.4f}",
                str(len(result["runs"])),
            )
            for name, result in record["results"].items()
        ),
    )
    verdicts = {True: "yes", False: "**no**", None: ""}
    checks = table(
        ("What", "Measured", "Target", "Met"),
        ((row["what"], row["measured"], row["target"], verdicts[row["met"]]) for row in record["checks"]),
    )
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    source = f"`{record['command']}`, {record['date']}; {record['hardware']}; {versions}."
    return "\n\n".join((record["data"], measurements, checks, f"<sub>{source}</sub>"))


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


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    alignment = ("---", *["---:"] * (len(header) - 1))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, alignment, *rows))


def hardware() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cores} cores of {processor}, {psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}"


def _versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
