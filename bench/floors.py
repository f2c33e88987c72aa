"""Work that no program on these libraries can avoid: `python -m bench.floors FLOOR PATH [MODULE...]`.

With modules, it first imports them and loads a kernel. It uses no code of streamclf's, and leaves without the
interpreter's teardown.
"""

import gc
import mmap
import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

_PIECE_BYTES = 4 << 20


def _total(values: Any) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def _start(modules: list[str]) -> None:
    """Import the modules, and load one small kernel from numba's cache."""
    for name in modules:
        import_module(name)
    # numba would import SciPy's BLAS only to see that it is there.
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    import_module("numba").njit(_total, cache=True)(import_module("numpy").zeros(1))


def _inflate(path: Path) -> None:
    with import_module("isal.igzip").open(path) as file:
        while file.read(1 << 20):
            pass


def _parse(path: Path) -> None:
    """pyarrow on every core. Every column but the id is cut out as bytes, and nothing is kept."""
    pa, csv = import_module("pyarrow"), import_module("pyarrow.csv")
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    names = bytes(next(_pieces(files[0]))).decode().strip().split(",")
    types = {name: pa.binary() for name in names if name != "id"}
    reading = csv.ReadOptions(column_names=names, use_threads=False)
    converting = csv.ConvertOptions(column_types=types, include_columns=list(types))
    rows = (piece for file in files for piece in islice(_pieces(file), 1, None))
    _on_every_core(lambda piece: csv.read_csv(pa.BufferReader(piece), reading, None, converting), rows)


def _parse_json(path: Path) -> None:
    """pyarrow on every core, with the types of the first row. Nothing is kept."""
    pa, json = import_module("pyarrow"), import_module("pyarrow.json")
    schema = json.read_json(pa.BufferReader(next(_pieces(path)))).schema
    options = json.ReadOptions(use_threads=False), json.ParseOptions(schema)
    _on_every_core(lambda piece: json.read_json(pa.BufferReader(piece), *options), _pieces(path))


def _pieces(path: Path) -> Iterator[bytes | memoryview]:
    """The header, and then runs of whole lines."""
    if path.suffix == ".gz":
        with import_module("isal.igzip").open(path) as file:
            yield file.readline()
            while block := file.read(_PIECE_BYTES):
                yield block + file.readline()
        return
    with path.open("rb") as file:
        text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start, size = 0, 0
    while start < len(text):
        stop = text.find(b"\n", start + size) + 1 or len(text)
        yield memoryview(text)[start:stop]
        start, size = stop, _PIECE_BYTES


def _decode(path: Path) -> None:
    parquet = import_module("pyarrow.parquet").ParquetFile
    names = [name for name in parquet(path).schema_arrow.names if name != "id"]
    groups = range(parquet(path).num_row_groups)
    _on_every_core(lambda group: parquet(path).read_row_group(group, names, use_threads=False), groups)


def _copy(path: Path) -> None:
    """To a temporary file, and from there to the disk, which is kept busy from the start."""
    with tempfile.TemporaryFile(buffering=0) as file:
        for piece in _pieces(path):
            written = file.write(piece)
            if hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file.fileno(), file.tell() - written, 0, os.POSIX_FADV_DONTNEED)
        os.fsync(file.fileno())


def _on_every_core(read: Callable[[Any], Any], pieces: Iterable[Any]) -> None:
    cores, waiting = import_module("pyarrow").cpu_count(), deque[Future[int]]()
    with ThreadPoolExecutor(cores) as pool:
        for piece in pieces:
            waiting.append(pool.submit(lambda own: len(read(own)), piece))
            if len(waiting) > 2 * cores:
                waiting.popleft().result()
        for future in waiting:
            future.result()


_FLOORS = {"inflate": _inflate, "parse": _parse, "json": _parse_json, "decode": _decode, "copy": _copy}

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # An idle BLAS thread spins.
    gc.disable()
    floor, path, *modules = sys.argv[1:]
    if modules:
        _start(modules)
    _FLOORS[floor](Path(path))
    os._exit(0)
