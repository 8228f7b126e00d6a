from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import added_value

Q = np.repeat(np.eye(2), 14, axis=0)


@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize(("correlation", "adds"), [(0.3, True), (0.97, False)])
def test_prmse_is_the_share_of_the_true_subscore_explained(correlation, adds, missing):
    model = cm.M2PL().with_parameters(Q, a=1.2, d=0, cov=[[1, correlation], [correlation, 1]])
    sample = model.simulate(20_000, seed=1)
    true = model.success(sample.skills) @ Q[:, 0]
    y = sample.data.y.copy()
    absent = np.random.default_rng(0).permuted(
        np.tile(np.arange(14) < 14 * missing, (40_000, 1)), axis=1
    )
    y[absent.reshape(y.shape)] = -1
    own, other = ((y[:, 0] == 1) @ Q).T

    def explained(*scores):
        design = np.c_[np.ones(len(true)), *scores]
        return 1 - np.linalg.lstsq(design, true)[1][0] / len(true) / true.var()

    row = added_value(replace(sample.data, y=y)).iloc[0]
    expected = [explained(own), explained(own + other), explained(own, other)]
    assert row.filter(like="prmse").tolist() == pytest.approx(expected, abs=0.015)
    assert row["adds_value"] == adds


def test_the_subscore_s_figure_is_cronbach_s_alpha_when_skills_overlap():
    data = cm.datasets.ecpe()
    y = data.y[:, 0, data.blueprint.q[:, 0] == 1]
    alpha = y.shape[1] / (y.shape[1] - 1) * (1 - y.var(axis=0).sum() / y.sum(axis=1).var())
    assert added_value(data)["prmse_subscore"][0] == pytest.approx(alpha)


def test_one_item_gives_no_verdict_and_one_skill_no_gain():
    data = cm.datasets.ecpe()
    table = added_value(data.with_q(np.c_[np.ones(28), np.arange(28) == 0]))
    assert table["prmse_total"][0] == pytest.approx(table["prmse_subscore"][0])
    assert np.isnan(table["prmse_subscore"][1])
    assert not table["adds_value"].any()
