import numpy as np
import pytest

import cdmirt as cm
from cdmirt.compendium.report_parts import fit_first, item_statistics


def test_item_statistics_agree_with_pandas_under_missing_responses():
    ecpe = cm.datasets.ecpe()
    frame = ecpe.to_frame()[list(ecpe.items)].astype(float)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.85)
    table = item_statistics(cm.read(frame, ecpe.q_matrix))
    rest = [frame[item].corr(frame.drop(columns=item).mean(axis=1)) for item in frame]
    assert table["item-rest correlation"].tolist() == pytest.approx(rest)
    assert table["share right"].tolist() == pytest.approx(frame.mean().tolist())


def test_a_simpler_model_stands_in_until_none_is_left():
    y = np.random.default_rng(0).integers(0, 2, (7, 10))
    models = [cm.GDINA(), cm.DINA()]
    assert fit_first(models, cm.read(y, np.ones((10, 3))), 0).model.name == "DINA"
    with pytest.raises(cm.InputError, match="more than the data can support"):
        fit_first(models, cm.read(y[:2], np.ones((10, 3))), 0)
