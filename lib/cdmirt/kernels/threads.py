"""Parallel work whose result does not depend on the number of threads.

Kernels release the GIL and run on fixed chunks, whose results come back in order. BLAS gets one
thread, because its own parallel sums change with the thread count.

A caller works through its own tasks, and idle threads join in. So work may nest: when fits run side
by side each does its own chunks, and the last to finish gets help with them.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from cdmirt.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

# glibc returns freed blocks to the system until it has freed a larger one, of up to 32 MB (see
# mallopt(3)). Without this, getting an E step's tables back costs more than the step.
np.empty(31 * 2**20, np.uint8)

_helping = threading.local()  # in a helper, `unwanted` is set once its caller has given up


class _Helpers:
    """Threads, and a count of the cores on which nothing runs. NUMBA_NUM_THREADS is their total."""

    def __init__(self) -> None:
        from numba import config

        cores: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self._pool, self._lock, self.idle = ThreadPoolExecutor(cores), threading.Lock(), cores - 1

    def _count(self, change: int) -> None:
        with self._lock:
            self.idle += change

    def start(self, work: Callable[[], None]) -> Future[None]:
        def counted() -> None:
            try:
                work()
            finally:
                self._count(1)

        self._count(-1)
        return self._pool.submit(counted)

    def release(self, helper: Future[None]) -> None:
        """Get the core of one that has nothing left to do, in time for the next work."""
        if helper.cancel():
            self._count(1)
        else:
            helper.result()

    def wait_for(self, result: Future[Result]) -> None:
        self._count(1)
        try:
            result.exception()
        finally:
            self._count(-1)


@cache
def _helpers(process: int) -> _Helpers:
    """One set for each process, since threads do not survive a fork."""
    return _Helpers()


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
    """The results of `work` on each task, in order."""
    if hasattr(_helping, "unwanted") and _helping.unwanted.is_set():
        raise CancelledError  # which is how Ctrl-C reaches a fit in another thread
    return map(work, tasks) if len(tasks) < 2 else _shared(work, tasks)


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task], doing: str) -> list[Result]:
    """`in_threads`, with progress, for tasks as long as a fit."""
    with serial_blas(), progress(doing, len(tasks)) as shown:

        def counted(task: Task) -> Result:
            result = work(task)
            shown.advance()
            return result

        return list(in_threads(counted, tasks))


def _shared(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    helpers, started = _helpers(os.getpid()), []
    results: deque[Future[Result]] = deque(Future() for _ in tasks)
    waiting, unwanted = deque(zip(tasks, results, strict=True)), threading.Event()

    def do_one() -> bool:
        try:
            task, result = waiting.popleft()
        except IndexError:
            return False
        try:
            result.set_result(work(task))
        except Exception as error:
            result.set_exception(error)
        return True

    def help_out() -> None:
        _helping.unwanted = unwanted
        while do_one():
            pass

    try:
        while results:
            for _ in range(min(len(waiting) - 1, helpers.idle)):
                started.append(helpers.start(help_out))
            if results[0].done():
                yield results.popleft().result()
            elif not do_one():
                helpers.wait_for(results[0])
        for helper in started:
            helpers.release(helper)
    finally:
        waiting.clear()
        unwanted.set()
