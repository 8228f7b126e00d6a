"""The M step, against a general constrained optimiser."""

from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit, logit

from cdmirt.kernels.class_items import BOUND, IDENTITY, LOG, LOGIT, additive_step, saturated_step

SATURATED = None
LINKS = {LOGIT: (logit, expit), LOG: (np.log, np.exp)}


@settings(max_examples=120)
@given(
    link=st.sampled_from([SATURATED, IDENTITY, LOGIT, LOG]),
    bits=st.integers(1, 4),
    monotone=st.booleans(),
    extreme=st.booleans(),
    seed=st.integers(0, 9999),
)
def test_no_feasible_point_is_better(link, bits, monotone, extreme, seed):
    rng, size = np.random.default_rng(seed), 2**bits
    patterns = np.array(list(product([0, 1], repeat=bits)))
    persons = 10 ** rng.uniform(-2, 3, size)
    share = expit(rng.normal(size=size) + (patterns - 0.5) @ rng.normal(1, 1, bits))
    right = persons * (share.round() if extreme else share)
    item = np.concatenate([persons - right, right]), np.array([0]), np.array([bits])
    p = np.full(size, 0.5)
    for _ in range(3):
        if link is SATURATED:
            saturated_step(*item, monotone, p)
        else:
            additive_step(*item, link, monotone, p)

    forth, back = LINKS.get(link, (np.asarray, np.asarray))
    design = np.eye(size) if link == SATURATED else np.column_stack([np.ones(size), patterns])
    rises = np.array([design[g | 1 << b] - design[g] for g in range(size) for b in range(bits)])
    rises = rises[rises.any(axis=1)]
    ours = np.linalg.lstsq(design, forth(p))[0]
    assert np.allclose(design @ ours, forth(p), atol=1e-8)
    assert not monotone or (rises @ ours > -1e-8).all()

    def loss(x):
        p = back(design @ x).clip(BOUND, 1 - BOUND)
        return -(right @ np.log(p) + (persons - right) @ np.log1p(-p)) / persons.sum()

    constraints = [LinearConstraint(design, forth(BOUND), forth(1 - BOUND))]
    constraints += [LinearConstraint(rises, 0)] * monotone
    for start in ours, np.linalg.lstsq(design, forth(np.full(size, 0.5)))[0]:
        other = minimize(loss, start, constraints=constraints, method="SLSQP", tol=1e-12).x
        if all(min(map(np.min, c.residual(other))) > -1e-9 for c in constraints):
            assert loss(ours) < loss(other) + 1e-6
