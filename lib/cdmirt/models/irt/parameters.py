"""Parameter values and priors of the logistic-normal models.

A latent vector u ~ N(mean, cov) gives the skills at time t as theta[t] = mapping[t] @ u, and

    P(right answer to item j at time t) = g[j] + (1 - g[j]) * logistic(a[j] @ theta[t] + d[j]).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Blueprint
from cdmirt.models.model import Floats
from cdmirt.models.records import Stored

Structure = Literal["joint", "linear"]  # one time is a joint structure too


@dataclass(frozen=True)
class Prior(
    Stored,
    kind="prior",
    keys={
        "slope_mean": "slope_mean",
        "slope_sd": "slope_sd",
        "split_sd": "split_sd",
        "intercept_sd": "intercept_sd",
        "guess_mode": "guess_mode",
        "guess_sd": "guess_sd",
        "latent_sd": "latent_sd",
        "determinant_weight": "determinant_weight",
    },
):
    """Weak priors that keep estimates finite on small samples. A fit is the posterior mode."""

    slope_mean: float = 1.0
    slope_sd: float = 1.0
    split_sd: float = 0.5  # of an item's slopes around their mean, which close skills leave loose
    intercept_sd: float = 5.0
    guess_mode: float = 0.2
    guess_sd: float = 1.0  # of the logit
    latent_sd: float = 5.0  # of the latent means and the covariance's Cholesky factor
    determinant_weight: float = 0.5  # times log det(cov): keeps the covariance off the boundary

    def __post_init__(self) -> None:
        spreads = (self.slope_sd, self.split_sd, self.intercept_sd, self.guess_sd, self.latent_sd)
        if not (min(spreads) > 0 and 0 < self.guess_mode < 1 and self.determinant_weight >= 0):
            raise InputError(
                "A prior needs positive standard deviations, a guess_mode between 0 and 1 "
                "and a determinant_weight of at least 0."
            )


def mapping(blueprint: Blueprint, structure: Structure) -> Floats:
    """(times, skills, dimensions): from the latent vector to the skills at each time."""
    elapsed = np.subtract(blueprint.time_values, blueprint.time_values[0])
    by_time = np.eye(len(elapsed)) if structure == "joint" else np.c_[elapsed**0, elapsed]
    skills = len(blueprint.skills)
    return (by_time[:, None, :, None] * np.eye(skills)[:, None]).reshape(len(elapsed), skills, -1)


@dataclass(frozen=True, eq=False)
class LogisticParameters(
    Stored,
    kind="logistic parameters",
    keys={
        "blueprint": "blueprint",
        "structure": "structure",
        "slopes": "a",
        "intercepts": "d",
        "guessing": "g",
        "mean": "mean",
        "covariance": "cov",
    },
    shapes={
        "a": ("blueprint.items", "blueprint.skills"),
        "d": ("blueprint.items",),
        "g": ("blueprint.items",),
        "mean": ("dimensions",),
        "cov": ("dimensions", "dimensions"),
    },
):
    """The values behind a Rasch, M2PL or M3PL model, at one time or several."""

    blueprint: Blueprint
    structure: Structure
    a: Floats  # (items, skills), zero where Q is
    d: Floats  # (items,)
    g: Floats  # (items,)
    mean: Floats  # (dimensions,)
    cov: Floats  # (dimensions, dimensions)

    @property
    def mapping(self) -> Floats:
        return mapping(self.blueprint, self.structure)

    @property
    def factor(self) -> Floats:
        """The covariance's Cholesky factor. The nudge lets a singular covariance through."""
        nudge = np.diag(1e-10 * np.diag(self.cov) + 1e-300)
        return np.linalg.cholesky(self.cov + nudge).astype(float)

    @property
    def dimensions(self) -> list[str]:
        """Names of the latent vector's entries."""
        skills, times = self.blueprint.skills, self.blueprint.times
        if self.structure == "linear":
            return [f"{skill} {part}" for part in ("baseline", "slope") for skill in skills]
        return [f"{s} at {t}" if len(times) > 1 else s for t in times for s in skills]


def success(skills: Floats, a: Floats, d: Floats, g: Floats) -> Floats:
    """The item response function: (..., skills) to (..., items)."""
    return g + (1 - g) * expit(skills @ a.T + d)
