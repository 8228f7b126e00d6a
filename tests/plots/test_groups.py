"""The figure of DIF."""

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm


def test_each_item_is_drawn_at_its_effect_and_only_flagged_ones_are_solid():
    columns = {"effect": [0.9, -0.1, np.nan], "se": 0.2, "p_adjusted": [0.001, 1, np.nan]}
    table = pd.DataFrame(columns, ["a", "b", "c"])
    first, second = cm.plots.dif({"DINA": table, "M2PL": table[1::-1]}).axes
    assert [label.get_text() for label in first.get_yticklabels()] == ["a", "b", "c"]
    points = second.collections[-1]
    np.testing.assert_allclose(points.get_offsets(), [[-0.1, 1], [0.9, 0]])
    assert (points.get_facecolors() == 1).all(axis=1).tolist() == [True, False]


def test_another_table_is_refused():
    with pytest.raises(cm.InputError, match="takes the table"):
        cm.plots.dif(pd.DataFrame({"se": [1.0]}))
