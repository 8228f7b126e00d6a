"""Nested work in threads: order, errors and giving up."""

import threading
from concurrent.futures import CancelledError

import pytest
from numba import config

from cdmirt.kernels.threads import _helpers, in_threads, side_by_side

two_cores = pytest.mark.skipif(config.NUMBA_NUM_THREADS < 2, reason="there is one thread")


@pytest.fixture(autouse=True)
def idle_threads():
    """After an error, a helper may still be winding up."""
    _helpers.cache_clear()


def test_nested_work_comes_back_in_order():
    def row(i):
        return list(in_threads(lambda j: sum(in_threads(abs, [-i, -j, 0])), range(7)))

    assert side_by_side(row, range(9), "Adding") == [[i + j for j in range(7)] for i in range(9)]


def test_the_first_error_in_order_is_raised():
    def work(task):
        if task > 2:
            raise ValueError(task)

    with pytest.raises(ValueError, match="3"):
        side_by_side(work, range(8), "Failing")


@two_cores
def test_two_tasks_run_at_once_every_time():
    meeting = threading.Barrier(2, timeout=30)
    for _ in range(200):
        assert sorted(in_threads(lambda _: meeting.wait(), range(2))) == [0, 1]


@two_cores
def test_an_interrupt_stops_the_fit_in_the_other_thread():
    begun, stopped = threading.Event(), threading.Event()

    def work(_):
        if threading.current_thread() is threading.main_thread():
            begun.wait(30)
            raise KeyboardInterrupt
        begun.set()
        try:
            for _step in range(3000):
                list(in_threads(stopped.wait, [0.01]))
        except CancelledError:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        side_by_side(work, range(2), "Fitting")
    assert stopped.wait(30)
