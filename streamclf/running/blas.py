"""Keep BLAS to one thread while ours run. Its own would spin, waiting for cores that ours are using."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.
_lock, _limit, _jobs = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of overlapping jobs is the one to lift it."""
    global _jobs
    with _lock:
        if not _jobs:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _jobs += 1
    try:
        yield
    finally:
        with _lock:
            _jobs -= 1
            if not _jobs:
                _limit.close()
