"""How near the two main kernels come to the machine's arithmetic limit."""

import numpy as np
import pandas as pd
from against_peers import timed
from shapes import simulated

import cdmirt as cm
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.irt.likelihood import LogisticLikelihood
from cdmirt.models.irt.time_maps import Joint

# Per response and point: the logit 3, the logistic function 21, the residual and likelihood 3,
# and the derivatives 8, for an item with 1.3 skills.
LOGISTIC_OPERATIONS = 35


def peak(dtype):
    """Operations a second in a large matrix product, on all cores."""
    matrix = np.ones((2048, 2048), dtype)
    return 2 * 2048**3 / timed(lambda: matrix @ matrix)[0]


def table():
    """One pass over 100,000 students, with the likelihood and its gradient."""
    data = simulated(100_000)
    logistic = LogisticLikelihood(cm.M2PL(), Joint(), data)
    x, group, rows = logistic.start(), logistic.groups[0][0], []
    for rule in logistic.coarse, logistic.fine:
        with serial_blas():
            seconds = timed(lambda r=rule: group.evaluate(x, r, group.modes, curved=False))[0]
        points = len(rule.log_weights)
        operations = LOGISTIC_OPERATIONS * group.patterns.y.size * points
        rows.append((f"logistic, {points} points", seconds, operations, "float32"))
    classes = cm.GDINA().fit(data).likelihood
    seconds = timed(lambda: classes.gradient(classes.estimates))[0]
    rows.append(("latent classes, 8 patterns", seconds, 4 * data.y.size * 8, "float64"))
    table = pd.DataFrame(rows, columns=["kernel", "seconds", "operations", "precision"])
    table["Gop/s"] = table.pop("operations") / table["seconds"] / 1e9
    table["limit"] = [peak(precision) / 1e9 for precision in table["precision"]]
    return table.assign(share=table["Gop/s"] / table["limit"]).round(4)
