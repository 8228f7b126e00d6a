import re

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import cdmirt as cm
from cdmirt.data.limits import LIMITS

CLEAN = "id,E1,E2,E3\n007,1,0,1\n012,0,,1\n020,1,1,0\n031,0,1,0\n"
SPACED = CLEAN.replace(",,", ",.,")
IDS = ["007", "012", "020", "031"]
TYPED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": SPACED.replace(",", "   ").replace("\n", " \n  "),
    "tabs and spaces": re.sub(r"(?m)^(\w+) ", r"\1\t", SPACED.replace(",", " ")),
    "decimal commas": CLEAN.replace(",", ";").replace(";1", ";1,00").replace(";0", ";0,00"),
    "points": CLEAN.replace(",1", ",1.0").replace(",,", ",NA,"),
    "logical": CLEAN.replace(",1", ",TRUE").replace(",0", ",FALSE"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Spring test\nExported: today, by Ann\n\n" + CLEAN,
    "group names": "Who,Part A,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "gaps": CLEAN.replace("\n020", "\n\n  \n,,,\n020") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing on data only": "id,E1,E2,E3\n" + CLEAN[12:].replace("\n", ",\n"),
    "trailing on header only": CLEAN.replace("E3", "E3,"),
    "padded": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper().replace("E", "e"),
    "R row names": SPACED.replace("id,", "").replace("E1", '"E1"').replace(",", " "),
    "unnamed IDs": CLEAN.replace("id", ""),
    "foreign ID name": CLEAN.replace("id", "Kennung"),
    "NumPy's header": "# " + SPACED.replace(",", " "),
    "no header": SPACED[12:].replace(",", " "),
    "R's made-up names": CLEAN.replace("E", "V"),
}


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_text_as_people_save_it(read_text, scores, text):
    data = read_text(text)
    assert data.y.tolist() == scores
    assert data.persons.tolist() == IDS
    assert data.items == ("E1", "E2", "E3")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(read_text, encoding):
    data = read_text(CLEAN.replace("007", "François").replace("012", "Søren"), saved_as=encoding)
    assert data.persons.tolist() == ["François", "Søren", "020", "031"]


@given(st.text("aeltVDéëâîçüñßøŁЛяж田中 -", min_size=2, max_size=20))
def test_utf8_is_never_taken_for_a_code_page(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("utf8") / "r.csv"
    path.write_text(f"id,E1\nDuë Vâtî-Taçbäné,1\nA{name}z,0\n", "utf-8")
    assert cm.read(path, [[1]]).persons.tolist() == ["Duë Vâtî-Taçbäné", f"A{name}z"]


@pytest.mark.parametrize(("name", "page"), [("Łukasz Żółć", "windows-1250"), ("王伟", "gbk")])
def test_a_code_page_can_be_named(read_text, name, page):
    assert read_text(CLEAN.replace("007", name), saved_as=page, encoding=page).persons[0] == name


@pytest.mark.parametrize("line", ["012,0,1", "012,0,0,1,1"])
@pytest.mark.parametrize("separator", ", ")
def test_a_line_that_may_have_shifted_is_refused(read_text, line, separator):
    with pytest.raises(cm.InputError, match=r"r\.csv, row 3: \d field\(s\) where 4"):
        read_text(CLEAN.replace("012,0,,1", line).replace(",", separator))


@pytest.mark.parametrize("suffix", [".xlsx", ".sav", ".dta", ".rds", ".RData"])
def test_other_formats(tmp_path, wide, q, scores, suffix):
    def write(frame, path):
        frame = frame.astype({frame.columns[0]: object}).set_axis(
            frame.columns.astype(object), axis=1
        )
        {
            ".xlsx": lambda: frame.to_excel(path, index=False),
            ".sav": lambda: pyreadstat.write_sav(frame, path),
            ".dta": lambda: frame.to_stata(path, write_index=False),
            ".rds": lambda: rdata.write_rds(path, frame),
            ".RData": lambda: rdata.write_rda(path, {"x": frame}),
        }[suffix]()
        return path

    data = cm.read(
        write(wide, tmp_path / f"r{suffix}"), write(q.reset_index(), tmp_path / f"q{suffix}")
    )
    assert (data.y.tolist(), data.persons.tolist()) == (scores, IDS)
    assert data.q_matrix.to_dict() == q.to_dict()


def test_spss_missing_values_and_alphabetical_codes(tmp_path, q):
    frame = pd.DataFrame({"id": 1, "time": [1, 2], "E1": [1, 0], "E2": [9, 0], "E3": 1})
    pyreadstat.write_sav(
        frame,
        tmp_path / "r.sav",
        variable_value_labels={"time": {1: "post", 2: "pre"}, "E1": {0: "wrong", 1: "right"}},
        missing_ranges={"E2": [9]},
    )
    data = cm.read(tmp_path / "r.sav", q)
    assert data.times == ("pre", "post")
    assert data.y.tolist() == [[[0, 0, 1], [1, -1, 1]]]


def test_one_workbook_with_both_tables_and_a_second_class(tmp_path, wide, q, scores):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Spring test"]}).to_excel(book, sheet_name="Notes", index=False)
        q.to_excel(book, sheet_name="Q-matrix")
        wide.to_excel(book, sheet_name="4a", index=False, startrow=2, startcol=1)
    assert cm.read(path, path).y.tolist() == scores
    with pd.ExcelWriter(path, mode="a") as book:
        wide[:2].to_excel(book, sheet_name="4b", index=False)
    with pytest.raises(cm.InputError, match=r"4a, 4b.*book\.xlsx#"):
        cm.read(path, path)
    assert cm.read(f"{path}#4b", path).y.tolist() == scores[:2]


def test_excel_ids_keep_the_zeros_of_their_format(tmp_path, q):
    book = openpyxl.Workbook()
    for row in [["id", "E1", "E2", "E3"], [7, 1, 0, True], [12, 0, 1, False]]:
        book.active.append(row)
    book.active["A2"].number_format = book.active["A3"].number_format = "000"
    book.save(tmp_path / "r.xlsx")
    assert cm.read(tmp_path / "r.xlsx", q).persons.tolist() == ["007", "012"]


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".sav", ".dta", ".rds", ".csv"])
def test_damaged_files_are_named(tmp_path, q, suffix):
    path = tmp_path / f"r{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(2000))
    with pytest.raises(cm.InputError, match=path.name):
        cm.read(path, q)


