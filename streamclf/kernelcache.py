"""numba's cache of machine code, made to notice every change to a kernel and any damage to its files.

numba itself looks only at the date of the kernel's own file, so it misses a change to a function or a
constant from another one, which is compiled into the kernel.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

# These hold the compiler's options and the operators of vectors, which no kernel names.
_ALWAYS = [str(Path(__file__).with_name(name)) for name in ("jit.py", "kernelcache.py", "simd.py")]


class KernelCache(FunctionCache):
    def __init__(self, kernel: Callable[..., Any]) -> None:
        super().__init__(kernel)
        _digest(kernel.__code__.co_filename)  # As it was imported, whatever is installed later.

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not before the first call: a kernel may use functions that are defined below it.
        stamp = _stamp(self._py_func)
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)
        rtsys.initialize(context)  # numba would import everything that it can compile, which is slow.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba's key leaves out bounds checks and the order of a named tuple's fields."""
        fields = tuple(getattr(argument, "fields", None) for argument in signature)
        return *super()._index_key(signature, codegen), bool(config.BOUNDSCHECK), repr(fields)


class _CheckedFiles(IndexDataCacheFile):
    """A file that is damaged, or that another process has yet to replace, counts as absent."""

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((self._source_stamp, key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            checksum, payload = super().load(key)
            if checksum == zlib.crc32(payload):
                stamp, saved_key, data = pickle.loads(payload)
                if (stamp, saved_key) == (self._source_stamp, key):
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


@cache
def _stamp(kernel: Callable[..., Any]) -> bytes:
    ingredients = {*map(_digest, _ALWAYS), *_ingredients(kernel, set())}
    return hashlib.sha256(b"".join(sorted(ingredients))).digest()


def _ingredients(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """The source files of `function` and of all that it calls, and the constants that they name."""
    seen.add(function)
    yield _digest(function.__code__.co_filename)
    for name, named in _named_values(function):
        value = getattr(named, "__wrapped__", named)  # What numba has decorated.
        if isinstance(value, FunctionType):
            if value not in seen and value.__module__.startswith(f"{__package__}."):
                yield from _ingredients(value, seen)
        elif isinstance(value, np.ndarray):
            yield f"{name} {value.dtype} {value.shape}".encode() + value.tobytes()
        elif isinstance(value, int | float | str | bytes | tuple | np.generic):
            yield f"{function.__qualname__} {name} {value!r}".encode()


def _named_values(function: Any) -> Iterator[tuple[str, Any]]:
    names = set(_names(function.__code__))
    found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    yield from found.items()
    for module in found.values():
        if isinstance(module, ModuleType) and module.__name__.startswith(f"{__package__}."):
            yield from ((name, vars(module)[name]) for name in names & vars(module).keys())
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents
    yield "defaults", function.__defaults__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
