"""The regression of skills on covariates."""

from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import effects, regression
from cdmirt.studies.group_worlds import thetas, trial, with_covariates


@pytest.mark.parametrize("model", [cm.DINA(), cm.M2PL()])
def test_coefficients_are_not_shrunk_even_if_some_answered_few_items(model):
    data = with_covariates(model.family, 8000, np.random.default_rng(0))
    data.y[abs(data.covariates["ses"]) > 1, 0, 6:] = -1
    data.y[:50] = -1
    theta = thetas(8000, np.random.default_rng(0))  # these persons' own
    x = np.column_stack([*data.covariates.values(), np.ones(8000)])
    truth = np.linalg.lstsq(x, theta > 0 if model.family == "binary" else theta)[0][:2].T.ravel()
    fit = model.fit(data)
    table = regression(fit)
    assert (abs(table["coefficient"] - truth) < 3 * table["se"]).all()
    naive = np.polyfit(data.covariates["ses"], fit.posterior.mean[:, 0, 0], 1)[0]
    assert naive < truth[0] - 5 * table["se"][0]


def test_with_perfect_items_it_is_weighted_least_squares():
    from statsmodels.api import WLS, add_constant

    rng = np.random.default_rng(0)
    x, weights = rng.normal(50, 10, 400), rng.uniform(0.2, 3, 400)
    mastered = (x + rng.normal(0, 10, 400) > 50).astype(int)
    data = cm.read(mastered[:, None].repeat(6, axis=1), [[1]] * 6)
    table = regression(cm.DINA().fit(replace(data, covariates={"x": x}, weights=weights)))
    peer = WLS(mastered, add_constant(x), weights).fit(cov_type="HC3")
    assert table["coefficient"][0] == pytest.approx(peer.params[1], rel=0.005)
    assert table["se"][0] == pytest.approx(peer.bse[1], rel=0.005)


@pytest.mark.parametrize("model", [cm.FOHM(method="em"), cm.JointCalibration(cm.Rasch())])
def test_a_dummy_agrees_with_the_model_of_two_groups(model):
    arms = trial(model.family, 1000, np.random.default_rng(0))
    pooled = replace(arms.with_groups(["all"]), covariates={"taught": 1.0 * arms.group})
    table = regression(model.fit(pooled)).query("measure == 'growth'").reset_index()
    effect = effects(model.fit(arms))
    assert (abs(table["coefficient"] - effect["effect"]) < effect["se"]).all()
    np.testing.assert_allclose(table["se"], effect["se"], rtol=0.3)


def test_an_untested_skill_has_no_coefficient():
    data = trial("binary", 300, np.random.default_rng(0))
    data.y[:, 0, 1::2] = -1
    table = regression(cm.FOHM(method="em").fit(replace(data, covariates={"x": np.arange(300)})))
    assert table["coefficient"].isna().tolist() == [False, True, False, False, False, True]


def test_bad_covariates_are_refused():
    data = with_covariates("binary", 100, np.random.default_rng(0))
    high = 1.0 * (data.covariates["ses"] > 0)
    fit = cm.DINA().fit(replace(data.with_groups(high), covariates={"high": high}))
    with pytest.raises(cm.InputError, match="high is constant, or follows from the groups"):
        regression(fit)
    with pytest.raises(cm.InputError, match="no covariate low"):
        regression(fit, "low")
    with pytest.raises(cm.InputError, match="needs covariates"):
        regression(cm.DINA().fit(replace(data, covariates={})))


def test_ordered_levels_give_coefficients_on_the_scale_of_their_scores():
    data = with_covariates("continuous", 1000, np.random.default_rng(0))
    levels, normal = (regression(model.fit(data)) for model in (cm.GDM(levels=5), cm.M2PL()))
    np.testing.assert_allclose(levels["coefficient"], normal["coefficient"], atol=0.04)
