"""The error rates of the tests that choose a model or a Q-matrix, for docs/evaluation.md.

Run `python tests/evaluate/calibration.py [wald] [ratio] [q]`.
"""

import sys
import time
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

import cdmirt as cm
from cdmirt.evaluate import likelihood_ratio, select_item_models, suggest_q
from cdmirt.studies import replicate

MODELS = {model.kind: model for model in (cm.DINA(), cm.DINO(), cm.ACDM(), cm.LLM(), cm.RRUM())}
ORDER = cm.Hierarchy({"skill2": ["skill1"]})
TWO = [[1, 0], [0, 1], [1, 1]] * 4


def q_matrix(skills, items, most=2):
    """Two items for each skill alone, then each set of up to `most` skills in turn."""
    sets = [own for size in range(1, most + 1) for own in combinations(range(skills), size)]
    rows = np.array([np.isin(range(skills), own) for own in sets], int)
    return np.r_[rows[:skills], np.resize(rows, (items - skills, skills))]


def study(conditions, generate, analyse, replications):
    design = pd.MultiIndex.from_product(conditions.values(), names=list(conditions))
    found = replicate(
        design.to_frame(index=False),
        generate,
        {"test": analyse},
        replications=replications,
        seed=1,
        jobs=1,
        progress=False,
    )
    assert not (found.log["status"] == "failed").any()
    rates = found.results.drop(columns=["replication", "analysis", "converged"])
    return rates.groupby(list(conditions), sort=False).mean()


def wald():
    q = q_matrix(3, 24, most=3)

    def generate(condition, rng):
        truth = MODELS[condition["truth"]].with_parameters(q, guess=0.1, slip=0.2)
        return truth.simulate(condition["persons"], rng).data

    def analyse(condition, data, rng):
        table = select_item_models(cm.GDINA().fit(data))[q.sum(axis=1) > 1]
        pvalues = table[f"p_{condition['truth']}"]
        rates = {
            "size": (pvalues < 0.05).mean(),
            "any rejected": (pvalues * len(table) <= 0.05).any(),
            "selected": (table["selected"] == condition["truth"]).mean(),
            "G-DINA": (table["selected"] == "G-DINA").mean(),
        }
        return pd.DataFrame([rates])

    return study({"truth": list(MODELS), "persons": [300, 1000, 3000]}, generate, analyse, 100)


def ratio():
    moves = 0.7 * np.eye(4) + 0.3 * np.eye(4)[-1]
    chain = {"method": "em", "transitions": "whole"}
    pairs = {
        "hierarchy": (cm.DINA(structure=ORDER), cm.DINA(), {}),
        "no loss": (
            cm.FOHM(forgetting=False, **chain),
            cm.FOHM(forgetting=True, **chain),
            {"transition": moves},
        ),
    }

    def generate(condition, rng):
        smaller, _, values = pairs[condition["truth"]]
        return smaller.with_parameters(TWO, guess=0.2, slip=0.2, **values).simulate(300, rng).data

    def analyse(condition, data, rng):
        fits = [model.fit(data) for model in pairs[condition["truth"]][:2]]
        test = likelihood_ratio(*fits, replications=39, seed=int(rng.integers(2**31)))
        naive = chdtrc(test.df, max(test.statistic, 0))
        return pd.DataFrame([{"simulated": test.pvalue <= 0.05, "chi-square": naive <= 0.05}])

    return study({"truth": list(pairs)}, generate, analyse, 600)


def q():
    right = q_matrix(4, 57)
    single, double = (np.flatnonzero(right.sum(axis=1) == size) for size in (1, 2))
    shares = np.exp(0.4 * (np.array([bin(n).count("1") for n in range(16)]) - 2) ** 2)

    def generate(condition, rng):
        values = {name: rng.uniform(0.1, 0.3, len(right)) for name in ("guess", "slip")}
        truth = MODELS[condition["truth"]].with_parameters(
            right, class_probabilities=shares / shares.sum(), **values
        )
        return truth.simulate(condition["persons"], rng).data

    def analyse(condition, data, rng):
        wrong = right.copy()
        omitted, needless = rng.choice(double, 3, False), rng.choice(single, 3, False)
        for j, entry in [*((j, 1) for j in omitted), *((j, 0) for j in needless)]:
            wrong[j, rng.choice(np.flatnonzero(right[j] == entry))] = 1 - entry
        seed = int(rng.integers(2**31))
        clean, table = (
            suggest_q(cm.GDINA(starts=1).fit(own), seed=seed) for own in (data, data.with_q(wrong))
        )
        mended = (table["suggested"] == clean["current"]).to_numpy()
        rates = {
            "right Q: items": clean["change"].sum(),
            "right Q: any": clean["change"].any(),
            "omitted mended": mended[omitted].mean(),
            "needless mended": mended[needless].mean(),
            "other items": np.delete(~mended, [*omitted, *needless]).sum(),
        }
        return pd.DataFrame([rates])

    return study({"truth": ["DINA", "LLM"], "persons": [100, 272, 1000]}, generate, analyse, 40)


if __name__ == "__main__":
    for run in (wald, ratio, q):
        if run.__name__ in sys.argv or not sys.argv[1:]:
            start = time.process_time()
            print(run().round(3).to_string(), f"\n{time.process_time() - start:.0f} s", flush=True)
