"""The wall time, CPU time and peak memory of one command."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
_SAMPLE_SECONDS = 0.2


class CommandFailed(Exception):
    """The message gives the command and the end of its output."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    figures: Mapping[str, float] = field(default_factory=dict)  # It printed `measured` and these, as JSON.
    output: str = ""  # Standard output and standard error together.


def measure(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Usage:
    """Peak memory is the larger of the biggest process's exact peak and the sampled sum over all of them."""
    with tempfile.TemporaryDirectory() as folder:
        report, log = Path(folder, "usage"), Path(folder, "output")
        with log.open("wb") as file:
            launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", ROOT / "bench" / "launcher.py", report, *command],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=ROOT,
                env={**os.environ, **(environment or {})},
            )
        tree_peak = 0
        while launcher.returncode is None:
            tree_peak = max(tree_peak, _resident_below(launcher.pid))
            with suppress(subprocess.TimeoutExpired):
                launcher.wait(_SAMPLE_SECONDS)
        output = log.read_text(errors="replace")
        if launcher.returncode != 0:
            raise CommandFailed(f"{shlex.join(map(str, command))}\n{output[-2000:]}")
        seconds, cpu_seconds, process_peak = report.read_text().split()
    printed = re.search(r"^measured (\{.*\})", output, re.MULTILINE)
    figures = json.loads(printed[1]) if printed else {}
    # A program that must first set something up times itself.
    wall = figures.pop("seconds", float(seconds))
    return Usage(wall, float(cpu_seconds), max(int(process_peak), tree_peak), figures, output)


def _resident_below(pid: int) -> int:
    total = 0
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total
