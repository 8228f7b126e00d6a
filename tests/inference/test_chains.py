"""R-hat and effective sample size, on chains whose answers are known."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from cdmirt.inference.chains import diagnose


def test_autoregressive_chains_have_their_theoretical_size():
    noise, rho = np.random.default_rng(0).normal(size=(4, 100_001)), np.array([-0.3, 0, 0.5, 0.9])
    draws = np.stack([lfilter([1], [1, -r], noise) for r in rho], axis=2)
    rhat, ess = diagnose(np.exp(draws), np.arange(4))  # ranks make the skew harmless
    assert (rhat < 1.005).all()
    assert_allclose(ess, 400_000 * (1 - rho) / (1 + rho), rtol=0.1)


def test_a_shifted_a_wider_and_a_drifting_chain_are_caught():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 3))
    draws[0, :, 0] += 1
    draws[0, :, 1] *= 3
    draws[:, :, 2] += np.linspace(0, 2, 1000)
    assert (diagnose(draws, np.arange(3))[0] > 1.05).all()
