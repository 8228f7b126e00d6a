import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import pccr, sccr

TRUE = np.array([[1, 1], [1, 0], [0, 0], [0, 1]])
ESTIMATED = np.array([[1, 1], [1, 1], [1, 1], [0, 1]])


def test_rates_by_hand():
    assert sccr(ESTIMATED, TRUE).tolist() == [0.75, 0.5]
    assert pccr(ESTIMATED, TRUE > 0) == 0.5
    assert pccr(np.stack([ESTIMATED, TRUE], 1), np.stack([TRUE, TRUE], 1)) == 0.75


def test_a_fit_s_own_table_will_do():
    truth = cm.M2PL().with_parameters(np.tile(np.eye(2), (6, 1)), a=2, d=0).simulate(300)
    fit = cm.M2PL().fit(truth.data)
    expected = ((fit.posterior.mean[:, 0] > 0) == (truth.skills > 0)).mean(axis=0)
    assert sccr(fit.classify(), truth.skills > 0) == pytest.approx(expected)


@pytest.mark.parametrize(("true", "message"), [(TRUE[:1], "shapes"), (TRUE - 0.5, "0 or 1")])
def test_what_is_not_a_mastery_table_is_refused(true, message):
    with pytest.raises(cm.InputError, match=message):
        sccr(ESTIMATED, true)
