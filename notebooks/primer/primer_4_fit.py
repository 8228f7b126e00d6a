# %% [markdown]
# # 4. Judging fit, and what M2 cannot see
#
# There are two questions to ask of a model. Is it better than its rivals? And is it any good? They
# have different tools, and the tool for the second can be blind to the very thing we care about.
#
# **Aims.** Explain why Pearson's test fails on a long test and what M2 does about it; compare
# models by AIC, BIC and cross-validation; know why a model that passes M2 may be of the wrong
# family.
#
# **Prerequisites.** [Notebook 3](primer_3_estimation.ipynb), and the chi-squared test.

# %% tags=["parameters"]
output_dir = "results/primer_4_fit"
seed = 1
students = 3000
replications = 10
folds = 5

# %%
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from numpy.polynomial.hermite_e import hermegauss
from scipy.linalg import null_space
from scipy.special import expit

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.plots.theme import GREY, palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## Two classes that look alike in pairs
#
# Three items can be answered in eight ways. In one class of students, all eight are equally common.
# In another, only the four with an even number right ever occur. The classes could hardly differ
# more. Yet in both, each item is solved by half, and each *pair* of items by a quarter.


# %%
def margins(n_items):
    """Every answer pattern, and a matrix from their shares to those of the items and pairs."""
    cells = np.array(list(product([0, 1], repeat=n_items)))
    sets = [list(s) for size in (1, 2) for s in combinations(range(n_items), size)]
    return cells, np.array([cells[:, s].prod(axis=1) for s in sets])


cells, to_margins = margins(3)
uniform = np.full(8, 1 / 8)
even = (cells.sum(axis=1) % 2 == 0) / 4
assert np.allclose(to_margins @ uniform, to_margins @ even)

names = pd.Index(["1", "2", "3", "1 and 2", "1 and 3", "2 and 3"], name="right on")
alike = pd.DataFrame({"uniform": to_margins @ uniform, "even": to_margins @ even}, names)
exhibits.table(
    alike, "toy", "The share who solve each item and each pair, in two classes.", digits=2
)

# %% [markdown]
# Pearson's $X^2$ compares the shares of whole answer patterns, and would see the difference at
# once. But 28 items have 268 million patterns, nearly all of them empty in any sample, and then
# $X^2$ is nowhere near its chi-squared distribution. **M2** (Maydeu-Olivares & Joe, 2005) tests
# only the items and pairs, whose counts are large. The toy shows the price.
#
# ## M2 by hand
#
# Let $e$ hold the observed margins less the fitted ones, and let $V$ be their covariance for one
# student. Fitting has already used up the directions in which the parameters can move the margins.
# If the columns of $C$ span the directions that are left, then
#
# $$M_2 = N \, (C^\top e)^\top (C^\top V C)^{-1} (C^\top e)$$
#
# is chi-squared, with a degree of freedom for each column. We try it on five real ECPE items with
# the Rasch model: 15 margins, less 6 parameters.

# %%
data = cm.datasets.ecpe()
y = data.y[:, 0, 8:13]
fit = cm.Rasch(prior=None).fit(cm.read(y, np.ones((5, 1), int)), seed=seed)
cells, to_margins = margins(5)
nodes, weights = hermegauss(41)


def shares(x):
    """Of the 32 answer patterns, from the skill's SD and the five intercepts."""
    p = expit(x[0] * nodes[:, None] + x[1:])
    return np.where(cells[:, None], p, 1 - p).prod(axis=2) @ weights / weights.sum()


x = np.r_[np.sqrt(fit.latent_cov.iloc[0, 0]), fit.items.d]
fitted = shares(x)
observed = (y[:, None] == cells).all(axis=2).mean(axis=0)

moves = np.array([shares(x + step) - shares(x - step) for step in 1e-6 * np.eye(6)])
left = null_space(moves @ to_margins.T).T @ to_margins
e = left @ (observed - fitted)
v = left @ (np.diag(fitted) - np.outer(fitted, fitted)) @ left.T
m2 = len(y) * e @ np.linalg.solve(v, e)

assert np.isclose(m2, fit.m2().statistic, rtol=0.01)
assert len(e) == fit.m2().df
say(f"By hand, M2 = {m2:.2f} on {len(e)} df. The library: {fit.m2()}.")

# %% [markdown]
# With enough students, M2 rejects any model, so it comes with two measures of *how far* off the
# model is. The RMSEA, $\sqrt{\max(M_2 - df, 0) / (N \cdot df)}$, is the misfit per degree of
# freedom. The SRMSR is the typical error in a correlation between two items.
#
# ## Better than its rivals?
#
# The likelihood uses whole answer patterns, but always favours the larger of two nested models. For
# $p$ parameters, $AIC = -2 \log L + 2p$ and $BIC = -2 \log L + p \log N$ charge for size; lower is
# better. Cross-validation needs no such charge: it scores students whom the fit has not seen, and
# higher is better. Here is the whole ECPE.

# %%
table = cm.compare(data, [cm.DINA(), cm.GDINA(), cm.M2PL()], folds=folds, seed=seed)
assert np.allclose(table.bic, -2 * table.llf + table.n_params * np.log(len(data.y)))

