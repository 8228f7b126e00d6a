"""Whether a skill's subscore tells more about that skill than the total score does."""

import pandas as pd

from cdmirt.data.responses import Responses
from cdmirt.inference.reliability import prmse
from cdmirt.models.diagnostics import survey_of


def added_value(data: Responses) -> pd.DataFrame:
    """Haberman's criterion for reporting a subscore, which needs no model.

    A predictor's PRMSE is ``1 - MSE / var(true subscore)``: the share of the true subscore's
    variance that it predicts.

    Parameters
    ----------
    data : Responses

    Returns
    -------
    DataFrame
        Tidy: (time,) skill, ``prmse_subscore``, ``prmse_total``, ``prmse_both``, and
        ``adds_value``, which says that the first exceeds the second.

    References
    ----------
    Haberman, S. J. (2008). When can subscores have value? *Journal of Educational and Behavioral
    Statistics*, 33(2), 204-229.

    Examples
    --------
    >>> cm.evaluate.added_value(cm.datasets.ecpe())["adds_value"].tolist()
    [False, False, False]
    """
    q, weights = data.blueprint.q, survey_of(data).weights
    tables = [prmse(y, q, weights).set_axis(list(data.skills)) for y in data.y.swapaxes(0, 1)]
    table = pd.concat(tables, keys=list(data.times), names=["time", "skill"]).reset_index()
    table["adds_value"] = table["prmse_subscore"] > table["prmse_total"] + 1e-9
    return table if len(data.times) > 1 else table.drop(columns="time")
