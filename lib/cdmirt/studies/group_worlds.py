"""Groups whose skills, growth and faulty items are known, on a test of two skills and 20 items.

Both families start from normal thetas. A binary skill is mastered where its theta is positive.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.responses import Responses

Q = np.array([[1, 0], [0, 1]] * 10)
CORRELATION = 0.6
FAULTY = [0, 7, 10, 17]  # two of each skill's ten items
_IS_FAULTY = np.isin(range(len(Q)), FAULTY)


def thetas(persons: int, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], persons)


def answers(
    family: str, theta: Floats, rng: np.random.Generator, shift: Floats | float = 0, top: int = 1
) -> Responses:
    """Scores from 0 to `top`, at thetas (persons, times, 2), with `shift` added to the log odds."""
    own, place = theta @ Q.T, np.linspace(-1, 1, len(Q))
    if family == "binary":
        first = np.where(own > 0, logit(0.85), logit(0.2)) + 0.5 * place
    else:
        first = (1.3 + 0.4 * np.cos(np.arange(len(Q)))) * own + place - 0.5
    logits = np.array([first + shift - 0.8 * step for step in range(top)])
    if family == "binary":  # sequential steps
        y = (rng.random(logits.shape) < expit(logits)).cumprod(axis=0).sum(axis=0)
    else:  # adjacent categories
        sums = np.concatenate([0 * logits[:1], logits.cumsum(axis=0)])
        y = (sums + rng.gumbel(size=sums.shape)).argmax(axis=0)
    blueprint = replace(Blueprint.of(Q, theta.shape[1]), maxima=(top,) * len(Q) if top > 1 else ())
    return Responses(y, blueprint, np.arange(len(y)))


def unequal_groups(
    family: str,
    persons: int,
    rng: np.random.Generator,
    dif: float = 0,
    groups: int = 2,
    top: int = 1,
    weighted: bool = False,
) -> Responses:
    """The last group is one SD abler than the first, and finds the `FAULTY` items `dif` easier.

    A weighted sample takes persons with a low first skill three times as often as the others.
    """
    group = np.arange(4 * persons) % groups
    theta = thetas(len(group), rng) + (group / (groups - 1) - 0.5)[:, None]
    weights = np.where(weighted & (theta[:, 0] > 0), 3.0, 1.0)
    kept = np.flatnonzero(rng.random(len(group)) < 1 / weights)[:persons]
    shift = dif * np.outer(group[kept] == groups - 1, _IS_FAULTY)
    data = answers(family, theta[kept, None], rng, shift[:, None], top).with_groups(group[kept])
    return replace(data, weights=weights[kept] if weighted else None)


def trial(
    family: str, persons: int, rng: np.random.Generator, effect: float = 0.4, drift: float = 0
) -> Responses:
    """Two arms, before and after. The control gains 0.3 SD, and the taught `effect` more."""
    taught = np.arange(persons) % 2
    before = thetas(persons, rng)
    after = 0.8 * before + 0.6 * thetas(persons, rng) + 0.3 + effect * taught[:, None]
    theta = np.stack([before, after], axis=1) - 0.5
    data = answers(family, theta, rng, drift * np.outer([0, 1], _IS_FAULTY))
    return data.with_groups(np.where(taught, "taught", "control"))


def true_effect(family: str, effect: float = 0.4) -> float:
    """Of `trial`, in theta or in the share of masters."""
    return float(ndtr(effect - 0.2) - ndtr(-0.2)) if family == "binary" else effect


def with_covariates(family: str, persons: int, rng: np.random.Generator) -> Responses:
    """Normal covariates: `ses` adds 0.5 to the first theta and 0.3 to the second, and `age` 0."""
    theta = thetas(persons, rng)
    ses = 0.5 * theta[:, 0] + np.sqrt(0.75) * rng.standard_normal(persons)
    covariates = {"ses": ses, "age": 0.5 * ses + rng.normal(15, 1, persons)}
    return replace(answers(family, theta[:, None], rng), covariates=covariates)


def true_coefficients(family: str) -> Floats:
    """Of `with_covariates`, skill by skill. Mastery's are theta's times the density at the cut."""
    unit = 1 / np.sqrt(2 * np.pi) if family == "binary" else 1
    return unit * np.array([0.5, 0, 0.5 * CORRELATION, 0])
