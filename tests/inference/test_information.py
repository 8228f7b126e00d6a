import numpy as np
import pytest
from scipy.special import expit
from statsmodels.discrete.discrete_model import Logit

from cdmirt.inference.information import Covariance, by_differences

RNG = np.random.default_rng(0)
DESIGN = np.c_[np.ones(400), RNG.normal(size=(400, 2))]
Y = RNG.random(400) < expit(DESIGN @ [0.3, 1, -0.5])
PEER = Logit(Y, DESIGN).fit(disp=0)


def gradient(x):
    return DESIGN.T @ (Y - expit(DESIGN @ x))


INFORMATION = by_differences(gradient, PEER.params, np.arange(3), 1e-3)


def test_a_logistic_regression_agrees_with_statsmodels():
    errors = Covariance(INFORMATION, np.zeros(3, bool)).errors(np.exp, PEER.params)
    assert errors.se == pytest.approx(PEER.bse * np.exp(PEER.params), rel=1e-4)
    assert not errors.boundary.any()


def test_a_parameter_on_a_boundary_is_marked_and_held():
    errors = Covariance(INFORMATION, np.array([False, False, True])).errors(np.copy, PEER.params)
    rest = Logit(Y, DESIGN[:, :2], offset=DESIGN[:, 2] * PEER.params[2]).fit(disp=0)
    assert errors.boundary.tolist() == [False, False, True]
    assert errors.se == pytest.approx([*rest.bse, np.nan], rel=1e-4, nan_ok=True)


def test_only_what_the_likelihood_determines_has_an_error():
    merge = np.c_[np.eye(3), [0, 0, 1]]  # the last two parameters matter only through their sum
    covariance = Covariance(merge.T @ INFORMATION @ merge, np.zeros(4, bool))
    errors = covariance.errors(lambda x: np.r_[merge @ x, x[3]], np.r_[PEER.params, 0])
    assert errors.se == pytest.approx([*PEER.bse, np.nan], rel=1e-4, nan_ok=True)
