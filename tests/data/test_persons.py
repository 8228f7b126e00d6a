"""Partial credit, passages, groups, weights and covariates, from the table to the saved file."""

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.models import records

Q = pd.DataFrame({"item": ["E1", "E2", "E3"], "add": [1, 0, 1], "carry": [0, 1, 1]})
TABLE = pd.DataFrame(
    {"id": list("abcd"), "E1": [0, 1, 2, 2], "E2": [1, 0, 1, 0], "E3": [0, 0, 1, 1]}
    | {"arm": ["new", "old", "New", "old"], "W": [1, 1, 2, 4], "age": [8, 9, 10, 9]}
    | {"R1": [2, 0, 2, 4], "R2": [1, 1, 4, 0]}
)
OPTIONS = {"partial_credit": True, "group": "arm", "weights": "W", "covariates": ["age"]}
OPTIONS |= {"replicate_weights": "R", "replicate_method": "jk2"}


def assert_same(data, other):
    for name in ("y", "group", "weights", "replicates", "replicate_scale"):
        np.testing.assert_allclose(getattr(data, name), getattr(other, name))
    np.testing.assert_equal(data.covariates, other.covariates)


def test_everything_is_read_shown_and_carried():
    data = cm.read(TABLE, Q.assign(passage=["x", "X", ""]), missing=9, **OPTIONS)
    assert data.blueprint.maxima == (2, 1, 1)
    assert data.blueprint.testlets == ("x", "x", "")
    assert data.group.tolist() == [0, 1, 0, 1]
    assert data.weights.tolist() == [0.5, 0.5, 1, 2]
    assert data.replicates.tolist() == [[2, 1], [0, 1], [1, 2], [1, 0]]
    for line in ("E1 (0 to 2)", "x (2 items)", "new (2 persons)", "0.5 to 2", "2 replicate", "age"):
        assert line in str(data)
    assert not data.notes
    names = {"group": "group", "weights": "weight", "replicate_weights": "replicate"}
    assert_same(data, cm.read(data.to_frame(), Q, **OPTIONS | names))
    assert_same(data, data.with_q(np.ones((3, 1))).aligned_to(data.blueprint))
    assert_same(data.take(np.array([3, 2, 0])), cm.read(TABLE.iloc[[3, 2, 0]], Q, **OPTIONS))


def test_a_long_table_reads_the_same_if_each_person_has_one_value():
    long = TABLE.melt(TABLE.columns.difference(Q["item"]), var_name="item", value_name="resp")
    assert_same(cm.read(long, Q, **OPTIONS), cm.read(TABLE, Q, **OPTIONS))
    for column in ("arm", "W", "age", "R2"):
        changed = long.copy()
        changed.loc[0, column] = long.loc[3, column]
        with pytest.raises(cm.InputError, match=f"person a has two of {column}"):
            cm.read(changed, Q, **OPTIONS)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"partial_credit": False}, "partial_credit=True"),
        ({"E1": [0, 1, 2, 9]}, {}, "row 4.*'9' for item E1.*`missing`"),
        ({"E2": [0, 1, 1, 4]}, {}, "row 4.*'4' for item E2"),
        ({"E1": [1, 2, 3, 1], "E2": [1, 2, 2, 1], "E3": 1}, {}, "Nobody scored 0"),
        ({}, {"key": "ABC"}, "cannot give partial credit"),
        ({"W": [1, -1, 2, 4]}, {}, "row 2: the weight W is '-1'"),
        ({"R2": [1, 1, None, 0]}, {}, "row 3: the weight R2 is ''"),
        ({"W": 0}, {}, "0 in every row"),
        ({"arm": ["new", None, "new", "old"]}, {}, "row 2: arm is missing"),
        ({"age": [8, 9, 99, 9]}, {"missing": 99}, "row 3: age is missing"),
        ({"age": [8, 9, "ten", 9]}, {}, "row 3: age has 'ten'"),
        ({}, {"replicate_method": None}, "replicate_method"),
        ({}, {"replicate_method": "fay"}, "fay_factor"),
        ({}, {"replicate_method": "jk2-full"}, "vary 0.5 times"),
        ({}, {"replicate_weights": "Z"}, "two or more"),
        ({}, {"group": "E2"}, "E2 is an item"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(cm.InputError, match=message):
        cm.read(TABLE.assign(**columns), Q, **OPTIONS | options)


def test_maxima_declare_partial_credit_and_points_do_not():
    data = cm.read(TABLE, Q.assign(max=[3, 1, 1]))
    assert (data.skills, data.blueprint.maxima) == (("add", "carry"), (3, 1, 1))
    assert "Nobody scored 3 on E1" in str(data)
    for q in (Q.assign(max=[1, 2, 1]), Q.assign(points=[2, 1, 1])):
        with pytest.raises(cm.InputError, match="'2' for item E1"):
            cm.read(TABLE, q)


def test_passages_that_are_in_doubt():
    for q in (Q.assign(testlet=[0, 0, 1]), Q.assign(testlet=[1, 1, 2], passage=[1, 2, 2])):
        with pytest.raises(cm.InputError, match="testlet"):
            cm.read(TABLE, q, partial_credit=True)


def test_case_and_a_full_stop_make_no_new_group_or_skill_and_change_no_order():
    typed = TABLE.assign(arm=["Treated", "control.", "treated.", "control"])
    q = pd.DataFrame({"item": Q["item"], "skills": ["add", "carry", "Add; carry."]})
    data = cm.read(typed, q, partial_credit=True, group="arm")
    assert data.group.tolist() == [1, 0, 1, 0]
    assert data.skills == ("add", "carry")


def test_categories_become_indicators():
    data = cm.read(TABLE, Q, partial_credit=True, covariates="arm")
    np.testing.assert_equal(data.covariates, {"arm: old": [0, 1, 0, 1]})


def test_the_whole_pisa_test(tmp_path):
    data = cm.datasets.pisa_reading_whole(groups=True)
    assert (data.y.shape, data.replicates.shape) == ((1095, 1, 26), (1095, 80))
    assert data.replicate_scale == 1 / 20
    records.write(data, tmp_path / "data")
    assert_same(cm.load(tmp_path / "data"), data)
    plain = cm.datasets.pisa_reading_whole(partial_credit=False, passages=False, weights=False)
    assert not (plain.weighted or plain.blueprint.maxima or plain.blueprint.testlets)
    assert (plain.y == (data.y == data.blueprint.top)).all()
