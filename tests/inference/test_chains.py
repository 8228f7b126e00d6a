"""R-hat and effective sample size, on chains whose answers are known."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from cdmirt.inference.chains import diagnose


def test_autoregressive_chains_have_their_theoretical_size():
    noise, rho = np.random.default_rng(0).normal(size=(4, 100_001)), np.array([-0.3, 0, 0.5, 0.9])
    draws = np.stack([lfilter([1], [1, -r], noise) for r in rho], axis=2)
    rhat, ess = diagnose(np.exp(draws), np.arange(4))  # ranks make the skew harmless
    assert (rhat < 1.005).all()
    assert_allclose(ess, 400_000 * (1 - rho) / (1 + rho), rtol=0.1)


def test_both_agree_with_arviz():
    """ArviZ's own would double the time of a default FOHM fit, so cdmirt has a faster copy."""
    noise = np.random.default_rng(0).normal(size=(5, 4, 2000))
    chains = np.stack(
        [lfilter([1], [1, -r], z) for r, z in zip([-0.3, 0, 0.5, 0.9, 0], noise, strict=True)]
    )
    chains[4, 0] *= 3  # only the R-hat of the tails sees this
    rhat, ess = diagnose(np.moveaxis(chains, 0, 2), np.arange(5))
    assert_allclose(rhat, array_stats.rhat(chains), rtol=1e-5)
    # ArviZ adds one more autocorrelation, after the last pair with a positive sum.
    assert_allclose(ess, array_stats.ess(chains), rtol=0.02)


def test_a_shifted_a_wider_and_a_drifting_chain_are_caught():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 3))
    draws[0, :, 0] += 1
    draws[0, :, 1] *= 3
    draws[:, :, 2] += np.linspace(0, 2, 1000)
    assert (diagnose(draws, np.arange(3))[0] > 1.05).all()
