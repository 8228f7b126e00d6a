"""A fingerprint is the same in a new kernel, and differs after any edit that could matter."""

import importlib
import pickle
import sys

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from cdmirt.studies import replicate
from cdmirt.studies.fingerprint import fingerprint

CELL = """
import abc, dataclasses, enum, functools
import numba, scipy, numpy as np, pandas as pd
import cdmirt as cm

class Base(abc.ABC):
    offset = 1.01
    @staticmethod
    def fixed():
        return 1.02

@dataclasses.dataclass
class World(Base):
    size: float = 1.03
    @property
    def spread(self):
        return 1.04 + self.offset + self.fixed()

class Level(enum.Enum):
    HIGH = 1.05

@functools.cache
def memoised():
    return 1.06

@numba.njit
def compiled():
    return 1.07

def recursive(depth, *, step=1.08):
    return depth and recursive(depth - 1) + step

world, words = World(), {"one", "two", "three", "1.09"}
table, order = pd.DataFrame({"x": [1.10], "name": ["a"]}), {"1.11": 0, "other": 0}
model = cm.M2PL().with_parameters(np.ones((3, 1)), d=1.12)

def generate(condition, rng, bound=functools.partial(max, 1.13)):
    unused = scipy.signal, world.spread
    inner = [x + 1.14 for x in range(2) if "a" in {"a", "b", "c"}]
    return world, Level.HIGH, memoised(), compiled(), recursive(2), words, table, order, model
"""


def in_a_module(source, folder, name="edited"):
    (folder / f"{name}.py").write_text(source)
    sys.modules.pop(name, None)
    importlib.invalidate_caches()
    return importlib.import_module(name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    sys.modules.pop("edited", None)


def test_every_edit_changes_it_and_a_comment_does_not(folder):
    def after(old, new):
        return fingerprint(in_a_module(CELL.replace(old, new), folder).generate)

    edits = [after(f"1.{n:02}", "2.0") for n in range(1, 15)]
    edits.append(after('"1.11": 0, "other": 0', '"other": 0, "1.11": 0'))
    unedited = after("", "")
    assert len({unedited, *edits}) == len(edits) + 1
    assert after("class Base", "# moved down a line\nclass Base") == unedited


def test_a_module_imported_inside_a_function_counts(folder):
    def generate():
        import edited

        return edited.LEVEL

    found = set()
    for level in 1, 2, 1:
        in_a_module(f"LEVEL = {level}", folder)
        del sys.modules["edited"]
        found.add(fingerprint(generate))
    assert len(found) == 2


def test_a_submodule_imported_inside_a_function_counts_unless_relative(folder):
    def generate():
        from edited import part

        return part.LEVEL

    def relative():
        from . import part

        return part.LEVEL

    (folder / "edited").mkdir()
    (folder / "edited" / "__init__.py").touch()
    found = set()
    for level in 1, 2, 1:
        (folder / "edited" / "part.py").write_text(f"LEVEL = {level}")
        found.add(fingerprint(generate))
        del sys.modules["edited"], sys.modules["edited.part"]
    assert len(found) == 2
    with pytest.raises(pickle.PicklingError, match="relative import"):
        fingerprint(relative)


def test_code_that_cannot_be_fingerprinted_runs_without_the_cache(folder, caplog):
    def analyse(condition, sample, rng):
        import edited

        return pd.DataFrame({"locked": [edited.LOCK.locked()]})

    in_a_module("import threading\nLOCK = threading.Lock()", folder)
    options = {"replications": 1, "seed": 0, "jobs": 1, "cache": folder / "cache"}
    study = replicate(pd.DataFrame({"n": [1]}), lambda *_: None, {"a": analyse}, **options)
    assert study.results["locked"].tolist() == [False]
    assert "cache cannot be used" in caplog.text
    assert not (folder / "cache").exists()


def test_the_version_of_an_installed_package_counts(monkeypatch):
    def generate():
        return nbformat.read

    before = fingerprint(generate)
    monkeypatch.setattr(nbformat, "__version__", "0")
    assert fingerprint(generate) != before


def test_a_new_kernel_finds_the_same():
    show = "from cdmirt.studies.fingerprint import fingerprint\nprint(fingerprint(generate))"

    def in_a_kernel(*cells):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        return NotebookClient(notebook).execute().cells[-1].outputs[0].text

    assert in_a_kernel(CELL, show) == in_a_kernel("import scipy.signal", "\n" + CELL, show)