def test_absent_and_empty_files(read_text, q):
    with pytest.raises(cm.InputError, match=r"no file nowhere\.csv"):
        cm.read("nowhere.csv", q)
    for text in ("", "\n \n"):
        with pytest.raises(cm.InputError, match="is empty"):
            read_text(text)
    with pytest.raises(cm.InputError, match="no rows of data"):
        read_text("id,E1,E2,E3\n")


@pytest.mark.parametrize(
    ("unit", "limit"), [("bytes", 20), ("cells", 15), ("columns", 3), ("items", 2), ("skills", 1)]
)
def test_limits(read_text, monkeypatch, unit, limit):
    monkeypatch.setitem(LIMITS, unit, limit)
    with pytest.raises(cm.InputError, match=f"{unit}; the limit is {limit}"):
        read_text(CLEAN)


@pytest.mark.parametrize("saved_as", ["cp1252", "gbk", "utf-16-le"])
def test_other_encodings_are_asked_for_and_then_final(read_text, saved_as):
    text = CLEAN.replace("007", "Renée")
    with pytest.raises(cm.InputError, match="`encoding`"):
        read_text(text, saved_as=saved_as)
    assert read_text(text, saved_as=saved_as, encoding=saved_as).persons[0] == "Renée"
    assert read_text(text, encoding="cp1252").persons[0] == "RenÃ©e"


def test_json_lines_and_parquet_keep_long_ids(tmp_path, wide, q, scores):
    wide["id"] = 2**62 + np.arange(4)
    wide["log"] = [[1], [2, 3], [], [4]]
    wide.to_json(tmp_path / "r.jsonl", orient="records", lines=True)
    wide.to_parquet(tmp_path / "r.parquet")
    for name in ("r.jsonl", "r.parquet"):
        data = cm.read(tmp_path / name, q)
        assert (data.y.tolist(), data.persons.tolist()) == (scores, [*map(str, wide["id"])])


@pytest.mark.parametrize(("cell", "cause"), [("=1*1", "never computed"), ("#N/A", "error")])
def test_formulas_and_errors_are_not_missing_responses(tmp_path, q, cell, cause):
    book = openpyxl.Workbook()
    for row in [["id", "E1", "E2", "E3", "sum"], ["a", 1, 0, 1, cell], ["b", 0, 1, 1, cell]]:
        book.active.append(row)
    book.save(tmp_path / "r.xlsx")
    assert cm.read(tmp_path / "r.xlsx", q).y.sum() == 4
    book.active["C3"] = cell
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(cm.InputError, match=f"row 3: person b.*item E2.*{cause}"):
        cm.read(tmp_path / "r.xlsx", q)
