"""The report's conclusion: a fixed rule from its tables to plain sentences."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cdmirt.data.errors import listing

LEVEL = 0.05
CLOSE_FIT = 0.05  # RMSEA
RELIABLE = 0.7


class Verdict(NamedTuple):
    family: str | None  # None where the data do not decide
    evidence: str


def verdict(comparison: pd.DataFrame) -> Verdict:
    """A family wins only if Vuong's test, cross-validation and BIC all favour it.

    Each criterion sets the best model of one family against the best of the other.
    """
    fitted = comparison.dropna(subset="aic")
    if fitted["family"].nunique() < 2:
        return Verdict(None, "Only one family could be fitted, so there is nothing to compare.")

    def best(column: str, sign: int = 1) -> tuple[pd.Series, pd.Series]:
        """Each family's best model, the better of the two first."""
        ranked = fitted.sort_values(column, key=lambda values: sign * values)
        leaders = ranked.drop_duplicates("family")
        return leaders.iloc[0], leaders.iloc[1]

    first, second = best("aic")
    winner = (first if first["vuong_z"] > 0 else second)["family"]
    votes = [winner if first["vuong_p"] < LEVEL else None]
    test = f"z = {first['vuong_z']:.1f}" if np.isfinite(first["vuong_z"]) else "no difference"
    sentences = [f"Vuong's test of {first.name} against {second.name} gives {test}{_vote(votes)}"]
    unconverged = [] if second["converged"] else [second.name]

    first, second = best("cv_llf", -1)
    gap = first["cv_llf"] - second["cv_llf"]
    votes.append(first["family"] if gap > 2 * second["cv_se"] else None)
    sentences.append(
        f"On persons held out, {first.name} beats {second.name} by {gap:,.1f} log-likelihood "
        f"points (standard error {second['cv_se']:,.1f}){_vote(votes)}"
        if np.isfinite(gap)
        else "The two families could not both be cross-validated."
    )

    first, second = best("bic")
    gap = second["bic"] - first["bic"]
    votes.append(first["family"] if gap > 2 else None)
    sentences.append(
        f"The BIC of {first.name} is {gap:,.1f} below that of {second.name}{_vote(votes)}"
    )
    if unconverged:
        sentences.append(f"{unconverged[0]} had not converged, so it may fit better than it shows.")
    agreed = len(set(votes)) == 1 and not unconverged
    return Verdict(votes[0] if agreed else None, " ".join(sentences))


def _vote(votes: list[str | None]) -> str:
    return f", which favours {votes[-1]} skills." if votes[-1] else ", which is too close to call."


def advice(family: str | None, safer: str | None, checked: bool) -> str:
    """What to use, from the family that fits better and the one that loses less when wrong."""
    if not checked:
        return "The robustness check could not be run, so the cost of a wrong guess is unknown."
    cost = (
        f"the {safer} model loses less when it is the wrong one"
        if safer
        else "neither model clearly loses less when it is the wrong one"
    )
    cost = f"In simulations of this design, with both models giving graded scores, {cost}."
    if family is None:
        action = f"Prefer the {safer} model for that reason" if safer else "Choose by purpose"
        return f"{cost} {action}, and trust only findings on which both agree."
    if safer in (None, family):
        return f"{cost} Use the {family} model."
    return f"{cost} Fit and safety disagree: lead with the {family} model, and report both."


def cautions(comparison: pd.DataFrame, reliability: pd.DataFrame) -> list[str]:
    """What limits any use of the scores. `reliability` is tidy: model, skill, reliability."""
    fitted = comparison.dropna(subset="aic")
    if fitted.empty:
        return []
    best = fitted.loc[fitted["aic"].idxmin()]
    if np.isnan(best["rmsea"]):
        notes = [f"The absolute fit of {best.name}, the best model by AIC, could not be tested."]
    else:
        test = "rejects" if best["pvalue"] < LEVEL else "does not reject"
        size = "small" if best["rmsea"] <= CLOSE_FIT else "large: check the Q-matrix and the items"
        notes = [
            f"The M2 test {test} an exact fit of {best.name}, the best model by AIC. The misfit "
            f"(RMSEA {best['rmsea']:.3f}) is {size}."
        ]
    single, several = (fitted.loc[(fitted["skills"] == 1) == one, "bic"] for one in (True, False))
    if single.min() <= several.min():
        notes.append(
            f"By BIC, one overall skill ({single.idxmin()}) describes these data better than any "
            "model with separate skills. Read differences between a person's skills with care."
        )
    by_skill = reliability.groupby(["model", "skill"], sort=False)["reliability"].mean().round(2)
    for model, values in by_skill[by_skill < RELIABLE].groupby("model", sort=False):
        notes.append(
            f"Under {model}, reliability is below {RELIABLE} for "
            f"{listing(values.index.get_level_values('skill'))}: too low for decisions about "
            "individuals."
        )
    return notes
