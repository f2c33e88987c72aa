"""From what was typed (files, folders, patterns, URLs, "-") to a list of files."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import groupby, takewhile

from streamclf.atomic.urls import is_http, is_url, local_path
from streamclf.errors import StreamclfError
from streamclf.reading.files import InputFile, reporting
from streamclf.reading.hive import Partition, is_partition
from streamclf.reading.http import http_file
from streamclf.reading.lakes import DELTA_LOG, UNFINISHED, DeltaFiles, check_folder, delta_files
from streamclf.reading.stores import Store, store_of

_SIDE_SUFFIXES = (
    "_$folder$",
    ".crc",
    ".html",
    ".md",
    ".md5",
    ".model",
    ".pdf",
    ".sha256",
    ".toml",
    ".yaml",
    ".yml",
)
_SIDE_NAME = re.compile(r"(readme|licen[cs]e)(\.txt)?|desktop\.ini|thumbs\.db")
_JSON = re.compile(r"\.json(\.(gz|bz2|zst|xz|zip))?$", re.IGNORECASE)
# What a shell makes of `out/*` includes these.
_MARKER = re.compile(
    rf"_SUCCESS|_temporary|_(common_|spark_)?metadata|_(committed|started)_\w+|{DELTA_LOG}|{UNFINISHED}"
    r"|desktop\.ini|Thumbs\.db"
)


def find_files(paths: Sequence[str], temp_dir: str | None) -> list[InputFile]:
    if not paths:
        raise StreamclfError("No input file was given.")
    if list(paths).count("-") > 1:
        raise StreamclfError("Standard input ('-') can be read only once.")
    files, finder = [], _Finder(temp_dir, alone=len(paths) == 1)
    for path in map(os.fspath, paths):
        with reporting(path):
            files += finder.files(path)
    if not files:
        raise StreamclfError(f"{paths[0]}: no data files found.")
    return files


def is_side_file(relative_path: str) -> bool:
    """Whether a member of a folder or archive is one that tools leave beside the data, such as `_SUCCESS`."""
    steps = relative_path.replace(os.sep, "/").casefold().strip("/").split("/")
    hidden = any(_is_hidden(step) for step in steps if step != ".")
    return hidden or steps[-1].endswith(_SIDE_SUFFIXES) or bool(_SIDE_NAME.fullmatch(steps[-1]))


def without_side_json(paths: list[str]) -> list[str]:
    """Beside other data, a .json file describes it. Otherwise such files, compressed or not, are the data."""
    if all(_JSON.search(path) for path in paths):
        return paths
    return [path for path in paths if not path.casefold().endswith(".json")]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and not is_partition(name))


class _Finder:
    """Lists each folder and reads each Delta log once, however many of the paths lie in it."""

    def __init__(self, temp_dir: str | None, alone: bool) -> None:
        self._temp_dir = temp_dir
        self._alone = alone  # Whether there is just one path, and so no shell has expanded a pattern.
        self._listings: dict[str, dict[str, bool]] = {}
        self._deltas: dict[str, DeltaFiles | None] = {}

    def files(self, typed: str) -> list[InputFile]:
        if typed == "-":
            return [_standard_input(self._temp_dir)]
        if is_http(typed):  # A "?" starts a query here, and a page is not a folder.
            path = typed.partition("?")[0]
            partition = _partition(path, _split(path)[0])
            return [replace(http_file(typed, self._temp_dir), partition=partition)]
        store, path = store_of(typed)
        kind, root = store.kind(path), path
        if kind == "file" and not is_url(typed) and not os.path.isfile(path):
            with reporting(typed), open(local_path(typed), "rb") as pipe:
                return [InputFile.copy_of(pipe, typed, self._temp_dir)]
        if kind and not self._alone and _MARKER.fullmatch(_split(path)[1]):
            self._delta(store, _split(path)[0])
            return []
        if kind and not self._alone and {"_temporary", DELTA_LOG}.intersection(path.split("/")):
            return []
        if kind == "file":
            root = _split(path)[0]
            found = {path: _partition(path, root)} if self._alone else self._current(store, [path], root)
            return [InputFile.at(store.address(path), typed, partition=each) for each in found.values()]
        if kind == "directory":
            members = list(self._walk(store, path))
        elif _is_pattern(path):
            root, members = self._matches(store, path)
        else:
            raise FileNotFoundError
        if not (found := self._current(store, without_side_json(members), root)):
            raise StreamclfError(f"{typed}: no data files found.")
        return [InputFile.at(store.address(at), store.name(at), partition=each) for at, each in found.items()]

    def _entries(self, store: Store, folder: str) -> dict[str, bool]:
        if (address := store.address(folder)) not in self._listings:
            self._listings[address] = store.entries(folder)
        return self._listings[address]

    def _walk(self, store: Store, folder: str) -> Iterator[str]:
        if (live := self._delta(store, folder)) is not None:
            yield from live
            return
        for name, is_folder in self._entries(store, folder).items():
            path = f"{folder}/{name}" if folder else name
            if not is_side_file(name) or (is_folder and is_partition(name)):  # As in `page=index.html`.
                yield from self._walk(store, path) if is_folder else [path]

    def _matches(self, store: Store, path: str) -> tuple[str, list[str]]:
        """The folder in which a pattern starts, and its files. A folder that matches stands for its files."""
        steps = path.split("/")
        fixed = next(
            at
            for at, step in enumerate(steps)
            if _is_pattern(step) and store.kind("/".join(steps[: at + 1])) != "directory"
        )
        root, wild = "/".join(steps[:fixed]), steps[fixed:]
        members: list[str] = []
        for match in store.glob(root, "/".join(wild)):
            if match == root or not _is_meant(match.removeprefix(root).strip("/").split("/"), wild):
                continue
            folder, name = _split(match)
            if not self._entries(store, folder).get(name):
                members.append(match)
            elif _names(wild, name) or not (_is_hidden(name) or "**" in wild):  # `**` finds the files itself.
                members += self._walk(store, match)
        return root, list(dict.fromkeys(members))

    def _current(self, store: Store, paths: list[str], root: str) -> dict[str, Partition]:
        """The files in order, with their partitions, less those that a Delta table has removed."""
        found: dict[str, Partition] = {}
        for folder, members in groupby(_in_order(paths), lambda path: _split(path)[0]):
            if (live := self._table(store, folder, root)) is None:
                found |= {path: _partition(path, root) for path in members}
            else:  # Its files' names are random, so the log gives their order.
                current = sorted(filter(live.__contains__, members), key=lambda path: (live[path][0], path))
                found |= {path: live[path][1] for path in current}
        return found

    def _table(self, store: Store, folder: str, root: str) -> DeltaFiles | None:
        """The live files of the Delta table, if any, that a folder is part of."""
        while (live := self._delta(store, folder)) is None:
            parent, name = _split(folder)
            if not name or (len(folder) <= len(root) and not is_partition(name) and name != "data"):
                break
            folder = parent
        return live

    def _delta(self, store: Store, folder: str) -> DeltaFiles | None:
        """Check a folder, and give its live files if it is a Delta table."""
        if (address := store.address(folder)) not in self._deltas:
            entries: dict[str, bool] = {}
            with suppress(OSError, StreamclfError):  # Reading files may be allowed, and listing not.
                entries = self._entries(store, folder)
            if entries:
                check_folder(store.name(folder or "/"), folder, lambda each: self._entries(store, each))
            self._deltas[address] = (
                delta_files(store, folder, self._temp_dir) if DELTA_LOG in entries else None
            )
        return self._deltas[address]


def _is_meant(steps: list[str], pattern: list[str]) -> bool:
    """A wildcard passes over what a folder's listing would, but `*.csv` does ask for every such name."""
    *folders, name = steps
    if any(_is_hidden(folder) and not _names(pattern, folder) for folder in folders):
        return False
    by_suffix = not pattern[-1].endswith("*") and not name.startswith(".")
    return by_suffix or _names(pattern, name) or is_partition(name) or not is_side_file(name)


def _names(pattern: list[str], name: str) -> bool:
    """Whether a step of the pattern spells out the start of a hidden name."""
    return _is_hidden(name) and any(step[:1] == name[:1] and fnmatchcase(name, step) for step in pattern)


def _partition(path: str, root: str) -> Partition:
    """From the folders below `root`, and from the unbroken run of `key=value` folders that ends in it."""
    folders, depth = path.split("/")[:-1], len(root.split("/")) if root else 0
    above = list(takewhile(is_partition, reversed(folders[:depth])))
    return Partition.of([*reversed(above), *folders[depth:]])


def _split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name


def _standard_input(temp_dir: str | None) -> InputFile:
    if sys.stdin is None or sys.stdin.isatty():
        raise StreamclfError("Nothing is piped to standard input ('-').")
    with reporting("standard input"):
        return InputFile.copy_of(sys.stdin.buffer, "standard input", temp_dir)


def _is_pattern(path: str) -> bool:
    return any(character in path for character in "*?[")


def _in_order(paths: Iterable[str]) -> list[str]:
    """Sort with `day_2` before `day_10`, so that a log split by time stays in time order."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), path), path))
