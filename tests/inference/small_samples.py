"""The small-sample table in docs/support.md: `python tests/inference/small_samples.py [N]`.

Stated accuracy and reliability against the actual ones, over the skills where they are stated.
"""

import sys

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.evaluate import classification_accuracy

Q = np.array([*np.eye(3), *np.eye(3), *(1 - np.eye(3))] * 2, int)
ERRORS = {"strong": (0.05, 0.2), "weak": (0.25, 0.4), "noise": (0.5, 0.5)}
SLOPES = {"strong": (1.2, 2.2), "weak": (0.4, 0.9), "noise": (0, 0)}
SIZES = 30, 100, 300, 1000


def truth(family, items, rng):
    if family == "binary":
        guess, slip = rng.uniform(*ERRORS[items], (2, len(Q)))
        shares = np.array([3, 1, 1, 1, 1, 1, 1, 3]) / 12
        return cm.DINA().with_parameters(Q, guess=guess, slip=slip, class_probabilities=shares)
    a = rng.uniform(*SLOPES[items], len(Q)) / np.sqrt(Q.sum(axis=1))
    return cm.M2PL().with_parameters(Q, a=a, d=rng.normal(0, 0.8, len(Q)), cov=(1 + np.eye(3)) / 2)


def replication(model, items, persons, seed):
    rng = np.random.default_rng([persons, seed])
    sample = truth(model.family, items, rng).simulate(persons, rng)
    fit = model.fit(sample.data)
    mastery = fit.classify()["mastery"].to_numpy().reshape(persons, -1)
    pairs = zip(fit.posterior.mean[:, 0].T, sample.skills.T, strict=True)
    table = {
        "accuracy": classification_accuracy(fit, "EAP")["accuracy"].to_numpy()[:3],
        "right": (mastery == (sample.skills > 0)).mean(axis=0),
        "reliability": fit.reliability()["reliability"].to_numpy(),
        "r2": [np.corrcoef(score, skill)[0, 1] ** 2 for score, skill in pairs],
    }
    return pd.DataFrame(table)


def cell(model, items, persons, replications):
    table = pd.concat(replication(model, items, persons, seed) for seed in range(replications))
    stated = table.dropna()
    if stated.empty:
        return "withheld"
    text = "{accuracy:.2f} ({right:.2f}), {reliability:.2f} ({r2:.2f})".format(**stated.mean())
    withheld = 1 - len(stated) / len(table)
    return f"{text}; {withheld:.0%} withheld" if withheld else text


if __name__ == "__main__":
    replications = int(sys.argv[1]) if sys.argv[1:] else 20
    print("| model | items |", " | ".join(f"{n:,}" for n in SIZES), "|")
    print("|---" * (2 + len(SIZES)) + "|")
    for model in cm.DINA(), cm.GDINA(), cm.M2PL():
        for items in ERRORS:
            cells = [cell(model, items, persons, replications) for persons in SIZES]
            print(f"| {model.name} | {items} |", " | ".join(cells), "|", flush=True)
