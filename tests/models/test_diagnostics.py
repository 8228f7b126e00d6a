from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cdmirt as cm
from cdmirt.evaluate import one_skill

Q = np.array([[1, 0], [0, 1], [1, 1]] * 4)
TRUTHS = [
    cm.DINA(starts=1).with_parameters(Q, guess=0.2, slip=0.15),
    cm.M2PL().with_parameters(Q, a=1.2, d=np.linspace(-1, 1, len(Q))),
]
both_families = pytest.mark.parametrize("truth", TRUTHS, ids=lambda model: model.name)


def with_gaps(data, share, seed=0):
    absent = np.random.default_rng([seed, 1]).random(data.y.shape) < share
    return replace(data, y=np.where(absent, -1, data.y).astype(np.int8))


@pytest.mark.parametrize(
    ("model", "statistic", "df", "rmsea", "srmsr"),
    [  # R's GDINA 2.11
        (cm.DINA, 558.9999, 343, 0.0147, 0.0334),
        (cm.DINO, 559.6175, 343, 0.0147, 0.0338),
        (cm.ACDM, 546.2179, 334, 0.0147, 0.0318),
        (cm.RRUM, 537.0945, 334, 0.0144, 0.0318),
        (cm.GDINA, 507.1459, 325, 0.0138, 0.0316),
    ],
)
def test_m2_on_ecpe_agrees_with_gdina(model, statistic, df, rmsea, srmsr):
    test = model(monotone=False).fit(cm.datasets.ecpe()).m2()
    assert test.df == df
    assert (test.statistic, test.srmsr) == pytest.approx((statistic, srmsr), rel=0.01)
    assert test.rmsea == pytest.approx(rmsea, abs=2e-4)


def test_m2_on_ecpe_agrees_with_mirt():
    test = cm.M2PL(prior=None).fit(one_skill(cm.datasets.ecpe())).m2()
    assert (test.statistic, test.df) == pytest.approx((648.41, 350), rel=0.002)  # R's mirt 1.46.1


@both_families
def test_errors_and_tests_are_calibrated_with_missing_responses(truth):
    fits = [truth.fit(with_gaps(truth.simulate(1000, seed).data, 0.3, seed)) for seed in range(30)]
    known = replace(fits[0], model=truth).likelihood
    tables = pd.concat([fit.standard_errors() for fit in fits])
    true = np.tile(known.reported(known.estimates), len(fits))
    assert ((tables["low"] < true) & (true < tables["high"])).mean() == pytest.approx(
        0.95, abs=0.025
    )
    assert stats.kstest([fit.m2().pvalue for fit in fits], "uniform").pvalue > 0.01
    items = pd.concat([fit.item_fit("fdr_bh") for fit in fits])
    assert items["statistic"].sum() / items["df"].sum() == pytest.approx(1, abs=0.1)
    assert 0.6 < pd.concat([fit.pair_fit("fdr_bh") for fit in fits])["z"].std() < 1.05


@both_families
def test_a_dependent_pair_and_a_misfitting_item_stand_out(truth):
    data = truth.simulate(3000).data
    assert (truth.fit(data).pair_fit()["p_adjusted"] > 0.05).all()
    y = data.y.copy()
    y[:900, 0, 4] = y[:900, 0, 0]
    fit = truth.fit(replace(data, y=y))
    worst = fit.pair_fit().nlargest(1, "z").iloc[0]
    assert (worst["item_1"], worst["item_2"]) == ("item1", "item5")
    assert worst["observed"] == pytest.approx(np.corrcoef(y[:, 0, 0], y[:, 0, 4])[0, 1])
    assert max(worst["p_adjusted"], fit.m2().pvalue) < 1e-3

    y = data.y.copy()
    y[y[:, 0, 1:].sum(axis=1) >= 10, 0, 0] = 0  # the best are misled
    table = truth.fit(replace(data, y=y)).item_fit()
    assert table["statistic"].idxmax() == table["rmsd"].idxmax() == "item1"
    assert table.loc["item1", "p_adjusted"] < 1e-3


@both_families
def test_reliability_is_the_squared_correlation_with_the_truth(truth):
    sample = truth.simulate(8000)
    fit = truth.fit(sample.data)
    r = [np.corrcoef(fit.posterior.mean[:, 0, k], sample.skills[:, k])[0, 1] for k in range(2)]
    assert fit.reliability()["reliability"].tolist() == pytest.approx(np.square(r), abs=0.025)


@both_families
@pytest.mark.parametrize("answer", [1, -1])
def test_an_item_that_tells_nothing_is_left_out(truth, answer):
    data = truth.simulate(1000).data
    y = data.y.copy()
    y[:, 0, -1] = answer
    fit, without = truth.fit(replace(data, y=y)), truth.fit(cm.read(y[:, 0, :-1], Q[:-1]))
    assert fit.m2().df == without.m2().df
    assert fit.m2().statistic == pytest.approx(without.m2().statistic, rel=0.01)
    assert len(fit.pair_fit()) == len(without.pair_fit())
    assert fit.item_fit()["pvalue"].isna().tolist() == [False] * 11 + [True]
    errors = [f.standard_errors().loc["item1", "se"] for f in (fit, without)]
    np.testing.assert_allclose(*errors, rtol=0.02)


