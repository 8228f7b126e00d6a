"""Person fit, plausible values and LaTeX."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cdmirt as cm
from cdmirt.inference.posterior_draws import of_normals
from cdmirt.models.plausible import plausible_values
from cdmirt.models.summary import Summary

Q = np.resize([[1, 0], [0, 1], [1, 1]], (24, 2))
EASE = np.linspace(-2, 2, 24)
MOVES = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.6, 0.4], [0, 0, 0, 1]]
STEPS = np.c_[EASE, np.where(np.arange(24) % 6, np.nan, -0.5)]
PASSAGES = [*"aaaabbbb", *[""] * 16]


@pytest.mark.parametrize(
    "truth",
    [
        cm.DINA().with_parameters(Q, guess=0.1, slip=0.1, maxima=1 + (np.arange(24) < 3)),
        cm.M2PL().with_parameters(Q, a=1.2, d=STEPS),
    ],
    ids=["binary", "continuous"],
)
def test_person_fit_has_its_level_and_finds_random_answers(truth):
    rng, data = np.random.default_rng(0), truth.simulate(2000).data
    y = np.where(rng.random(data.y.shape) < rng.random((2000, 1, 1)) / 2, -1, data.y)
    y[0] = -1
    fit = replace(truth, parameters=None).fit(replace(data, y=y))
    pvalues = fit.person_fit()["pvalue"].to_numpy()
    assert np.isnan(pvalues).nonzero()[0].tolist() == [0]
    assert (pvalues < 0.05).mean() == pytest.approx(0.05, abs=0.015)
    assert (pvalues < 0.5).mean() == pytest.approx(0.5, abs=0.04)
    coins = replace(data, y=rng.integers(2, size=y.shape)).take(np.arange(200))
    assert (fit.person_fit(coins)["pvalue"] < 0.05).mean() > 0.6


@pytest.mark.parametrize(
    "truth",
    [
        cm.FOHM(method="em").with_parameters(Q[:6], guess=0.3, slip=0.3, transition=MOVES),
        cm.JointCalibration().with_parameters(
            Q[:6], a=1.5, d=EASE[::4], mean=[0, 0, 1, 1], cov=0.4 * np.eye(4) + 0.6
        ),
        cm.M2PL().with_parameters(
            Q, d=STEPS, testlets=PASSAGES, passage_slope=1.5, groups="xy", mean=[[0, 0], [1, 1]]
        ),
    ],
    ids=["paths", "growth", "passages and groups"],
)
def test_plausible_values_go_with_the_answers_as_the_true_skills_do(truth):
    sample = truth.simulate(4000)
    drawn = plausible_values(truth, sample.data, 1, seed=1).reshape(4000, -1)
    true, y = sample.skills.reshape(4000, -1), sample.data.y.reshape(4000, -1)
    assert drawn.mean(axis=0) == pytest.approx(true.mean(axis=0), abs=0.04)
    assert drawn.std(axis=0) == pytest.approx(true.std(axis=0), rel=0.04)
    assert np.corrcoef(drawn.T, y.T) == pytest.approx(np.corrcoef(true.T, y.T), abs=0.06)


def test_a_skewed_posterior_is_drawn_as_a_grid_gives_it():
    def success(z):
        return 0.2 + 0.8 * expit(3 * z + np.array([1, 0, -1, 0]))

    y, grid = np.array([1, 1, 1, -1]), np.linspace(-6, 6, 1201)
    posterior = success(grid[:, None])[:, :3].prod(axis=1) * np.exp(-(grid**2) / 2)
    drawn = of_normals(np.tile(y, (10_000, 1)), success, 1, np.random.default_rng(0))
    below = posterior.cumsum() / posterior.sum()
    assert (drawn <= grid[::50]).mean(axis=0) == pytest.approx(below[::50], abs=0.02)


@pytest.mark.parametrize("model", [cm.DINA(), cm.GDM(levels=3), cm.Rasch()], ids=lambda m: m.name)
def test_plausible_values_average_to_the_scores(model):
    fit = model.fit(cm.datasets.ecpe().take(np.arange(200)))
    scores, means = fit.scores(), fit.plausible_values(25).filter(like="pv").mean(axis=1)
    errors = (means - scores["score"]) ** 2
    assert errors.mean() == pytest.approx((scores["sd"] ** 2).mean() / 25, rel=0.5)
    with pytest.raises(cm.InputError, match="count"):
        fit.plausible_values(0)


def test_a_users_text_is_no_latex_command():
    table = pd.DataFrame({"a_%": [-1.0, np.nan]}, ["[x] \\input{y}", "*$1 & #2^~\n"])
    lines = Summary("T", {"N": "1"}, ("50% <b>",), {"Items": table}).to_latex().splitlines()
    assert r" & a\_\% \\" in lines
    assert r"{[}x{]} \textbackslash{}input\{y\} & $-1.000$ \\" in lines
    assert r"{*}\$1 \& \#2\textasciicircum{}\textasciitilde{}  &  \\" in lines
    assert r"\noindent\emph{Note:} 50\% \textless{}b\textgreater{}" in lines
