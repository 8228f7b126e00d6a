"""How often the M2PL stops at a local maximum, on PISA reading under random Q-matrices."""

import argparse

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.search import ascend, maximise
from cdmirt.models.irt.time_maps import Joint


def random_q(items, rng):
    """Three to five skills, of which most items need two or more."""
    skills = rng.integers(3, 6)
    q = rng.random((len(items), skills)) < 0.3
    q[np.arange(len(items)), rng.permutation(len(items)) % skills] = True
    return pd.DataFrame(q.astype(int), list(items)).add_prefix("skill")


def shortfalls(seed, others):
    """Of the log posterior, from the best that any of so many further whole searches reaches."""
    rng, data = np.random.default_rng(seed), cm.datasets.pisa_reading()
    likelihood = LogisticLikelihood(cm.M2PL(), Joint(), data.with_q(random_q(data.items, rng)))
    best = max(ascend(likelihood, likelihood.start(rng)).point.value for _ in range(others))
    ends = {
        "one search": ascend(likelihood, likelihood.start()),
        "default": maximise(likelihood, 0),
    }
    return {name: best - end.point.value for name, end in ends.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", type=int, default=180)
    parser.add_argument("--others", type=int, default=24)
    asked = parser.parse_args()
    table = pd.DataFrame(shortfalls(seed, asked.others) for seed in range(asked.matrices))
    print(pd.DataFrame({"short by over 0.5": (table > 0.5).sum(), "worst": table.max().round(2)}))
