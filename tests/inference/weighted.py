"""Error rates under weights, for docs/evaluation.md: `python tests/inference/weighted.py [N]`.

Each of N samples comes from the model that is then fitted. Whoever has half of the items right is
sampled a third as often as the rest, and has three times the weight. Names of designs may follow N.
"""

import gc
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import cdmirt as cm
from cdmirt.inference.information import Covariance

Q = np.resize([[1, 0], [0, 1], [1, 1]], (12, 2))
SPREAD = np.cos(np.arange(12))
POPULATION, SCHOOL, SCHOOLS = 300_000, 12, 126


def truth(name, graded=False):
    """If `graded`, two items have partial credit, and eight are in two passages."""
    passages = {"testlets": [*"aaaabbbb", *[""] * 4]} if graded else {}
    maxima = np.where(graded & (np.arange(12) % 9 == 1), 2, 1)
    if name == "DINA":
        given = {"guess": 0.2, "slip": 0.15, "testlet_sd": 1.0 * graded, "maxima": maxima}
        shares = [0.35, 0.15, 0.2, 0.3]
        return cm.DINA().with_parameters(Q, class_probabilities=shares, **given, **passages)
    d = np.c_[SPREAD, np.where(maxima > 1, -0.5, np.nan)]
    given = {"a": 1.2 + 0.3 * SPREAD[::-1], "cov": [[1, 0.5], [0.5, 1]], "passage_slope": 1}
    return cm.M2PL().with_parameters(Q, d=d, **given, **passages)


@cache
def population(name, graded):
    """In order of a noisy total score, so that neighbours are alike, as those of a school are."""
    data = truth(name, graded).simulate(POPULATION).data
    total = data.y.sum(axis=(1, 2))
    noise = np.random.default_rng(1).normal(0, 1.5 * total.std(), POPULATION)
    return data.take(np.argsort(total + noise))


def sample(name, design, rng):
    everyone = population(name, design == "graded")
    rows = rng.integers(POPULATION, size=SCHOOL * SCHOOLS)
    school = np.arange(len(rows)) // SCHOOL
    if design == "schools":
        rows = rng.integers(POPULATION // SCHOOL, size=SCHOOLS)[school] * SCHOOL
        rows += np.arange(len(rows)) % SCHOOL
    weights = np.where((everyone.y[rows] > 0).mean(axis=(1, 2)) >= 0.5, 3.0, 1.0)
    data = replace(everyone.take(rows), weights=weights)
    if design == "schools":  # Fay's method, with the schools in pairs
        signs = hadamard(64)[1 + school // 2] * (1 - 2 * (school % 2))[:, None]
        data = replace(data, replicates=1 + signs / 2, replicate_scale=4 / 64)
    return data.take(rng.random(len(rows)) < 1 / weights)


def rates(name, design, rng):
    true, data = truth(name, design == "graded"), sample(name, design, rng)
    fit = replace(true, parameters=None).fit(data)
    gc.freeze()  # statsmodels' Holm collects garbage, which would take most of the time
    known, table, test = replace(fit, model=true).likelihood, fit.standard_errors(), fit.m2()
    gaps = abs(known.reported(known.estimates) - table["estimate"])[table["se"] > 0]
    margins = (table["high"] - table["estimate"])[gaps.index]
    at = fit.likelihood
    plain = Covariance(fit.information, at.on_boundary)
    naive = plain.errors(lambda x: at.reported(x).to_numpy(), at.estimates).se[table["se"] > 0]
    return {
        "design effect": fit.design_effect,
        "coverage": (gaps < margins).mean(),
        "without the sandwich": (gaps < 1.96 * naive).mean(),
        "M2 rejects": test.pvalue < 0.05,
        "M2 as z": (test.statistic - test.df) / np.sqrt(2 * test.df),
        "items rejected": (fit.item_fit()["pvalue"].dropna() < 0.05).mean(),
        "any pair rejected": (fit.pair_fit()["p_adjusted"] < 0.05).any(),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for design in sys.argv[2:] or ["persons", "schools", "graded"]:
        samples = count // 5 if design == "graded" else count
        for name in "DINA", "M2PL":
            rng = np.random.default_rng(1)
            table = pd.DataFrame([rates(name, design, rng) for _ in range(samples)], dtype=float)
            cells = [f"{key} {own.mean():.3f} ({own.sem():.3f})" for key, own in table.items()]
            print(name, design, samples, *cells, sep=" | ", flush=True)
