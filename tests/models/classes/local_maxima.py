"""How often G-DINA ends below a model that is nested in it, for docs/cdm.md.

Run `python tests/models/classes/local_maxima.py [samples]`.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import cdmirt as cm


def shortfalls(samples):
    """Of G-DINA from the best nested fit, on random samples of real students."""
    rng = np.random.default_rng(0)
    tests = cm.datasets.ecpe(), cm.datasets.pisa_reading()
    for test, persons, _ in product(tests, [40, 100, 300], range(samples // 6)):
        data = test.take(rng.choice(len(test.y), persons, replace=False))
        for starts in (4, 1):
            whole = cm.GDINA(starts=starts)
            best = max(model(starts=starts).fit(data).llf for model in whole.nested)
            yield starts, max(best - whole.fit(data).llf, 0)


if __name__ == "__main__":
    rows = shortfalls(int(sys.argv[1]) if sys.argv[1:] else 120)
    by_starts = pd.DataFrame(rows, columns=["starts", "gap"]).groupby("starts")["gap"]
    print(by_starts.agg(samples="size", below=lambda gap: (gap > 0.01).sum(), at_most="max"))
