from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import suggest_q

Q = np.array([*np.eye(3), *np.eye(3), *(1 - np.eye(3))] * 2, int)
TRUTH = cm.DINA().with_parameters(Q, guess=0.2, slip=0.2)


def test_pvaf_mends_a_missing_and_a_needless_entry():
    wrong = Q.copy()
    wrong[6, 1], wrong[0, 2] = 0, 1
    table = suggest_q(cm.GDINA().fit(TRUTH.simulate(3000).data.with_q(wrong)))
    changes = table.loc[table["change"], "suggested"].to_dict()
    assert changes == {"item1": "skill1", "item7": "skill2 + skill3"}
    # Of the variance of two skills' product, one of them accounts for a third.
    assert table.loc["item7", "pvaf"] == pytest.approx(1 / 3, abs=0.2)


def test_several_times_are_pooled():
    moves = np.eye(8) * 0.7
    moves[:, -1] += 0.3
    sample = cm.FOHM().with_parameters(Q, guess=0.2, slip=0.2, transition=moves).simulate(3000)
    fit = cm.FOHM(method="em").fit(sample.data)
    assert not suggest_q(fit)["change"].any()


def changes(fit, **options):
    table = suggest_q(fit, **options)
    return table.loc[table["change"], "suggested"].to_dict()


@pytest.mark.parametrize("persons", [30, 272])
def test_a_right_q_matrix_is_left_alone_in_small_samples(persons):
    fits = [cm.GDINA(starts=1).fit(TRUTH.simulate(persons, seed).data) for seed in range(10)]
    assert sum(bool(changes(fit, replications=39)) for fit in fits) <= 2


def test_a_dina_fit_with_groups_is_mended():
    wrong = Q.copy()
    wrong[6, 1], wrong[0, 2] = 0, 1
    data = TRUTH.simulate(4000).data.with_q(wrong).with_groups(np.arange(4000) % 2)
    assert changes(cm.DINA().fit(data)) == {"item1": "skill1", "item7": "skill2 + skill3"}


def test_an_omission_is_found_among_eleven_skills():
    right = np.tile(np.eye(11, dtype=int), (4, 1))
    wrong = right.copy()
    right[0, 10] = 1
    data = cm.DINA().with_parameters(right, guess=0.1, slip=0.1).simulate(300).data
    fit = cm.GDINA(starts=1).fit(data.with_q(wrong))
    assert changes(fit, replications=19) == {"item1": "skill1 + skill11"}


def test_a_constant_and_an_unanswered_item_get_no_suggestion():
    data = TRUTH.simulate(500).data
    y = data.y.copy()
    y[:, :, 6], y[:, :, 7] = 1, -1
    table = suggest_q(cm.GDINA().fit(replace(data, y=y))).iloc[6:8]
    assert not table["change"].any()
    assert table["pvaf"].isna().all()


def test_too_few_replications_for_the_level_are_refused():
    with pytest.raises(cm.InputError, match="at least 99"):
        suggest_q(cm.DINA().fit(TRUTH.simulate(100).data), level=0.01, replications=50)


def test_continuous_skills_are_refused():
    with pytest.raises(cm.InputError, match="binary skills"):
        suggest_q(cm.Rasch().fit(TRUTH.simulate(100).data))
