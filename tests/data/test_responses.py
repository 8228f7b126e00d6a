import numpy as np
import pandas as pd
import pytest

import cdmirt as cm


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
