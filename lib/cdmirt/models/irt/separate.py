"""Separate calibration: each form is fitted to all who took it, whenever they did.

Every form's takers are put on a scale with mean 0, and growth is the difference of two scores.
The scales agree only if each form was taken by the same mix of times.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy  # scipy.sparse is slow to load, and this way waits until it is used
from numpy.typing import NDArray
from scipy.special import chdtrc

from cdmirt.arrays import Flags, Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.models.design import Design
from cdmirt.models.diagnostics import Likelihood
from cdmirt.models.irt.growth import check_item_model
from cdmirt.models.irt.identification import check_growth
from cdmirt.models.irt.items import M2PL, LogisticItems
from cdmirt.models.irt.parameters import LogisticParameters
from cdmirt.models.irt.result import ContinuousFit, LogisticFit
from cdmirt.models.model import Model, Posterior, Seed
from cdmirt.models.records import Stored

IMBALANCE = 0.1  # the largest gap allowed between a form's share of a time and the overall share


@dataclass(frozen=True, eq=False)
class FormParameters(
    Stored,
    kind="form parameters",
    keys={"blueprint": "blueprint", "labels": "labels", "forms": "forms", "named": "named"},
):
    """One calibration for each form."""

    blueprint: Blueprint
    labels: tuple[str, ...]
    forms: tuple[LogisticParameters, ...]
    named: bool  # whether the data named the forms


@dataclass(frozen=True)
class SeparateCalibration(
    Model[FormParameters], kind="separate calibration", keys={"items": "items"}
):
    """Growth as the difference of two scores, each from one sitting's responses alone.

    Each form is fitted to all its takers with mean 0, whatever their time or group, and
    ``growth = E[theta | later responses] - E[theta | earlier responses]``.

    Parameters
    ----------
    items : Rasch, M2PL or M3PL
        The model of each form; ``M2PL()`` by default.

    References
    ----------
    Kolen & Brennan (2014). Test Equating, Scaling, and Linking, 3rd ed., chapter 6. Springer.

    Examples
    --------
    >>> import cdmirt as cm
    >>> data = cm.JointCalibration().with_parameters([[1]] * 9, d=0).simulate(200).data
    >>> cm.SeparateCalibration().fit(data).growth().shape
    (200, 6)
    """

    family = "continuous"
    longitudinal = True

    items: LogisticItems = field(default_factory=M2PL)
    parameters: FormParameters | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        check_item_model("SeparateCalibration", self.items)

    @property
    def name(self) -> str:
        return f"Separate {self.items.name}"

    def fit(self, data: Responses, seed: Seed = 0) -> SeparateFit:
        """Calibrate each form. `seed` draws any further starts."""
        data = self._prepared(data)
        takers = _takers(data)
        _check_balance(data, takers)
        check_growth(_pooled_design(data))
        fits = []
        for label, taken in takers.items():
            given = data.observed[taken].any(axis=0)
            q = data.q_matrix[given]
            if len(absent := q.columns[~q.any()]):
                raise InputError(
                    f"Form {label} has no item for {listing(absent)}, so it cannot be calibrated "
                    "separately. JointCalibration needs no such item."
                )
            form = _form(data.blueprint, np.asarray(given))
            fits.append(self.items.fit(_sittings(data, taken, form), seed))
        forms = tuple(fit.model.values for fit in fits)
        blueprint = replace(data.blueprint, groups=forms[0].blueprint.groups)
        values = FormParameters(blueprint, tuple(takers), forms, data.forms is not None)
        return SeparateFit(
            replace(self, parameters=values),
            data,
            sum(
                _mean_weight(data, taken) * fit.llf
                for taken, fit in zip(takers.values(), fits, strict=True)
            ),
            all(fit.converged for fit in fits),
            max(fit.iterations for fit in fits),
            tuple(fits),
        )

    def cumulants(self, data: Responses) -> tuple[Floats, Floats]:
        """Log-likelihoods, and cumulants (3, persons, times, skills): NaN at a missed time."""
        values = self.values
        data = replace(data.aligned_to(values.blueprint), weights=None)
        loglik = np.zeros(data.y.shape[:2])
        cumulants = np.full((3, *loglik.shape, len(data.skills)), np.nan)
        left = data.observed.any(axis=2)
        for label, form in zip(values.labels, values.forms, strict=True):
            if values.named and data.forms is not None:
                taken = left & (data.forms.astype(str) == label)
            else:
                foreign = ~np.isin(data.items, form.blueprint.items)
                taken = left & ~data.observed[..., foreign].any(axis=2)
            if taken.any():
                sittings = _sittings(data, taken, form.blueprint)
                loglik[taken], cumulants[:, taken] = form.cumulants(sittings, form.loadings[0])
            left &= ~taken
        if left.any():
            person, time = np.argwhere(left)[0]
            raise InputError(
                f"The responses of person {data.persons[person]} at time {data.times[time]} "
                f"belong to none of the calibrated forms ({listing(values.labels)})."
            )
        return loglik.sum(axis=1), cumulants

    def posterior(self, data: Responses) -> Posterior:
        loglik, (mean, variance, _) = self.cumulants(data)
        return Posterior(loglik, mean, np.sqrt(variance))

    def plug_in(self) -> Self:
        forms = tuple(replace(form, sample={}) for form in self.values.forms)
        return replace(self, parameters=replace(self.values, forms=forms))

    def draw_skills(self, persons: int, rng: np.random.Generator, group: int = 0) -> NDArray[Any]:
        raise self._no_joint_model("simulate")

    def success(self, skills: NDArray[Any]) -> Floats:
        raise self._no_joint_model("simulate")

    def _no_joint_model(self, action: str) -> InputError:
        return InputError(
            f"A separate calibration does not model a person across times, so it cannot {action}. "
            "Use JointCalibration, or one form's own fit in `fit.forms`."
        )


@dataclass(frozen=True, eq=False, repr=False)
class SeparateFit(
    ContinuousFit[SeparateCalibration], kind="separate fit", keys={"calibrations": "calibrations"}
):
    """The forms' fits. `llf` counts each person once per time, so compares with no other model."""

    calibrations: tuple[LogisticFit, ...]

    @property
    def forms(self) -> dict[str, LogisticFit]:
        """Each form's own fit."""
        return dict(zip(self.model.values.labels, self.calibrations, strict=True))

    @cached_property
    def _design(self) -> Design:
        return _pooled_design(self.data)

    def _scored(self, data: Responses | None) -> Responses:
        scored = super()._scored(data)
        return scored if scored.group is None else scored.aligned_to(self.model.blueprint)

    @property
    def maximised(self) -> bool:
        return False

    @property
    def n_params(self) -> int:
        return sum(fit.n_params for fit in self.calibrations)

    @property
    def n_identified(self) -> int:
        return sum(fit.n_identified for fit in self.forms.values())

    @property
    def items(self) -> pd.DataFrame:
        """As for one time, with the form. An item on several forms has a row for each."""
        table = pd.concat(fit.items.assign(form=label) for label, fit in self.forms.items())
        return table.loc[[item for item in self.data.items if item in table.index]]

    def testlets(self) -> pd.DataFrame:
        """As for one time, with the form."""
        return pd.concat(fit.testlets().assign(form=label) for label, fit in self.forms.items())

    @cached_property
    def latent_cov(self) -> pd.DataFrame:
        """The forms' covariances of the skills, averaged over sittings."""
        sizes = [fit.nobs for fit in self.calibrations]
        cov = np.average([fit.latent_cov for fit in self.calibrations], axis=0, weights=sizes)
        return pd.DataFrame(cov, list(self.data.skills), list(self.data.skills))

    @property
    def latent_mean(self) -> pd.Series:
        """Zero, which sets each form's scale; with anchors, the mean over all sittings."""
        sizes = [fit.nobs for fit in self.calibrations]
        mean = np.average([fit.latent_mean for fit in self.calibrations], axis=0, weights=sizes)
        return pd.Series(mean, list(self.data.skills), name="mean")

    @property
    def likelihood(self) -> Likelihood:
        raise self.model._no_joint_model("give standard errors or fit statistics")

    def _change(self, start: int, end: int, data: Responses) -> tuple[Floats, Floats, Floats]:
        _, cumulants = self.model.cumulants(data)
        signs = np.array([-1, 1, -1])[:, None, None]  # cumulants of a difference
        return self._from_cumulants(cumulants[:, :, end] + signs * cumulants[:, :, start])

    def _latent_tables(self) -> dict[str, pd.DataFrame]:
        return {f"Covariances, form {label}": fit.latent_cov for label, fit in self.forms.items()}

    def _cautions(self) -> list[str]:
        return [f"Form {label}: {note}" for label, fit in self.forms.items() for note in fit.notes]


