import io
import sys
import threading

import pytest
from joblib import Parallel, delayed

from cdmirt import progress as module
from cdmirt.progress import progress, style, tracked


class Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.terminal, self.written = terminal, threading.Event()

    def isatty(self):
        return self.terminal

    def write(self, text):
        size = super().write(text)
        if "left" in text:
            self.written.set()
        return size


@pytest.fixture
def stderr(monkeypatch):
    def replace(terminal, delay=0.01):
        monkeypatch.delenv(module.VARIABLE, raising=False)
        monkeypatch.setattr(module, "DELAY", delay)
        monkeypatch.setattr(module, "INTERVALS", {"bar": 0.01, "lines": 0.01})
        monkeypatch.setattr(sys, "stderr", Stream(terminal))
        return sys.stderr

    return replace


@pytest.mark.parametrize("terminal", [False, True])
def test_only_the_outer_work_shows_and_the_inner_sharpens_it(stderr, terminal):
    stream = stderr(terminal)
    with progress("Outer", 2), progress("Inner", 2) as inner:
        inner.advance()
        assert stream.written.wait(30)
    text = stream.getvalue()
    assert "Outer: 25% in" in text and "Inner" not in text
    assert ("\r" in text, "\n" in text) == (terminal, not terminal)


def test_short_work_is_silent(stderr):
    stream = stderr(False, delay=600)
    assert list(tracked("ab", "Quick")) == ["a", "b"]
    assert not stream.getvalue()


def test_hidden_work_hides_what_is_inside_it(stderr):
    stream = stderr(False)
    with progress("Hidden", show=False), progress("Inner", 2) as inner:
        inner.advance()
        assert not stream.written.wait(0.1)


def test_a_loop_that_is_left_early_closes_its_work():
    with pytest.raises(KeyError):
        for _ in tracked(range(3), "Failing"):
            raise KeyError
    assert not module._open


def test_workers_are_silent():
    assert Parallel(2)(delayed(style)() for _ in range(2)) == ["off", "off"]


def test_the_time_left_follows_the_pace():
    assert module._line("Fitting", 0.25, 60) == "Fitting: 25% in 60 s, about 3 min left"