def test_a_boundary_estimate_is_marked():
    slip = np.r_[0, np.full(len(Q) - 1, 0.1)]
    sample = cm.DINA().with_parameters(Q, guess=0.1, slip=slip).simulate(500)
    y = sample.data.y.copy()
    y[y[:, 0, ::3].any(axis=1), 0, 0] = 1
    table = cm.DINA().fit(replace(sample.data, y=y)).standard_errors()
    assert table.index[table["boundary"]].tolist() == [("item1", "slip")]
    assert table["se"].isna().equals(table["boundary"])


def test_gibbs_errors_agree_with_the_information():
    moves = [[0.4, 0.2, 0.2, 0.2], [0, 0.6, 0, 0.4], [0, 0, 0.6, 0.4], [0, 0, 0, 1]]
    data = cm.FOHM().with_parameters(Q, guess=0.2, slip=0.2, transition=moves).simulate(600).data
    drawn, maximum = cm.FOHM().fit(data), cm.FOHM(method="em").fit(data)
    ratios = (drawn.standard_errors()["se"] / maximum.standard_errors()["se"]).dropna()
    assert len(ratios) > 30
    assert ratios.between(0.85, 1.15).all()
    assert drawn.m2().df == maximum.m2().df == 24 * 25 // 2 - maximum.n_params
    assert maximum.pair_fit().iloc[-1, :4].tolist() == [2, "item11", 2, "item12"]


def test_bad_options_are_named():
    fit = TRUTHS[0].fit(TRUTHS[0].simulate(200).data)
    with pytest.raises(cm.InputError, match="level"):
        fit.standard_errors(95)
    with pytest.raises(cm.InputError, match="holm"):
        fit.item_fit("strict")


@pytest.mark.parametrize("model", [cm.DINA(starts=1), cm.M2PL()], ids=lambda model: model.name)
def test_each_group_is_held_to_its_own_distribution(model):
    if model.family == "binary":
        shares = ([0.7, 0.1, 0.1, 0.1], [0.1, 0.1, 0.1, 0.7])
        truths = [
            model.with_parameters(Q, guess=0.2, slip=0.15, class_probabilities=p) for p in shares
        ]
    else:
        truths = [model.with_parameters(Q, a=1.2, d=d * Q.sum(axis=1)) for d in (-0.6, 0.6)]
    y = np.concatenate([t.simulate(800, seed).data.y[:, 0] for seed, t in enumerate(truths)])
    fit = model.fit(cm.read(y, Q).with_groups(np.repeat(["low", "high"], 800)))
    assert fit.m2().df == 2 * 78 - fit.n_identified
    assert fit.m2().pvalue > 0.01
    assert min(fit.item_fit()["p_adjusted"].min(), fit.pair_fit()["p_adjusted"].min()) > 0.01


@both_families
def test_routing_is_no_misfit_and_hides_none(truth):
    data = truth.simulate(6000).data
    strong = data.y[:, :, :4].sum(axis=2, keepdims=True) > 2
    skipped = np.arange(len(Q)) // 4 == 1 + strong
    y = np.where(skipped, -1, data.y).astype(np.int8)
    fit = truth.fit(replace(data, y=y))
    assert fit.m2().pvalue > 0.01
    assert fit.m2().srmsr < 0.025
    assert min(fit.item_fit()["p_adjusted"].min(), fit.pair_fit()["p_adjusted"].min()) > 0.01
    y[:3000, 0, 4] = np.where(skipped[:3000, 0, 4], -1, y[:3000, 0, 0])
    fit = truth.fit(replace(data, y=y))
    assert fit.m2().pvalue < 1e-3
    assert fit.pair_fit().nlargest(1, "z").iloc[0, :2].tolist() == ["item1", "item5"]


@pytest.mark.parametrize("model", [cm.DINA(), cm.GDINA(), cm.GDINA(monotone=False), cm.M2PL()])
def test_a_wrongly_keyed_item_heads_the_list(model):
    data = TRUTHS[model.family != "binary"].simulate(600).data
    y = data.y.copy()
    y[:, 0, 3] = 1 - y[:, 0, 3]
    table = model.fit(replace(data, y=y)).item_fit()
    assert table["pvalue"].idxmin() == table["rmsd"].idxmax() == "item4"
    assert table.loc["item4", "p_adjusted"] < 1e-4


def test_m2_is_centred_in_a_small_class():
    truth = cm.DINA(starts=1).with_parameters(np.tile(Q, (3, 1)), guess=0.2, slip=0.2)
    tests = [truth.fit(truth.simulate(30, seed).data).m2() for seed in range(60)]
    z = [(test.statistic - test.df) / np.sqrt(2 * test.df) for test in tests]
    assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.35)


def test_a_long_test_is_tested_on_some_of_its_pairs(monkeypatch):
    monkeypatch.setattr("cdmirt.inference.m2.MOST_MARGINS", 60)
    fit = TRUTHS[0].fit(TRUTHS[0].simulate(1000).data)
    assert fit.m2().df == 60 - fit.n_identified
    assert fit.m2().pvalue > 0.01
