"""How well a fit recovers a known truth, as the two papers score it and like for like.

The papers let each family report in its own way, 0 or 1 against a continuous score, which mixes
the model with its report. The like-for-like scorings make both families report the same thing.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.evaluate.recovery import sccr
from cdmirt.models.design import responses_by_skill
from cdmirt.models.result import Fit


def growth_recovery(fit: Fit, skills: NDArray[Any], masters: Floats | None = None) -> pd.DataFrame:
    """By skill, against the true `skills` (persons, times, skills), first time to last.

    Three correlations of estimated with true growth:

    - `paper`: the FOHM's 0 or 1, or the change in EAP theta, with losses set to 0 on both sides;
    - `graded`: the expected change under either family, not floored;
    - `yes_no`: whether the person became a master. A continuous model's scores are cut so as to
      give the share of `masters` of each skill, over both times.

    `ceiling` is what `yes_no` would be with the true skills in place of the scores. `brier` is the
    mean squared error of `p_growth` as a forecast that the skill rose, which is a proper score.

    Then the mean estimate, as it is and floored, and the share who grew (positive less negative
    estimates), each beside its true value. All are over the persons whose growth was measured.
    """
    table = fit.growth()[["growth", "p_growth"]]
    estimate, p_growth = table.to_numpy(float).T.reshape(2, len(skills), -1)
    unknown, ends = np.isnan(estimate), _scores(fit)[:, [0, -1]]
    true = np.where(unknown, np.nan, skills[:, -1].astype(float) - skills[:, 0])
    if fit.model.family == "binary":
        graded, gained = ends[:, 1] - ends[:, 0], estimate.clip(0)
    else:
        graded, gained = estimate, _crossed(ends, masters)
    columns = {
        "paper": _correlations(estimate.clip(0), true.clip(0)),
        "graded": _correlations(graded, true),
        "yes_no": _correlations(gained, true),
        "ceiling": _correlations(_crossed(skills[:, [0, -1]], masters), true),
        "brier": _means((p_growth - (true > 0)) ** 2),
        "mean_growth": _means(estimate),
        "mean_floored": _means(estimate.clip(0)),
        "true_mean": _means(true),
        "share_grew": _means(np.sign(estimate)),
        "true_share": _means(np.sign(true)),
    }
    return pd.DataFrame({"skill": fit.data.skills, **columns})


def _crossed(ends: NDArray[Any], masters: Floats | None) -> Floats:
    """From (persons, 2, skills), whether each rose past the cut that gives so many masters."""
    if np.isin(ends, (0, 1)).all():
        master = ends
    elif masters is None:
        return np.full(ends[:, 0].shape, np.nan)
    else:
        master = _top(ends, masters)
    return (master[:, 1] > master[:, 0]).astype(float)


def score_recovery(fit: Fit, skills: NDArray[Any], masters: Floats | None = None) -> pd.DataFrame:
    """By skill, against the true `skills` (persons, skills) at one time.

    - `paper`: the correlation with the truth of a CDM's maximum-likelihood 0 or 1, or of EAP theta;
    - `graded`: the same with the CDM's probability of mastery;
    - `sccr`: the share classified correctly, where a true or estimated theta is cut at 0;
    - `sccr_matched`: the same when the truth and both families' scores are cut so as to give the
      share of `masters` of each skill. A binary truth has its own share.
    """
    score = _scores(fit)[:, 0]
    binary = fit.model.family == "binary"
    mastery = fit.classify("MLE" if binary else "EAP")["mastery"].to_numpy().reshape(score.shape)
    known = np.where(np.isnan(score), np.nan, skills)
    if np.isin(skills, (0, 1)).all():
        masters, matched = _means(known), known
    else:
        masters = np.full(score.shape[1], 0.5) if masters is None else masters
        matched = _top(known, masters)
    columns = {
        "paper": _correlations(mastery if binary else score, skills),
        "graded": _correlations(score, skills),
        "sccr": sccr(mastery, skills > 0),
        "sccr_matched": sccr(_top(score, masters), matched),
    }
    return pd.DataFrame({"skill": fit.data.skills, **columns})


def share_of_masters(fit: Fit) -> Floats:
    """Of each skill under a binary model, over its first and last time."""
    return _means(np.concatenate(_scores(fit)[:, [0, -1]].swapaxes(0, 1)))


def _scores(fit: Fit) -> Floats:
    """(persons, times, skills), and NaN where there was no response."""
    return np.where(responses_by_skill(fit.data), fit.posterior.mean, np.nan)


def _means(values: Floats) -> Floats:
    """Of each column's known values, and NaN without a warning if it has none."""
    return pd.DataFrame(values).mean().to_numpy()


def _top(scores: Floats, shares: Floats) -> Floats:
    """1 for the highest share of each skill's known scores, and 0 for the rest of them."""
    cuts = [
        np.nan if np.isnan(own + share).all() else np.nanquantile(own, 1 - share)
        for own, share in zip(scores.T, shares, strict=True)
    ]
    return np.where(np.isnan(scores), np.nan, scores > cuts)


def _correlations(estimates: NDArray[Any], truths: NDArray[Any]) -> list[float]:
    """Column by column. A constant estimate recovers nothing; a constant truth cannot be scored."""
    correlations = []
    for estimate, truth in zip(estimates.T, truths.T, strict=True):
        known = ~np.isnan(estimate + truth)
        estimate, truth = estimate[known], truth[known]
        if not known.any() or truth.min() == truth.max():
            correlations.append(np.nan)
        else:
            varies = estimate.min() < estimate.max()
            correlations.append(float(np.corrcoef(estimate, truth)[0, 1]) if varies else 0.0)
    return correlations
