"""The peers' log-likelihoods on simulated data sets that are kept outside the project."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cdmirt as cm


@pytest.mark.parametrize(
    ("model", "llf", "n_params"),
    [(cm.GDINA, -62320.87, 115), (cm.DINA, -62743.80, 97)],  # R's GDINA 2.11
)
def test_sequential_models_reach_the_peer(benchmark_dir, model, llf, n_params):
    files = benchmark_dir / "credit3.csv", benchmark_dir / "credit3_q.csv"
    fit = model(monotone=False, starts=1).fit(cm.read(*files, partial_credit=True))
    assert fit.llf == pytest.approx(llf, abs=0.05)
    assert fit.n_params == n_params


def test_free_transitions_reach_the_peer(benchmark_dir):
    y = pd.read_csv(benchmark_dir / "tdcm01.csv").to_numpy().reshape(-1, 2, 20)
    q = pd.read_csv(benchmark_dir / "tdcm01_q.csv", index_col=0).to_numpy()
    items = cm.GDINA(monotone=False, starts=1)
    fit = cm.FOHM(items, "em", forgetting=True, transitions="whole").fit(cm.read(y, q))
    assert fit.llf > -21369.72  # R's TDCM 0.3, as are the rates
    assert fit.n_params == 311
    masters = [[0.190, 0.317, 0.392, 0.242], [0.370, 0.491, 0.579, 0.693]]
    assert_allclose(fit.mastery_rates.T, masters, atol=0.02)
    assert_allclose(fit.gains_and_losses()["loss"], [0.417, 0.353, 0.221, 0.104], atol=0.02)
