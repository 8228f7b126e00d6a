import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_a_wheel_carries_the_compendium(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    ZipFile(wheel).extractall(tmp_path / "installed")
    subprocess.run(
        [sys.executable, "-m", "cdmirt", "teach", "class", "--solutions"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
        check=True,
    )
    bundled = tmp_path / "installed" / "cdmirt" / "bundled"
    patterns = ("notebooks/*/*.py", "notebooks/*/*.ipynb", "params/**/*.yaml", "data/**/*.csv")
    for pattern in (*patterns, "docs/*.md"):
        files = [
            {path.relative_to(folder) for path in folder.glob(pattern)}
            for folder in (ROOT, bundled, tmp_path / "class")
        ]
        assert files[0] == files[1] == files[2] != set()


def test_every_dependency_is_pinned_and_in_the_conda_environment():
    def names(requirements):
        return {canonicalize_name(Requirement(line).name) for line in requirements}

    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    pinned = names((ROOT / "requirements.lock").read_text("utf-8").splitlines())
    assert names(PROJECT["dependencies"] + extras) - pinned == {"cdmirt"}
    conda = re.findall(r"(?m)^ +- (\w\S*)", (ROOT / "environment.yml").read_text("utf-8"))
    conda = [re.sub(r"-base|-core|:", "", line) for line in conda]
    assert names(PROJECT["dependencies"]) <= names(conda)
