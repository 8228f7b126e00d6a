from itertools import product

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm

Y = np.random.default_rng(0).integers(0, 2, (20, 3))
WIDE = pd.DataFrame(Y, columns=["E1", "E2", "E3"])
IDS = [f"s{i}" for i in range(20)]
LONG = WIDE.assign(id=IDS).melt("id", var_name="item", value_name="correct")


def test_seconds_are_not_occasions(q):
    seconds = np.random.default_rng(1).integers(5, 30, 120)
    assert np.array_equal(cm.read(LONG.assign(time=seconds[:60]), q).y[:, 0], Y)
    with pytest.raises(cm.InputError, match=r"is repeated.*time"):
        cm.read(pd.concat([LONG, LONG]).assign(time=seconds), q)


def test_occasions_with_other_items_must_be_named(q):
    rotated = LONG.assign(wave=[1] * 40 + [2] * 20)
    with pytest.raises(cm.InputError, match="time='wave'"):
        cm.read(rotated, q)
    assert cm.read(rotated, q, time="wave").y.shape == (20, 2, 3)


def test_a_second_candidate_for_the_response(q):
    with pytest.raises(cm.InputError, match="response, correct"):
        cm.read(LONG.assign(response=1 - LONG["correct"]), q)
    for other in (list("ABC") * 20, LONG["correct"]):
        assert np.array_equal(cm.read(LONG.assign(response=other), q).y[:, 0], Y)


def test_long_columns_are_known_by_their_cells(q):
    assert np.array_equal(cm.read(LONG.set_axis(["id", "task", "ok"], axis=1), q).y[:, 0], Y)


def test_repeated_ids_are_never_set_aside(q):
    twice = pd.concat([WIDE.assign(name=IDS, session=t) for t in ("pre", "post")])
    assert cm.read(twice, q).y.shape == (20, 2, 3)
    foreign = twice.rename(columns={"name": "Kind", "session": "Termin"})
    for frame in (foreign, twice.assign(id=range(40))):
        with pytest.raises(cm.InputError, match="several rows for each person"):
            cm.read(frame, q)
    with pytest.raises(cm.InputError, match="person s3 is repeated"):
        cm.read(WIDE.assign(Kind=[*IDS[:19], "s3"])[["Kind", *WIDE]], q)


def test_ids_respelt_throughout_are_not_new_persons(q):
    frames = [WIDE.assign(id=IDS, wave=1), WIDE.assign(id=[i.upper() for i in IDS], wave=2)]
    with pytest.raises(cm.InputError, match="'s0' and 'S0'"):
        cm.read(pd.concat(frames), q)


@pytest.mark.parametrize("name", ["freq", "Anzahl"])
def test_pattern_frequencies(q, name):
    counts = [9, 0, 4, 1, 7, 2, 30, 5]
    patterns = pd.DataFrame(product((0, 1), repeat=3), columns=WIDE.columns)
    patterns.insert(0, name, counts)
    with pytest.raises(cm.InputError, match=f"count='{name}'"):
        cm.read(patterns, q)
    data = cm.read(patterns, q, count=name)
    assert np.bincount(data.y[:, 0] @ [4, 2, 1]).tolist() == counts
    assert data.persons.tolist() == list(range(1, 59))


@pytest.mark.parametrize(
    ("count", "message"), [(-1, "row 2"), (0.5, "row 2"), (None, "row 2"), (1e30, "the limit")]
)
def test_bad_counts(q, count, message):
    with pytest.raises(cm.InputError, match=message):
        cm.read(WIDE[:2].assign(n=[1, count]), q, count="n")


@pytest.mark.parametrize(
    "row", ["Points possible,1,1,1", "MAX,1,1,1", "Key,A,C,B", "Average,0.5,1,0", "Total,9,4,7"]
)
def test_rows_that_are_not_persons(read_text, row):
    students = "s1,1,0,1\ns2,0,0,1\n"
    for text in (f"{row}\n{students}", f"{students}\n{row}\n"):
        data = read_text("id,E1,E2,E3\n" + text)
        assert data.persons.tolist() == ["s1", "s2"]
        assert any("left out" in note for note in data.notes)


def test_max_may_be_a_student(read_text):
    assert len(read_text("name,E1,E2,E3\nMax,1,0,1\nEva,0,1,1\n").persons) == 2
    for row in ("Max,1,1,1", "Answer key,1,0,1"):
        with pytest.raises(cm.InputError, match="row 2"):
            read_text(f"name,E1,E2,E3\n{row}\nEva,0,1,1\n")


def test_a_survey_export(read_text):
    data = read_text(
        "StartDate,Finished,ResponseId,E1,E2,E3,SC0\n"
        "Start Date,Finished,Response ID,What is 1+1?,And 2+2?,And 9+4?,Score\n"
        "{a},{b},{c},{d},{e},{f},{g}\n"
        "2024-01-01 10:00:00,1,R_a,1,0,1,2\n2024-01-01 10:01:00,1,R_b,0,0,1,1\n"
    )
    assert (data.persons.tolist(), data.y[:, 0].tolist()) == (
        ["R_a", "R_b"],
        [[1, 0, 1], [0, 0, 1]],
    )
    with pytest.raises(cm.InputError, match="'absent'"):
        read_text("id,E1,E2,E3\ns1,absent,absent,absent\ns2,1,0,1\n")


def test_a_gradebook(read_text):
    data = read_text(
        "Surname,Email address,Grade/4.00,Q. 1 /1.00,Q. 2 /1.00,Q. 3 /1.00,Q. 4 /1.00\n"
        "Li,a@example.org,3.00,1.00,0.00,1.00,1.00\nLi,b@example.org,1.00,0.00,-,0.00,1.00\n"
        "Overall average,,2.00,0.50,0.00,0.50,1.00\n",
        "item,add\n1,1\n2,1\n3,1\n4,1\n",
        missing="-",
    )
    assert data.persons.tolist() == ["a@example.org", "b@example.org"]
    assert data.y[:, 0].tolist() == [[1, 0, 1, 1], [0, -1, 0, 1]]


def test_print_shows_what_was_understood(q):
    frames = [WIDE.assign(id=IDS, wave=t, age=9) for t in ("post", "pre")]
    shown = str(cm.read(pd.concat(frames), q))
    assert all(part in shown for part in ("20 persons", "E1, E2, E3", "pre, post", "items: age"))


def test_a_full_score_under_the_only_wordy_label_is_in_doubt(read_text):
    text = "id,E1,E2,E3\nMaximalpunkte,1,1,1\ns1,1,0,1\ns2,0,0,1\n"
    with pytest.raises(cm.InputError, match=r"row 2.*maxima"):
        read_text(text)
    assert len(read_text(text.replace("1,1,1", "1,0,1")).persons) == 3


def test_repeated_ids_without_a_time_and_counts_beside_ids(q):
    with pytest.raises(cm.InputError, match="several rows for each person"):
        cm.read(pd.concat([WIDE.assign(Kind=IDS)] * 2), q)
    with pytest.raises(cm.InputError, match="count='n'"):
        cm.read(WIDE.assign(id=IDS, n=range(20)), q)
    assert len(cm.read(WIDE.assign(id=IDS, n=Y.sum(axis=1)), q).persons) == 20
