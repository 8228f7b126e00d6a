from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import select_item_models

Q = np.array([*np.eye(3), *np.eye(3), *np.eye(3), *(1 - np.eye(3)), [1, 1, 1]] * 2, int)
SEVERAL = Q.sum(axis=1) > 1


def table_for(data, model=None):
    return select_item_models((model or cm.GDINA()).fit(data))


def assert_selected(table, kind):
    """By chance, a true model is rejected for some item in one sample in twenty."""
    selected = table.loc[SEVERAL, "selected"]
    assert selected[selected != kind].tolist() in ([], ["G-DINA"])


@pytest.mark.parametrize("model", [cm.DINA(), cm.DINO(), cm.ACDM(), cm.LLM(), cm.RRUM()])
def test_the_true_model_is_selected_and_can_be_fitted(model):
    data = model.with_parameters(Q, guess=0.05, slip=0.3).simulate(20_000).data
    table = table_for(data)
    assert_selected(table, model.kind)
    assert table.loc[~SEVERAL, "p_DINA"].isna().all()
    assert cm.ItemwiseCDM(table["selected"], starts=1).fit(data).llf > model.fit(data).llf - 0.1


def test_the_statistic_is_near_the_likelihood_ratio_although_dina_is_on_the_boundary():
    data = cm.DINA().with_parameters(Q, guess=0.2, slip=0.2).simulate(5000).data
    table, free = table_for(data), cm.GDINA(monotone=False).fit(data)
    for item in table.index[SEVERAL]:
        held = cm.ItemwiseCDM({item: "DINA"}, monotone=False, starts=1).fit(data)
        assert table.loc[item, "df_DINA"] == free.n_params - held.n_params
        assert table.loc[item, "wald_DINA"] == pytest.approx(2 * (free.llf - held.llf), 0.15, 0.2)


def test_an_item_that_follows_no_rule_keeps_gdina():
    success = [[0.1, 0.9]] * 8 + [[0.1, 0.4, 0.8, 0.8]]
    truth = cm.GDINA().with_parameters([[1, 0], [0, 1]] * 4 + [[1, 1]], success=success)
    assert table_for(truth.simulate(3000).data)["selected"].iloc[-1] == "G-DINA"


def test_a_hierarchy_leaves_fewer_restrictions():
    order = cm.Hierarchy({"skill2": ["skill1"]})
    data = cm.DINA(structure=order).with_parameters(Q, guess=0.1, slip=0.1).simulate(2000).data
    row = table_for(data, cm.GDINA(structure=order)).loc["item12"]  # skills 1 and 2
    assert (row["selected"], row["df_DINA"]) == ("DINA", 1)
    assert np.isnan(row["p_ACDM"])
    assert "hierarchy" in row["note"]


def test_chances_of_zero_and_an_unanswered_item_leave_the_rest_tested():
    data = cm.DINA().with_parameters(Q, guess=0.001, slip=0.1).simulate(200).data
    y = data.y.copy()
    y[:, :, 9] = -1
    table = table_for(replace(data, y=y))
    assert table.loc["item10", "note"] == "Nobody answered."
    assert set(table[SEVERAL].drop("item10")["selected"]) == {"DINA"}


def test_groups_and_growth():
    moves = 0.7 * np.eye(8) + 0.3 * np.eye(8)[-1]
    truth = cm.FOHM(cm.DINO()).with_parameters(Q, guess=0.1, slip=0.1, transition=moves)
    data = truth.simulate(1000).data.with_groups(np.arange(1000) % 2)
    table = table_for(data, cm.FOHM(cm.GDINA(starts=1), method="em"))
    assert_selected(table, "DINO")
