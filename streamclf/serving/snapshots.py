"""The server maps a copy of an export, since a mapped file that is overwritten kills the process."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from streamclf.modelfile import map_file
from streamclf.serving.monitoring import SHARED_FOLDER


def snapshot(file: BinaryIO) -> memoryview:
    """The file's bytes as they are now. Workers that read the same bytes share one copy."""
    file.seek(0)
    data = file.read()
    if SHARED_FOLDER not in os.environ:  # There is one worker.
        return memoryview(data)
    path = Path(os.environ[SHARED_FOLDER], f"{hashlib.sha256(data).hexdigest()}.export")
    with suppress(OSError):  # If the folder is full, say, this worker keeps the bytes to itself.
        for earlier in set(path.parent.glob("*.export")) - {path}:
            earlier.unlink(missing_ok=True)  # It lasts for as long as a worker maps it.
        with NamedTemporaryFile(dir=path.parent) as copy, suppress(FileExistsError):
            copy.write(data)
            copy.flush()
            os.link(copy.name, path)  # Unlike a rename, it leaves another worker's copy in place.
        with path.open("rb") as shared:
            return map_file(shared)
    return memoryview(data)
