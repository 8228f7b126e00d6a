from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.compendium.reporting import problems


def listed(data):
    statistics = problems.item_statistics(data)
    return problems.problem_items(list(problems.from_statistics(statistics, data)))


def test_item_statistics_agree_with_pandas_under_missing_responses():
    ecpe = cm.datasets.ecpe()
    frame = ecpe.to_frame()[list(ecpe.items)].astype(float)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.85)
    table = problems.item_statistics(cm.read(frame, ecpe.q_matrix))
    centred = frame - frame.mean()
    shared = ecpe.q_matrix @ ecpe.q_matrix.T > 0
    for column, related in ("all", shared | True), ("like", shared):
        rests = (centred.loc[:, related[item]].drop(columns=item).mean(axis=1) for item in frame)
        expected = [frame[item].corr(rest) for item, rest in zip(frame, rests, strict=True)]
        assert table[f"correlation with {column} items"].tolist() == pytest.approx(expected)
    assert table["share of points"].tolist() == pytest.approx(frame.mean().tolist())


def test_a_weight_counts_as_copies_do():
    data = cm.datasets.ecpe().take(np.arange(200))
    copies = np.random.default_rng(0).integers(1, 4, 200)
    weighted = problems.item_statistics(replace(data, weights=1.0 * copies))
    copied = problems.item_statistics(data.take(np.arange(200).repeat(copies)))
    pd.testing.assert_frame_equal(*(t.drop(columns="responses") for t in (weighted, copied)))


@pytest.mark.parametrize(("persons", "skills"), [(60, 1), (300, 3), (400, 8)])
def test_a_wrong_key_heads_the_list_and_sound_items_stay_off_it(persons, skills):
    q = np.tile(np.eye(skills, dtype=int), (24 // skills + 3, 1))
    data = cm.DINA().with_parameters(q, guess=0.15, slip=0.1).simulate(persons, seed=1).data
    assert listed(data).empty
    data.y[..., 7] = 1 - data.y[..., 7]
    data.y[..., 2] = 1
    assert listed(data)["kind"].to_dict() == {"item8": "key", "item3": "constant"}
    assert listed(data).index[0] == "item8"


def test_an_item_that_measures_nothing_is_weak_and_not_wrongly_keyed():
    data = cm.Rasch().with_parameters([[1]] * 12, d=0).simulate(2000).data
    data.y[:, 0, 0] = np.random.default_rng(5).integers(2, size=2000)
    assert listed(data)["kind"].to_dict() == {"item1": "weak"}


def test_an_item_has_one_row_with_all_its_reasons():
    found = [("a", "misfit", 0.3, "Far."), ("b", "misfit", 0.1, "Near."), ("b", "key", 0.2, "Key.")]
    table = problems.problem_items([problems.Finding(*one) for one in found])
    assert table["reasons"].to_dict() == {"b": "Key. Near.", "a": "Far."}
    assert table.loc["b", "next step"] == problems.NEXT_STEPS["key"]


def test_a_copied_answer_is_a_dependent_pair():
    data = cm.Rasch().with_parameters([[1]] * 12, d=0).simulate(600).data
    assert problems.dependent_pairs(cm.Rasch().fit(data).pair_fit()).empty
    data.y[::2, 0, 5] = data.y[::2, 0, 2]
    pairs = problems.dependent_pairs(cm.Rasch().fit(data).pair_fit())
    assert pairs.index.tolist() == ["item3 and item6"]
