"""The result of a fit, and what every result can report."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses, check_responses, constant_items
from cdmirt.inference.information import Covariance, Errors
from cdmirt.inference.m2 import M2
from cdmirt.inference.survey import Products, Survey
from cdmirt.kernels.threads import serial_blas
from cdmirt.models import diagnostics
from cdmirt.models.contrasts import Contrasts, reference_group
from cdmirt.models.diagnostics import Likelihood
from cdmirt.models.model import Model, Seed
from cdmirt.models.person_fit import person_fit
from cdmirt.models.person_tables import PersonTables
from cdmirt.models.records import Stored, write
from cdmirt.models.summary import Summary

M = TypeVar("M", bound=Model, covariant=True)

MAX_PARAMETERS = 4000  # for standard errors and fit statistics


class ConvergenceWarning(UserWarning):
    """An estimator stopped before it converged."""


def quietly() -> AbstractContextManager[None]:
    """A block without `ConvergenceWarning`. Threads share that state, so enter it before them."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(
    Stored,
    PersonTables,
    Generic[M],
    keys={
        "model": "model",
        "data": "data",
        "log_likelihood": "llf",
        "converged": "converged",
        "iterations": "iterations",
    },
    shapes={
        "model.blueprint.q": ("data.items", "data.skills"),
        "model.blueprint.time_values": ("data.times",),
    },
):
    """A fitted model. All else is computed from these fields when it is first asked for."""

    model: M
    data: Responses
    llf: float  # marginal log-likelihood at the estimates, with no prior term
    converged: bool
    iterations: int

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of parameters, which AIC and BIC use."""

    @property
    @abstractmethod
    def n_identified(self) -> int:
        """The number of parameters that the design can determine."""

    @property
    @abstractmethod
    def items(self) -> pd.DataFrame:
        """The item parameters, by item."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """The fit as a function of its free parameters."""

    @abstractmethod
    def _cautions(self) -> list[str]:
        """Sentences on boundary estimates, identification and the like."""

    @abstractmethod
    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        """The latent structure's estimates, by heading."""

    @property
    def maximised(self) -> bool:
        """Whether `llf` is a maximum over persons, which AIC, BIC and Vuong's test assume."""
        return True

    @property
    def nobs(self) -> int:
        """The number of persons with a response."""
        return self.data.n_answering

    @cached_property
    @serial_blas()
    def design_effect(self) -> float:
        """The factor by which weights and clusters raise the estimates' variances, on average.

        It is 1 in a simple random sample. A fit that has no standard errors gets Kish's figure,
        from the weights alone.
        """
        if self._survey.simple or not self.maximised or self.n_identified > MAX_PARAMETERS:
            return self._survey.kish
        return self._score_products.design_effect

    @property
    def aic(self) -> float:
        """Each parameter costs twice the `design_effect` (Lumley & Scott, 2015)."""
        return 2 * self.design_effect * self.n_params - 2 * self.llf

    @property
    def bic(self) -> float:
        """That of `nobs / design_effect` independent persons, on the scale of `llf`."""
        effect = self.design_effect
        return float(np.log(self.nobs / effect)) * effect * self.n_params - 2 * self.llf

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What to know before trusting the estimates."""
        unconverged = [] if self.converged else [self._unconverged()]
        return (
            *unconverged,
            *self._design.notes(),
            *self._cautions(),
            *constant_items(self.data),
            *diagnostics.on_unsupported_skills(self.data),
        )

    def refit(self, data: Responses) -> Fit[Any]:
        """Fit the same model to other responses to the same test, starting from these estimates.

        One search from a good start is far quicker than `fit`, and finds the nearest maximum. It
        suits simulated data and parts of the sample. A Gibbs fit is followed by EM.

        Parameters
        ----------
        data : Responses

        Returns
        -------
        Fit
            It does not warn: see its `converged`.

        Examples
        --------
        >>> fit = cm.DINA().fit(cm.datasets.ecpe())
        >>> fit.refit(fit.model.simulate(500).data).nobs
        500
        """
        return self._resumed(check_responses(data).aligned_to(self.model.blueprint))

    def plug_in(self) -> Self:
        """This fit with its estimates taken as known, and nothing else that it has computed.

        Returns
        -------
        Fit
            Its model is `model.plug_in()`.
        """
        return replace(self, model=self.model.plug_in())

    def _resumed(self, data: Responses) -> Fit[Any]:
        """A model that cannot start from its estimates starts afresh."""
        with quietly():
            return self.model.fit(data)

    @cached_property
    def logliks(self) -> Floats:
        """(persons,) the terms of `llf`, without the cost of scoring."""
        return self.model.loglik(self.data)

    def standard_errors(self, level: float = 0.95) -> pd.DataFrame:
        """The estimates with their standard errors and Wald intervals.

        Under weights the errors are the sandwich's, and follow any replicate weights.

        Parameters
        ----------
        level : float
            Of the intervals.

        Returns
        -------
        DataFrame
            By term and parameter: estimate, se, low, high, boundary. There is no standard error on
            a boundary, or where the likelihood is flat.
        """
        return diagnostics.with_intervals(self._standard_errors, level, self._survey.df)

    @cached_property
    def _standard_errors(self) -> pd.DataFrame:
        return self._estimates()

    def _estimates(self) -> pd.DataFrame:
        reported = self._checked_likelihood.reported
        errors = self._errors(lambda x: reported(x).to_numpy())
        table = reported(self.likelihood.estimates).to_frame("estimate")
        return table.assign(se=errors.se, boundary=errors.boundary)

    def by_group(self) -> pd.DataFrame:
        """Each group's mean theta, or share of masters.

        Returns
        -------
        DataFrame
            Tidy: group, (time,) skill, mean, se. The error includes that of the link. Both are NaN
            where the design does not link the skill, and a mean that sets the scale has no error.
            Several groups add `difference` and `difference_se`, from the group called control, or
            else the first. `cdmirt.evaluate.group_differences` has their tests.
        """
        blueprint = self.model.blueprint
        mean, se = np.where(self._design.linked, self._means, np.nan)
        columns = {"mean": mean, "se": se}
        if len(blueprint.groups) > 1:
            contrasts = self._contrasts(reference_group(blueprint.groups))
            columns["difference"], columns["difference_se"] = contrasts.levels()
        levels = {"group": blueprint.groups, "time": blueprint.times, "skill": blueprint.skills}
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        table = pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()
        return table if self.model.longitudinal else table.drop(columns="time")

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        return self._of_means(np.asarray)

    def _of_means(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """A function of the means (groups, times, skills), and its errors."""
        return self._with_errors(lambda x: function(self.likelihood.means(x)))

    def _contrasts(self, reference: int) -> Contrasts:
        return Contrasts(self._of_means, self._design, reference, self.model.family == "binary")

    def _with_errors(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """An array that depends on the free parameters, and its errors by the delta method."""
        estimate = function(self._checked_likelihood.estimates)
        return estimate, self._errors(lambda x: function(x).ravel()).se.reshape(estimate.shape)

    @serial_blas()
    def _errors(self, function: Callable[[Floats], Floats]) -> Errors:
        return self._covariance.errors(function, self.likelihood.estimates)

    @cached_property
    @serial_blas()
    def _covariance(self) -> Covariance:
        """Of the free parameters of `likelihood`, under the data's weights and replicates."""
        products = None if self._survey.simple else self._score_products
        return Covariance(self.information, self.likelihood.on_boundary, products)

    @cached_property
    def _survey(self) -> Survey:
        return diagnostics.survey_of(self.data)

    @cached_property
    def _score_products(self) -> Products:
        return self._survey.products(self._checked_likelihood.person_scores())

    @cached_property
    def information(self) -> Floats:
        """The observed information, over the free parameters of `likelihood`."""
        return self._checked_likelihood.information()

    @property
    def _checked_likelihood(self) -> Likelihood:
        if self.n_identified > MAX_PARAMETERS:
            raise InputError(
                f"Standard errors and fit statistics take at most {MAX_PARAMETERS:,} parameters; "
                f"this {self.model.name} has {self.n_identified:,}."
            )
        return self.likelihood

    def m2(self) -> M2:
        """The M2 test of absolute fit, with RMSEA, its 90% interval and SRMSR."""
        # In Python 3.11, fits in different threads would take turns at a cached property.
        if "_m2" not in (kept := vars(self)):
            likelihood = self._checked_likelihood
            kept["_m2"] = diagnostics.m2(self.data.steps, likelihood, self.n_identified)
        return kept["_m2"]

    def item_fit(self, adjust: str = "holm") -> pd.DataFrame:
        """Observed against expected right answers, in groups of scores on the other items.

        By item: n, statistic, df, pvalue, rmsd and p_adjusted, by a method of statsmodels.
        """
        return diagnostics.item_fit(self.data.steps, self._checked_likelihood, adjust)

    def pair_fit(self, adjust: str = "holm") -> pd.DataFrame:
        """Each pair's observed and expected correlation, with a test of its log odds ratio.

        Tidy: (time_1,) item_1, (time_2,) item_2, n, observed, expected, z, pvalue, p_adjusted.
        """
        return diagnostics.pair_fit(self.data.steps, self.likelihood, adjust)

    def person_fit(self, data: Responses | None = None, seed: Seed = 0) -> pd.DataFrame:
        """How surprising each person's answers are, given their skills.

        Parameters
        ----------
        data : Responses, optional
            New persons.
        seed : int
            Of the simulated persons, among whom each real one is ranked.

        Returns
        -------
        DataFrame
            By person: `responses`; `lz`, which is negative for surprising answers; and its
            `pvalue`, not adjusted for the number of persons. Both are NaN with no response.

        Examples
        --------
        >>> cm.DINA().fit(cm.datasets.ecpe()).person_fit().shape
        (2922, 3)
        """
        return person_fit(self.model, self.likelihood, self._scored(data), seed)

    def reliability(self) -> pd.DataFrame:
        """The share of each skill's variance that its scores recover. Tidy: (time,) skill."""
        return diagnostics.reliability(self.data, self.posterior)

    def summary(self) -> Summary:
        """The fit at a glance, for a terminal or Jupyter. Its `to_latex()` is for a paper."""
        blueprint = self.model.blueprint
        figures = {
            "Persons": f"{self.nobs:,}",
            "Items": f"{len(blueprint.items):,}",
            "Skills": f"{len(blueprint.skills)}",
        }
        if self.model.longitudinal:
            figures["Times"] = f"{len(blueprint.times)}"
        figures |= self.model.choices
        figures["Parameters"] = f"{self.n_params:,}"
        if self.n_identified != self.n_params:
            figures["Identified"] = f"{self.n_identified:,}"
        figures["Log-likelihood"] = f"{self.llf:,.2f}"
        if self.maximised:
            if self.data.weighted:
                figures["Design effect"] = f"{self.design_effect:.2f}"
            figures |= {"AIC": f"{self.aic:,.2f}", "BIC": f"{self.bic:,.2f}"}
        figures["Iterations"] = f"{self.iterations:,}"
        figures["Converged"] = "yes" if self.converged else "no"
        title = f"{self.model.name}: {self.model.family} skills"
        return Summary(title, figures, self.notes, {"Items": self.items, **self._latent_tables()})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to a file that `cdmirt.load` reads."""
        write(self, path)

    def warn_if_unconverged(self) -> Self:
        """The last step of every `fit`."""
        if not self.converged:
            warnings.warn(self._unconverged(), ConvergenceWarning, stacklevel=3)
        return self

    def _unconverged(self) -> str:
        return f"{self.model.name} had not converged after {self.iterations:,} iterations."

    def _index(self, **levels: Iterable[Any]) -> pd.Index:
        """Every combination of these labels, within each group if there are several."""
        groups = self.model.blueprint.groups
        levels = ({"group": groups} if len(groups) > 1 else {}) | levels
        index = pd.MultiIndex.from_product([list(own) for own in levels.values()], names=[*levels])
        return index if len(levels) > 1 else index.get_level_values(0)

    def __repr__(self) -> str:
        verdict = "converged" if self.converged else "not converged"
        return f"<{self.model.name} fit: log-likelihood {self.llf:,.2f}, {verdict}>"
