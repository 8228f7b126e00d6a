"""The likelihood-ratio test of nested models, with a simulated reference."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cdmirt.data.errors import InputError
from cdmirt.data.limits import check_count
from cdmirt.data.responses import Responses
from cdmirt.evaluate.comparison import Candidate, attempt
from cdmirt.evaluate.nesting import obstacle
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.result import Fit
from cdmirt.progress import tracked

_ENOUGH = 10  # simulated statistics that reach the observed one; Besag and Clifford advise 10 or 20
_TIE = 0.01  # statistics this close differ by the error of convergence


class LikelihoodRatio(NamedTuple):
    """A small p-value speaks against the smaller model."""

    statistic: float
    df: int
    pvalue: float
    replications: int


def likelihood_ratio(
    smaller: Fit[Any], larger: Fit[Any], *, replications: int = 199, seed: int = 0
) -> LikelihoodRatio:
    """Test a model against one that contains it, even if it lies on that one's boundary.

    ``statistic = 2 * (larger.llf - smaller.llf)``

    The reference is not chi-square. It comes from fitting both models, with their settings and
    priors, to samples from the smaller fit that have the data's groups and missing responses.
    Sampling stops once ten statistics reach the observed one, so only a small p-value takes long.

    The samples are simple random ones. So under weights, the statistic is divided by the design
    effect of the persons' differences in log-likelihood.

    Parameters
    ----------
    smaller, larger : Fit
        Of nested models, to the same responses. Their Q-matrices and groups may differ. A Gibbs
        fit is replaced by one by EM.
    replications : int
        The most samples to draw. The least p-value is ``1 / (replications + 1)``.
    seed : int

    Returns
    -------
    LikelihoodRatio
        The `statistic`, which priors can make negative; `df`, the number of extra parameters; the
        `pvalue`; and the `replications` that it took.

    References
    ----------
    Besag, J. & Clifford, P. (1991). Sequential Monte Carlo p-values. *Biometrika, 78*, 301-304.

    Examples
    --------
    >>> truth = cm.LLM().with_parameters([[1, 0], [0, 1], [1, 1]] * 4, guess=0.2, slip=0.1)
    >>> data = truth.simulate(500).data
    >>> fits = cm.DINA().fit(data), cm.GDINA().fit(data)
    >>> cm.evaluate.likelihood_ratio(*fits, replications=19).pvalue
    0.05
    """
    if not isinstance(smaller, Fit) or not isinstance(larger, Fit):
        raise InputError("A likelihood-ratio test takes two fits, such as cm.DINA().fit(data).")
    check_count("replications", replications, 1)
    check_count("seed", seed, 0)
    for name in ("y", "weights", "replicates"):
        if not np.array_equal(getattr(smaller.data, name), getattr(larger.data, name)):
            raise InputError("The two fits must be to the same responses, with the same weights.")
    smaller, larger = (_maximum(fit, fit.data, seed) for fit in (smaller, larger))
    if reason := obstacle(smaller, larger):
        raise InputError(
            f"The first fit ({smaller.model.description}) is not nested in the second "
            f"({larger.model.description}): {reason}. Give the smaller model first, or use "
            "`cm.evaluate.vuong` for models that are not nested."
        )
    statistic, df = float(2 * (larger.llf - smaller.llf)), larger.n_params - smaller.n_params
    survey, gaps = survey_of(smaller.data), larger.logliks - smaller.logliks
    statistic /= survey.design_effect(gaps) or 1.0
    narrow, wide = (replace(f.data, weights=None, replicates=None) for f in (smaller, larger))
    rng, reached = np.random.default_rng(seed), 0
    for drawn in tracked(range(1, replications + 1), "Simulating the reference"):
        sample = smaller.model.simulate(narrow, rng).data
        # The larger model gets its whole search, as it did on the data: less would favour it there.
        rival = _maximum(larger.model, replace(wide, y=sample.y), seed)
        simulated = 2 * (rival.llf - smaller.refit(sample).llf)
        if np.isfinite(survey.df):  # the design effect is itself an estimate
            simulated *= survey.df / rng.chisquare(survey.df)
        reached += simulated >= statistic - _TIE
        if reached == _ENOUGH:
            return LikelihoodRatio(statistic, df, _ENOUGH / drawn, drawn)
    return LikelihoodRatio(statistic, df, int(reached + 1) / (replications + 1), replications)


def _maximum(candidate: Candidate, data: Responses, seed: int) -> Fit[Any]:
    tried = attempt(candidate, data, seed)
    if tried.fit is None:
        raise InputError(" ".join(tried.notes))
    return tried.fit
