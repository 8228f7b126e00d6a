"""Each person's fit, against persons simulated from the model with the same missing responses."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.responses import Responses
from cdmirt.inference.person_fit import lz, ranked
from cdmirt.kernels.threads import serial_blas
from cdmirt.models.diagnostics import Likelihood
from cdmirt.models.model import Model, Seed

SIMULATED = 20_000  # persons, which gives a p-value of 0.05 an error of about 0.003


@serial_blas()
def person_fit(model: Model, likelihood: Likelihood, data: Responses, seed: Seed) -> pd.DataFrame:
    rng, responses = np.random.default_rng(seed), data.observed.sum(axis=(1, 2))
    plain = replace(data, weights=None, replicates=None)
    statistics, pvalues = np.full((2, len(data.y)), np.nan)
    for group, members in enumerate(data.members):
        if not len(rows := members[responses[members] > 0]):
            continue
        designs = rng.choice(rows, SIMULATED)
        y = np.concatenate([data.y[rows], model.simulate(plain.take(designs), rng).data.y])
        everyone = replace(plain.take(np.r_[rows, designs]), y=y)
        steps = everyone.steps.y.reshape(len(y), -1)
        found = lz(steps, *likelihood.nodes(likelihood.estimates, group))
        statistics[rows], pvalues[rows] = (
            found[: len(rows)],
            ranked(found, _traits(everyone), len(rows)),
        )
    columns = {"responses": responses, "lz": statistics, "pvalue": pvalues}
    return pd.DataFrame(columns, pd.Index(data.persons, name="person"))


def _traits(data: Responses) -> Floats:
    """(persons, 2): the number of responses and the mean score, on which lz's spread depends."""
    responses = data.observed.sum(axis=(1, 2))
    return np.c_[responses, data.y.clip(0).sum(axis=(1, 2)) / responses]
