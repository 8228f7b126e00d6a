"""What the report's conclusion adds to the verdict: advice and cautions, in plain sentences."""

import numpy as np
import pandas as pd

from cdmirt.data.errors import listing

LEVEL = 0.05
CLOSE_FIT = 0.05  # RMSEA
RELIABLE = 0.7


def advice(family: str | None, safer: str | None, checked: bool, dependent: bool = False) -> str:
    """What to use, from the family that fits better and the one that loses less when wrong."""
    if dependent and family is None:  # the robustness check simulates independent items
        return (
            "Neither model allows for the dependent items, so both overstate how precise their "
            "scores are. Choose by purpose, and trust only findings on which both agree."
        )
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