def _pooled_design(data: Responses) -> Design:
    return Design(data.with_groups(["all"]))


def _takers(data: Responses) -> dict[str, Flags]:
    """Each form's sittings, (persons, times). Unnamed forms are the items given together."""
    sat = data.observed.any(axis=2)
    if data.forms is not None:
        labels = data.forms.astype(str)
        return {str(label): sat & (labels == label) for label in np.unique(labels[sat])}
    seen = data.observed[sat]
    opening = seen.argmax(axis=1)
    links = np.zeros((len(data.items),) * 2, bool)
    for item in np.unique(opening):
        links[item] = seen[opening == item].any(axis=0)
    _, of_item = scipy.sparse.csgraph.connected_components(links, directed=False)
    form = of_item[data.observed.argmax(axis=2)]
    return {str(n + 1): sat & (form == code) for n, code in enumerate(np.unique(form[sat]))}


def _form(blueprint: Blueprint, given: Flags) -> Blueprint:
    """These items, at one time and with one group."""
    maxima = tuple(compress(blueprint.maxima, given))
    testlets = tuple(compress(blueprint.testlets, given))
    return replace(Blueprint.of(blueprint.q_matrix[given]), maxima=maxima, testlets=testlets)


def _sittings(data: Responses, taken: Flags, form: Blueprint) -> Responses:
    """One form's responses, with each sitting as a person."""
    columns, rows = pd.Index(data.items).get_indexer(pd.Index(form.items)), taken.nonzero()[0]
    weights = None if data.weights is None else data.weights[rows]
    y = data.y[taken][:, None].take(columns, 2)
    return Responses(y, form, data.persons[rows], weights=weights)


