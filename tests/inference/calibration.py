"""The error rates in docs/evaluation.md: `python tests/inference/calibration.py [REPLICATIONS]`.

Each sample comes from the model that is then fitted, with its default settings.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.studies import replicate

PERSONS = 1000
Q = np.array([[1, 0], [0, 1], [1, 1]] * 5)
SPREAD = np.cos(np.arange(len(Q)))
COV = np.array([[1, 0.5], [0.5, 1]])
LOGISTIC = {"a": 1.2 + 0.3 * SPREAD[::-1], "d": SPREAD}
NOISY = {"guess": 0.2 + 0.05 * SPREAD, "slip": 0.15 + 0.05 * SPREAD[::-1]}
CLASSES = [0.35, 0.15, 0.2, 0.3]
MOVES = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.6, 0.4], [0, 0, 0, 1]]


def truth(name):
    if name == "DINA":
        return cm.DINA().with_parameters(Q, **NOISY, class_probabilities=CLASSES)
    if name == "FOHM":
        return cm.FOHM(method="em").with_parameters(Q, **NOISY, initial=CLASSES, transition=MOVES)
    if name == "M2PL":
        return cm.M2PL().with_parameters(Q, **LOGISTIC, cov=COV)
    cov = np.kron([[1, 0.7], [0.7, 1.2]], COV)
    return cm.JointCalibration().with_parameters(Q, **LOGISTIC, mean=[0, 0, 0.5, 0.5], cov=cov)


def generate(condition, rng):
    data = truth(condition["model"]).simulate(PERSONS, seed=rng).data
    persons, times, items = np.indices(data.y.shape)
    absent = {
        "none": False,
        "40% at random": rng.random(data.y.shape) < 0.4,
        "two booklets": items // 6 == persons % 2,  # three items are common
        "rotated forms, dropout": (items // 8 == (persons + times) % 2) | (times > persons % 5),
    }[condition["missing"]]
    return replace(data, y=np.where(absent, -1, data.y).astype(np.int8))


def rates(condition, data, rng):
    true = truth(condition["model"])
    fit = replace(true, parameters=None).fit(data)
    test = fit.m2()
    row = {
        "M2 rejects": test.pvalue < 0.05,
        "M2 / df": test.statistic / test.df,
        "items rejected": (fit.item_fit()["pvalue"] < 0.05).mean(),
        "any pair rejected": (fit.pair_fit()["p_adjusted"] < 0.05).any(),
    }
    if condition["missing"] in ("none", "40% at random"):
        known = replace(fit, model=true).likelihood
        table = fit.standard_errors()
        row["coverage"] = known.reported(known.estimates).between(table.low, table.high).mean()
    return pd.DataFrame({"measure": list(row), "value": np.array(list(row.values()), float)})


DESIGN = pd.DataFrame(
    [(m, gaps) for m in ("DINA", "M2PL") for gaps in ("none", "40% at random", "two booklets")]
    + [(m, "rotated forms, dropout") for m in ("FOHM", "Joint M2PL")],
    columns=["model", "missing"],
)

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    study = replicate(DESIGN, generate, {"fit": rates}, replications=count, seed=1)
    print(study, study.summarise("value", [*DESIGN, "measure"]).to_string(), sep="\n")
