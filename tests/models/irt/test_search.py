"""Several starts, on data whose posterior has more than one maximum."""

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.models.irt import likelihood, search


@pytest.fixture(scope="module")
def pisa():
    return cm.datasets.pisa_reading()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_default_leaves_a_local_maximum_behind(pisa, seed):
    local, fit = cm.M3PL(starts=1).fit(pisa), cm.M3PL().fit(pisa, seed)
    assert local.converged
    assert fit.converged
    assert fit.llf > local.llf + 2
    assert fit.logliks.sum() == pytest.approx(fit.llf, abs=0.01)


def test_a_maximum_found_on_a_sample_is_climbed_on_everyone(pisa, monkeypatch):
    monkeypatch.setattr(search, "SAMPLE", 800)
    fit = cm.M3PL().fit(pisa)
    assert fit.llf > cm.M3PL(starts=1).fit(pisa).llf + 2
    assert fit.logliks.sum() == pytest.approx(fit.llf, abs=0.01)


@pytest.mark.parametrize("growth", [cm.JointCalibration, cm.LinearGrowth, cm.SeparateCalibration])
def test_more_starts_change_nothing_where_there_is_one_maximum(truth, growth):
    data = truth(cm.JointCalibration()).simulate(500, 0).data
    one, many = (growth(cm.M2PL(starts=n)).fit(data).scores() for n in (1, 3))
    assert one.equals(many)


def test_a_plain_fit_draws_no_random_start(truth):
    rng = np.random.default_rng(0)
    cm.M2PL().fit(truth(cm.M2PL()).simulate(1000, 0).data, rng)
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize("starts", [0, 2.5, "4"])
def test_starts_must_be_a_count(starts):
    with pytest.raises(cm.InputError, match="starts"):
        cm.M2PL(starts=starts)


def test_a_diagonal_curvature_finds_the_same_maximum(truth, monkeypatch):
    data = truth(cm.M2PL(), items=200, groups=["a", "b"], mean=[[0, 0], [1, 1]]).simulate(400).data
    fit = cm.M2PL(starts=1).fit(data)
    monkeypatch.setattr(likelihood, "LARGE", 10_000)
    expected = cm.M2PL(starts=1).fit(data)
    assert fit.converged
    assert not fit.items.equals(expected.items)
    assert fit.llf == pytest.approx(expected.llf, abs=0.5)
    np.testing.assert_allclose(fit.items["d"], expected.items["d"], atol=0.05)
