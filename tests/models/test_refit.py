import numpy as np
import pytest

import cdmirt as cm

Q = [[1, 0], [0, 1], [1, 0], [0, 1], [1, 1]] * 3
MOVES = 0.7 * np.eye(4) + 0.3 * np.eye(4)[-1]
CHAIN = cm.FOHM().with_parameters(Q, guess=0.2, slip=0.1, transition=MOVES)
TRUTHS = [
    cm.GDINA().with_parameters(Q, guess=0.2, slip=0.1),
    cm.M2PL().with_parameters(Q, d=0, mean=[[0, 0], [1, 0]], groups=["a", "b"]),
    cm.JointCalibration().with_parameters(Q, d=0),
]


@pytest.mark.parametrize("truth", TRUTHS, ids=lambda truth: truth.name)
def test_a_refit_reaches_the_maximum_of_a_fresh_fit(truth):
    fit, other = truth.fit(truth.simulate(800).data), truth.simulate(600, seed=1).data
    again = fit.refit(other)
    assert again.converged
    assert again.llf == pytest.approx(fit.model.fit(other).llf, abs=0.2)
    assert again.llf == pytest.approx(again.posterior.loglik.sum(), abs=0.2)


@pytest.mark.filterwarnings("ignore::cdmirt.models.result.ConvergenceWarning")
def test_a_gibbs_fit_is_followed_by_em():
    data = CHAIN.simulate(400).data
    again = cm.FOHM(chains=2, draws=50, burn_in=50).fit(data).refit(data)
    assert again.maximised
    assert again.llf == pytest.approx(again.model.fit(data).llf, abs=0.01)


def test_another_test_is_refused():
    fit = TRUTHS[0].fit(TRUTHS[0].simulate(200).data)
    with pytest.raises(cm.InputError):
        fit.refit(cm.datasets.ecpe())
