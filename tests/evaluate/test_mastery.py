import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import suggest_q

Q = np.array([*np.eye(3), *np.eye(3), *(1 - np.eye(3))] * 2, int)
TRUTH = cm.DINA().with_parameters(Q, guess=0.2, slip=0.2)


def test_pvaf_mends_a_missing_and_a_needless_entry():
    wrong = Q.copy()
    wrong[6, 1], wrong[0, 2] = 0, 1
    table = suggest_q(cm.GDINA().fit(TRUTH.simulate(3000).data.with_q(wrong)))
    changes = table.loc[table["change"], "suggested"].to_dict()
    assert changes == {"item1": "skill1", "item7": "skill2 + skill3"}
    # Of the variance of two skills' product, one of them accounts for a third.
    assert table.loc["item7", "pvaf"] == pytest.approx(1 / 3, abs=0.2)


def test_several_times_are_pooled():
    moves = np.eye(8) * 0.7
    moves[:, -1] += 0.3
    sample = cm.FOHM().with_parameters(Q, guess=0.2, slip=0.2, transition=moves).simulate(3000)
    fit = cm.FOHM(method="em").fit(sample.data)
    assert not suggest_q(fit)["change"].any()


def test_continuous_skills_are_refused():
    with pytest.raises(cm.InputError, match="binary skills"):
        suggest_q(cm.Rasch().fit(TRUTH.simulate(100).data))
