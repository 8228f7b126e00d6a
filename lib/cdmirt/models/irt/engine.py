"""What Rasch, M2PL, M3PL and their growth models share: fitting, scoring and simulation."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_support
from cdmirt.data.responses import Blueprint, Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.by_hand import in_order, shaped
from cdmirt.models.irt import quadrature, rules
from cdmirt.models.irt.identification import check_growth_design
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.parameters import LogisticParameters, Structure, mapping, success
from cdmirt.models.irt.result import LogisticFit
from cdmirt.models.irt.search import maximise
from cdmirt.models.model import Floats, Model, Posterior, Seed

if TYPE_CHECKING:
    from cdmirt.models.irt.items import LogisticItems

MAX_DIMENSIONS = 48
MAX_PARAMETERS = 8000


@dataclass(frozen=True)
class LogisticNormal(Model[LogisticParameters]):
    """Logistic items joined to a normal latent vector."""

    family = "continuous"
    structure: ClassVar[Structure] = "joint"

    parameters: LogisticParameters | None = field(default=None, kw_only=True, repr=False)

    @property
    @abstractmethod
    def item_model(self) -> LogisticItems:
        """Which item parameters are free, and their priors."""

    @serial_blas()
    def fit(self, data: Responses, seed: Seed = 0) -> LogisticFit:
        """Maximise the marginal likelihood times the prior. `seed` draws any further starts."""
        self._check_times(data)
        self._check_size(data.blueprint)
        if self.longitudinal:
            check_growth_design(data, self.structure, self.item_model.free_slopes)
        likelihood = LogisticLikelihood(self.item_model, self.structure, data)
        if likelihood.size > MAX_PARAMETERS:
            raise InputError(
                f"{self.name} would have {likelihood.size:,} parameters here; the limit is "
                f"{MAX_PARAMETERS:,}. Calibrate the items in parts."
            )
        check_support(likelihood.size, data, self.name)
        top, converged, iterations = maximise(likelihood, seed)
        model = replace(self, parameters=likelihood.parameters(top.x))
        fit = LogisticFit(model, data, top.loglik, converged, iterations)
        return fit.warn_if_unconverged()

    def _check_size(self, blueprint: Blueprint) -> None:
        skills = len(blueprint.skills)
        dimensions = skills * (len(blueprint.times) if self.structure == "joint" else 2)
        if dimensions > MAX_DIMENSIONS:
            raise InputError(
                f"{self.name} would have {dimensions} latent dimensions here; the limit is "
                f"{MAX_DIMENSIONS}. Use fewer skills, fewer times (`at_times`) or LinearGrowth."
            )
        q = blueprint.q_matrix
        if empty := [*q.index[~q.any(axis=1)], *q.columns[~q.any()]]:
            raise InputError(f"The Q-matrix has only zeros for {listing(empty)}.")

    @serial_blas()
    def moments(self, data: Responses, views: Floats) -> tuple[Floats, Floats]:
        """Each person's log-likelihood, and the posterior cumulants of `views @ latent vector`.

        `views` is (..., dimensions); the mean, variance and third cumulant are (3, persons, ...).
        """
        values, flat = self.values, views.reshape(-1, views.shape[-1])
        y = data.aligned_to(values.blueprint).y
        patterns = quadrature.Patterns.of(y)
        by_time, factor = values.mapping, values.factor
        model = quadrature.terms(
            values.blueprint.q,
            values.a,
            values.d,
            values.g,
            by_time @ values.mean,
            by_time @ factor,
        )
        final = rules.for_results(len(factor), self.item_model.guessing)
        modes = np.zeros((len(patterns.y), len(factor)))
        whitened = (flat @ factor).astype("f")

        def summarise(rows: slice, loglik: Floats, posterior: quadrature.Singles) -> Floats:
            weights, seen = posterior[:, :1], whitened @ posterior[:, 1:]
            mean = np.vecdot(seen, weights)
            seen -= mean[..., None]
            weighted = weights * seen
            second, third = np.vecdot(weighted, seen), np.vecdot(weighted * seen, seen)
            return np.column_stack([loglik, mean, second, third])

        parts = patterns.integrate(model, final, modes, summarise)
        table = np.concatenate(list(parts))[patterns.of_person]
        cumulants = table[:, 1:].reshape(len(y), 3, *views.shape[:-1]).swapaxes(0, 1)
        cumulants[0] += views @ values.mean
        return table[:, 0], cumulants

    def posterior(self, data: Responses) -> Posterior:
        loglik, (mean, variance, _) = self.moments(data, self.values.mapping)
        return Posterior(loglik, mean, np.sqrt(variance))

    def draw_skills(self, persons: int, rng: np.random.Generator) -> Floats:
        values = self.values
        latent = values.mean + rng.standard_normal((persons, len(values.mean))) @ values.factor.T
        return np.einsum("tkd,pd->ptk", values.mapping, latent)

    def success(self, skills: NDArray[Any]) -> Floats:
        return success(skills, self.values.a, self.values.d, self.values.g)

    def with_parameters(
        self,
        q_matrix: pd.DataFrame | ArrayLike,
        *,
        d: ArrayLike,
        a: ArrayLike = 1.0,
        g: ArrayLike = 0.0,
        mean: ArrayLike = 0.0,
        cov: ArrayLike | None = None,
        times: int | None = None,
    ) -> Self:
        """This model with values given by hand.

        `a` is a number, one per item, or items by skills; it counts only where Q is 1. `mean` and
        `cov` (the identity by default) are laid out like `fit.latent_mean` and `fit.latent_cov`.
        A growth model has two `times` by default. Values labelled with the items or skills are
        matched by label.
        """
        blueprint = Blueprint.of(q_matrix, (times or 2) if self.longitudinal else 1)
        self._check_size(blueprint)
        q, size = blueprint.q, mapping(blueprint, self.structure).shape[2]
        for labels in blueprint.items, blueprint.skills:
            a, d, g, mean, cov = (in_order(value, labels) for value in (a, d, g, mean, cov))
        slopes = np.reshape(a, (-1, 1)) if np.ndim(a) == 1 else a
        covariance = np.eye(size) if cov is None else np.atleast_2d(np.asarray(cov))
        values = LogisticParameters(
            blueprint,
            self.structure,
            q * _finite("a", slopes, q.shape),
            _finite("d", d, q.shape[:1]),
            _finite("g", g, q.shape[:1]),
            _finite("mean", mean, (size,)),
            _finite("cov", covariance, (size, size)),
        )
        symmetric = covariance.shape == (size, size) and np.allclose(values.cov, values.cov.T)
        if not symmetric or np.linalg.eigvalsh(values.cov)[0] < -1e-12:
            raise InputError(f"`cov` must be a {size} by {size} positive semi-definite matrix.")
        if values.g.min() < 0 or values.g.max() >= 1:
            raise InputError("`g` must be at least 0 and below 1.")
        if values.g.any() and not self.item_model.guessing:
            raise InputError(f"{self.name} has no guessing; M3PL has.")
        if (values.a != q).any() and not self.item_model.free_slopes:
            raise InputError(f"The slopes of {self.name} are all 1; those of M2PL are free.")
        return replace(self, parameters=values)


def _finite(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = shaped(name, value, shape)
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` must be finite.")
    return array
