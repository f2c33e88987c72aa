"""The source of an earlier commit, to run beside today's."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

from bench.process import ROOT


def checkout(name: str, data_dir: Path) -> Path:
    """`name` is a folder that holds the package, or a git revision, which is unpacked once and kept."""
    if Path(name, "streamclf", "__init__.py").exists():
        return Path(name).resolve()
    commit = _git("rev-parse", "--short=12", "--verify", f"{name}^{{commit}}").decode().strip()
    folder = data_dir / f"commit-{commit}"
    if not folder.exists():
        unfinished = Path(tempfile.mkdtemp(prefix="unpacking-", dir=data_dir))
        with tarfile.open(fileobj=io.BytesIO(_git("archive", commit, "streamclf"))) as archive:
            archive.extractall(unfinished, filter="data")
        unfinished.rename(folder)
    return folder


def current() -> str:
    """The commit that is being measured."""
    try:
        return _git("rev-parse", "--short", "HEAD").decode().strip()
    except (OSError, subprocess.CalledProcessError):  # An unpacked archive has no history.
        return "unknown"


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
