from pathlib import Path

import pytest

from cdmirt.cli import main
from cdmirt.compendium.pairs import agree
from cdmirt.compendium.runs import find_runs, notebooks
from cdmirt.data.bundled import ROOT


@pytest.mark.parametrize("solutions", [False, True])
def test_a_class_folder_is_a_whole_compendium(tmp_path, monkeypatch, solutions):
    monkeypatch.chdir(tmp_path)
    assert main(["teach", "class", *["--solutions"] * solutions]) == 0
    folder = Path("class")
    assert [run.name for run in find_runs(folder)] == [run.name for run in find_runs(ROOT)]
    assert all(agree(source) for source in notebooks(folder))
    assert (folder / "data" / "ecpe.csv").exists()
    for suffix in ("py", "ipynb"):
        texts = [path.read_text("utf-8") for path in folder.glob(f"notebooks/primer/*.{suffix}")]
        assert {"# Solution" in text for text in texts} == {solutions}


def test_a_folder_with_work_in_it_is_left_alone(tmp_path):
    (tmp_path / "essay.txt").write_text("mine")
    assert main(["teach", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["essay.txt"]
