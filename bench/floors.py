"""Work that no program on these libraries can avoid: `python -m bench.floors FLOOR [PATH]`.

Each imports only what it needs, uses no code of streamclf's, and leaves without the interpreter's teardown.
"""

import gc
import mmap
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from bench.columns import is_numbered_quantity

_PIECE_BYTES = 4 << 20


def _total(values: Any) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def _start(*modules: str) -> None:
    """Import NumPy, pyarrow and numba, and load one small kernel from numba's cache."""
    for name in ("pyarrow.csv", *modules):
        import_module(name)
    # numba would import SciPy's BLAS only to see that it is there.
    sys.modules.setdefault("scipy.linalg.cython_blas", None)  # type: ignore[arg-type]
    import_module("numba").njit(_total, cache=True)(import_module("numpy").zeros(1))


def _inflate(path: str) -> None:
    with import_module("isal.igzip").open(path) as file:
        while file.read(1 << 20):
            pass


def _parse(path: str) -> None:
    """pyarrow on every core. Quantities become numbers, the rest stays bytes, and nothing is kept."""
    pa, csv = import_module("pyarrow"), import_module("pyarrow.csv")
    pieces = []
    for part in Path(path).iterdir() if os.path.isdir(path) else [Path(path)]:
        with part.open("rb") as file:
            text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        names, start = text.readline().decode().strip().split(","), text.tell()
        while start < len(text):
            stop = text.find(b"\n", start + _PIECE_BYTES) + 1 or len(text)
            pieces.append(memoryview(text)[start:stop])
            start = stop
    reading = csv.ReadOptions(column_names=names, use_threads=False)
    types = {name: pa.float64() if is_numbered_quantity(name) else pa.binary() for name in names}
    converting = csv.ConvertOptions(column_types=types)
    _on_every_core(lambda piece: csv.read_csv(pa.BufferReader(piece), reading, None, converting), pieces)


def _decode(path: str) -> None:
    parquet = import_module("pyarrow.parquet").ParquetFile
    groups = range(parquet(path).num_row_groups)
    _on_every_core(lambda group: parquet(path).read_row_group(group, use_threads=False), groups)


def _on_every_core(read: Any, pieces: Any) -> None:
    with ThreadPoolExecutor(import_module("pyarrow").cpu_count()) as pool:
        list(pool.map(lambda piece: len(read(piece)), pieces))


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # An idle BLAS thread spins.
    gc.disable()
    floors: dict[str, Any] = {"imports": _start, "inflate": _inflate, "parse": _parse, "decode": _decode}
    floors[sys.argv[1]](*sys.argv[2:])
    os._exit(0)
