from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses


@pytest.fixture
def stacked(wide, q):
    frames = [wide.assign(time=0, form="A"), wide.assign(time=6, form="B", E1=1)]
    return cm.read(pd.concat(frames), q, form="form")


def test_at_times_keeps_labels_and_spacing(stacked):
    later = stacked.at_times([6])
    assert (later.times, later.blueprint.time_values) == ((6,), (6.0,))
    assert (later.y[:, 0, 0] == 1).all()
    assert (later.forms == "B").all()
    with pytest.raises(cm.InputError, match=r"no time 3\. The times are 0, 6"):
        stacked.at_times([3])


def test_with_q_matches_by_name(stacked, q):
    assert stacked.with_q(q[::-1][["carry", "add"]]).blueprint.q.tolist() == [
        [0, 1],
        [1, 0],
        [1, 1],
    ]
    assert stacked.with_q(np.ones((3, 1))).skills == ("skill1",)
    with pytest.raises(cm.InputError, match="E3"):
        stacked.with_q(q[:2])


def test_new_persons_are_aligned_to_a_fitted_blueprint(stacked):
    new = pd.DataFrame({"time": [6], "form": "B", "e3": [1], "e1": [0]})
    new = cm.read(new, pd.DataFrame({"add": 1}, ["e3", "e1"]), form="form")
    aligned = new.aligned_to(stacked.blueprint)
    assert aligned.y.tolist() == [[[-1, -1, -1], [0, -1, 1]]]
    assert aligned.forms.tolist() == [["", "B"]]


@pytest.mark.parametrize(
    "change",
    [
        {"y": np.full((4, 2, 3), 2, np.int8)},
        {"y": np.full((4, 2, 3), -2, np.int8)},
        {"y": np.full((4, 2, 3), 257)},  # 1, once cast
        {"y": np.full((4, 2, 3), 0.5)},
        {"y": np.zeros((4, 2, 4), np.int8)},
        {"y": np.zeros((4, 6), np.int8)},
        {"persons": np.arange(5)},
        {"forms": np.full((4, 1), "A")},
        {"group": np.array([0, 0, 0, 1])},
        {"group": np.array([0, 0, 0, -1])},
        {"group": np.array([0, 0, 0])},
        {"blueprint": None},
    ],
)
def test_responses_refuse_what_a_kernel_would_misread(stacked, change):
    with pytest.raises(cm.InputError):
        replace(stacked, **change)


def test_wider_integers_are_narrowed_and_groups_need_their_members(stacked):
    assert replace(stacked, y=stacked.y.astype(int)).y.dtype == np.int8
    with pytest.raises(cm.InputError, match="`group`"):
        replace(stacked.with_groups(list("abab")), group=None)


@pytest.mark.parametrize(
    "change",
    [
        {"q": np.full((3, 2), 2)},
        {"q": np.full((3, 2), np.nan)},
        {"q": np.ones((2, 3))},
        {"items": ("E1", "E1", "E3")},
        {"skills": ("add",)},
        {"times": (0, 0)},
        {"time_values": (1.0,)},
        {"time_values": (2.0, 1.0)},
        {"time_values": (1.0, np.nan)},
        {"groups": ()},
    ],
)
def test_a_blueprint_must_agree_with_itself(stacked, change):
    with pytest.raises(cm.InputError):
        replace(stacked.blueprint, **change)


def test_items_without_names_match_only_the_whole_test(q):
    y = np.array([[1, 0, 0]])
    shuffled = cm.read(y, q.set_axis(["item3", "item1", "item2"])).blueprint
    assert cm.read(y, q.to_numpy()).aligned_to(shuffled).y.tolist() == [[[1, 0, 0]]]
    fitted = cm.read(y, q.to_numpy()).blueprint
    with pytest.raises(cm.InputError, match="2 items without names"):
        cm.read(y[:, 1:], q.to_numpy()[1:]).aligned_to(fitted)
    with pytest.raises(cm.InputError, match="Q-matrix differs"):
        cm.read(y[:, ::-1], q.to_numpy()[::-1]).aligned_to(fitted)
    named = cm.read(y[:, :2], fitted.q_matrix[:2])
    assert named.aligned_to(fitted).y.tolist() == [[[1, 0, -1]]]


def test_another_test_with_the_same_item_names_is_refused(wide, q):
    fitted = cm.read(wide, q).blueprint
    assert cm.read(wide, q[["carry", "add"]]).aligned_to(fitted).skills == fitted.skills
    with pytest.raises(cm.InputError, match="skill add, at E2"):
        cm.read(wide, q.assign(add=1)).aligned_to(fitted)


def test_times_without_labels_match_only_all_the_times(wide, q):
    fitted = cm.read(pd.concat([wide.assign(time=0), wide.assign(time=1)]), q).blueprint
    with pytest.raises(cm.InputError, match="without labels"):
        cm.read(wide, q).aligned_to(fitted)
    both = np.array([[[0, 0, 0], [1, 1, 1]]])
    assert cm.read(both, q).aligned_to(fitted).y.tolist() == both.tolist()


def test_steps_are_missing_once_one_is_failed():
    blueprint = replace(Blueprint.of([[1], [1]]), maxima=(1, 3), testlets=("a", "a"))
    steps = Responses(np.array([[[1, 0]], [[0, 2]], [[-1, -1]]]), blueprint, np.arange(3)).steps
    assert steps.items == ("item1", "item2 step 1", "item2 step 2", "item2 step 3")
    assert steps.y[:, 0].tolist() == [[1, 0, -1, -1], [0, 1, 1, 0], [-1] * 4]
    assert steps.blueprint.passages["a"].tolist() == [0, 1, 2, 3]
    with pytest.raises(cm.InputError, match="maximum of item1"):
        Responses(np.array([[[2, 0]]]), blueprint, np.arange(1))
