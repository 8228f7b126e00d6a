from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import cdmirt as cm
from cdmirt.evaluate import one_skill, vuong

Q = np.array([[1, 0], [0, 1], [1, 1]] * 4)
TRUTHS = {
    "binary": cm.DINA().with_parameters(Q, guess=0.15, slip=0.15),
    "continuous": cm.M2PL().with_parameters(Q, a=1.8, d=np.linspace(-2, 2, len(Q))),
}
DATA = TRUTHS["binary"].simulate(400).data


@pytest.mark.parametrize("family", TRUTHS)
def test_every_criterion_finds_the_true_family(family):
    table = cm.compare(TRUTHS[family].simulate(1000).data, folds=2)
    assert len(table) == 11
    assert table.loc["2PL", ["skills", "n_params"]].tolist() == [1, 2 * len(Q)]
    assert table.notna().all(axis=None)
    table = table.query("family != 'ordered'")  # which can imitate either truth
    for best in (table["aic"].idxmin(), table["bic"].idxmin(), table["cv_llf"].idxmax()):
        assert table.loc[best, "family"] == family
    assert table.loc[table["aic"].idxmin(), "vuong_z"] > 2
    assert (table["cv_llf"] < table["llf"]).all()
    assert (table.loc[table["vuong_against"], "family"].to_numpy() != table["family"]).all()


def test_vuong_is_a_paired_test_of_penalised_log_likelihoods():
    first, second = cm.DINA().fit(DATA), cm.M2PL().fit(DATA)
    gaps = first.posterior.loglik - second.posterior.loglik
    t = stats.ttest_1samp(gaps, (first.n_params - second.n_params) / len(gaps))
    assert vuong(first, second).z == pytest.approx(t.statistic, rel=0.005)
    assert vuong(second, first).z == pytest.approx(-vuong(first, second).z)
    assert np.isnan(vuong(first, first).z)


def test_one_fold_for_each_person_is_leave_one_out():
    data, rows = DATA.take(np.arange(30)), np.arange(30)
    fits = [cm.Rasch().fit(data.take(rows != i)) for i in rows]
    total = sum(fit.model.posterior(data).loglik[i] for i, fit in enumerate(fits))
    table = cm.compare(data, [cm.Rasch()], folds=30)
    # A fold's search starts at the whole sample's maximum, and stops just short of its own.
    optimism = table.loc["Rasch", "llf"] - total
    assert table.loc["Rasch", "cv_llf"] == pytest.approx(total, abs=0.02 * optimism)


def test_several_times_compare_only_maxima_over_persons():
    truth = cm.JointCalibration().with_parameters(Q, d=0, mean=[0, 0, 0.5, 0.5])
    data = truth.simulate(300).data
    table = cm.compare(data, [cm.FOHM(), cm.SeparateCalibration(), cm.DINA()], folds=0)
    assert table.loc["FOHM", "llf"] == cm.FOHM(method="em").fit(data).llf
    assert table.loc[["Separate M2PL", "DINA"], "aic"].isna().all()
    for name, reason in {
        "FOHM": "EM",
        "Separate M2PL": "not a maximum",
        "DINA": "one time",
    }.items():
        assert reason in table.loc[name, "note"]
    assert {"FOHM", "Joint M2PL", "Joint 2PL"} <= set(cm.compare(data, folds=0).index)


def test_a_model_with_no_m2_keeps_its_row():
    data = cm.read(DATA.y[:, 0, :5], Q[:5])
    table = cm.compare(data, [cm.GDINA(), cm.Rasch(), cm.Rasch(prior=None)], folds=0)
    assert table.index.tolist() == ["G-DINA", "Rasch", "Rasch (2)"]
    assert "no degrees of freedom" in table.loc["G-DINA", "note"]
    assert table["m2"].notna().tolist() == [False, True, True]
    assert table["aic"].notna().all()


def test_persons_without_responses_change_nothing():
    y = np.r_[DATA.y, np.full_like(DATA.y[:50], -1)]
    padded = replace(DATA, y=y, persons=np.arange(len(y)))
    models = {"a": cm.DINA(), "b": cm.DINO()}
    tables = [cm.compare(data, models, folds=2).select_dtypes("number") for data in (DATA, padded)]
    np.testing.assert_allclose(*tables, rtol=1e-3, atol=1e-3)


def test_bad_input_is_named():
    with pytest.raises(cm.InputError, match="other responses"):
        cm.compare(DATA, [cm.DINA().fit(one_skill(DATA.take(np.arange(300))))])
    for models in ([], [cm.DINA], "DINA"):
        with pytest.raises(cm.InputError, match="models or fits"):
            cm.compare(DATA, models)
    with pytest.raises(cm.InputError, match="folds"):
        cm.compare(DATA, folds=1)
