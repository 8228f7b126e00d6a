from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdmirt.studies.verdict_study import SAMPLES, verdict_study
from cdmirt.studies.verdict_worlds import WORLDS, generate

ROOT = Path(__file__).parents[2]
OUTCOMES = ["right", "withheld", "wrong"]


def sample(truth, trouble):
    world = {"truth": truth, "skills": 3, "items": 30, "persons": 4000, "trouble": trouble}
    return generate(world, np.random.default_rng(0))


@pytest.mark.parametrize("truth", ["DINA", "3PL"])
def test_scores_fall_under_decline_and_hold_under_churn(truth):
    before, after = sample(truth, "decline").y.mean(axis=(0, 2))
    assert after < before - 0.1
    before, after = sample(truth, "churn").y.mean(axis=(0, 2))
    assert after == pytest.approx(before, abs=0.02)


def test_each_sample_has_one_outcome():
    table = verdict_study(WORLDS.query("skills == 1 and persons == 500"), 3, jobs=1, progress=False)
    assert table[OUTCOMES].sum(axis=1).tolist() == [3, 3]
    assert table["right"].min() >= 2


def test_the_manual_shows_the_committed_study_of_these_worlds():
    table = pd.read_csv(ROOT / "data" / "verdict_study.csv")
    pd.testing.assert_frame_equal(table[list(WORLDS)], WORLDS)
    assert (table[OUTCOMES].sum(axis=1) == SAMPLES).all()
    page = (ROOT / "docs" / "verdict.md").read_text("utf-8")
    for row in table[[*WORLDS, *OUTCOMES, "dependence"]].astype(str).to_numpy():
        assert f"| {' | '.join(row)} |" in page
