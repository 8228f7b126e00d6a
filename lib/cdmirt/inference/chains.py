"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al., 2021)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Floats
from cdmirt.kernels.threads import chunks, in_threads


def _variances(z: Floats) -> tuple[Floats, Floats]:
    """Within chains, and the estimate of the posterior's, from (parameters, chains, draws)."""
    within = z.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / z.shape[2]) + z.mean(axis=2).var(axis=1, ddof=1)


def _effective_size(z: Floats, within: Floats, pooled: Floats) -> Floats:
    """With autocorrelations cut off by Geyer's initial monotone sequence."""
    from scipy import fft

    _, chains, draws = z.shape
    size = fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft((z - z.mean(axis=2, keepdims=True)).astype(np.float32), size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, size)[:, : draws // 2 * 2] / draws
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = 2 * pairs.clip(0).sum(axis=1) - 1
    return chains * draws / np.maximum(time, 1 / np.log10(chains * draws))


def diagnose(draws: Floats, watched: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """R-hat and bulk ESS of the `watched` columns of draws (chains, at least 4, columns)."""
    from scipy.special import ndtri

    chains, length, _ = draws.shape
    half = length // 2
    size = 2 * chains * half
    scores = ndtri((np.arange(size) + 0.625) / (size + 0.25))

    def normalised(x: Floats) -> Floats:
        z = np.empty_like(x)
        for row, order in zip(z, x.argsort(axis=1), strict=True):
            row[order] = scores
        return z.reshape(len(x), 2 * chains, half)

    def work(columns: slice) -> tuple[Floats, Floats]:
        x = np.ascontiguousarray(np.moveaxis(draws[:, length % 2 :, watched[columns]], 2, 0))
        x = x.reshape(len(x), size)
        bulk = normalised(x)
        within, pooled = _variances(bulk)
        tail_within, tail_pooled = _variances(normalised(abs(x - np.median(x, axis=1)[:, None])))
        rhat = np.sqrt(np.maximum(pooled / within, tail_pooled / tail_within))
        return rhat, _effective_size(bulk, within, pooled)

    rhat, ess = zip(*in_threads(work, chunks(len(watched), 8)), strict=True)
    return np.concatenate(rhat), np.concatenate(ess)
