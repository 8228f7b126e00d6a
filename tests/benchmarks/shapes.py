"""Default settings on simulated data of other shapes and sizes."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

import cdmirt as cm

SHAPES = {
    "3,000 x 30, 3 skills": {},
    "200 students": {"persons": 200},
    "100,000 students": {"persons": 100_000},
    "10 items": {"items": 10},
    "100 items": {"items": 100},
    "200 items": {"items": 200},
    "1,000 items": {"items": 1000},
    "1 skill": {"skills": 1},
    "8 skills, 48 items": {"skills": 8, "items": 48},
    "correlations 0.95": {"correlation": 0.95},
    "80% missing, 50 items": {"missing": 0.8, "items": 50},
    "ten times, 1,000 students": {"times": 10, "persons": 1000},
}


def simulated(persons=3000, items=30, skills=3, correlation=0.6, missing=0.0, times=1):
    """From an M2PL in which about a third of the items need a second skill."""
    rng = np.random.default_rng(11)
    q = np.eye(skills, dtype=int)[np.arange(items) % skills]
    second = np.flatnonzero((np.arange(items) >= 2 * skills) & (rng.random(items) < 0.5))
    q[second, rng.integers(skills, size=len(second))] = 1
    values = {"a": rng.uniform(0.7, 1.8, q.shape), "d": rng.normal(size=items)}
    cov = correlation + (1 - correlation) * np.eye(skills)
    if times == 1:
        model = cm.M2PL().with_parameters(q, cov=cov, **values)
    else:
        growth = {"cov": np.kron(np.diag([1, 0.02]), cov), "mean": np.repeat([0, 0.1], skills)}
        model = cm.LinearGrowth().with_parameters(q, times=times, **growth, **values)
    data = model.simulate(persons, rng).data
    if missing:
        data.y[rng.random(data.y.shape) < missing] = -1
    return data


def seconds(run):
    start = time.perf_counter()
    try:
        run()
    except cm.InputError:
        return "refused"
    return round(time.perf_counter() - start, 3)


def row(data):
    several = len(data.times) > 1
    models = [cm.FOHM(method="em"), cm.LinearGrowth()] if several else [cm.GDINA(), cm.M2PL()]
    cells = {}
    for model in models:
        fits = []
        cells[f"{model.family} fit"] = seconds(lambda m=model, f=fits: f.append(m.fit(data)))
        cells[f"{model.family} SE"] = seconds(replace(fits[0]).standard_errors)
        cells[f"{model.family} M2"] = seconds(replace(fits[0]).m2)
    return cells


def table():
    """Seconds for G-DINA and the M2PL; for several times, the FOHM by EM and linear growth."""
    row(simulated(200))
    return pd.DataFrame(
        {"shape": name, **row(simulated(**shape))} for name, shape in SHAPES.items()
    )
