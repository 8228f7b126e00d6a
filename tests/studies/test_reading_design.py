"""A reader's own copy of the reading paper's Tables 1 and 2."""

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.studies.reading_design import ReadingTest

ITEMS = """item,a1,a2,d,g
1,1.5,,−0.5,0.2
2,0,0.8,1,0.1
3,1,1,0,0
4,2,0,0,0.25
"""
Q = "item,find,infer\n4,1,0\n3,1,1\n2,0,1\n1,1,\n"


def read(folder, items=ITEMS, q=None):
    (folder / "items.csv").write_text(items, "utf-8")
    (folder / "q.csv").write_text(q or "", "utf-8")
    return ReadingTest.read(folder / "items.csv", q and folder / "q.csv")


@pytest.mark.parametrize("q", [None, Q])
def test_the_q_matrix_is_given_or_read_from_the_slopes(tmp_path, q):
    test = read(tmp_path, q=q)
    assert test.q_matrix.to_numpy().tolist() == [[1, 0], [0, 1], [1, 1], [1, 0]]
    assert test.items.loc["1"].tolist() == [1.5, 0, -0.5, 0.2]


def test_the_responses_follow_the_supplied_parameters(tmp_path):
    sample = read(tmp_path).simulate(40_000, 0.6, np.random.default_rng(0), easier=1, steeper=2)
    theta = sample.skills
    assert np.corrcoef(theta.T)[0, 1] == pytest.approx(0.6, abs=0.02)
    expected = 0.2 + 0.8 / (1 + np.exp(-(3 * theta[:, 0] + 0.5)))
    for half in theta[:, 0] < 0, theta[:, 0] > 0:
        assert sample.data.y[half, 0, 0].mean() == pytest.approx(expected[half].mean(), abs=0.015)


@pytest.mark.parametrize(
    ("items", "q", "message"),
    [
        ("", None, "cannot be read"),
        ("item,a1,a2,d,g\n", None, "a row for each item"),
        (ITEMS.replace("0.25", "-1.1"), None, "guessing probability.*4"),
        (ITEMS.replace("0.8", "O.8"), None, "no number.*2"),
        (ITEMS.replace("0.8", "inf"), None, "no number.*2"),
        (ITEMS.replace("0.8,1", "0.8,"), None, "no intercept.*2"),
        (ITEMS.replace("0.8", "0"), None, "no slope for.*2"),
        (ITEMS.replace("\n4,", "\n3,"), None, "repeats.*3"),
        (ITEMS, Q.replace("3,1,1", "3,1,0"), "a slope where.*3"),
        (ITEMS, Q.replace("3,1,1", "3,1,2"), "0 and 1.*3"),
        (ITEMS, Q.replace("3,1,1\n", ""), "the items and skills"),
    ],
)
def test_a_slip_in_typing_is_named(tmp_path, items, q, message):
    with pytest.raises(cm.InputError, match=message):
        read(tmp_path, items, q)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(cm.InputError, match="absent"):
        ReadingTest.read(tmp_path / "absent.csv")
    with pytest.raises(cm.InputError, match="items_file"):
        ReadingTest.read(None, "q.csv")
