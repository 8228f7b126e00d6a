"""What Rasch, M2PL, M3PL and their growth models share: fitting, scoring and simulation."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_support
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.by_hand import in_order, shaped
from cdmirt.models.irt.fitted import with_uncertainty
from cdmirt.models.irt.identification import check_links
from cdmirt.models.irt.item_model import ItemModel, Items
from cdmirt.models.irt.item_table import blocks, success
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.normal import cholesky
from cdmirt.models.irt.parameters import LogisticParameters
from cdmirt.models.irt.result import LogisticFit
from cdmirt.models.irt.search import maximise
from cdmirt.models.irt.time_maps import Joint, TimeMap
from cdmirt.models.model import Model, Posterior, Seed

MAX_DIMENSIONS = 48
MAX_PARAMETERS = 8000


@dataclass(frozen=True)
class LogisticNormal(Model[LogisticParameters]):
    """Logistic items joined to a normal latent vector."""

    family = "continuous"
    time_map: ClassVar[TimeMap] = Joint()

    parameters: LogisticParameters | None = field(default=None, kw_only=True, repr=False)

    @property
    @abstractmethod
    def item_model(self) -> ItemModel:
        """Which item parameters are free, and their priors."""

    @serial_blas()
    def fit(self, data: Responses, seed: Seed = 0) -> LogisticFit:
        """Maximise the marginal likelihood times the prior. `seed` draws any further starts."""
        data = self._prepared(data)
        self._check_size(data.blueprint)
        likelihood = LogisticLikelihood(self.item_model, self.time_map, data)
        if likelihood.size > MAX_PARAMETERS:
            raise InputError(
                f"{self.name} would have {likelihood.size:,} parameters here; the limit is "
                f"{MAX_PARAMETERS:,}. Calibrate the items in parts, or use fewer groups."
            )
        check_links(likelihood)
        check_support(likelihood.size, data, self.name)
        point, converged, iterations = maximise(likelihood, seed)
        values = with_uncertainty(likelihood.solution(point.x), likelihood)
        model = replace(self, parameters=values)
        fit = LogisticFit(model, data, point.loglik, converged, iterations)
        return fit.warn_if_unconverged()

    def _check_size(self, blueprint: Blueprint) -> None:
        dimensions = len(self.time_map.names(blueprint))
        if dimensions > MAX_DIMENSIONS:
            raise InputError(
                f"{self.name} would have {dimensions} latent dimensions here; the limit is "
                f"{MAX_DIMENSIONS}. Use fewer skills, fewer times (`at_times`) or LinearGrowth."
            )
        used = np.append(blueprint.q.any(axis=1), blueprint.q.any(axis=0))
        if not used.all():
            empty = np.array(blueprint.items + blueprint.skills)[~used]
            raise InputError(f"The Q-matrix has only zeros for {listing(empty)}.")

    def posterior(self, data: Responses) -> Posterior:
        loglik, (mean, variance, _) = self.values.cumulants(data, self.values.loadings)
        return Posterior(loglik, mean, np.sqrt(variance))

    def loglik(self, data: Responses) -> Floats:
        return self.values.loglik(data)

    def draw_skills(self, persons: int, rng: np.random.Generator, group: int = 0) -> Floats:
        mean, factor = self.values.mean[group], cholesky(self.values.cov[group])
        latent = mean + rng.standard_normal((persons, len(mean))) @ factor.T
        return np.einsum("tkd,pd->ptk", self.values.loadings, latent)

    def success(self, skills: NDArray[Any]) -> Floats:
        return success(self.blueprint, self.values.table, skills)

    def draw_success(self, skills: NDArray[Any], rng: np.random.Generator) -> Floats:
        effects = rng.standard_normal((*skills.shape[:-1], len(self.blueprint.passages)))
        return success(self.blueprint, self.values.table, skills, effects)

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
        groups: Sequence[str] = ("all",),
        testlets: Sequence[str] = (),
        passage_slope: ArrayLike = 0.0,
    ) -> Self:
        """This model with values given by hand. Labelled values are matched by label.

        Parameters
        ----------
        q_matrix : DataFrame or array_like
            Items by skills.
        d, g : array_like
            Intercepts and guessing probabilities: a number, or one per item. For partial credit,
            `d` is items by steps, with NaN beyond an item's highest score.
        a : array_like
            Slopes: a number, one per item, or items by skills. They count only where Q is 1.
        mean, cov : array_like
            Like `fit.latent_mean` and `fit.latent_cov` (the identity by default), or a list with
            one for each group.
        times : int, optional
            Of a growth model; 2 by default.
        groups : sequence of str
            The groups' labels.
        testlets : sequence of str
            Each item's passage, or "" for none.
        passage_slope : array_like
            On the passage's effect: a number, or one per item. It counts only in a passage.

        Returns
        -------
        Model
            One that can score and simulate.

        Examples
        --------
        >>> import cdmirt as cm
        >>> cm.M3PL().with_parameters([[1]], d=0, g=0.2).success([0.0]).round(2)
        array([0.6])
        """
        blueprint = Blueprint.of(q_matrix, (times or 2) if self.longitudinal else 1)
        blueprint = replace(blueprint, groups=tuple(map(str, groups)))
        self._check_size(blueprint)
        q, dimensions = blueprint.q, self.time_map.names(blueprint)
        for labels in blueprint.items, blueprint.skills:
            a, d, g = (in_order(value, labels) for value in (a, d, g))
        labels = tuple(map(str, in_order(testlets, blueprint.items)))
        blueprint, d = _with_steps(replace(blueprint, testlets=labels), d)
        c = shaped("passage_slope", in_order(passage_slope, blueprint.items), q.shape[:1])
        c = _finite("passage_slope", np.where(blocks(blueprint), c, 0), c.shape)
        cov = np.eye(len(dimensions)) if cov is None else cov
        mean, cov = (_by_group(value, blueprint.groups, dimensions) for value in (mean, cov))
        shape = len(groups), len(dimensions), len(dimensions)
        values = LogisticParameters(
            blueprint,
            self.time_map,
            q * _finite("a", np.reshape(a, (-1, 1)) if np.ndim(a) == 1 else a, q.shape),
            d,
            _finite("g", g, q.shape[:1]),
            _finite("mean", mean, shape[:2]),
            _finite("cov", cov, shape),
            c=c if blueprint.passages else None,
        )
        square = np.atleast_2d(cov).shape[-2:] == shape[1:]
        symmetric = square and np.allclose(values.cov, values.cov.mT)
        if not symmetric or np.linalg.eigvalsh(values.cov).min() < -1e-12:
            raise InputError(f"`cov` must be a positive semi-definite matrix of size {shape[1]}.")
        Items(self.item_model, blueprint).check(values.table)
        return replace(self, parameters=values)


def _with_steps(blueprint: Blueprint, d: Any) -> tuple[Blueprint, Floats]:
    """The test with the highest scores that these intercepts imply, and those step by step."""
    if np.ndim(d) < 2:
        return blueprint, _finite("d", d, (len(blueprint.items),))
    d = shaped("d", d, (len(blueprint.items), np.shape(d)[1]))
    top = (~np.isnan(d)).sum(axis=1).clip(1)
    steps = _finite("d", d[np.arange(d.shape[1]) < top[:, None]], (top.sum(),))
    return replace(blueprint, maxima=tuple(top.tolist()) if top.max() > 1 else ()), steps


def _by_group(value: Any, groups: Sequence[str], dimensions: list[str]) -> Any:
    """A mean or covariance in the order of the dimensions, and of the groups if it names them."""
    if not isinstance(value, pd.Series | pd.DataFrame) or value.index.nlevels == 1:
        return in_order(value, dimensions)
    if missing := [group for group in groups if group not in value.index]:
        raise InputError(f"`mean` or `cov` has no rows for the group(s) {listing(missing)}.")
    return [in_order(value.loc[group], dimensions) for group in groups]


def _finite(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = shaped(name, value, shape)
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` must be finite.")
    return array
