import numpy as np
import pandas as pd
import pytest

from cdmirt.compendium.report_conclusion import advice, cautions, verdict


@pytest.fixture
def comparison():
    """Every criterion favours the M2PL."""
    columns = ["family", "skills", "aic", "bic", "vuong_z", "vuong_p", "cv_llf", "cv_se"]
    rows = {
        "DINA": ["binary", 3, 1100, 1200, -3.0, 0.003, -560, 10],
        "M2PL": ["continuous", 3, 1000, 1150, 3.0, 0.003, -510, 0],
        "2PL": ["continuous", 1, 1050, 1160, 2.0, 0.04, -530, 5],
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=columns).astype({"cv_llf": float})
    return table.assign(converged=True, pvalue=0.5, rmsea=0.01)


def test_a_family_wins_when_all_criteria_agree(comparison):
    assert verdict(comparison).family == "continuous"
    swapped = comparison.replace({"binary": "continuous", "continuous": "binary"})
    assert verdict(swapped).family == "binary"


@pytest.mark.parametrize(
    ("model", "column", "value", "said"),
    [
        ("M2PL", "vuong_p", 0.2, "too close to call"),
        ("DINA", "cv_se", 30, "too close to call"),
        ("DINA", "cv_llf", np.nan, "could not both be cross-validated"),
        ("DINA", "bic", 1100, "favours binary"),
        ("DINA", "converged", False, "DINA had not converged"),
        ("DINA", "aic", np.nan, "Only one family"),
    ],
)
def test_one_doubt_leaves_it_undecided(comparison, model, column, value, said):
    comparison.loc[model, column] = value
    family, evidence = verdict(comparison)
    assert family is None
    assert said in evidence


def test_advice_follows_fit_and_safety():
    assert "Use the binary model" in advice("binary", None, True)
    assert "disagree" in advice("binary", "continuous", True)
    assert "Prefer the continuous" in advice(None, "continuous", True)
    assert "unknown" in advice("binary", None, False)


def test_cautions_appear_only_when_earned(comparison):
    reliability = pd.DataFrame({"model": "M2PL", "skill": ["a", "b"], "reliability": 0.8})
    assert len(cautions(comparison, reliability)) == 1
    comparison.loc["2PL", "bic"], comparison["rmsea"] = 1000, 0.1
    misfit, one_skill, unreliable = cautions(comparison, reliability.assign(reliability=[0.8, 0.5]))
    assert "is large" in misfit
    assert "one overall skill (2PL)" in one_skill
    assert "for b:" in unreliable
