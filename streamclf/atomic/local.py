"""Replacing a local file in one step, and writing to what cannot be replaced: devices and pipes."""

import errno
import io
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from glob import escape, glob
from itertools import chain
from typing import Any, BinaryIO

from streamclf.atomic.scratch import scratch_folder
from streamclf.errors import StreamclfError

_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


def local_output(name: str) -> AbstractContextManager[BinaryIO]:
    if _descriptor(name) is not None or _is_device_or_pipe(name):
        return _streaming(name)
    return _replacing(name)


def check_local(name: str, inputs: Sequence[str]) -> None:
    if _descriptor(name) is None and _is_device_or_pipe(name):
        if not os.access(name, os.W_OK):
            raise StreamclfError(f"{name}: cannot write: permission denied.")
        return
    _refuse_input(name, inputs)
    if _descriptor(name) is None:
        with _writing(name), tempfile.TemporaryFile(dir=os.path.dirname(_target(name))):
            pass


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = {
            errno.ENOSPC: "the disk is full. Free some space or write somewhere else",
            errno.ENOENT: "its folder does not exist",
        }.get(error.errno or 0, (error.strerror or str(error)).lower())
        raise StreamclfError(f"{name}: cannot write: {cause}.") from error


class _RawOutput(io.FileIO):
    """Reports its own failures, so that an OSError from the caller's reading is not blamed on the output."""

    def __init__(self, descriptor: int, name: str) -> None:
        super().__init__(descriptor, "wb", closefd=False)
        self._shown_name = name

    def write(self, data: Any) -> int:
        with _writing(self._shown_name):
            return super().write(data)


@contextmanager
def buffered(descriptor: int, name: str) -> Iterator[BinaryIO]:
    with _RawOutput(descriptor, name) as raw:  # Closing `raw` first drops what an error left in the buffer.
        file = io.BufferedWriter(raw)
        yield file
        file.close()


def _descriptor(name: str) -> int | None:
    """The open descriptor that `name` stands for. Opening it anew would undo a shell's `>>`."""
    numbered = re.fullmatch(r"(?:/dev|/proc/self)/fd/(\d{1,9})", name)
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(name)


def _is_device_or_pipe(name: str) -> bool:
    return os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)


@contextmanager
def _streaming(name: str) -> Iterator[BinaryIO]:
    inherited = _descriptor(name)
    with _writing(name):
        if inherited == 1 and sys.stdout is not None:
            sys.stdout.flush()
        descriptor = os.open(name, os.O_WRONLY) if inherited is None else os.dup(inherited)
    try:
        with buffered(descriptor, "standard output" if name == "-" else name) as file:
            yield file
    finally:
        os.close(descriptor)


def _target(name: str) -> str:
    """The file that `name` leads to, provided that it may be replaced."""
    if not name:
        raise StreamclfError("The output path is empty. Give the name of a file to write.")
    if os.path.isdir(name) or not os.path.basename(name):
        raise StreamclfError(f"{name}: this is a folder. Give the name of a file to write.")
    with suppress(FileNotFoundError):
        os.stat(name)  # Raises for a loop of links or a name that is too long.
        if not os.access(name, os.W_OK):
            raise StreamclfError(f"{name}: cannot write: the file is read-only.")
    return os.path.realpath(name)


def _sync_folder(folder: str) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _replacing(name: str) -> Iterator[BinaryIO]:
    """Write in a scratch folder beside the target: if the process is killed, a later run clears it away."""
    with ExitStack() as stack:
        with _writing(name):
            target = _target(name)
            folder = os.path.dirname(target)
            temporary = stack.enter_context(scratch_folder(folder)) / ".output"  # Readers skip hidden files.
            raw = stack.enter_context(temporary.open("wb", buffering=0))
        with buffered(raw.fileno(), name) as file:
            yield file
        with _writing(name):
            os.fsync(raw.fileno())
            raw.close()
            with suppress(OSError):  # There may be no earlier output, or no modes on this file system.
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
    _sync_folder(folder)


def also_an_input(name: str, source: str) -> StreamclfError:
    alias = "" if source == name else f" ({source})"
    return StreamclfError(f"{name}: the output is also an input{alias}. Write to another path.")


def _refuse_input(name: str, inputs: Sequence[str]) -> None:
    try:
        output = os.stat(_descriptor(name) or name)
    except OSError:
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for source in inputs:
        matches = [source] if os.path.exists(source) else [source, *glob(source, recursive=True)]
        below = (glob(os.path.join(escape(match), "**"), recursive=True) for match in matches)
        for file in chain(matches, *below):
            with suppress(OSError):
                if os.path.samestat(output, os.stat(0 if file == "-" else file)):
                    raise also_an_input(name, file)
