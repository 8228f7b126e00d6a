"""The papers' conclusions, each as a quantity that must pass a bound in every setting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from cdmirt.studies.growth_tables import described
from cdmirt.studies.ledger import STUDENTS, Results

MARGIN = 0.05  # the least difference in a correlation, share or mean that counts
RATE_MARGIN = 0.02  # the same for a classification rate
ILLUSTRATIONS = ["illustration_1", "illustration_2", "illustration_3"]
_CDMS = ["R-RUM", "G-DINA"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The ledger's entries, of which a rule reads one column, and the runs' tables."""

    ledger: pd.DataFrame
    results: Results
    reading_run: str = "reading_simulation"
    column: str = "ours"

    def figures(self, exhibit: str, rows: list[str]) -> pd.DataFrame:
        """The matching exhibits' figures by `rows` and model, averaged over what is left."""
        chosen = described(self.ledger[self.ledger["exhibit"].str.contains(exhibit)])
        return chosen.groupby([*rows, "model"])[self.column].mean().unstack()

    def by_model(self, name: str, rows: list[str]) -> pd.DataFrame:
        """The same for a table of the reading simulation."""
        table = self.results.table(self.reading_run, name)
        return table.pivot_table("mean", rows, "model")


class Claim(NamedTuple):
    """`measure` gives the `quantity` in each setting. It must be above `bound`, or else not."""

    paper: str
    statement: str
    quantity: str
    measure: Callable[[Evidence], pd.Series]
    above: bool
    bound: float
    printed: bool = False  # whether the published figures suffice to apply the rule

    @property
    def rule(self) -> str:
        return f"{self.quantity} is {'above' if self.above else 'at most'} {self.bound:g}"

    def passes(self, values: pd.Series) -> pd.Series:
        values = values.round(9)  # published figures can lie exactly on a bound
        return values > self.bound if self.above else values <= self.bound

    def judge(self, evidence: Evidence) -> dict[str, Any]:
        """The verdict on our results, and the same rule's count on the paper's own figures."""
        values = self.measure(evidence).dropna()
        passed = self.passes(values)
        verdicts = {
            "not run": values.empty,
            "holds": passed.all(),
            "holds in part": passed.mean() >= 0.5,
            "does not hold": True,
        }
        theirs = ""
        if self.printed:
            own = self.passes(self.measure(replace(evidence, column="published")))
            theirs = f"{own.sum()} of {len(own)}"
        failed = [_label(row) for row in values.index[~passed].to_frame().to_dict("records")]
        return {
            "paper": self.paper,
            "claim": self.statement,
            "rule": self.rule,
            "verdict": next(verdict for verdict, fits in verdicts.items() if fits),
            "settings passed": f"{passed.sum()} of {len(values)}",
            "lowest": values.min(),
            "highest": values.max(),
            "fails in": "; ".join(failed[:4] + ["others"] * (len(failed) > 4)),
            "on the published figures": theirs,
        }


def _label(setting: dict[Any, Any]) -> str:
    """Such as "binary truth, Q1" or "correlation 0.1, skill 2"."""
    forms = {"truth": "{} truth", "correlation": "correlation {}", "cut": "cut-off {}"}
    forms["skill"] = "skill {}"
    return ", ".join(forms.get(name, "{}").format(value) for name, value in setting.items())


def _loss(evidence: Evidence) -> pd.Series:
    """Of the wrong model, by truth and design. The separate calibration stands for IRT."""
    r = evidence.figures("growth correlation", ["truth", "design"])
    lead = r["fohm"] - r["separate"]
    return lead.where(lead.index.get_level_values("truth") == "binary", -lead)


def _asymmetry(evidence: Evidence) -> pd.Series:
    lost = _loss(evidence)
    return lost["continuous"] - lost["binary"]


def _rescored(scoring: str, evidence: Evidence) -> pd.Series:
    table = evidence.results.stacked(ILLUSTRATIONS, "three_scorings")
    lost = table[table["scoring"] == scoring].pivot(index="design", columns="truth", values="mean")
    return lost["continuous"] - lost["binary"]


