import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from jupytext import TextFileContentsManager
from nbclient import NotebookClient

from cdmirt.cli import main
from cdmirt.compendium.pairs import agree
from cdmirt.compendium.runs import find_runs, notebooks
from cdmirt.data.bundled import ROOT

LESSON = """
import pandas as pd
from cdmirt.compendium import Exhibits
exhibits = Exhibits(output_dir)
exhibits.table(pd.DataFrame({"size": [size]}), "hidden", "Not shown.", show=False)

# %% tags=["solution"]
exhibits.table(pd.DataFrame({"answer": [42]}), "answer", "The answer.")
"""
LEDGER = """\
# %% [markdown]
# # The ledger

# %% tags=["parameters"]
output_dir = "results/paper/replication"

# %%
from pathlib import Path
print((Path(output_dir).parent / "fit-small/tables/hidden.csv").read_text())
"""


def run_in_place(path):
    """As JupyterLab does: in the notebook's own folder."""
    notebook = nbformat.read(path, 4)
    return NotebookClient(notebook, resources={"metadata": {"path": str(path.parent)}}).execute()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The package's notebooks, as `class/` and `answers/`."""
    root = tmp_path_factory.mktemp("course")
    assert main(["teach", str(root / "class")]) == 0
    assert main(["teach", str(root / "answers"), "--solutions"]) == 0
    return root


def test_the_instructors_folder_is_a_whole_compendium(folders):
    folder = folders / "answers"
    assert [run.name for run in find_runs(folder)] == [run.name for run in find_runs(ROOT)]
    assert all(agree(source) for source in notebooks(folder))
    assert (folder / "data" / "ecpe.csv").exists()
    assert all("# Solution" in path.read_text("utf-8") for path in notebooks(folder, ["primer"]))


def test_students_get_single_files_and_no_solution(folders):
    assert not list(folders.glob("class/**/*.py"))
    assert not any(b"# Solution" in path.read_bytes() for path in folders.glob("class/**/*.ipynb"))


def test_the_start_page_links_to_every_notebook(folders):
    (cell,) = nbformat.read(folders / "class" / "start_here.ipynb", 4).cells
    links = [folders / "class" / link for link in re.findall(r"\]\((.*?)\)", cell.source)]
    assert links[0].stem == "primer_1_continuous"
    assert sorted(links) == sorted(folders.glob("class/notebooks/**/*.ipynb"))
    assert len(links) == len(notebooks(ROOT))


@pytest.mark.parametrize("age", [-3600, 3600])
def test_a_students_file_keeps_its_answers_beside_a_paired_source(folders, tmp_path, age):
    lesson = "notebooks/primer/primer_2_binary.ipynb"
    for name, owner in [("student", "class"), ("marker", "answers")]:
        shutil.copytree(folders / owner / "notebooks", tmp_path / name / "notebooks")
    jupyter = TextFileContentsManager(root_dir=str(tmp_path))
    model = jupyter.get(f"student/{lesson}")
    model["content"].cells[-1].source = "my work"
    jupyter.save(model, f"student/{lesson}")

    handed_in = shutil.copyfile(tmp_path / "student" / lesson, tmp_path / "marker" / lesson)
    source = handed_in.with_suffix(".py")
    original = source.read_bytes()
    os.utime(handed_in, (source.stat().st_mtime + age,) * 2)
    model = jupyter.get(f"marker/{lesson}")
    assert model["content"].cells[-1].source == "my work"
    jupyter.save(model, f"marker/{lesson}")
    assert source.read_bytes() == original


def test_sync_leaves_a_students_file_alone(write):
    source = write("fit", LESSON)
    assert main(["teach", "class"]) == 0
    handed_in = shutil.copyfile("class/notebooks/study/fit.ipynb", source.with_suffix(".ipynb"))
    os.utime(handed_in, (0, 0))
    assert main(["sync"]) == 2
    assert "# Your answer" in handed_in.read_text()


def test_the_ledger_reads_the_saved_tables_of_every_run(write):
    write("fit", LESSON)
    Path("params/fit-small.yaml").write_text("size: 7")
    Path("params/replication.yaml").write_text("")
    Path("notebooks/replication.py").write_text(LEDGER)
    assert main(["regenerate"]) == main(["sync", "--outputs"]) == 0
    shutil.rmtree("results")
    assert main(["teach", "class"]) == 0
    ledger = run_in_place(Path("class/notebooks/replication.ipynb"))
    assert ledger.cells[-1].outputs[0].text.split() == ["size", "7"]
    assert not list(Path("class").rglob("answer.csv"))


@pytest.mark.skipif(not (ROOT / "exhibits").exists(), reason="`make notebooks` saves the tables")
def test_the_packages_ledger_runs_in_a_class_folder(folders):
    run_in_place(folders / "class/notebooks/replication.ipynb")
    assert list(folders.glob("class/results/paper/replication/figures/*.pdf"))


def test_solutions_that_are_not_there_are_not_claimed(write, capsys):
    write("fit")
    assert main(["teach", "answers", "--solutions"]) == 2
    assert not Path("answers").exists()
    write("other", LESSON)
    assert main(["teach", "answers", "--solutions"]) == 0
    assert "2 notebooks, 1 with solutions" in capsys.readouterr().out


def test_a_folder_with_work_in_it_is_left_alone(tmp_path):
    (tmp_path / "essay.txt").write_text("mine")
    assert main(["teach", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["essay.txt"]
