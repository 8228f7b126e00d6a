"""Progress of long work, on standard error, with an estimate of the time left.

Only the outermost work is shown, and only once it has taken two seconds. Work inside it sharpens
the estimate. Worker processes and other threads show nothing.

A terminal or Jupyter gets one line that is redrawn, and a log gets plain lines. The environment
variable `CDMIRT_PROGRESS` overrules that, with "bar", "lines" or "off".
"""

from __future__ import annotations

import multiprocessing
import os
import shutil
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

VARIABLE = "CDMIRT_PROGRESS"
DELAY = 2.0  # seconds
INTERVALS = {"bar": 0.5, "lines": 5.0}  # seconds between two updates


@dataclass(eq=False)
class Work:
    """A count of the parts done. `total` may be revised as the work goes on."""

    doing: str
    total: float | None = None
    done: float = 0.0
    inner: Work | None = None

    def advance(self, parts: float = 1) -> None:
        self.done += parts

    @property
    def share(self) -> float:
        """Of the whole. Work without a total goes by the work inside it."""
        inner = self.inner  # read once, since another thread draws it
        within = inner.share if inner else 0.0
        return min((self.done + within) / self.total, 1.0) if self.total else within


_open: list[Work] = []  # of the main thread, outermost first


@contextmanager
def progress(doing: str, total: float | None = None, show: bool = True) -> Iterator[Work]:
    """Show the progress of a block, which calls `advance` as each of its `total` parts ends.

    Parameters
    ----------
    doing : str
        Such as "Comparing the models".
    total : float, optional
    show : bool
        False also silences all work inside the block.

    Examples
    --------
    >>> with progress("Counting", total=4) as work:
    ...     work.advance()
    >>> work.share
    0.25
    """
    work = Work(doing, total)
    if threading.current_thread() is not threading.main_thread():
        yield work
        return
    outer = _open[-1] if _open else None
    _open.append(work)
    try:
        if outer:
            outer.inner = work
            yield work
        else:
            with _shown(work, style() if show else "off"):
                yield work
    finally:
        _open.remove(work)
        if outer:
            outer.inner = None


def tracked(parts: Collection[T], doing: str) -> Iterator[T]:
    """The parts of a `for` loop, with `progress` over them.

    Examples
    --------
    >>> [number for number in tracked(range(3), "Counting")]
    [0, 1, 2]
    """
    with progress(doing, len(parts)) as work:
        for part in parts:
            yield part
            work.advance()


def style() -> str:
    """How this process shows progress: "bar", "lines" or "off"."""
    if multiprocessing.parent_process() or sys.stderr is None:
        return "off"
    if (chosen := os.environ.get(VARIABLE)) in (*INTERVALS, "off"):
        return chosen
    in_jupyter = type(sys.stderr).__module__.startswith("ipykernel")
    return "bar" if in_jupyter or sys.stderr.isatty() else "lines"


@contextmanager
def _shown(work: Work, how: str) -> Iterator[None]:
    """From a thread of its own, so that the clock runs while a kernel does."""
    if how == "off":
        yield
        return
    ended = threading.Event()
    thread = threading.Thread(target=_draw, args=(work, how, ended), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _draw(work: Work, how: str, ended: threading.Event) -> None:
    start, wait, share, width = time.monotonic(), DELAY, 0.0, 0
    with suppress(OSError, ValueError):  # a closed stream must not stop the work
        while not ended.wait(wait):
            wait, share = INTERVALS[how], max(share, work.share)
            line = _line(work.doing, share, time.monotonic() - start)
            if how == "bar":
                line = line[: shutil.get_terminal_size().columns - 1]  # or it could not be redrawn
                width = max(width, len(line))
            _write(f"\r{line:{width}}" if how == "bar" else f"{line}\n")
        if width:
            _write(f"\r{'':{width}}\r")


def _line(doing: str, share: float, seconds: float) -> str:
    if not 0 < share < 1:
        return f"{doing}: {_duration(seconds)} so far"
    left = seconds * (1 - share) / share
    return f"{doing}: {share:.0%} in {_duration(seconds)}, about {_duration(left)} left"


def _duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
