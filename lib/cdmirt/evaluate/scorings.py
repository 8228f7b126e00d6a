"""How well a fit recovers a known truth, as the two papers score it and like for like.

The papers let each family report in its own way, 0 or 1 against a continuous score, which mixes
the model with its report. The like-for-like scorings make both families report the same thing.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.evaluate.recovery import sccr
from cdmirt.models.model import Floats
from cdmirt.models.result import Fit


def growth_recovery(fit: Fit, skills: NDArray[Any], masters: Floats | None = None) -> pd.DataFrame:
    """By skill, against the true `skills` (persons, times, skills), first time to last.

    Three correlations of estimated with true growth:

    - `paper`: the FOHM's 0 or 1, or the change in EAP theta, with losses set to 0 on both sides;
    - `graded`: the expected change under either family, not floored;
    - `yes_no`: whether the person became a master. A continuous model's scores are cut so as to
      give the share of `masters` of each skill, over both times.

    Then the mean estimate, as it is and floored, and the share who grew (positive less negative
    estimates), each beside its true value.
    """
    true = skills[:, -1].astype(float) - skills[:, 0]
    estimate = fit.growth()["growth"].to_numpy(float).reshape(true.shape)
    if fit.model.family == "binary":
        graded, gained = fit.posterior.mean[:, -1] - fit.posterior.mean[:, 0], estimate.clip(0)
    elif masters is None:
        graded, gained = estimate, np.full(true.shape, np.nan)
    else:
        master = _top(fit.posterior.mean[:, [0, -1]], masters)
        graded, gained = estimate, np.where(np.isnan(estimate), np.nan, master[:, 1] > master[:, 0])
    columns = {
        "paper": _correlations(estimate.clip(0), true.clip(0)),
        "graded": _correlations(graded, true),
        "yes_no": _correlations(gained, true),
        "mean_growth": np.nanmean(estimate, axis=0),
        "mean_floored": np.nanmean(estimate.clip(0), axis=0),
        "true_mean": true.mean(axis=0),
        "share_grew": np.nanmean(np.sign(estimate), axis=0),
        "true_share": np.sign(true).mean(axis=0),
    }
    return pd.DataFrame({"skill": fit.data.skills, **columns})


def score_recovery(fit: Fit, skills: NDArray[Any], masters: Floats | None = None) -> pd.DataFrame:
    """By skill, against the true `skills` (persons, skills) at one time.

    - `paper`: the correlation with the truth of a CDM's maximum-likelihood 0 or 1, or of EAP theta;
    - `graded`: the same with the CDM's probability of mastery;
    - `sccr`: the share classified correctly, where a true or estimated theta is cut at 0;
    - `sccr_matched`: the same when the truth and both families' scores are cut so as to give the
      share of `masters` of each skill. A binary truth has its own share.
    """
    score = fit.posterior.mean[:, 0]
    binary = fit.model.family == "binary"
    mastery = fit.classify("MLE" if binary else "EAP")["mastery"].to_numpy().reshape(score.shape)
    if np.isin(skills, (0, 1)).all():
        masters, matched = skills.mean(axis=0), skills > 0
    else:
        masters = np.full(score.shape[1], 0.5) if masters is None else masters
        matched = _top(skills, masters)
    columns = {
        "paper": _correlations(mastery if binary else score, skills),
        "graded": _correlations(score, skills),
        "sccr": sccr(mastery, skills > 0),
        "sccr_matched": sccr(_top(score, masters), matched),
    }
    return pd.DataFrame({"skill": fit.data.skills, **columns})


def share_of_masters(fit: Fit) -> Floats:
    """Of each skill under a binary model, over its first and last time."""
    return fit.posterior.mean[:, [0, -1]].mean(axis=(0, 1))


def _top(scores: Floats, shares: Floats) -> NDArray[np.bool_]:
    """The highest share of each skill's scores."""
    return scores > [np.nanquantile(scores[..., k], 1 - share) for k, share in enumerate(shares)]


def _correlations(estimates: NDArray[Any], truths: NDArray[Any]) -> list[float]:
    """Column by column. A constant estimate recovers nothing; a constant truth cannot be scored."""
    correlations = []
    for estimate, truth in zip(estimates.T, truths.T, strict=True):
        known = ~np.isnan(estimate)
        estimate, truth = estimate[known], truth[known]
        if not known.any() or truth.min() == truth.max():
            correlations.append(np.nan)
        else:
            varies = estimate.min() < estimate.max()
            correlations.append(float(np.corrcoef(estimate, truth)[0, 1]) if varies else 0.0)
    return correlations