def _calibrations_apart(exhibit: str, evidence: Evidence) -> pd.Series:
    figures = evidence.figures(exhibit, ["truth", "design"])
    return (figures["joint"] - figures["separate"]).abs()


def _fohm_undercount(evidence: Evidence) -> pd.Series:
    shares = evidence.figures("share who grew", ["truth"]).loc[["continuous"]]
    return shares["irt"] - shares["fohm"]


def _irt_undercount(evidence: Evidence) -> pd.Series:
    return 0.5 - evidence.figures("share who grew", ["truth"]).loc[["binary"], "irt"]


def _nesting(evidence: Evidence) -> pd.Series:
    r = evidence.figures("growth correlation", ["truth", "design", "skill"])["fohm"]["continuous"]
    return (r["Q2"] - r["Q3"]).loc[["4"]]


def _more_growers(evidence: Evidence) -> pd.Series:
    shares = evidence.figures("table 8", ["skill"]) / STUDENTS
    return shares.drop(columns="fohm").min(axis=1) - shares["fohm"]


def _short_tests(evidence: Evidence) -> pd.Series:
    table = evidence.results.table("illustration_1", "shorter_tests")
    shortest = table[table["items"] == table["items"].min()]
    r = shortest.pivot(index="truth", columns="analysis", values="mean")
    return r["Joint Rasch"] - r["Separate Rasch"]


def _five_times(evidence: Evidence) -> pd.Series:
    table = evidence.results.table("illustration_1", "five_times")
    r = table.pivot(index="truth", columns="analysis", values="mean")
    lead = r.drop(columns="FOHM").sub(r["FOHM"], axis=0)
    return lead.loc["continuous"] + lead.loc["binary"]


def _fit(evidence: Evidence) -> pd.DataFrame:
    """By stand-in and criterion, and model."""
    tables = {
        name: evidence.results.table(f"reading_comparison-{name}", "table_3").set_index("model")
        for name in ("pisa", "ecpe")
    }
    return pd.concat({name: table[["deviance", "AIC", "BIC"]].T for name, table in tables.items()})


def _fit_lead(evidence: Evidence) -> pd.Series:
    return _lead(-_fit(evidence))


def _between_cdms(evidence: Evidence) -> pd.Series:
    fit = _fit(evidence)
    lead = fit["R-RUM"] - fit["G-DINA"]
    return lead.where(lead.index.get_level_values(1) != "BIC", -lead)


def _rmsea(evidence: Evidence) -> pd.Series:
    return evidence.figures("RMSEA", ["condition"])["mirt"]


def _lead(table: pd.DataFrame) -> pd.Series:
    return table["M3PL"] - table[_CDMS].max(axis=1)


def _reading_lead(name: str, place: str, evidence: Evidence) -> pd.Series:
    return _lead(evidence.by_model(name, ["correlation", place]))


def _nearer_the_truth(evidence: Evidence) -> pd.Series:
    return _lead(-evidence.by_model("distribution_distance", ["correlation", "skill"]))


def _widening(evidence: Evidence) -> pd.Series:
    return _lead(evidence.by_model("table_1a", ["correlation"])).diff()


def _cdms_apart(evidence: Evidence) -> pd.Series:
    rates = evidence.by_model("table_1a", ["correlation"])
    return (rates["G-DINA"] - rates["R-RUM"]).abs()


def fair_leads(results: Results) -> pd.DataFrame:
    """The M3PL's lead over G-DINA by truth, measure and correlation: a column for each rule."""
    table = results.table("reading_fair_contest", "advantage").query("analysis == 'G-DINA'")
    return table.pivot(index=["truth", "measure", "correlation"], columns="rule", values="mean")


def _matched(truth: str, evidence: Evidence) -> pd.Series:
    return fair_leads(evidence.results).loc[truth, "matched"]


_ASYMMETRY = "the FOHM's loss when wrong, less IRT's loss when wrong,"
_GAP = "the gap between the separate and the joint calibration's"
_LEAD = "the M3PL's lead over the better CDM in"
_MATCHED = "the M3PL's lead over G-DINA, in SCCR and in PCCR,"

