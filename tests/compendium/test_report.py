import csv
import importlib
from html.parser import HTMLParser

import nbformat
import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.cli import main

reporting = importlib.import_module("cdmirt.compendium.report")

SKILLS = ["<b>bold</b>", r"$\x^$"]
ITEMS = ["=1+1", "<script>alert(1)</script>", "*é*", "[a](b)", "@x", "q6", "q7", "q8", "q9"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Clearly binary skills at two times, with awkward names, a constant item and an absentee."""
    folder = tmp_path_factory.mktemp("it's {mine}")
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 3, pd.Index(ITEMS, name="item"), SKILLS)
    transition = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.7, 0.3], [0, 0, 0, 1]]
    truth = cm.FOHM().with_parameters(
        q, guess=0.1, slip=0.1, initial=[0.4, 0.2, 0.2, 0.2], transition=transition, times=2
    )
    frame = truth.simulate(300).data.to_frame()
    frame["person"] = np.repeat(["=A1", *(f"{i:04}" for i in range(299, 0, -1))], 2)
    frame["time"] = ["<i>spring", "autumn"] * 300
    frame["q9"] = 1
    frame.loc[2:3, ITEMS] = -9
    frame.to_csv(folder / "responses.csv", index=False)
    q.to_csv(folder / "q.csv")
    options = ["--time-order", "<i>spring", "autumn", "--missing", "-9"]
    return ["report", str(folder / "responses.csv"), str(folder / "q.csv"), *options]


@pytest.fixture(scope="module")
def written(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "notes.txt").write_text("mine")
    assert main([*inputs, "-o", str(folder), "--replications", "2", "--jobs", "1"]) == 0
    return folder


def test_the_page_is_whole_offline_and_keeps_names_as_text(written):
    assert {p.name for p in written.iterdir()} == {*reporting.FILES, reporting.RECORD, "notes.txt"}
    page = Page((written / "report.html").read_text("utf-8"))
    assert not page.tags & {"b", "i", "script", "link"}
    assert all(a.startswith("data:image/png") or (written / a).is_file() for a in page.addresses)
    assert all(name in page.text for name in [*SKILLS, *ITEMS, "<i>spring"])
    assert "These data favour binary skills." in page.text
    assert "Left out" not in page.text
    assert "Everyone answered q9 rightly" in page.text
    assert "no responses: 0299" in page.text


def test_tables_stay_aligned_and_hold_no_formulas(written):
    for table in written.glob("*.csv"):
        rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    growth = pd.read_csv(written / "growth.csv", dtype={"person": str})
    assert growth["person"].tolist() == ["'=A1", *(f"{i:04}" for i in range(299, 0, -1))]


def test_the_notebook_is_ready_to_run_again(written, inputs):
    notebook = nbformat.read(written / "report.ipynb", 4)
    (cell,) = [c for c in notebook.cells if "injected-parameters" in c.metadata.get("tags", ())]
    values = {}
    exec(cell.source, values)
    assert values["responses"] == inputs[1]
    assert "output_dir" not in values


def test_bad_input_is_one_message_and_leaves_nothing(inputs, tmp_path, capsys):
    assert main([*inputs[:-2], "-o", str(tmp_path / "out")]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "responses.csv, row 4: person 0299" in message
    assert not (tmp_path / "out").exists()


def test_only_a_reports_own_unchanged_files_are_replaced(inputs, tmp_path, monkeypatch):
    def run(names, content):
        def write(parameters, draft):
            for name in names:
                (draft / name).write_text(content)
            return draft

        monkeypatch.setattr(reporting, "_write", write)
        return main([*inputs, "-o", str(tmp_path)])

    scores = tmp_path / "scores.csv"
    scores.write_text("mine")
    assert (run(["scores.csv"], "first"), scores.read_text()) == (2, "mine")
    scores.unlink()
    assert run(["scores.csv", "growth.csv"], "first") == 0
    assert (run(["scores.csv"], "second"), scores.read_text()) == (0, "second")
    assert not (tmp_path / "growth.csv").exists()
    scores.write_text("edited")
    assert (run(["scores.csv"], "third"), scores.read_text()) == (2, "edited")


def test_what_was_read_is_printed_before_the_notebook_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "r.csv").write_text("a1,a2,b1,b2,freq\nA,B,A,A,3\nB,B,A,B,4\n")
    (tmp_path / "q.csv").write_text("item,add\nI1,1\nI2,1\n")

    def write(parameters, draft):
        shown = capsys.readouterr().out
        assert "7 persons" in shown and "2 times, in order: 1, 2" in shown
        assert (parameters["key"], parameters["waves"]) == ("AB", 2)
        return draft

    monkeypatch.setattr(reporting, "_write", write)
    files = [str(tmp_path / name) for name in ("r.csv", "q.csv")]
    options = ["--count", "freq", "--key", "AB", "--waves", "2", "-o", str(tmp_path / "out")]
    assert main(["report", *files, *options]) == 0
