import pandas as pd
import pytest

from cdmirt.compendium.report_conclusion import advice, cautions


@pytest.fixture
def comparison():
    rows = {"DINA": [3, 1100, 1200], "M2PL": [3, 1000, 1150], "2PL": [1, 1050, 1160]}
    table = pd.DataFrame.from_dict(rows, "index", columns=["skills", "aic", "bic"])
    return table.assign(pvalue=0.5, rmsea=0.01)


def test_advice_follows_fit_and_safety():
    assert "Use the binary model" in advice("binary", None, True)
    assert "disagree" in advice("binary", "continuous", True)
    assert "Prefer the continuous" in advice(None, "continuous", True)
    assert "Prefer" not in advice(None, "continuous", True, dependent=True)
    assert "Use the binary model" in advice("binary", None, True, dependent=True)
    assert "unknown" in advice("binary", None, False)


def test_cautions_appear_only_when_earned(comparison):
    reliability = pd.DataFrame({"model": "M2PL", "skill": ["a", "b"], "reliability": 0.8})
    assert len(cautions(comparison, reliability)) == 1
    comparison.loc["2PL", "bic"], comparison["rmsea"] = 1000, 0.1
    misfit, one_skill, unreliable = cautions(comparison, reliability.assign(reliability=[0.8, 0.5]))
    assert "is large" in misfit
    assert "one overall skill (2PL)" in one_skill
    assert "for b:" in unreliable