def _mean_weight(data: Responses, taken: Flags) -> float:
    """Of a form's sittings, whose own fit rescales it to 1."""
    return 1.0 if data.weights is None else float(data.weights[taken.nonzero()[0]].mean())


def _check_balance(data: Responses, takers: dict[str, Flags]) -> None:
    counts = np.array([taken.sum(axis=0) for taken in takers.values()])  # (forms, times)
    overall, sizes = counts.sum(axis=0) / counts.sum(), counts.sum(axis=1, keepdims=True)
    gaps = counts / sizes - overall
    form, time = np.unravel_index(gaps.argmax(), gaps.shape)
    chi_square = (sizes * gaps**2 / overall.clip(1e-12)).sum()
    beyond_chance = chdtrc((len(counts) - 1) * (len(overall) - 1), chi_square) < 0.001
    if gaps.max() > IMBALANCE and beyond_chance:
        raise InputError(
            "This design cannot identify growth by separate calibration, which needs forms "
            f"counterbalanced over the times: {counts[form, time] / sizes[form, 0]:.0%} of those "
            f"who took form {list(takers)[form]} did so at time {data.times[time]}, against "
            f"{overall[time]:.0%} over all forms, so growth looks the same as an easier form. "
            "JointCalibration works if the times have common items."
        )
