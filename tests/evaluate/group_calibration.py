"""Coverage of effects and regressions, and the error rates of DIF and drift, for docs/groups.md.

Run `python tests/evaluate/group_calibration.py STUDY REPLICATIONS`, for one of `STUDIES`.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.studies import group_worlds as worlds

STATIC = {"binary": cm.DINA(), "continuous": cm.M2PL()}
GROWTH = {"binary": cm.FOHM(), "continuous": cm.JointCalibration()}


def effects(family, rng, persons):
    table = cm.evaluate.effects(GROWTH[family].fit(worlds.trial(family, persons, rng), rng))
    return coverage(table, "effect", worlds.true_effect(family))


def regression(family, rng, persons):
    fit = STATIC[family].fit(worlds.with_covariates(family, persons, rng))
    table = cm.evaluate.regression(fit, seed=rng)
    return coverage(table[::2], "coefficient", worlds.true_coefficients(family)[::2])


def coverage(table, column, truth):
    covered = (table["low"] < truth) & (truth < table["high"])
    return {"covered": covered.mean(), "bias": (table[column] - truth).mean()}


def dif(family, rng, persons=1000, dif=0.0, **design):
    fit = STATIC[family].fit(worlds.unequal_groups(family, persons, rng, dif, **design))
    return rates(cm.evaluate.dif(fit), dif)


def drift(family, rng):
    model = cm.FOHM(method="em") if family == "binary" else GROWTH[family]
    data = worlds.trial(family, 500, rng).with_groups(["all"])
    return rates(cm.evaluate.drift(model.fit(data)), 0)


def rates(table, shift):
    faulty = np.isin(range(len(table)), worlds.FAULTY) & (shift != 0)
    flagged = table["p_adjusted"] < 0.05
    return {
        "sound, p < .05": (table["pvalue"][~faulty] < 0.05).mean(),
        "any false alarm": flagged[~faulty].any(),
        "power": flagged[faulty].mean(),
        "effect": table["effect"][faulty].mean(),
    }


STUDIES = {
    "effects": partial(effects, persons=400),
    "regression": partial(regression, persons=500),
    "size": dif,
    "survey": partial(dif, persons=1500, weighted=True, top=2, groups=3),
    "power": partial(dif, dif=0.6),
    "drift": drift,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cm.ConvergenceWarning)
    name, replications = sys.argv[1], int(sys.argv[2])
    for family in STATIC:
        streams = np.random.default_rng(1).spawn(replications)
        found = pd.DataFrame([STUDIES[name](family, rng) for rng in streams]).astype(float)
        figures = (f"{k} {v.mean():.3f} ({v.sem():.3f})" for k, v in found.items() if v.count())
        print(name, family, *figures, sep="; ", flush=True)
