"""Whether a skill's subscore tells more about that skill than the total score does."""

import pandas as pd

from cdmirt.data.responses import Responses
from cdmirt.inference.reliability import prmse


def added_value(data: Responses) -> pd.DataFrame:
    """Haberman's criterion, which needs no model. A row for each (time and) skill.

    The columns `prmse_subscore`, `prmse_total` and `prmse_both` are the shares of the true
    subscore's variance that each predicts. `adds_value` says that the first exceeds the second.
    """
    q = data.blueprint.q
    tables = [prmse(y, q).set_axis(list(data.skills)) for y in data.y.swapaxes(0, 1)]
    table = pd.concat(tables, keys=list(data.times), names=["time", "skill"]).reset_index()
    table["adds_value"] = table["prmse_subscore"] > table["prmse_total"] + 1e-9
    return table if len(data.times) > 1 else table.drop(columns="time")
