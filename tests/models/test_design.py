"""What was not measured or linked is withheld, in every family."""

from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.models.forms import grouped_by_form

Q = np.tile(np.eye(2), (8, 1))
GROWTH = [
    cm.FOHM(method="em"),
    cm.JointCalibration(cm.Rasch()),
    cm.FOHM(cm.GDM(levels=3), forgetting=True),
]
each_family = pytest.mark.parametrize("model", GROWTH, ids=lambda model: model.family)


def twice(persons=200, seed=0):
    """Responses with no growth, as an array to make gaps in."""
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal((persons, 1, 2)) + rng.normal(0, 0.4, (persons, 2, 2))
    return 1.0 * (rng.logistic(size=(persons, 2, len(Q))) < 1.5 * theta @ Q.T)


@each_family
def test_absent_students_keep_their_rows_and_get_only_a_prediction(model):
    y = twice()
    y[0], y[1:41, 1] = np.nan, np.nan
    fit = model.fit(cm.read(y, Q))
    growth = fit.growth()
    absent = (growth["person"] <= 41).to_numpy()
    assert (growth["responses"] == np.where(absent, 0, 8)).all()
    assert (growth[["growth", "sd", "p_growth"]].isna().to_numpy() == absent[:, None]).all()
    assert fit.classify()["mastery"].isna().sum() == fit.scores()["score"].isna().sum() == 2 * 42
    assert fit.predictions()["score"].notna().all()
    assert fit.predicted_growth()["p_growth"].notna().all()


@each_family
def test_a_skill_tested_once_has_no_growth(model):
    y = twice()
    y[:, 0, 1::2] = np.nan
    fit = model.fit(cm.read(y, Q))
    known = fit.growth().groupby("skill")["growth"].count()
    assert known.tolist() == [200, 0]
    assert fit.by_group()["mean"].isna().tolist() == [False, True, False, False]
    assert "Nobody was tested for skill2 at time 1" in " ".join(fit.notes)


def test_one_student_does_not_link_two_forms():
    y = twice()
    y[1:, 0, 8:], y[1:, 1, :8] = np.nan, np.nan
    data = cm.read(y, Q)
    assert cm.evaluate.design(data)["linked"].tolist() == [True, True, False, False]
    assert cm.FOHM(method="em").fit(data).growth()["growth"].isna().all()
    with pytest.raises(cm.InputError, match="cannot identify growth"):
        cm.JointCalibration().fit(data)


@pytest.mark.parametrize("common", [2, 6, 16])
def test_the_links_error_is_that_of_a_two_way_layout(common):
    """Least squares for a time effect beside item effects, less its value with all in common."""
    given = np.ones((2, 32), bool)
    given[0, 16:], given[1, : 16 - common], given[1, 32 - common :] = False, False, False
    y = np.where(given, np.random.default_rng(0).integers(2, size=(50, 2, 32)), np.nan)
    time, item = given.nonzero()
    x = np.column_stack([time, np.eye(32)[item]])
    excess = np.linalg.pinv(50 * x.T @ x)[0, 0] - 2 / (50 * 16)
    found = cm.evaluate.design(cm.read(y, np.ones((32, 1))))["link_se"].iloc[1]
    assert found == pytest.approx(np.sqrt(max(excess, 0) / 0.2), abs=1e-3)


def on_forms(gap, routed=False, seed=0):
    """Ten common items, and ten more that differ between two forms."""
    rng = np.random.default_rng(seed)
    second = np.arange(1200) % 2 == 1
    theta = rng.standard_normal(1200) + gap * second
    y = 1.0 * (rng.logistic(size=(1200, 30)) < 1.2 * theta[:, None] + rng.normal(0, 0.5, 30))
    if routed:
        second = y[:, :10].sum(axis=1) > 5
    y[second, 10:20], y[~second, 20:] = np.nan, np.nan
    return cm.read(y, np.ones((30, 1))), second


def test_unequal_takers_of_forms_keep_their_gap():
    data, second = on_forms(gap=1.0)
    scores = cm.M2PL().fit(data).scores()["score"]
    assert scores[second].mean() - scores[~second].mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("routed", [False, True])
def test_random_and_routed_forms_stay_one_population(routed, seed):
    data, _ = on_forms(0.0, routed, seed)
    assert grouped_by_form(data).group is None


@pytest.mark.parametrize("items", [1, 2, 3])
@pytest.mark.parametrize("model", [cm.M3PL(), cm.M2PL(), cm.DINA(), cm.GDM()], ids=lambda m: m.name)
def test_no_model_identifies_more_than_the_table_of_patterns_holds(model, items):
    y = twice(400)[:, 0, ::2][:, :items]
    assert model.fit(cm.read(y, np.ones((items, 1)))).n_identified <= 2**items - 1


def test_new_students_of_one_form_join_its_group():
    data, second = on_forms(gap=1.0)
    fit = cm.Rasch().fit(data)
    again = replace(data, notes=()).take(second)
    assert fit.scores(again)["score"].to_numpy() == pytest.approx(fit.scores()["score"][second])
