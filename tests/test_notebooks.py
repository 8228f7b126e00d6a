"""What holds for every committed notebook."""

import re

import pytest

from cdmirt.compendium.pairs import agree, read_source, tagged
from cdmirt.compendium.runs import LEDGER, find_runs, notebooks
from cdmirt.data.bundled import ROOT

SOURCES = notebooks(ROOT)
LESSONS = [s for s in SOURCES if s.parent.name != "own_data" and s.stem != LEDGER]


def each(sources):
    return pytest.mark.parametrize("source", sources, ids=lambda source: source.stem)


@each(SOURCES)
def test_the_pair_agrees(source):
    assert agree(source), f"run: cdmirt sync {source.stem}"


def test_no_ipynb_lacks_its_source():
    paired = {path.with_suffix(".py") for path in ROOT.glob("notebooks/**/[!.]*.ipynb")}
    assert {path for path in paired if ".ipynb_checkpoints" not in path.parts} == set(SOURCES)


@each(SOURCES)
def test_outputs_hold_no_error_and_no_path_of_a_machine(source):
    text = source.with_suffix(".ipynb").read_text("utf-8")
    text = re.sub(r'"image/png": ".*"', "", text)
    assert '"output_type": "error"' not in text
    assert not re.findall(r"(?<![\w.])/(?:home|Users|root|tmp|work|opt)/\S*|site-packages", text)


@each(SOURCES)
def test_parameter_files_are_sound_and_one_has_the_defaults(source):
    runs = [run for run in find_runs(ROOT) if run.notebook == source]
    for run in runs:
        run.parameters(quick=True)
    assert not all(run.departures() for run in runs)


@each(LESSONS)
def test_a_lesson_has_aims_prerequisites_and_solved_exercises(source):
    cells = read_source(source).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert all(word in prose for word in ("Aims", "Prerequisites", "## Exercises"))
    assert any(tagged(cell, "solution") for cell in cells)
