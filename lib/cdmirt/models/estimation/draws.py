"""Approximate posterior draws around estimates, so that scores allow for their uncertainty.

    P(skills | responses) = the average over draws of P(skills | responses, draw)

Both samplers know no model. One needs an E step and the components' M steps, and the other an
information matrix. Their random numbers are fixed, so the same fit always gives the same scores.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.estimation.component import Component
from cdmirt.models.estimation.em import joined, slices

# From this many responses a parameter, the calibration adds too little to a score's error to be
# worth draws. The simulation in docs/support.md has cells on both sides of it.
AMPLE = 400
_FEWEST, _MOST = 20, 200  # draws
_BURN_IN, _THINNING = 40, 3  # steps of the chain
_LEAST_PRECISION = 0.25  # a parameter that nothing determines gets an SD of 2, on the logit scale


class Sampled:
    """Parameter values whose field `sample` may hold draws of some other fields, by name."""

    sample: Mapping[str, Floats]

    @property
    def draws(self) -> list[Self]:
        """The values to average scores over: the sample, or else just these."""
        rows = (
            dict(zip(self.sample, row, strict=True))
            for row in zip(*self.sample.values(), strict=True)
        )
        return [replace(self, sample={}, **row) for row in rows] or [self]  # type: ignore[type-var]


class Deferred(Mapping[str, Floats]):
    """A sample that is drawn when it is first read, so that fitting does not pay for it."""

    def __init__(self, draw: Callable[[], dict[str, Floats]]) -> None:
        self._draw = draw

    @cached_property
    def _arrays(self) -> dict[str, Floats]:
        with serial_blas():
            return self._draw()

    def __getitem__(self, name: str) -> Floats:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model holds its draws, and not the responses that they came from."""
        return dict, (self._arrays,)


def deferred(
    draw: Callable[[int], Sequence[Any]], fields: Sequence[str], data: Responses, n_params: int
) -> Deferred:
    """These `fields` of as many values from `draw(count)` as the data call for."""

    def arrays() -> dict[str, Floats]:
        support = data.observed.sum() / max(n_params, 1)
        if support >= AMPLE:
            return {}
        # The variance between draws falls as 1 / support, so this evens out the Monte Carlo error.
        drawn = draw(int(min(_FEWEST * AMPLE / support, _MOST)))
        return {name: np.array([getattr(values, name) for values in drawn]) for name in fields}

    return Deferred(arrays)


def by_perturbed_em(
    components: Sequence[Component],
    e_step: Callable[[Floats], tuple[float, Floats]],
    estimates: Sequence[Floats],
    count: int,
) -> list[list[Floats]]:
    """Draws of the components' parameters, from EM steps whose counts are made random.

    Gibbs sampling draws the states, and then each multinomial as Gamma(counts + prior), normalised.
    An M step on those Gamma variates is that draw for a free multinomial, and its projection for
    a constrained one. Here the counts are expected, not drawn, and the chain makes up for that
    by doubling the Gammas' variance, which is Langevin's diffusion (Patterson & Teh, 2013). The
    draws that are kept have the plain variance. For a normal posterior, theirs is then 83% to
    100% of the true one, whatever the share of missing information.
    """
    rng = np.random.default_rng(0)
    places = slices([len(part.multinomial) for part in components])
    prior = np.concatenate([_prior_counts(part) for part in components])

    def m_step(counts: Floats, now: Sequence[Floats]) -> list[Floats]:
        parts = zip(components, places, now, strict=True)
        return [part.m_step(counts[place], own) for part, place, own in parts]

    here, kept = estimates, []
    for step in range(-_BURN_IN, count * _THINNING):
        counts = e_step(joined(components, here))[1] + prior
        if step >= 0 and step % _THINNING == 0:
            kept.append(m_step(rng.gamma(counts), here))
        here = m_step(rng.gamma(counts / 2, 2), here)
    return kept


def _prior_counts(part: Component) -> Floats:
    """Flat for a small free multinomial. A large or constrained one would outweigh a class."""
    sizes = np.bincount(part.multinomial)
    free_share = part.n_params / max((sizes - 1).sum(), 1)
    return min(free_share, 1) * np.minimum(1, 4 / sizes[part.multinomial])


def by_normal_approximation(estimates: Floats, information: Floats, count: int) -> Floats:
    """(draws, parameters) in opposite pairs, so that their mean is the estimates."""
    precision, axes = np.linalg.eigh((information + information.T) / 2)
    # The symmetric root does not depend on the signs that the axes happen to get.
    root = axes / np.sqrt(precision.clip(_LEAST_PRECISION)) @ axes.T
    deviations = np.random.default_rng(0).standard_normal((count // 2, len(estimates))) @ root
    return estimates + np.concatenate([deviations, -deviations])
