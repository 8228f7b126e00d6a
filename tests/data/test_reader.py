import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdmirt as cm
from cdmirt.data.limits import LIMITS, check_support


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 5), st.integers(0, 10**6))
def test_every_layout_gives_the_same_array(persons, times, items, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(-1, 2, (persons, times, items))
    y[0, 0, 0] = 1
    data = cm.read(np.where(y < 0, np.nan, y), np.ones((items, 1)))
    assert np.array_equal(data.y, y)
    stacked = data.to_frame()
    keys = ["person", "time"][: 1 + (times > 1)]
    long = stacked.melt(keys, var_name="item", value_name="resp")
    for frame in (stacked, stacked.set_index(keys), stacked.iloc[:, ::-1], long):
        again = cm.read(frame.sample(frac=1, random_state=seed), data.q_matrix)
        assert np.array_equal(again.y[np.argsort(again.persons)], y)


def test_long_files_leave_unlisted_responses_missing(read_text):
    data = read_text(
        "id,item,resp,wave,rt\nb,e2,1,2,3.5\nb,E1,0,1,2\na,E3,1,1,9\na,E1,-9,2,1\n",
        time="wave",
        missing=[-9],
    )
    assert data.persons.tolist() == ["b", "a"]
    assert data.y.tolist() == [[[0, -1, -1], [-1, 1, -1]], [[-1, -1, 1], [-1, -1, -1]]]
    assert any("set aside" in note and "rt" in note for note in data.notes)


def test_columns_can_be_named(read_text):
    text = "kid,task,ok,term,book\n1,E1,1,1,A\n1,E2,0,2,B\n2,E3,1,1,B\n"
    data = read_text(text, person="Kid", item="task", response="ok", time="term", form="book")
    assert data.forms.tolist() == [["A", "B"], ["B", ""]]
    with pytest.raises(cm.InputError, match=r"no column called 'child'.*kid, task"):
        read_text(text, person="child")


def test_a_file_without_a_header_is_asked_for_its_keys(read_text):
    text = "".join(f"{p} {t} 1 0 {p % 2}\n" for p in range(1, 20) for t in (1, 2))
    for rows in (text, text[:40]):
        with pytest.raises(cm.InputError, match=r"V2.*`person`"):
            read_text(rows)
    assert read_text(text, person="V1", time="V2").y.shape == (19, 2, 3)


def test_a_first_row_of_missing_codes_is_no_header(read_text):
    data = read_text("S1 -9 99 -9\nS2 0 1 1\nS3 1 0 1\n", missing=[-9, 99])
    assert data.persons.tolist() == ["S1", "S2", "S3"]


def test_items_called_by_numbers(read_text):
    data = read_text("id,3,1,2\n5,1,0,0\n6,0,1,1\n", "item,a,b\n1,1,0\n2,0,1\n3,1,1\n")
    assert data.y.tolist() == [[[0, 0, 1]], [[1, 1, 0]]]


def test_other_columns_are_set_aside_and_listed(wide, q, scores):
    data = cm.read(
        wide.assign(female=[0, 1, 1, 0], age=9.5, item=7, score=2, time=[31, 45, 12, 50]), q
    )
    assert data.y.tolist() == scores
    assert any("female, age, item, score, time" in note for note in data.notes)


def test_an_id_is_never_an_item():
    ids = np.array([[1, 1, 0], [2, 0, 1], [3, 1, 1], [4, 0, 0]])
    for table in (ids, ids[:3], pd.DataFrame(ids[:2], columns=["id", "a", "b"])):
        with pytest.raises(cm.InputError):
            cm.read(table, np.ones((3, 1)))
    assert cm.read(ids, np.ones((2, 1))).y[:, 0].tolist() == ids[:, 1:].tolist()


def test_a_nameless_q_does_not_guess_among_binary_columns(wide, q):
    with pytest.raises(cm.InputError, match=r"4 column.*3 rows"):
        cm.read(wide.assign(female=[0, 1, 1, 0]), q.to_numpy())


def test_labels_keep_their_type(wide, q):
    assert cm.read(wide.assign(id=["1", "2", "3", "4"]), q).persons.tolist() == ["1", "2", "3", "4"]
    assert cm.read(wide.assign(id=[4.0, 3, 2, 1]), q).persons.tolist() == [4, 3, 2, 1]
    assert cm.read(wide.set_index("id").rename_axis(None), q).persons[0] == "007"


def test_masked_arrays_and_lists():
    masked = np.ma.masked_equal([[1, 9], [0, 1]], 9)
    for table in (masked, [[True, None], [False, True]]):
        assert cm.read(table, [[1], [1]]).y.tolist() == [[[1, -1]], [[0, 1]]]


def test_constant_items_and_silent_persons_are_named_and_kept(read_text):
    data = read_text("E1,E2,E3\n1,0,1\n,,\n1,1,0\n")
    assert data.y[:, 0].tolist() == [[1, 0, 1], [-1, -1, -1], [1, 1, 0]]
    constant, silent = data.notes
    assert "E1 rightly" in constant and silent.endswith("no responses: 2.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "id,E1,E2,E3\na,1,0,1\nb,0,-9,1\n",
            r"r\.csv, row 3: person b has '-9' for item E2.*missing",
        ),
        ("id,E1,E2,E3\na,1,2,1\nb,2,1,1\n", "scoring is 1/2"),
        ("id,E1,E2,E3\na,1,2,1\nb,0,0,1\n", "Partial credit"),
        ("id,E1,E2,E3\na,1,0.5,1\nb,0,0,1\n", "Partial credit"),
        ("id,E1,E2,E3\na,A,C,B\nb,B,C,D\n", "'A' for item E1"),
        ("id,E1,E3\na,1,0\n", r"item E2 of `q_matrix` is missing from E1, E3"),
        ("id,E1,E2,E3,E4\na,1,0,1,1\n", r"r\.csv: the item E4 is missing from"),
        ("id,E1,E2,E3,e3\na,1,0,1,1\n", "several columns for the item E3"),
        ("id,E1,E2,E3\na,1,0,1\na,0,0,1\n", "rows 2, 3: person a is repeated.*time"),
        ("id,time,E1,E2,E3\na,1,1,0,1\na,2,0,0,1\na,2,1,1,1\n", "person a at time 2 is repeated"),
        ("id,time,E1,E2,E3\na,1,1,0,1\na,1,0,0,1\nb,2,1,1,1\n", "person a.* is repeated"),
        ("id,time,E1,E2,E3\n07,1,1,0,1\n7,2,0,0,1\n10,1,1,1,1\n10,2,1,1,1\n", "'07' and '7'"),
        ("id,E1,E2,E3\na,1,0,1\n,0,0,1\n", "row 3: the person is missing"),
        ("id,item,resp\na,E1,1\na,E2,1\na,E3,1\na,E1,0\n", "repeated for item E1"),
        ("id,item,resp\na,E1,1\na,E2,1\na,E3,1\na,X,0\n", r"r\.csv: the item X is missing"),
        ("id,item,resp\na,E1,1\na,E2,1\n", "item E3 of `q_matrix` is missing"),
        ("id,E1,E2,E3\na,,,\n", "no responses"),
    ],
)
def test_bad_responses_are_named(read_text, text, message):
    with pytest.raises(cm.InputError, match="(?i)" + message):
        read_text(text)


def test_missing_codes(read_text):
    text = "id,E1,E2,E3\na,-9.0,*,1\nb,99,0,1\n"
    assert read_text(text, missing=["-9", 99, "*"]).y[:, 0].tolist() == [[-1, -1, 1], [-1, 0, 1]]
    with pytest.raises(cm.InputError, match="cannot include 0 or 1"):
        read_text(text, missing=0)


def test_a_sparse_table_is_refused_before_it_is_spread_out(monkeypatch):
    monkeypatch.setitem(LIMITS, "cells", 200)
    long = pd.DataFrame({"id": range(20), "item": range(20), "resp": 1})
    with pytest.raises(cm.InputError, match="400 cells; the limit is 200"):
        cm.read(long, np.ones((20, 1)))


def test_more_parameters_than_responses_are_refused(wide, q):
    data = cm.read(wide, q)
    check_support(11, data, "DINA")
    with pytest.raises(cm.InputError, match=r"DINA has 12 parameters.*11 responses"):
        check_support(12, data, "DINA")
