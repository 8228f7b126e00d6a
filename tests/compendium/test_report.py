import csv
import importlib
import re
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
ITEMS += [f"q{number}" for number in range(10, 16)]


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
    """Clearly binary skills at two times, with awkward names, two bad items and an absentee."""
    folder = tmp_path_factory.mktemp("it's {mine}")
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1]] * 5, pd.Index(ITEMS, name="item"), SKILLS)
    transition = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.7, 0.3], [0, 0, 0, 1]]
    truth = cm.FOHM().with_parameters(
        q, guess=0.1, slip=0.1, initial=[0.4, 0.2, 0.2, 0.2], transition=transition, times=2
    )
    frame = truth.simulate(300).data.to_frame()
    frame["person"] = np.repeat(["=A1", *(f"Zed{i:04}" for i in range(299, 0, -1))], 2)
    frame["time"] = ["<i>spring", "autumn"] * 300
    frame["q9"], frame[ITEMS[1]] = 1, 1 - frame[ITEMS[1]]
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
    html = (written / "report.html").read_text("utf-8")
    page = Page(html)
    assert not page.tags & {"b", "i", "script", "link"}
    files = {a for a in page.addresses if not a.startswith(("data:image/png", "#"))}
    present = {path.name for path in written.glob("[!.]*")}
    assert files == present - {"report.html", "notes.txt"}
    assert all(f'id="{a[1:]}"' in html for a in page.addresses if a.startswith("#"))
    assert all(name in page.text for name in [*SKILLS, *ITEMS, "<i>spring"])
    assert "Left out" not in page.text


def test_the_verdict_and_the_wrong_key_come_before_the_contents(written):
    opening = Page((written / "report.html").read_text("utf-8")).text.partition("Contents")[0]
    assert "Report on responses.csv" in opening
    assert "These data favour binary skills." in opening
    assert "First check the key of <script>alert(1)</script>:" in opening
    assert pd.read_csv(written / "scores.csv")["model"][0] in opening
    problems = pd.read_csv(written / "problem_items.csv", index_col="item")["kind"]
    assert (problems.index[0], problems["q9"]) == (ITEMS[1], "constant")


def test_only_the_files_that_say_so_name_students(written):
    naming = {p.name for p in written.glob("[!.]*") if re.search(rb"Zed\d{4}", p.read_bytes())}
    assert naming == {"students.html", "scores.csv", "growth.csv", "all_scores.csv"}
    text = Page((written / "report.html").read_text("utf-8")).text
    assert set(re.search(r"name students: (.*?)\. ", text)[1].split(", ")) == naming
    assert cm.load(written / "calibration.cdmirt").data.persons.dtype.kind == "i"


def test_an_absent_student_keeps_a_row_with_no_result(written):
    for name, rows in ("scores.csv", 2), ("growth.csv", 1):
        absent = pd.read_csv(written / name).query("person == 'Zed0299'")
        assert len(absent) == rows
        assert not absent.filter(like="responses").any(axis=None)
        assert absent.filter(regex=": (?!responses)").isna().all(axis=None)


def test_scoring_against_the_calibration_gives_the_same_files(written, inputs, tmp_path):
    command = ["score", str(written / "calibration.cdmirt"), inputs[1], *inputs[3:], "-o"]
    assert main([*command, str(tmp_path)]) == 0
    for name in "scores.csv", "growth.csv", "scores_key.csv", "students.html":
        assert (tmp_path / name).read_bytes() == (written / name).read_bytes()
    assert main([*command, str(written)]) == 2


def test_one_student_gets_raw_results_and_advice(inputs, tmp_path):
    pd.read_csv(inputs[1]).head(1).drop(columns="time").to_csv(tmp_path / "one.csv", index=False)
    assert main(["report", str(tmp_path / "one.csv"), inputs[2], "-o", str(tmp_path)]) == 0
    text = Page((tmp_path / "report.html").read_text("utf-8")).text
    assert "No model could be fitted" in text and "cdmirt score" in text
    assert pd.read_csv(tmp_path / "scores.csv").filter(like="share").notna().all(axis=None)


def test_a_trial_with_partial_credit_passages_weights_and_a_covariate(tmp_path):
    test = {"maxima": [2, 1, 1] * 5, "testlets": list("aaaabbbbcccc") + [""] * 3}
    truth = cm.DINA().with_parameters([[1]] * 15, guess=0.2, slip=0.15, testlet_sd=1, **test)
    rng, taught = np.random.default_rng(0), np.arange(800) % 2
    masters = 1 * (rng.random(800) < 0.35 + 0.3 * taught)
    data = truth.simulate(800, skills=masters).data
    data.y[1::4, 0, 14] = 0  # half of the taught group misread the last item
    about = {"arm": np.array(["control", "taught"])[taught], "w": rng.uniform(0.5, 2, 800)}
    frame = data.to_frame().assign(**about, hours=masters + rng.normal(size=800))
    frame.to_csv(tmp_path / "y.csv", index=False)
    data.q_matrix.assign(max=test["maxima"], passage=test["testlets"]).to_csv(tmp_path / "q.csv")
    options = {"group": "arm", "weights": "w", "covariates": ["hours"], "replications": 2}
    page = reporting.report(tmp_path / "y.csv", tmp_path / "q.csv", tmp_path, jobs=1, **options)

    text = Page(page.read_text("utf-8")).text
    assert "Left out" not in text and "ignoring them" in text
    effects = pd.read_csv(tmp_path / "effects.csv", index_col="family")
    assert effects.loc["binary", "low"] < 0.3 < effects.loc["binary", "high"]
    assert effects.loc["continuous", "low"] > 0
    assert pd.read_csv(tmp_path / "passages.csv")["SD, binary"].between(0.6, 1.4).all()
    assert pd.read_csv(tmp_path / "regression.csv")["low"].gt(0).all()
    problems = pd.read_csv(tmp_path / "problem_items.csv", index_col="item")
    assert "harder in the group taught" in problems.loc["item15", "reasons"]


def test_tables_stay_aligned_and_hold_no_formulas(written):
    for table in written.glob("*.csv"):
        rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    growth = pd.read_csv(written / "growth.csv", dtype={"person": str})
    assert growth["person"].tolist() == ["'=A1", *(f"Zed{i:04}" for i in range(299, 0, -1))]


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
    assert "responses.csv, row 4: person Zed0299" in message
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
