"""The `python` blocks of each page run in order, in an empty folder."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from cdmirt import DataUnavailable

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    names = {"__name__": "__main__"}
    try:
        with plt.rc_context():
            for block in BLOCK.finditer(text):
                padding = "\n" * text.count("\n", 0, block.start(1))  # true line numbers
                exec(compile(padding + block[1], page, "exec"), names)
    except DataUnavailable:
        pytest.skip("the rest of the page needs the spatial rotation data")
    finally:
        plt.close("all")
