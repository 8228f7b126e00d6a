"""The error rates in docs/evaluation.md: `python tests/inference/calibration.py [SHARE] [QUERY]`.

Each sample comes from the model that is then fitted. SHARE scales the numbers of replications,
and QUERY picks designs, as in "persons < 200".
"""

import gc
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.studies import replicate

COV = np.array([[1, 0.5], [0.5, 1]])
CLASSES = [0.35, 0.15, 0.2, 0.3]
MOVES = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.6, 0.4], [0, 0, 0, 1]]


def truth(name, items):
    q = np.resize([[1, 0], [0, 1], [1, 1]], (items, 2))
    spread = np.cos(np.arange(items))
    logistic = {"a": 1.2 + 0.3 * spread[::-1], "d": spread}
    noisy = {"guess": 0.2 + 0.05 * spread, "slip": 0.15 + 0.05 * spread[::-1]}
    if name == "DINA":
        return cm.DINA().with_parameters(q, **noisy, class_probabilities=CLASSES)
    if name == "M2PL":
        return cm.M2PL().with_parameters(q, **logistic, cov=COV)
    if name == "FOHM":
        return cm.FOHM(method="em").with_parameters(q, **noisy, initial=CLASSES, transition=MOVES)
    if name == "Joint M2PL":
        cov = np.kron([[1, 0.7], [0.7, 1.2]], COV)
        return cm.JointCalibration().with_parameters(q, **logistic, mean=[0, 0, 0.5, 0.5], cov=cov)
    loss = 0.1 * (name == "FOHM, 4 x 5, loss")  # four skills at five times, as in spatial rotation
    skill = np.array([[0.75, 0.25], [loss, 1 - loss]])
    moves = np.kron(np.kron(skill, skill), np.kron(skill, skill))
    one = np.eye(4, dtype=int)
    q = np.resize(np.r_[one, one + np.roll(one, 1, axis=1), one[:3]], (items, 4))
    model = cm.FOHM(method="em", forgetting=loss > 0)
    return model.with_parameters(q, **noisy, transition=moves, times=5)


def unseen(design, y, rng):
    """Which of the responses (persons, times, items) the design leaves out."""
    persons, times, items = np.indices(y.shape)
    third = y.shape[2] // 3
    strong = y[:, :1, :third].mean(axis=2, keepdims=True) > 0.5
    if design == "adaptive":  # one of each three items, picked by the last two answers given
        absent, last, before = np.ones(y.shape, bool), 0, 1
        for start in rng.permutation(third) * 3:
            at = (np.arange(len(y)), 0, start + last + before)
            absent[at], last, before = False, y[at], last
        return absent
    return {
        "none": False,
        "40% at random": rng.random(y.shape) < 0.4,
        "two booklets": items // 6 == persons % 2,
        "two stages": items // third == 1 + strong,
        "steps": (items % 2 == 1) & (np.roll(y, 1, axis=2) == 0),  # each needs the one before
        "the weak drop out": (times > 0) & ~strong & (persons % 3 > 0),
        "rotated forms, dropout": (items // 8 == (persons + times) % 2) | (times > persons % 5),
        "rotated blocks": items // 10 != (persons + times) % 5,
    }[design]


def generate(condition, rng):
    data = truth(condition["model"], condition["items"]).simulate(condition["persons"], rng).data
    absent = unseen(condition["missing"], data.y, rng)
    return replace(data, y=np.where(absent, -1, data.y).astype(np.int8))


def rates(condition, data, rng):
    true = truth(condition["model"], condition["items"])
    fit = replace(true, parameters=None).fit(data)
    gc.freeze()  # statsmodels' Holm collects garbage, which would take most of the time
    test = fit.m2()
    row = {
        "M2 rejects": test.pvalue < 0.05,
        "M2 as z": (test.statistic - test.df) / np.sqrt(2 * test.df),
        "RMSEA": test.rmsea,
        "SRMSR": test.srmsr,
        "items rejected": (fit.item_fit()["pvalue"] < 0.05).mean(),
        "any pair rejected": (fit.pair_fit()["p_adjusted"] < 0.05).any(),
    }
    if condition["items"] == 15 and condition["missing"] in ("none", "40% at random"):
        known = replace(fit, model=true).likelihood
        table = fit.standard_errors()
        row["coverage"] = known.reported(known.estimates).between(table.low, table.high).mean()
    return pd.DataFrame({"measure": list(row), "value": np.array(list(row.values()), float)})


EITHER = [  # persons, items, missing, replications
    (1000, 15, "none", 150),
    (1000, 15, "40% at random", 100),
    (1000, 15, "two booklets", 100),
    (2000, 18, "two stages", 100),
    (1000, 30, "adaptive", 60),
    (1000, 16, "steps", 100),
    (30, 30, "none", 200),
    (30, 60, "none", 60),
    (100, 45, "none", 100),
    (100, 30, "40% at random", 100),
]
DESIGN = pd.DataFrame(
    [(model, *design) for design in EITHER for model in ("DINA", "M2PL")]
    + [
        (model, 1000, 15, missing, 40)
        for missing in ("rotated forms, dropout", "the weak drop out")
        for model in ("FOHM", "Joint M2PL")
    ]
    + [("FOHM, 4 x 5", 350, 50, "rotated blocks", 30)]
    + [("FOHM, 4 x 5, loss", 350, 50, "rotated blocks", 8)],
    columns=["model", "persons", "items", "missing", "replications"],
)

if __name__ == "__main__":
    share = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    for row in (DESIGN.query(sys.argv[2]) if len(sys.argv) > 2 else DESIGN).to_dict("records"):
        count = max(2, round(share * row.pop("replications")))
        study = replicate(
            pd.DataFrame([row]),
            generate,
            {"fit": rates},
            replications=count,
            seed=1,
            jobs=1,
            progress=False,
        )
        figures = study.summarise("value", ["measure"]).reset_index()
        cells = [f"{f.measure} {f.mean:.3f} ({f.mc_se:.3f})" for f in figures.itertuples()]
        print(*row.values(), f"{figures['n'].max()} of {count}", *cells, sep=" | ", flush=True)
