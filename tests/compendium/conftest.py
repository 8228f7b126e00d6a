from textwrap import dedent

import pytest

HEAD = """\
# %% [markdown]
# # A title

# %% tags=["parameters"]
output_dir = "out"
cache_dir = None
jobs = None
seed = 1
size = 100
cuts = (0.1, 0.2)

# %%
from pathlib import Path

"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Work in an empty folder; `write(stem, code)` adds a notebook and its parameter file."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params" / "quick").mkdir(parents=True)

    def notebook(stem, code="pass", parameters="seed: 1", folder="study"):
        source = tmp_path / "notebooks" / folder / f"{stem}.py"
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"{HEAD}# %%\n{dedent(code).strip()}\n", "utf-8")
        (tmp_path / "params" / f"{stem}.yaml").write_text(parameters, "utf-8")
        return source

    return notebook
