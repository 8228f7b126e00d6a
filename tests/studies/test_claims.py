"""Every claim's rule passes on results that bear it out, and fails on results that do not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.studies.claims import CLAIMS, ILLUSTRATIONS, Claim, Evidence
from cdmirt.studies.growth_tables import described
from cdmirt.studies.ledger import Results


def grid(mean, **levels):
    rows = [dict(zip(levels, row, strict=True)) for row in product(*levels.values())]
    return pd.DataFrame([row | {"mean": mean(**row)} for row in rows])


def figure(row, true):
    """A value for a published key, in a world where the claims are all true or all false."""
    fohm, joint = row["model"] == "fohm", row["model"] == "joint"
    if "correlation" in row["exhibit"] and true:
        lost = {"binary": -0.02, "continuous": 0.3 + 0.1 * (row["design"] == "Q3")}[row["truth"]]
        return 0.6 - fohm * lost
    if "correlation" in row["exhibit"]:
        return 0.5 + 0.2 * joint + fohm * {"binary": 0.3, "continuous": 0.1}[row["truth"]]
    if "mean growth" in row["exhibit"]:
        return 0.3 + 0.2 * joint * (not true)
    if "share who grew" in row["exhibit"]:
        return (0.15 if fohm else 0.42) if true else 0.5
    if "table 8" in row["exhibit"]:
        return 50 if fohm or not true else 300
    return 0.04 if true else 0.09


def world(folder, true):
    sign, truths = 1 if true else -1, ["binary", "continuous"]
    lead = {"R-RUM": 0, "G-DINA": 0.01 if true else 0.04, "M3PL": sign * 0.2}
    reading = {"correlation": [0.1, 0.9], "model": list(lead)}
    rates = grid(
        lambda correlation, model, **_: lead[model] * (1 + correlation),
        **reading, cut=[0.5], skill=[1],
    )  # fmt: skip
    fit = {"model": list(lead), "deviance": [2, 1, 0], "AIC": [2, 1, 0], "BIC": [1, 2, 0]}
    fit = (sign * pd.DataFrame(fit).set_index("model")).reset_index()
    tables = {
        ("illustration_1", "shorter_tests"): grid(
            lambda analysis, **_: sign * (analysis == "Joint Rasch"),
            truth=truths, items=[5], analysis=["Joint Rasch", "Separate Rasch"],
        ),
        ("illustration_1", "five_times"): grid(
            lambda truth, analysis: -sign * (truth == "continuous" and analysis == "FOHM"),
            truth=truths, analysis=["FOHM", "Linear Rasch"],
        ),
        ("reading_fair_contest", "advantage"): grid(
            lambda **_: 0.1 if true else 0.004,
            truth=truths, measure=["SCCR"], correlation=[0.5], rule=["matched"],
            analysis=["G-DINA"],
        ),
        ("reading_simulation", "distribution_distance"): rates.assign(mean=-rates["mean"]),
    }  # fmt: skip
    for name in "table_1a", "pccr", "score_recovery":
        tables["reading_simulation", name] = rates
    for name in "pisa", "ecpe":
        tables[f"reading_comparison-{name}", "table_3"] = fit
    for run in ILLUSTRATIONS:
        tables[run, "three_scorings"] = grid(
            lambda truth, **_: 0.2 + 0.1 * true * (truth == "continuous"),
            truth=truths, design=[run], scoring=["both graded", "both yes or no"],
        )  # fmt: skip
    for (run, name), table in tables.items():
        (folder / run / "tables").mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / run / "tables" / f"{name}.csv", index=False)
    ledger = described(cm.datasets.published_figures()).rename(columns={"value": "published"})
    ours = [figure(row, true) for row in ledger.to_dict("records")]
    return Evidence(ledger.assign(ours=ours), Results(folder))


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    return {true: world(tmp_path_factory.mktemp("results"), true) for true in (True, False)}


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.statement)
def test_a_claim_can_hold_and_can_fail(claim, worlds):
    assert claim.judge(worlds[True])["verdict"] == "holds"
    refuted = claim.judge(worlds[False])
    assert refuted["verdict"] in ("holds in part", "does not hold")
    assert refuted["fails in"]


def claim_that(words):
    (claim,) = (claim for claim in CLAIMS if words in claim.statement)
    return claim


def test_the_published_figures_are_judged_by_the_same_rule(worlds):
    # By hand from Table 5: under continuous truth, the mean joint correlation is 0.0675 higher.
    assert claim_that("equally well").judge(worlds[True])["on the published figures"] == "7 of 8"
    assert (
        claim_that("opposite mistake").judge(worlds[False])["on the published figures"] == "4 of 4"
    )


def test_a_claim_without_its_data_is_not_run(worlds):
    ledger = worlds[True].ledger
    ledger = ledger.assign(ours=np.where(ledger["exhibit"].str.match("table 8"), np.nan, 0))
    evidence = Evidence(ledger, worlds[True].results)
    assert claim_that("real data").judge(evidence)["verdict"] == "not run"


@pytest.mark.parametrize(
    ("passing", "verdict"), [(4, "holds"), (2, "holds in part"), (1, "does not hold")]
)
def test_a_verdict_counts_the_settings_that_pass(passing, verdict, worlds):
    values = pd.Series([1] * passing + [-1] * (4 - passing))
    claim = Claim("paper", "It rises.", "the rise", lambda _: values, True, 0)
    assert claim.judge(worlds[True])["verdict"] == verdict
