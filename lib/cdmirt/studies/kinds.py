"""Tests whose skills are each of a chosen kind, in plain NumPy, so that no model shapes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.models.model import Simulation

KINDS = ("binary", "continuous", "skewed")
RULES = ("logistic", "DINA", "guessing")


@dataclass(frozen=True)
class Kinds:
    """A design at one time. With several skills, a quarter of the items need a second one.

    Examples
    --------
    >>> truth = Kinds(persons=100).simulate(["binary", "skewed"], np.random.default_rng(0))
    >>> truth.data.y.shape
    (100, 1, 16)
    """

    persons: int = 2000
    items: int = 8  # for each skill
    rule: str = "logistic"
    slope: float = 1.5  # typical, for a standardised skill
    correlation: float = 0.5  # of the normal variables behind the skills

    def simulate(self, kinds: Sequence[str], rng: np.random.Generator) -> Simulation:
        """New items and students. The true skills are standardised."""
        if not set(kinds) <= set(KINDS) or self.rule not in RULES:
            raise InputError(f"The kinds of skill are {KINDS}, and the rules are {RULES}.")
        shared, *own = rng.standard_normal((len(kinds) + 1, self.persons))
        normals = self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * np.array(own)
        skills = np.column_stack([_shaped(*pair, rng) for pair in zip(kinds, normals, strict=True)])
        q = np.tile(np.eye(len(kinds), dtype=int), (self.items, 1))
        last = len(q) * 3 // 4
        q[last:] |= np.roll(q[last:], 1, axis=1)
        y = rng.random((self.persons, len(q))) < self._success(skills, q, rng)
        data = Responses(y[:, None].astype(np.int8), Blueprint.of(q), np.arange(self.persons))
        return Simulation(data, skills)

    def _success(self, skills: Floats, q: np.ndarray, rng: np.random.Generator) -> Floats:
        slopes = self.slope * rng.uniform(2 / 3, 4 / 3, len(q))
        if self.rule == "DINA":
            guess, slip = expit(-slopes * rng.uniform(2 / 3, 4 / 3, (2, len(q))))
            return np.where((skills > 0) @ q.T == q.sum(axis=1), 1 - slip, guess)
        ability = skills @ q.T / np.sqrt(q.sum(axis=1))
        floor = rng.uniform(0.1, 0.25, len(q)) * (self.rule == "guessing")
        return floor + (1 - floor) * expit(slopes * (ability - rng.normal(0, 0.8, len(q))))


def _shaped(kind: str, normal: Floats, rng: np.random.Generator) -> Floats:
    """35% to 65% master a binary skill. A skewed one is log-normal, with a skewness of 1.75."""
    skill = np.exp(normal / 2) if kind == "skewed" else normal
    if kind == "binary":
        skill = 1.0 * (normal > ndtri(rng.uniform(0.35, 0.65)))
    return (skill - skill.mean()) / skill.std()
