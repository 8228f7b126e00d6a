"""Small made-up tests, and the slowest possible way to compute their posteriors."""

from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pytest

import cdmirt as cm


@pytest.fixture(scope="session")
def made_up():
    """A model with random values, and a sample from it."""

    def make(items, persons, length, skills, times=1, missing=0.0, seed=0):
        rng = np.random.default_rng(seed)
        q = np.eye(skills, dtype=int)[np.arange(length) % skills]
        q[length // 2 :] |= rng.random((length - length // 2, skills)) < 1 / skills
        values = {name: rng.uniform(0.08, 0.25, length) for name in ("guess", "slip")}
        shares = rng.dirichlet(np.full(2**skills, 8))
        if times == 1:
            model = items.with_parameters(q, class_probabilities=shares, **values)
        else:
            steps = [[[1 - p, p], [0, 1]] for p in rng.uniform(0.2, 0.5, skills)]
            model = cm.FOHM(items, method="em").with_parameters(
                q, initial=shares, transition=reduce(np.kron, steps), times=times, **values
            )
        sample = model.simulate(persons, rng)
        y = np.where(rng.random(sample.data.y.shape) < missing, -1, sample.data.y)
        return model, replace(sample.data, y=y), sample.skills

    return make


@pytest.fixture(scope="session")
def enumerated():
    """Every path (paths, times, skills), its prior, and its likelihood (persons, paths)."""

    def enumerate_paths(model, data):
        (_, times, _), skills = data.y.shape, len(data.skills)
        initial = model.assembly.initial(model.values)[0]
        matrices = model.assembly.matrices(model.values)[0]
        bits = np.array(list(product([0, 1], repeat=skills)))
        paths = np.array(list(product(range(2**skills), repeat=times)))
        prior = initial[paths[:, 0]]
        for t in range(1, times):
            prior = prior * matrices[t - 1, paths[:, t - 1], paths[:, t]]
        p, y = model.success(bits[paths]), data.y[:, None]
        return bits[paths], prior, np.where(y < 0, 1, np.where(y, p, 1 - p)).prod(axis=(2, 3))

    return enumerate_paths
