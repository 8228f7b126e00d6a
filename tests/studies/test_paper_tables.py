"""Results reach the right cell of the papers' tables."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import cdmirt as cm
from cdmirt.studies import Study, growth_tables, reading_tables
from cdmirt.studies.growth_designs import OneSkill

TRUTHS = {"binary": 100, "continuous": 200}
MODELS = {"FOHM": 10, "Separate M2PL": 20, "Joint M2PL": 30}
SKILLS = {"x90": 1, "y90": 2, "x180": 3, "y180": 4}


@pytest.fixture
def study():
    """Each result spells its truth, model and skill in its digits, give or take 1."""
    rows = [
        (truth, model, skill, n, TRUTHS[truth] + MODELS[model] + SKILLS[skill] + (-1) ** n)
        for truth, model, skill, n in product(TRUTHS, MODELS, SKILLS, (1, 2))
    ]
    results = pd.DataFrame(rows, columns=["truth", "analysis", "skill", "replication", "paper"])
    results = results.assign(mean_floored=-results["paper"], status="done")
    return Study(pd.DataFrame({"truth": list(TRUTHS)}), results, results)


def test_table_5_is_laid_out_as_the_paper_prints_it(study):
    figures = growth_tables.keyed(study, "Q1")
    table = growth_tables.as_printed(figures, 5)
    assert table.loc["3", "published"].tolist() == [0.48, 0.58, 0.22, 0.40, 0.40, 0.45]
    assert table.loc["3", "ours"].tolist() == [223, 233, 213, 123, 133, 113]
    assert figures["sd"].to_numpy() == pytest.approx(np.std([-1, 1], ddof=1))


def test_table_3_has_no_fohm(study):
    table = growth_tables.as_printed(growth_tables.keyed(study, "Q2"), 3)
    assert table["Q2", "4"].tolist() == [-124, 0.33, -134, 0.30, -224, 0.16, -234, 0.21]


def test_centring_removes_the_mean_gain_before_flooring():
    rng = np.random.default_rng(0)
    sample = OneSkill(persons=300).simulate("continuous", rng)
    model = cm.SeparateCalibration(cm.Rasch())
    gains = model.fit(sample.data).growth()["growth"].to_numpy()
    ways = growth_tables.mean_growth(model, {}, sample, rng).iloc[0]
    assert ways["centred"] == pytest.approx(np.abs(gains - gains.mean()).mean() / 2)
    assert ways["floored"] == pytest.approx((np.abs(gains).mean() + ways["unfloored"]) / 2)


def test_a_fixed_verdict_is_right_only_at_its_own_cut_off():
    theta = np.random.default_rng(0).normal(size=(20_000, 2))
    verdicts = [theta > 0] * len(reading_tables.CUTS)
    table = reading_tables.record(theta, theta, ndtr(theta), verdicts)
    rates = table.query("measure == 'SCCR' and skill == 2")
    assert rates["value"].to_numpy() == pytest.approx(1 - abs(rates["x"] - 0.5), abs=0.015)
    assert table.query("measure == 'distance'")["value"].tolist() == [0, 0]
