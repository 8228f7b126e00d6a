from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.compendium.reporting import tables, wording
from cdmirt.compendium.reporting.choice import Choice, at_most, finalists, recommend

Q = [[1, 0], [0, 1]] * 6


@pytest.fixture(scope="module")
def data():
    return cm.DINA().with_parameters(Q, guess=0.15, slip=0.1).simulate(300).data


@pytest.mark.parametrize(
    ("favoured", "dependent", "predictor", "safer", "expected"),
    [
        ("binary", (), "continuous", "continuous", "binary"),
        ("binary", (), "ordered", None, "ordered"),
        ("mixed", (), "binary", None, "ordered"),
        (None, (), "binary", "continuous", "continuous"),
        (None, (("a", "b"),), "binary", "continuous", "binary"),
        (None, (), "continuous", None, "continuous"),
    ],
)
def test_the_recommendation(data, favoured, dependent, predictor, safer, expected):
    fits = dict.fromkeys(["binary", "continuous", "ordered"], SimpleNamespace(data=data))
    verdict = SimpleNamespace(family=favoured, dependent_items=dependent)
    predicted = pd.DataFrame({"family": list(fits), "cv_llf": [f == predictor for f in fits]})
    check = SimpleNamespace(safer=safer)
    assert recommend(data, verdict, fits, predicted, check).family == expected


def test_a_sample_chooses_the_model_and_everyone_is_fitted(data):
    sample = at_most(data, 150, seed=0)
    verdict = cm.verdict(sample)
    choice = recommend(data, verdict, finalists(verdict, sample), None, None)
    assert (len(sample.y), choice.family) == (150, "binary")
    assert np.array_equal(choice.fit.data.y, data.y)
    assert choice.fit.llf == pytest.approx(cm.DINA().fit(data).llf, abs=0.1)


def test_one_overall_skill_is_a_caution_and_every_skill_is_still_scored():
    data = cm.Rasch().with_parameters([[1]] * 12, d=0).simulate(400).data.with_q(Q)
    verdict = cm.verdict(data)
    choice = recommend(data, verdict, finalists(verdict, data), None, None)
    assert choice.fit.data.skills == data.skills
    assert any("One overall skill" in note for note in wording.cautions(choice, verdict, data))


def test_with_no_finalist_there_is_one_overall_score_or_none(data):
    verdict = SimpleNamespace(family=None, dependent_items=())
    assert recommend(data, verdict, {}, None, None).fit.data.skills == ("overall",)
    nothing = recommend(data.take(np.arange(1)), verdict, {}, None, None)
    with pytest.raises(cm.InputError, match="No model could be fitted"):
        nothing.fit  # noqa: B018


def test_dependence_that_leaves_the_verdict_open_recommends_no_family(data):
    choice = Choice({"binary": cm.DINA().fit(data)}, "binary", "it predicts best")
    verdict = SimpleNamespace(family=None, dependent_items=(("a", "b"),), like_noise=False)
    (advice,) = wording.advice(choice, verdict, None)
    assert "No family is recommended" in advice and "predicts best" not in advice


def test_noise_has_no_share_of_masters(data):
    noise = cm.read(np.random.default_rng(0).integers(2, size=(30, 12)), Q)
    real, none = (tables.means(cm.DINA().fit(own))["share of masters"] for own in (data, noise))
    assert real.str.endswith("%").all() and set(none) == {"not measured"}
