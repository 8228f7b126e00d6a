"""Imports point one way, as docs/architecture.md says, and the heavy ones wait until needed."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import cdmirt

PACKAGE = Path(cdmirt.__file__).parent
MAY_IMPORT = {"kernels": set(), "data": set(), "inference": {"kernels"}}
FLOW = ["kernels", "data", "inference", "models", "evaluate", "studies", "plots", "compendium"]
MAY_IMPORT |= {room: set(FLOW[:i]) for i, room in enumerate(FLOW) if room not in MAY_IMPORT}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("room", FLOW)
def test_a_subpackage_imports_only_those_before_it(room):
    backwards = [
        f"{file.name} imports {name}"
        for file in (PACKAGE / room).rglob("*.py")
        for name in imported(file)
        if name.split(".")[0] == "cdmirt"
        and name.partition(".")[2].split(".")[0]
        not in {room, "arrays", "progress", *MAY_IMPORT[room]}
    ]
    assert not backwards


def test_importing_the_package_leaves_the_heavy_libraries_alone():
    code = "import sys; from cdmirt import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"IPython", "joblib", "matplotlib", "papermill", "pooch", "scipy.stats", "statsmodels"}
    assert not heavy.intersection(loaded)


def test_no_import_goes_round_in_a_circle():
    """Imports inside functions, and those for type checking, count too."""
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in (PACKAGE / "models").rglob("*.py")
    }
    needs = {
        module: {own for name in imported(file) for own in (name, name.rpartition(".")[0])}
        & {*files}
        for module, file in files.items()
    }
    order = list(TopologicalSorter(needs).static_order())  # raises on a circle
    assert order.index("cdmirt.models.model") < order.index("cdmirt.models.result")


def test_estimation_knows_no_model():
    allowed = "cdmirt.models.estimation."
    for file in (PACKAGE / "models" / "estimation").glob("*.py"):
        for name in imported(file):
            assert name.startswith(allowed) or not name.startswith("cdmirt.models"), file.name
