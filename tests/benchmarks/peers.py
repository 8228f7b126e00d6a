"""Time Python mirt, in its own environment. The arguments and output are those of peers.R."""

import sys
import time
from pathlib import Path

import mirt
import numpy as np
from mirt.estimation.latent_density import GaussianDensity

folder = Path(sys.argv[1])


def load(name):
    return np.loadtxt(folder / f"{name}.csv", int, delimiter=",", skiprows=1)


def timed(work, run, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        loglik = run().log_likelihood
        seconds.append(time.perf_counter() - start)
    print(work, "Python mirt", np.median(seconds), loglik, sep=",")


def m2pl(y, q):
    model = mirt.MultidimensionalModel(*q.shape, model_type="confirmatory", loading_pattern=q)
    density = GaussianDensity(n_dimensions=q.shape[1], estimate_cov=True)
    estimator = mirt.EMEstimator(latent_density=density, compute_standard_errors=False)
    return estimator.fit(model, y)


if (folder / "reading3.csv").exists():
    rasch, y, q = load("rasch"), load("reading3"), load("reading3_q")
    timed("rasch", lambda: mirt.fit_mirt(rasch, "1PL", compute_standard_errors=False), 5)
    timed("reading3 M2PL", lambda: m2pl(y, q))
