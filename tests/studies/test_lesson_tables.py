import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import cdmirt as cm
from cdmirt.studies import Study
from cdmirt.studies import lesson_tables as tables


@pytest.fixture(scope="module")
def fits():
    truth = cm.M2PL().with_parameters([[1]] * 9, a=1.5, d=np.linspace(-1, 1, 9))
    data = truth.simulate(2000, seed=1).data
    return {"DINA": cm.DINA().fit(data), "2PL": cm.M2PL().fit(data)}


@pytest.fixture
def study():
    rows = [
        ("binary", 1, "cdm", 0.9, 0.5, 10, 10),
        ("binary", 1, "irt", 0.8, 0.2, 20, 20),
        ("binary", 2, "cdm", 0.7, 0.5, 10, 10),
        ("binary", 2, "irt", 0.6, 0.4, 20, 20),
        ("continuous", 1, "cdm", 0.5, 0.1, 20, 10),
        ("continuous", 1, "irt", 0.9, 0.6, 10, 20),
        ("continuous", 2, "cdm", 0.5, 0.1, 20, 20),
        ("continuous", 2, "irt", 0.7, 0.6, 10, 10),
    ]
    columns = ["truth", "replication", "analysis", "SCCR", "PCCR", "AIC", "BIC"]
    results = pd.DataFrame(rows, columns=columns).assign(converged=True)
    design = pd.DataFrame({"truth": ["binary", "continuous"]})
    return Study(design, results, results[columns[:3]].assign(status="done", message=""))


def test_sizes_count_by_hand(fits):
    assert tables.sizes(fits)["parameters"].to_dict() == {"DINA": 2 * 9 + 1, "2PL": 2 * 9}


def test_mean_fit_averages_over_samples(fits):
    table = tables.mean_fit([fits, {"DINA": fits["2PL"], "2PL": fits["2PL"]}], reference="2PL")
    gap = fits["DINA"].aic - fits["2PL"].aic
    assert table["extra AIC"].to_dict() == pytest.approx({"DINA": gap / 2, "2PL": 0})


def test_two_classes_leave_pairs_too_correlated(fits):
    z = tables.misfit(fits)["mean z"]
    assert z["DINA"] > 0.5 > abs(z["2PL"])


def test_who_grew_tells_positive_from_probable():
    model = cm.FOHM().with_parameters(
        [[1]] * 10, guess=0.01, slip=0.01, transition=[[0.5, 0.5], [0, 1]]
    )
    sample = model.simulate(200, seed=1)
    fit = cm.FOHM(method="em", forgetting=False).fit(sample.data)
    learnt = np.diff(sample.skills[..., 0].astype(int)).sum()
    assert tables.who_grew({"m": fit}, sure=0.9).to_numpy().tolist() == [[learnt, learnt]]
    assert tables.who_grew({"m": fit}, sure=1.0).to_numpy().tolist() == [[learnt, 0]]


def test_the_typical_student_has_the_median_total_and_her_own_report(fits):
    row = tables.typical_student(fits["DINA"], fits["2PL"])
    totals = fits["DINA"].data.y.sum(axis=(1, 2))
    assert totals[row] == np.median(totals)
    report = tables.student_report(fits, totals.argmax()).iloc[0]
    assert report["DINA verdict"] == "master"
    assert report["2PL θ"] == fits["2PL"].scores()["score"].max()
    assert report["2PL Φ(θ)"] == pytest.approx(norm.cdf(report["2PL θ"]))


def test_rates_and_leads_are_spread_by_measure(study):
    by = ["truth", "analysis"]
    rates = tables.spread(tables.by_measure(study, by), ["truth"], ["measure", "analysis"])
    assert list(rates) == ["SCCR cdm", "SCCR irt", "PCCR cdm", "PCCR irt"]
    assert np.allclose(rates, [[0.8, 0.7, 0.5, 0.3], [0.5, 0.8, 0.1, 0.6]])
    leads = tables.spread(tables.by_measure(study, by, leader="irt"), ["truth"], ["measure"])
    assert np.allclose(leads, [[-0.1, -0.2], [0.3, 0.5]])


def test_right_family_follows_the_lowest_criterion(study):
    chosen = tables.right_family(study, {"cdm": "binary", "irt": "continuous"})
    assert chosen.to_numpy().tolist() == [[1, 1, 0], [1, 0.5, 0.5]]
