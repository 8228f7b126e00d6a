"""Whether the data show that skills are lost."""

from functools import partial

import numpy as np
from scipy.special import chdtrc, comb

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.estimation.em import EM, Run, joined

LEVEL = 0.01
_STOP = 0.02, 500  # EM's tolerance and limit: a test needs the likelihoods only roughly


@serial_blas()
def loss_pvalue(data: Responses, free: Assembly, kept: Assembly) -> float:
    """Fit a model with loss and the same one without, and test the second against the first."""
    e_step = free.e_step(data, pooled=True)
    start = free.start(e_step.share_right(), None)
    with_loss = EM(free.components, partial(e_step.counts, free.layout)).run(start, *_STOP)

    start = without_losses(free, with_loss, kept)
    without = EM(kept.components, partial(e_step.counts, kept.layout)).run(start, *_STOP)
    return boundary_pvalue(data, free, with_loss, kept, without)


def without_losses(free: Assembly, with_loss: Run, kept: Assembly) -> list[Floats]:
    """A start from the same place less the losses, so that two fits end on the same hill."""
    values, part = free.values(with_loss.parameters), kept.transitions[0]
    start = values.vectors[:1]
    for initial, matrices in zip(values.initial, free.matrices(values), strict=True):
        moves = matrices[: len(kept.transitions), *kept.moves.T]
        start += [initial, *(part.m_step(own + 1e-3, part.start(None)) for own in moves)]
    return start


def boundary_pvalue(
    data: Responses, free: Assembly, with_loss: Run, kept: Assembly, without: Run
) -> float:
    """Of the likelihood-ratio test of no loss.

    No loss is on the boundary. With m independent rates of loss, the statistic is chi-square on a
    Binomial(m, 1/2) number of degrees of freedom (Self & Liang, 1987). Under sampling weights it is
    first divided by its design effect (Rao & Scott, 1984).
    """
    rates = min(free.n_params - kept.n_params, 1000)  # 2^1000 is near the largest double
    df, statistic = np.arange(1, rates + 1), max(2 * (with_loss.llf - without.llf), 0)
    if data.weights is not None:
        apart = free.e_step(data)
        above, below = (
            apart.logliks(parts.layout, joined(parts.components, run.parameters))
            for parts, run in ((free, with_loss), (kept, without))
        )
        # A person's share of the information on loss goes with the square of their difference.
        statistic /= np.average(data.weights, weights=data.weights * ((above - below) ** 2 + 1e-12))
    return float(comb(rates, df) / 2.0**rates @ chdtrc(df, statistic))