# fmt: off
CLAIMS = [
    Claim("huang-bolt", "Each family recovers growth best when it is the true one.",
          "the right model's correlation less the wrong one's", _loss, True, 0, True),
    Claim("huang-bolt", "Wrongly assuming binary skills costs more than the opposite mistake.",
          _ASYMMETRY, _asymmetry, True, MARGIN, True),
    Claim("huang-bolt", "IRT loses little when skills are binary.",
          "its loss", lambda evidence: _loss(evidence)["binary"], False, 2 * MARGIN, True),
    Claim("huang-bolt", "IRT is still the more robust over five times.",
          _ASYMMETRY, _five_times, True, MARGIN),
    Claim("huang-bolt", "The two calibrations recover growth about equally well.",
          f"{_GAP} correlations", partial(_calibrations_apart, "growth correlation"),
          False, MARGIN, True),
    Claim("huang-bolt", "The two calibrations give about the same mean growth.",
          f"{_GAP} means", partial(_calibrations_apart, "mean growth"), False, MARGIN, True),
    Claim("huang-bolt", "On short tests the joint calibration is the better.",
          "its correlation less the separate one's, on the shortest test,", _short_tests, True, 0),
    Claim("huang-bolt", "The FOHM finds far fewer growers than IRT when skills are continuous.",
          "IRT's share less the FOHM's", _fohm_undercount, True, MARGIN, True),
    Claim("huang-bolt", "IRT finds too few growers when skills are binary.",
          "the true half less IRT's share", _irt_undercount, True, MARGIN, True),
    Claim("huang-bolt", "Nesting a continuous skill hurts the FOHM further.",
          "the fall in its correlation on skill 4, from Q2 to Q3,", _nesting, True, MARGIN, True),
    Claim("huang-bolt", "On the real data, MIRT shows more students growing.",
          "the lower MIRT share less the FOHM's", _more_growers, True, MARGIN, True),
    Claim("liu-bian", "MIRT fits better than either CDM.",
          f"{_LEAD} deviance, AIC and BIC, on both stand-ins,", _fit_lead, True, 0),
    Claim("liu-bian", "MIRT fits closely.", "its RMSEA on PISA reading", _rmsea, False, 0.05, True),
    Claim("liu-bian", "Deviance and AIC prefer G-DINA to the R-RUM, and BIC the reverse.",
          "the lead of the CDM that the paper names", _between_cdms, True, 0),
    Claim("liu-bian", "MIRT's scores follow the truth best.", f"{_LEAD} correlation with the truth",
          partial(_reading_lead, "score_recovery", "skill"), True, 0),
    Claim("liu-bian", "MIRT classifies skill 1 best at every correlation and cut-off.",
          f"{_LEAD} SCCR", partial(_reading_lead, "table_1a", "cut"), True, 0),
    Claim("liu-bian", "MIRT classifies whole patterns best at every correlation and cut-off.",
          f"{_LEAD} PCCR", partial(_reading_lead, "pccr", "cut"), True, 0),
    Claim("liu-bian", "MIRT's lead widens as the skills correlate more.",
          "each rise in its mean lead on skill 1", _widening, True, 0),
    Claim("liu-bian", "The two CDMs classify alike.",
          "the gap between their mean SCCRs on skill 1", _cdms_apart, False, RATE_MARGIN),
    Claim("liu-bian", "MIRT's mastery probabilities are distributed most like the true ones.",
          f"{_LEAD} nearness to the true histogram", _nearer_the_truth, True, 0),
    Claim("beyond", "Wrongly assuming binary skills costs more, with both reports graded.",
          _ASYMMETRY, partial(_rescored, "both graded"), True, MARGIN),
    Claim("beyond", "Wrongly assuming binary skills costs more, with both reports yes or no.",
          _ASYMMETRY, partial(_rescored, "both yes or no"), True, MARGIN),
    Claim("beyond", "With the matched rule, MIRT classifies continuous skills clearly better.",
          _MATCHED, partial(_matched, "continuous"), True, RATE_MARGIN),
    Claim("beyond", "With the matched rule, MIRT classifies binary skills clearly better.",
          _MATCHED, partial(_matched, "binary"), True, RATE_MARGIN),
]
# fmt: on
