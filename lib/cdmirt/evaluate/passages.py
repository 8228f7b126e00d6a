"""What ignoring passages does to the reliability that a model reports."""

from dataclasses import replace
from typing import Any

import pandas as pd

from cdmirt.data.errors import InputError
from cdmirt.models.forms import settled
from cdmirt.models.result import Fit


def ignoring_passages(fit: Fit[Any], seed: int = 0) -> pd.DataFrame:
    """Each skill's reliability, beside what the same model claims without the passages.

    A model that ignores a passage counts its items as independent evidence.

    Parameters
    ----------
    fit : Fit
        To data whose Q-matrix has a column of passages.
    seed : int
        Of any random starts.

    Returns
    -------
    DataFrame
        Tidy: (time,) skill, `reliability`, `ignoring`, and their difference, `overstated`.

    References
    ----------
    Sireci, S. G., Thissen, D. & Wainer, H. (1991). On the reliability of testlet-based tests.
    *Journal of Educational Measurement, 28*, 237-247.

    Examples
    --------
    >>> passages = {"testlets": list("aaaaabbbbb"), "passage_slope": 1.5}
    >>> data = cm.M2PL().with_parameters([[1]] * 10, a=1.5, d=0, **passages).simulate(500).data
    >>> cm.evaluate.ignoring_passages(cm.M2PL().fit(data))["overstated"].item() > 0.1
    True
    """
    if not isinstance(fit, Fit) or not fit.data.blueprint.passages:
        raise InputError("This needs a fit to data whose Q-matrix has a column named passage.")
    data = settled(fit.data)
    naive = fit.model.fit(replace(data, blueprint=replace(data.blueprint, testlets=())), seed)
    table = fit.reliability().assign(ignoring=naive.reliability()["reliability"])
    return table.assign(overstated=table["ignoring"] - table["reliability"])
