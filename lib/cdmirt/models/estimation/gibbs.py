"""Gibbs sampling for a Markov chain over latent classes, with conjugate priors."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.data.errors import InputError
from cdmirt.inference.chains import diagnose
from cdmirt.kernels.chain import Layout
from cdmirt.kernels.class_items import wrong_and_right
from cdmirt.kernels.gibbs import Conjugate, sweep
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.estimation.e_step import EStep, new_table
from cdmirt.progress import progress

MAX_NUMBERS = 2**27  # in the kept draws: 1 GB
RHAT = 1.01
_ESS = 400
_LENGTHS = range(2500, 40_001, 2500)  # per chain, when the user names no number


class Sample(NamedTuple):
    draws: Floats  # (chains, draws, parameters): chances of success, then the latent parameters
    rhat: Floats  # of the watched parameters
    ess: Floats


class Sampler:
    """A chain for each generator, from the chances of success and latent parameters of `start`."""

    def __init__(
        self,
        e_step: EStep,
        layout: Layout,
        conjugate: Conjugate,
        monotone: bool,
        start: Callable[[np.random.Generator], tuple[Floats, Floats]],
        rngs: list[np.random.Generator],
    ) -> None:
        self._rngs, self._chains = rngs, []
        for success, latent in map(start, rngs):
            state = wrong_and_right(success), latent
            persons = e_step.runs, e_step.bounds, new_table(len(e_step.runs.parent), layout.width)
            self._chains.append((*state, layout, conjugate, *persons, monotone))
        self._size = len(success) + latent.size
        classes = layout.reduced.shape[1]
        work = (len(e_step.runs.start) * classes + len(e_step.runs.rows)) * max(1, classes // 16)
        self._batch = max(1, 2**24 // (work + 20 * self._size))  # short calls, to hear Ctrl-C

    def sample(self, burn_in: int, draws: int | None, watched: Integers) -> Sample:
        """Without a number of `draws`, lengthens the chains until they agree and suffice."""
        chains = len(self._chains)
        room = MAX_NUMBERS // (chains * self._size)
        if (draws or _LENGTHS[0]) > room:
            raise InputError(
                f"With {self._size:,} parameters and {chains} chains, at most {room:,} draws a "
                'chain fit in 1 GB. Ask for fewer `draws`, or use method="em".'
            )
        lengths = [draws] if draws else [length for length in _LENGTHS if length <= room]
        with progress("Sampling", burn_in + lengths[0]) as self._work:
            for part in chunks(burn_in, min(self._batch, room)):
                self._advance(np.empty((chains, part.stop - part.start, self._size)), burning=True)
            return self._until_enough(lengths, watched)

    def _until_enough(self, lengths: list[int], watched: Integers) -> Sample:
        chains = len(self._chains)
        space = np.empty((chains, lengths[-1], self._size))  # memory is taken only as it is written
        for done, length in pairwise([0, *lengths]):
            self._work.total = self._work.done + length - done
            kept = space[:, :length]
            self._advance(kept[:, done:], burning=False)
            if length < lengths[-1]:  # thinned draws tell cheaply that it is too soon
                rhat, ess = diagnose(kept[:, :: length // 1250], watched)
                if rhat.max() > RHAT or ess.min() < _ESS:
                    continue
            rhat, ess = diagnose(kept, watched)
            if rhat.max() <= RHAT:
                break
        return Sample(kept, rhat, ess)

    def _advance(self, out: Floats, burning: bool) -> None:
        # Overrelaxation is slow to forget a poor start, so it waits, and fresh draws are mixed in.
        relax = (np.arange(out.shape[1]) % 16 > 0) & (not burning)

        def work(chain: int) -> None:
            sweep(*self._chains[chain], relax[sweeps], self._rngs[chain], out[chain, sweeps])

        for sweeps in chunks(out.shape[1], self._batch):
            list(in_threads(work, range(len(self._chains))))
            self._work.advance(sweeps.stop - sweeps.start)
