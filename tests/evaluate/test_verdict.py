from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import dependence
from cdmirt.studies.verdict_worlds import WORLDS, generate


def sample(*world, seed=0):
    return generate(dict(zip(WORLDS, world, strict=True)), np.random.default_rng(seed))


def said(verdict):
    return " ".join(verdict.reasons)


@pytest.mark.parametrize(
    ("world", "family"),
    [
        (("DINA", 1, 15, 500, "none"), "binary"),
        (("2PL", 1, 15, 500, "none"), "continuous"),
        (("G-DINA", 3, 18, 600, "none"), "binary"),
        (("3PL", 3, 18, 1500, "none"), "continuous"),
        (("2PL", 2, 12, 500, "decline"), "continuous"),
        (("DINA", 2, 12, 500, "decline"), "binary"),
        (("DINA", 8, 32, 200, "none"), "binary"),
    ],
)
def test_the_true_family_is_found(world, family):
    assert cm.verdict(sample(*world)).family == family


def test_the_table_and_the_best_fits_are_those_that_were_tried():
    data = sample("DINA", 2, 12, 500, "none")
    verdict = cm.verdict(data)
    table = verdict.comparison
    assert list(table) == list(cm.compare(data, [cm.Rasch()], folds=0))
    assert table["llf"].to_dict() == {name: fit.llf for name, fit in verdict.fits.items()}
    assert table.loc["2PL", "skills"] == 1
    assert verdict.best["binary"].aic == table["aic"].min()
    assert verdict.best["continuous"].model.family == "continuous"
    assert all(rival in said(verdict) for rival in ("DINO items", "guessing", "one overall skill"))
    assert not verdict.like_noise
    assert str(verdict).startswith("These data favour binary skills.")


@pytest.mark.parametrize("shape", [(30, 1, 18), (600, 1, 18), (60, 2, 18)])
@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_verdict(shape, seed):
    coins = np.random.default_rng(seed).integers(2, size=shape)
    verdict = cm.verdict(cm.read(coins, np.array([[1, 0], [0, 1], [1, 1]] * 6)))
    assert verdict.family is None
    assert verdict.like_noise
    assert "chance" in said(verdict)


def test_a_lead_that_passages_could_explain_is_withheld_and_they_are_named():
    """Binary skills, each tested by two passages, on which the continuous family leads clearly."""
    rng = np.random.default_rng(0)
    passage = np.arange(20) % 4
    mastery = rng.integers(2, size=(2000, 2))[:, passage % 2]
    logits = 1.6 * mastery - 0.8 + rng.standard_normal((2000, 4))[:, passage]
    data = cm.read((rng.logistic(size=logits.shape) < logits) * 1, np.eye(2)[passage % 2])
    verdict = cm.verdict(data)
    assert cm.evaluate.vuong(verdict.best["continuous"], verdict.best["binary"]).z > 3
    assert verdict.family is None
    assert set(verdict.dependent_items) == {data.items[first::4] for first in range(4)}
    assert ", ".join(data.items[::4]) in said(verdict)


def test_a_dependent_pair_does_not_cancel_a_large_lead():
    data = sample("2PL", 2, 20, 1000, "none")
    y = data.y.copy()
    y[::2, :, 7] = y[::2, :, 3]
    verdict = cm.verdict(replace(data, y=y))
    assert ("item4", "item8") in verdict.dependent_items
    assert verdict.family == "continuous"


def test_dependence_that_cannot_be_checked_withholds_the_verdict(monkeypatch):
    monkeypatch.setattr(dependence, "MOST_CELLS", 10)
    verdict = cm.verdict(sample("DINA", 1, 15, 500, "none"))
    assert verdict.family is None
    assert "could not be ruled out" in said(verdict)


def test_a_family_that_cannot_be_fitted_is_no_evidence_for_the_other():
    data = sample("DINA", 2, 16, 500, "churn")
    y = data.y.copy()
    y[:, 0, :8] = y[:, 1, 8:] = -1  # with no item in common, theta's scales cannot be linked
    verdict = cm.verdict(replace(data, y=y))
    assert verdict.family is None
    assert "no evidence" in said(verdict)
    assert "continuous" not in verdict.best
    assert "Not compared" in verdict.comparison.loc["Joint M2PL", "note"]


def test_absentees_and_constant_items_leave_the_verdict_alone():
    data = sample("additive", 2, 16, 500, "none")
    y = np.where(np.random.default_rng(0).random(data.y.shape) < 0.1, -1, data.y).astype(np.int8)
    y[:20], y[20:, :, 0], y[:, :, 1] = -1, 1, -1
    assert cm.verdict(replace(data, y=y)).family == "binary"


def test_a_raw_table_is_refused():
    with pytest.raises(cm.InputError, match="read"):
        cm.verdict(np.zeros((5, 5)))
