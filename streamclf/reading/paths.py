"""From what was typed (files, folders, patterns, URLs, "-") to a list of files."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Sequence

from streamclf.atomic.urls import is_url, local_path, remote
from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile, Spool, reporting

_SIDE_SUFFIXES = (
    ".crc",
    ".html",
    ".json",
    ".md",
    ".md5",
    ".model",
    ".pdf",
    ".sha256",
    ".toml",
    ".yaml",
    ".yml",
)
_SIDE_NAME = re.compile(r"(readme|licen[cs]e)(\.txt)?")


def find_files(paths: Sequence[str], temp_dir: str | None) -> list[InputFile]:
    if not paths:
        raise StreamclfError("No input file was given.")
    if list(paths).count("-") > 1:
        raise StreamclfError("Standard input ('-') can be read only once.")
    files = []
    for path in map(os.fspath, paths):
        if path == "-":
            found = [_standard_input(temp_dir)]
        else:
            with reporting(path):
                found = _remote_files(path) if is_url(path) else _local_files(local_path(path), temp_dir)
        if not found:
            raise StreamclfError(f"{path}: no data files found.")
        files += found
    return files


def is_side_file(relative_path: str) -> bool:
    """Whether a member of a folder or archive is one that tools leave beside the data, such as `_SUCCESS`."""
    steps = relative_path.replace(os.sep, "/").casefold().strip("/").split("/")
    hidden = any(step.startswith((".", "_")) for step in steps)
    return hidden or steps[-1].endswith(_SIDE_SUFFIXES) or bool(_SIDE_NAME.fullmatch(steps[-1]))


def _standard_input(temp_dir: str | None) -> InputFile:
    if sys.stdin is None or sys.stdin.isatty():
        raise StreamclfError("Nothing is piped to standard input ('-').")
    spool = Spool(sys.stdin.buffer, "standard input", temp_dir)
    return InputFile.at(spool.path, "standard input", spool)


def _local_files(typed: str, temp_dir: str | None) -> list[InputFile]:
    path = os.path.expanduser(typed)
    if os.path.isdir(path):
        members = _in_order(_walk(path))
        return [InputFile.at(os.path.abspath(member), member) for member in members]
    if not os.path.exists(path) and _is_pattern(path):
        matches = [match for match in glob.glob(path, recursive=True) if not _is_marker(match)]
        if "**" in path:  # Such a pattern matches a folder and also the files in it.
            matches = [match for match in matches if not os.path.isdir(match)]
        return [file for match in _in_order(matches) for file in _local_files(match, temp_dir)]
    if os.path.isfile(path):
        return [InputFile.at(os.path.realpath(path), typed)]
    with open(path, "rb") as pipe:
        spool = Spool(pipe, typed, temp_dir)
    return [InputFile.at(spool.path, typed, spool)]


def _walk(folder: str) -> Iterable[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not is_side_file(entry.name):
                yield from _walk(entry.path) if entry.is_dir() else [entry.path]


def _remote_files(url: str) -> list[InputFile]:
    filesystem, path = remote(url)
    if url.startswith(("http://", "https://")):  # A "?" starts a query here, and a page is not a folder.
        return [InputFile.at(url, url)]
    try:
        if _is_pattern(path):
            matches = filesystem.glob(path, detail=True).items()
            members = [name for name, info in matches if info["type"] == "file" and not _is_marker(name)]
        elif filesystem.isdir(path):
            members = [name for name in filesystem.find(path) if not is_side_file(name.removeprefix(path))]
        else:
            members = None
    except Exception as error:  # Each store's client has errors of its own, for credentials and the like.
        raise OSError(str(error)) from error
    urls = [url] if members is None else map(filesystem.unstrip_protocol, _in_order(members))
    return [InputFile.at(member, member) for member in urls]


def _is_pattern(path: str) -> bool:
    return any(character in path for character in "*?[")


def _is_marker(path: str) -> bool:
    return os.path.basename(path) in ("_SUCCESS", "_metadata", "_common_metadata")


def _in_order(paths: Iterable[str]) -> list[str]:
    """Sort with `day_2` before `day_10`, so that a log split by time stays in time order."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), path), path))
