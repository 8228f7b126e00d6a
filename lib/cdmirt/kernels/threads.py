"""Parallel work whose result does not depend on the number of threads.

Kernels release the GIL and run on fixed chunks, whose results come back in order. BLAS gets one
thread, because its own parallel sums change with the thread count.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork. NUMBA_NUM_THREADS sizes it."""
    from numba import config

    return ThreadPoolExecutor(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as a `with` block or a decorator."""
    with _blas().limit(limits=1):
        yield


def chunks(n: int, size: int) -> list[slice]:
    """Equal slices of range(n), each at most `size` long."""
    count = max(1, -(-n // size))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The results of `work` on each task, in order. `work` must not call this function itself."""
    return map(work, tasks) if len(tasks) < 2 else _pool(os.getpid()).map(work, tasks)
