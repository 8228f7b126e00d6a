"""The generating designs of Huang and Bolt's three illustrations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.responses import MISSING, Responses
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.irt.growth import JointCalibration
from cdmirt.models.model import Simulation
from cdmirt.studies.spatial_calibration import SpatialCalibration


def counterbalanced(q_matrix: pd.DataFrame, persons: int, forms: NDArray[Any]) -> Responses:
    """A design to simulate: as many times as forms, and equal groups that start on each form.

    `forms` numbers each item's form from 0. Every group goes round the forms in order.
    """
    times = int(forms.max()) + 1
    taken = (np.arange(persons)[:, None] + np.arange(times)) % times
    y = np.where(taken[..., None] == forms, 0, MISSING).astype(np.int8)
    return Responses(y, Blueprint.of(q_matrix, times), np.arange(1, persons + 1))


@dataclass(frozen=True)
class OneSkill:
    """Illustration 1. Under either truth, `growers` of the students grow and the rest stay put.

    Examples
    --------
    >>> OneSkill(persons=100).simulate("binary", np.random.default_rng(0)).data.y.shape
    (100, 2, 50)
    """

    persons: int = 2000
    items: int = 25  # on each form
    times: int = 2
    growers: float = 0.5
    masters: float = 0.25  # at first, under binary truth
    growth_mean: float = 1.002  # of a grower's gain before flooring, under continuous truth
    growth_sd: float = 0.655
    difficulty_sd: float = 1.0
    discrimination: float = 1.0
    noise: float | None = None  # mean slip and guess; None draws pairs from the spatial items

    def __post_init__(self) -> None:
        if not 0 < self.masters < self.masters + self.growers <= 1:
            raise InputError(
                "`masters` and `growers` must be positive shares that sum to at most 1."
            )

    @property
    def design(self) -> Responses:
        """Counterbalanced forms, one for each time."""
        q = Blueprint.of(np.ones((self.items * self.times, 1))).q_matrix
        return counterbalanced(q, self.persons, np.arange(len(q)) // self.items)

    def simulate(self, truth: str, rng: np.random.Generator) -> Simulation:
        """New items and students under "binary" or "continuous" truth."""
        if truth == "continuous":
            return self.blend(0.0, rng)
        design = self.design
        if self.noise is None:
            spatial = SpatialCalibration.load().items[["slip", "guess"]].to_numpy()
            slip, guess = rng.choice(spatial, len(design.items)).T
        else:
            slip, guess = rng.uniform(-0.075, 0.075, (2, len(design.items))) + self.noise
        # Only the items are used: the paths replace the model's own chain.
        model = FOHM().with_parameters(
            design.q_matrix, guess=guess, slip=slip, transition=np.eye(2), times=self.times
        )
        return model.simulate(design, rng, skills=self._paths(rng)[0])

    def blend(self, between: float, rng: np.random.Generator) -> Simulation:
        """Logistic items, with the share `between` of the first variance lying between two groups.

        0 is the continuous truth, and 1 is a binary skill: two points on the scale.
        """
        design = self.design
        mastery, theta = self._paths(rng)
        groups = (mastery - self.masters) / np.sqrt(self.masters * (1 - self.masters))
        d = -self.discrimination * rng.normal(0, self.difficulty_sd, len(design.items))
        model = JointCalibration().with_parameters(
            design.q_matrix, a=self.discrimination, d=d, times=self.times
        )
        skills = np.sqrt(between) * groups + np.sqrt(1 - between) * theta
        return model.simulate(design, rng, skills=skills)

    def _paths(self, rng: np.random.Generator) -> tuple[NDArray[np.int8], Floats]:
        """Mastery and theta (persons, times). A grower learns at one step, or evenly over all."""
        kind = rng.random((self.persons, 1))
        grows, step = kind < self.growers, np.arange(self.times)
        learnt = step >= rng.integers(1, self.times, kind.shape)
        mastery = (kind >= 1 - self.masters) | (grows & learnt)
        gain = grows * rng.normal(self.growth_mean, self.growth_sd, kind.shape).clip(0)
        return mastery.astype(np.int8), rng.standard_normal(kind.shape) + gain * step / step[-1]


def q_matrices(q1: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Q1 as given; Q2 with no single-skill item; Q3 with the last skill only beside the first too.

    A skill's single-skill items gain each of the other skills in turn.
    """
    q2 = q1.to_numpy().copy()
    single, skills = q2.sum(axis=1) == 1, q2.shape[1]
    for k in range(skills):
        items = np.flatnonzero(single & (q1.iloc[:, k] == 1))
        q2[items, (k + 1 + np.arange(len(items)) % (skills - 1)) % skills] = 1
    q3 = q2.copy()
    q3[:, 0] |= q3[:, -1]
    return {f"Q{n + 1}": pd.DataFrame(q, q1.index, q1.columns) for n, q in enumerate([q1, q2, q3])}


@dataclass(frozen=True, eq=False)
class FourSkills:
    """Illustrations 2 and 3: the spatial items as two forms, calibrated on the real data."""

    calibration: SpatialCalibration
    persons: int = 2000
    first_form: int = 25  # the items before this one make form 1
    growth_mean: float = 0.5  # before flooring, under continuous truth
    transition_steps: int = 1  # under binary truth
    discrimination_norm: int = 2  # an item keeps this norm of its slopes when its Q row changes
    correlation: float | None = None  # replaces the calibrated ones

    def simulate(self, truth: str, q_matrix: pd.DataFrame, rng: np.random.Generator) -> Simulation:
        """New students under "binary" or "continuous" truth, with this Q-matrix."""
        known = self.calibration
        forms = (np.arange(len(q_matrix)) >= self.first_form).astype(int)
        design = counterbalanced(q_matrix, self.persons, forms)
        if truth == "binary":
            return (
                FOHM()
                .with_parameters(
                    q_matrix,
                    guess=known.items["guess"],
                    slip=known.items["slip"],
                    initial=known.initial,
                    transition=np.linalg.matrix_power(known.transition, self.transition_steps),
                )
                .simulate(design, rng)
            )
        cov = known.correlations.to_numpy()
        if self.correlation is not None:
            cov = self.correlation + (1 - self.correlation) * np.eye(len(cov))
        start, gain = rng.standard_normal((2, self.persons, len(cov))) @ np.linalg.cholesky(cov).T
        skills = np.stack([start, start + (self.growth_mean + gain).clip(0)], axis=1)
        model = JointCalibration().with_parameters(
            q_matrix, a=self.slopes(q_matrix), d=known.items["d"]
        )
        return model.simulate(design, rng, skills=skills)

    def slopes(self, q_matrix: pd.DataFrame) -> pd.DataFrame:
        """The calibrated slopes. A changed item shares its overall discrimination equally."""
        a, power = self.calibration.slopes, self.discrimination_norm
        equal = ((a.abs() ** power).sum(axis=1) / q_matrix.sum(axis=1)) ** (1 / power)
        changed = (q_matrix != self.calibration.q_matrix).any(axis=1)
        return a.mask(changed, q_matrix.mul(equal, axis=0), axis=0)
