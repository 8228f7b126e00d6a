"""Gibbs sampling for the FOHM: whole paths, then items, then initial and transition probabilities.

All priors are flat.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.errors import InputError
from cdmirt.data.responses import Responses
from cdmirt.inference.chains import diagnose
from cdmirt.kernels.classes import gibbs
from cdmirt.kernels.threads import chunks, in_threads
from cdmirt.models.classes.em import draw_start, share_right
from cdmirt.models.classes.evidence import Evidence
from cdmirt.models.classes.layout import Layout, Parameters, allowed_moves
from cdmirt.models.model import Floats, Seed

MAX_NUMBERS = 2**27  # in the kept draws: 1 GB
RHAT = 1.01
_ESS = 400
_LENGTHS = range(2500, 40_001, 2500)  # per chain, when the user names no number
_SCORING_DRAWS = 400


class Sample(NamedTuple):
    parameters: Parameters  # the posterior means
    draws: dict[str, Floats]
    rhat: Floats  # slips, guesses, initial probabilities, free transitions
    ess: Floats


def free_moves(skills: int) -> NDArray[np.bool_]:
    """(from, to): the transitions that are neither impossible nor certain."""
    moves = allowed_moves(skills)
    moves[-1, -1] = False
    return moves


def sample(
    data: Responses,
    layout: Layout,
    monotone: bool,
    chains: int,
    draws: int | None,
    burn_in: int,
    seed: Seed,
) -> Sample:
    """Without a number of `draws`, lengthens the chains until they agree and suffice."""
    groups, size = layout.groups, 2**layout.skills
    columns = groups + size + size * size
    room = MAX_NUMBERS // (chains * columns)
    if (draws or _LENGTHS[0]) > room:
        raise InputError(
            f"With {layout.skills} skills and {chains} chains, at most {room:,} draws a chain fit "
            'in 1 GB. Ask for fewer `draws`, or use method="em".'
        )
    evidence = Evidence(data.y, size)
    right, group = share_right(evidence), layout.class_group
    rngs = [
        np.random.default_rng(s) for s in np.random.default_rng(seed).integers(2**63, size=chains)
    ]
    thetas = [draw_start(layout, right, rng) for rng in rngs]
    tables = [evidence.new_table(group) for _ in rngs]
    work = (len(data.y) * layout.times * size + len(evidence.runs.rows)) * max(1, size // 16)
    batch = max(1, 2**24 // (work + 20 * columns))  # short calls, so that Ctrl-C is heard

    def advance(out: Floats, burning: bool) -> None:
        # Overrelaxation is slow to forget a poor start, so it waits, and fresh draws are mixed in.
        relax = (np.arange(out.shape[1]) % 16 > 0) & (not burning)

        def sweep(chain: int) -> None:
            state = thetas[chain], group, evidence.runs, tables[chain]
            gibbs(*state, layout.times, monotone, relax[sweeps], rngs[chain], out[chain, sweeps])

        for sweeps in chunks(out.shape[1], batch):  # noqa: B007
            list(in_threads(sweep, range(chains)))

    for part in chunks(burn_in, min(batch, room)):
        advance(np.empty((chains, part.stop - part.start, columns)), burning=True)
    watched = np.concatenate(
        [
            np.arange(1, groups, 2),
            np.arange(0, groups, 2),
            groups + np.arange(size),
            groups + size + np.flatnonzero(free_moves(layout.skills)),
        ]
    )
    lengths = [draws] if draws else [length for length in _LENGTHS if length <= room]
    space = np.empty((chains, lengths[-1], columns))  # memory is taken only as it is written
    for done, length in pairwise([0, *lengths]):
        kept = space[:, :length]
        advance(kept[:, done:], burning=False)
        if length < lengths[-1]:  # thinned draws tell cheaply that it is too soon
            rhat, ess = diagnose(kept[:, :: length // 1250], watched)
            if rhat.max() > RHAT or ess.min() < _ESS:
                continue
        rhat, ess = diagnose(kept, watched)
        if rhat.max() <= RHAT:
            break
    success, initial = kept[..., :groups], kept[..., groups : groups + size]
    transition = kept[..., groups + size :].reshape(chains, -1, size, size)
    values = {"success": success, "initial": initial, "transition": transition}
    step = max(1, chains * length // _SCORING_DRAWS)
    thinned = {name: np.concatenate(v[:, ::step]) for name, v in values.items()}
    means = {name: v.mean(axis=(0, 1)) for name, v in values.items()}
    named = {"slip": 1 - success[..., 1::2], "guess": success[..., ::2]}
    named |= {"initial": initial, "transition": transition}
    return Sample(Parameters(layout.blueprint, **means, sample=thinned), named, rhat, ess)