relative = table[["n_params", "llf", "aic", "bic", "cv_llf"]]
exhibits.table(relative, "relative_fit", "Relative fit on the ECPE (cv: held out).", digits=0)
absolute = table[["m2", "df", "pvalue", "rmsea", "srmsr"]]
exhibits.table(absolute, "absolute_fit", "Absolute fit on the ECPE.")
say(f"""
    AIC prefers the {table.aic.idxmin()}, BIC the {table.bic.idxmin()} and cross-validation the
    {table.cv_llf.idxmax()}. The log-likelihoods span {np.ptp(table.llf):.0f} points. Yet the
    largest RMSEA is {table.rmsea.max():.3f}, where 0.05 is a customary limit for a close fit.
""")

# %% [markdown]
# ## What M2 cannot see
#
# Now a case in which we know the truth. One *continuous* skill drives twenty items of the same
# difficulty and varied slopes. We fit the true model, and one that knows only masters and others.

# %%
rng = np.random.default_rng(seed)
slopes = np.linspace(0.8, 1.6, 20)[:, None]


def contest(intercepts):
    truth = cm.M2PL().with_parameters(np.ones((20, 1), int), a=slopes, d=intercepts, cov=[[1.0]])
    sample = truth.simulate(students, seed=rng).data
    return {"DINA": cm.DINA().fit(sample, seed=seed), "2PL": cm.M2PL().fit(sample, seed=seed)}


def tally(contests):
    rows = [
        {
            "model": name,
            "M2": fit.m2().statistic,
            "df": fit.m2().df,
            "rejected": fit.m2().pvalue < 0.05,
            "SRMSR": fit.m2().srmsr,
            "extra AIC": fit.aic - fits["2PL"].aic,
        }
        for fits in contests
        for name, fit in fits.items()
    ]
    return pd.DataFrame(rows).groupby("model").mean()


contests = [contest(np.zeros(20)) for _ in range(replications)]
blind = tally(contests)
caption = f"Means over {replications} samples of {students:,} students whose skill is continuous."
exhibits.table(blind, "blind_spot", caption, digits=2)
say(f"""
    M2 rejects the wrong family at the 5% level in {blind.rejected["DINA"]:.0%} of the samples,
    although its AIC is worse by {blind["extra AIC"]["DINA"]:,.0f} on average.
""")

# %% [markdown]
# How can that be? The fitted DINA does get the pairs wrong: it makes them all too weakly
# correlated, as the SRMSR notices. But M2 forgives any error that *other* parameter values could
# remove, and two classes set further apart would match every pair. What two classes cannot match is
# the *shape* of the skill's distribution. That shows in three items or more at a time, where M2
# does not look, and it is plain in the total score.

# %%
fits = contests[0]
figure, (pairs, totals) = plt.subplots(1, 2, figsize=(9, 3.6))
sample = fits["2PL"].data.y[:, 0]
sns.histplot(sample.sum(axis=1), discrete=True, stat="probability", color="0.8", ax=totals)
for name, colour in palette(fits).items():
    pairs.scatter(*fits[name].pair_fit()[["expected", "observed"]].T.values, s=8, color=colour)
    simulated = fits[name].model.simulate(100_000, seed=seed).data.y.sum(axis=(1, 2))
    totals.plot(np.bincount(simulated, minlength=21) / len(simulated), color=colour, label=name)
pairs.axline((0.2, 0.2), slope=1, color=GREY, linestyle="--", linewidth=1)
pairs.set(title="Pairs of items", xlabel="Fitted correlation of two items", ylabel="Observed")
totals.set(title="All items at once", xlabel="Number right", ylabel="Share of students")
totals.set_xticks(range(0, 21, 5))
figure.legend(loc="outside right center")
exhibits.figure(figure, "blind_spot", "Both models in the first sample. The bars are the data.")

# %% [markdown]
# So a good M2 is no evidence that skills are binary. To choose a family, compare likelihoods.
#
# ## Exercises
#
# **1.** Spread the intercepts from −2 to 2 and repeat the contest. Why does M2 now do better?

# %% tags=["solution"]
# Solution
spread = tally([contest(np.linspace(-2, 2, 20)) for _ in range(3)])
say(f"""
    DINA's M2 now averages {spread.M2["DINA"]:.0f} on {spread.df["DINA"]:.0f} df, against
    {blind.M2["DINA"]:.0f} before. Hard items separate the best students from the rest, and easy
    items the weakest. So items of like difficulty correlate more than unlike ones, which a single
    division into two classes cannot copy, and that shows in the pairs.
""")

# %% [markdown]
# **2.** M2 says whether something is amiss, not where. Use `pair_fit` to find the three pairs of
# ECPE items that DINA fits worst. Are they more or less correlated than it expects?

# %% tags=["solution"]
# Solution
worst = cm.DINA().fit(data, seed=seed).pair_fit().nsmallest(3, "pvalue")
columns = ["item_1", "item_2", "observed", "expected", "p_adjusted"]
exhibits.table(worst[columns], "worst_pairs", "The correlations that DINA misses most clearly.")
say(f"The correlation is higher than expected in {(worst.observed > worst.expected).sum()} of 3.")
