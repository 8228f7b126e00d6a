"""Every statistic under weights, partial credit and passages."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.evaluate.dependence import dependent_clusters

Q = np.resize([[1, 0], [0, 1], [1, 1]], (12, 2))
MAXIMA = 1 + (np.arange(12) % 4 == 2)
PASSAGE = [*"aaaaa", *[""] * 7]
GRADED = cm.DINA().with_parameters(Q, guess=0.2, slip=0.15, maxima=MAXIMA)
DATA = GRADED.simulate(1200).data
ROWS = np.arange(1200)


def figures(table):
    return table.select_dtypes("number").drop(columns="n", errors="ignore").to_numpy(float)


@pytest.fixture(scope="module")
def weighted_and_copied():
    counts = 1 + 2 * (DATA.y.sum(axis=(1, 2)) > 6)
    sets = replace(DATA, weights=counts), DATA.take(ROWS.repeat(counts))
    fits = [cm.DINA(tolerance=1e-6).fit(data) for data in sets]
    return [replace(fit, model=fit.model.plug_in()) for fit in fits]


@pytest.mark.parametrize(
    "describe",
    [
        lambda fit: fit.reliability(),
        lambda fit: fit.pair_fit()[["observed", "expected"]],
        lambda fit: pd.DataFrame([fit.m2().srmsr]),
        lambda fit: cm.evaluate.added_value(fit.data),
        cm.evaluate.classification_accuracy,
    ],
)
def test_a_weight_describes_as_that_many_copies_do(describe, weighted_and_copied):
    weighted, copied = (figures(describe(fit)) for fit in weighted_and_copied)
    assert weighted == pytest.approx(copied, abs=5e-4, nan_ok=True)


def test_copies_in_a_cluster_are_no_further_evidence():
    once = DATA.take(ROWS[:400])
    y = once.y.copy()
    y[:80, :, 0] = y[:80, :, 1]  # so that there is some misfit to measure
    once, rows = replace(once, y=y), ROWS[:400].repeat(3)
    jackknife = (1 - np.eye(400))[rows] * 400 / 399
    copies = replace(once.take(rows), replicates=jackknife, replicate_scale=399 / 400)
    plain, clustered = (cm.DINA().fit(data) for data in (once, copies))
    assert clustered.design_effect == pytest.approx(3, rel=0.01)
    assert clustered.m2().statistic == pytest.approx(plain.m2().statistic, rel=0.1)
    assert clustered.m2().rmsea == pytest.approx(plain.m2().rmsea, abs=0.01)
    z = [fit.pair_fit()["z"].abs().max() for fit in (plain, clustered)]
    assert z[1] == pytest.approx(z[0], rel=0.1)
    items = [fit.item_fit()[["statistic", "df"]].sum() for fit in (plain, clustered)]
    assert items[1].statistic / items[1].df < 1.5 * items[0].statistic / items[0].df
    wald = [cm.evaluate.select_item_models(fit)["wald_DINO"].sum() for fit in (plain, clustered)]
    assert wald[1] == pytest.approx(wald[0], rel=0.2)
    ratios = [
        cm.evaluate.likelihood_ratio(fit, cm.GDINA().fit(fit.data), replications=1).statistic
        for fit in (plain, clustered)
    ]
    assert ratios[1] == pytest.approx(ratios[0], rel=0.05)


def test_a_subscore_counts_partial_credit_in_full():
    scores = DATA.y[:, 0, Q[:, 0] == 1]
    alpha = 8 / 7 * (1 - scores.var(axis=0).sum() / scores.sum(axis=1).var())
    assert cm.evaluate.added_value(DATA)["prmse_subscore"][0] == pytest.approx(alpha)


def test_the_q_matrix_is_checked_step_by_step_under_weights():
    wrong = np.where(np.arange(12)[:, None] == 2, [1, 0], Q)
    data = replace(DATA, weights=1 + ROWS % 3).with_q(wrong)
    table = cm.evaluate.suggest_q(cm.GDINA().fit(data), replications=19)
    assert "item3 step 1" in table.index[table["change"]]
    assert not table["change"][~table.index.str.startswith("item3")].any()


def test_a_passage_is_dependence_until_it_is_declared():
    given = {"maxima": MAXIMA, "testlets": PASSAGE, "testlet_sd": 1.5}
    data = cm.DINA().with_parameters(Q, guess=0.2, slip=0.15, **given).simulate(1500).data
    data, rng = replace(data, weights=1 + np.arange(1500) % 3), np.random.default_rng(0)
    fit = cm.DINA().fit(data)
    assert dependent_clusters(fit, rng) == []
    hidden = cm.DINA().fit(replace(data, blueprint=replace(data.blueprint, testlets=())))
    assert dependent_clusters(hidden, rng)[0].tolist() == [0, 1, 2, 3, 4]
    table = cm.evaluate.ignoring_passages(fit)
    assert table["ignoring"].tolist() == hidden.reliability()["reliability"].tolist()
    with pytest.raises(cm.InputError, match="passage"):
        cm.evaluate.ignoring_passages(hidden)


def test_compare_weighs_every_criterion(weighted_and_copied):
    fit = weighted_and_copied[0]
    table = cm.compare(fit.data, [fit, cm.Rasch()], folds=3)
    assert table["note"].tolist() == ["", ""]
    assert table["vuong_z"]["DINA"] > 2
    # What cross-validation takes off is what the AIC charges, and a little for the smaller folds.
    optimism = (table["llf"] - table["cv_llf"])["DINA"]
    assert 0.5 < optimism / (fit.n_params * fit.design_effect) < 2
    with pytest.raises(cm.InputError, match="other weights"):
        cm.compare(DATA, [fit])
