"""The worlds in which the verdict is tried, in plain NumPy, so that no fitted model shapes them.

Each sample draws its own Q-matrix, items and correlations of the skills.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses
from cdmirt.studies.replication import Condition

BINARY = ("DINA", "additive", "G-DINA")
PASSAGE = 5  # items
WRONG_ENTRIES = 3

WORLDS = pd.DataFrame(
    [
        ("DINA", 1, 15, 100, "none"),
        ("DINA", 1, 15, 500, "none"),
        ("additive", 3, 24, 100, "none"),
        ("G-DINA", 3, 24, 3000, "none"),
        ("G-DINA", 5, 25, 500, "none"),
        ("additive", 8, 32, 500, "none"),
        ("G-DINA", 8, 32, 100, "none"),
        ("DINA", 12, 48, 500, "none"),
        ("DINA", 2, 16, 500, "decline"),
        ("additive", 3, 18, 500, "churn"),
        ("additive", 4, 24, 500, "skew"),
        ("DINA", 3, 30, 500, "passages across skills"),
        ("additive", 3, 30, 1500, "passages across skills"),
        ("DINA", 3, 30, 100, "passages within skills"),
        ("DINA", 3, 30, 500, "passages within skills"),
        ("DINA", 4, 24, 500, "wrong Q"),
        ("additive", 4, 24, 1500, "wrong Q"),
        ("2PL", 1, 15, 100, "none"),
        ("3PL", 1, 15, 500, "none"),
        ("3PL", 3, 24, 100, "none"),
        ("2PL", 3, 24, 3000, "none"),
        ("3PL", 5, 25, 500, "none"),
        ("3PL", 8, 32, 100, "none"),
        ("2PL", 12, 48, 500, "none"),
        ("2PL", 2, 16, 500, "decline"),
        ("3PL", 3, 18, 500, "churn"),
        ("2PL", 4, 24, 500, "skew"),
        ("2PL", 3, 30, 500, "passages across skills"),
        ("3PL", 4, 24, 500, "wrong Q"),
    ],
    columns=["truth", "skills", "items", "persons", "trouble"],
)


def family_of(truth: str) -> str:
    """The right verdict."""
    return "binary" if truth in BINARY else "continuous"


def generate(world: Condition, rng: np.random.Generator) -> Responses:
    """A sample from a row of `WORLDS`, with the Q-matrix that its analyst believes."""
    truth, trouble = world["truth"], world["trouble"]
    q = _q_matrix(world["items"], world["skills"], trouble, rng)
    traits = _traits(world["persons"], world["skills"], trouble, rng)
    if truth in BINARY:
        shares = (0.1, 0.25) if trouble == "skew" else (0.35, 0.65)
        mastery = traits > -ndtri(rng.uniform(*shares, world["skills"]))
        floor, logits = np.zeros(len(q)), logit(_class_success(mastery, q, truth, rng))
    else:
        floor = rng.uniform(0.1, 0.25, len(q)) * (truth == "3PL")
        logits = _logits(_skewed(traits) if trouble == "skew" else traits, q, rng)
    if trouble.startswith("passages"):
        effects = rng.standard_normal((*logits.shape[:2], len(q) // PASSAGE))
        logits = logits + effects.repeat(PASSAGE, axis=2)
    y = rng.random(logits.shape) < floor + (1 - floor) * expit(logits)
    if trouble == "wrong Q":
        q = _mistaken(q, rng)
    order = rng.permutation(len(q))  # so that neighbours give no passage away
    blueprint = Blueprint.of(q[order], n_times=y.shape[1])
    return Responses(y.take(order, axis=2).astype(np.int8), blueprint, np.arange(len(y)))


def _q_matrix(items: int, skills: int, trouble: str, rng: np.random.Generator) -> NDArray[Any]:
    """Half of the items need one skill, and the rest two or, one time in four, three."""
    if trouble == "passages within skills":
        return np.eye(skills, dtype=int)[np.arange(items) // PASSAGE % skills]
    q = np.eye(skills, dtype=int)[np.arange(items) % skills]
    for row in q[items // 2 :]:
        others = rng.permutation(np.flatnonzero(row == 0))
        row[others[: rng.choice([1, 2], p=[0.75, 0.25])]] = 1
    return rng.permutation(q)


def _mistaken(q: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """One entry flipped on each of a few items, none of which loses its only skill."""
    q = q.copy()
    for item in rng.choice(len(q), WRONG_ENTRIES, replace=False):
        allowed = (q[item] == 0) | (q[item].sum() > 1)
        q[item, rng.choice(np.flatnonzero(allowed))] ^= 1
    return q


def _traits(persons: int, skills: int, trouble: str, rng: np.random.Generator) -> Floats:
    """Normal (persons, times, skills), correlated about 0.55 through two factors."""
    loadings = np.c_[rng.uniform(0.6, 0.88, skills), rng.uniform(-0.4, 0.4, skills)]
    correlations = loadings @ loadings.T
    np.fill_diagonal(correlations, 1)
    first, fresh = rng.multivariate_normal(np.zeros(skills), correlations, (2, persons))
    if trouble not in ("decline", "churn"):
        return first[:, None]
    stability, fall = (0.8, 0.8) if trouble == "decline" else (0.5, 0.0)
    second = stability * first + np.sqrt(1 - stability**2) * fresh
    return np.stack([first + fall / 2, second - fall / 2], axis=1)


def _skewed(traits: Floats) -> Floats:
    """Log-normal, with a skewness of 1.75, and standardised."""
    stretched = np.exp(traits / 2)
    return (stretched - stretched.mean(axis=0)) / stretched.std(axis=0)


def _class_success(
    mastery: NDArray[Any], q: NDArray[Any], truth: str, rng: np.random.Generator
) -> Floats:
    """Guesses and slips of 0.1 to 0.3, and between them a share that the item's rule gives."""
    guess, slip = rng.uniform(0.1, 0.3, (2, len(q)))
    weights = q * rng.uniform(0.5, 1.5, q.shape)
    added = mastery @ (weights / weights.sum(axis=1, keepdims=True)).T
    held = mastery @ q.T
    every, some = held == q.sum(axis=1), held > 0
    mix = rng.dirichlet([1, 1, 1], len(q)).T
    shares = {
        "DINA": every,
        "additive": added,
        "G-DINA": mix[0] * every + mix[1] * added + mix[2] * some,
    }
    return guess + (1 - slip - guess) * shares[truth]


def _logits(traits: Floats, q: NDArray[Any], rng: np.random.Generator) -> Floats:
    """Slope vectors of length 0.8 to 2, and difficulties with an SD of 0.8."""
    direction = q * rng.uniform(0.5, 1.5, q.shape)
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    return rng.uniform(0.8, 2, len(q)) * (traits @ direction.T - rng.normal(0, 0.8, len(q)))
