# %% [markdown]
# # 4. Judging fit, and what M2 cannot see
#
# There are two questions to ask of a model. Does it describe the data well? That is **absolute
# fit**. And is it better than its rivals? That is **relative fit**. They have different tools, and
# the usual tool for the first can be blind to the very thing we care about: whether skills are
# binary or continuous.
#
# **Aims.** Explain why Pearson's test fails on a long test and what M2 does about it; compare
# models by AIC, BIC and cross-validation; know why a model that passes M2 may be of the wrong
# family; read the library's verdict.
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

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.linalg import null_space
from scipy.special import expit

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.plots.primer import pairs_and_totals
from cdmirt.studies.lesson_tables import mean_fit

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
# The two columns are the same. These shares, of single items and of pairs, are called the
# **margins** of the table of answers, and the toy shows that they do not tell the whole story.
#
# Pearson's $X^2$ compares the observed and expected shares of whole answer patterns, and would see
# the difference at once. But its chi-squared distribution needs several students in each pattern,
# and 28 items have 268 million patterns. **M2** (Maydeu-Olivares & Joe, 2005) therefore tests only
# the margins, whose counts are large. The price is that it cannot see what the margins do not show.
#
# ## M2 by hand
#
# M2 is built in three steps.
#
# 1. List the residuals $e$: each observed margin, less the one that the fitted model expects. Let
#    $V$ be the covariance of those margins for one student.
# 2. Set aside the residuals that other parameter values could remove, since they are no evidence
#    against the model itself. Each parameter can move the margins in one direction. The columns of
#    a matrix $C$ span the directions that no parameter can reach.
# 3. Measure the remaining residuals, $C^\top e$, against their sampling error in $N$ students:
#
# $$M_2 = N \, (C^\top e)^\top (C^\top V C)^{-1} (C^\top e).$$
#
# If the model is true, $M_2$ has a chi-squared distribution. Its degrees of freedom (df) are the
# number of margins less the number of parameters, and a value far above the df signals misfit. We
# try it on five real ECPE items with the Rasch model: 5 items and 10 pairs, less 6 parameters.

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

# How each parameter moves the patterns' shares, and then the directions that none can reach.
moves = np.array([shares(x + step) - shares(x - step) for step in 1e-6 * np.eye(6)])
left = null_space(moves @ to_margins.T).T @ to_margins
e = left @ (observed - fitted)
v = left @ (np.diag(fitted) - np.outer(fitted, fitted)) @ left.T
m2 = len(y) * e @ np.linalg.solve(v, e)

assert np.isclose(m2, fit.m2().statistic, rtol=0.01)
assert len(e) == fit.m2().df

# %%
say(f"""
    By hand, M2 = {m2:.2f} on {len(e)} df, and the library agrees. A true model would give about
    {len(e)}, so the Rasch model is rejected (p = {fit.m2().pvalue:.6f}).
""")

# %% [markdown]
# No model is exactly true, so with enough students M2 rejects them all. It therefore comes with two
# measures of *how far* off a model is. The root mean square error of approximation,
#
# $$\mathrm{RMSEA} = \sqrt{\frac{\max(M_2 - \mathit{df}, 0)}{N \cdot \mathit{df}}},$$
#
# is the excess of M2 for each student and degree of freedom. By custom, 0.05 or less is a close
# fit. The standardised root mean square residual, or **SRMSR**, is the typical error in the
# correlation between two items.
#
# ## Better than its rivals?
#
# The likelihood $L$ does use whole answer patterns. But a model with more parameters can fit more
# of the sample's noise, so it has an unfair advantage. There are two remedies. The first is to
# charge for each of the $p$ parameters, as the information criteria do:
#
# $$\mathrm{AIC} = -2 \log L + 2p, \qquad \mathrm{BIC} = -2 \log L + p \log N.$$
#
# Lower is better, and only differences matter. BIC charges more, and so leans to smaller models.
#
# The second remedy is **cross-validation**. We split the students into several *folds*, and compute
# the log-likelihood of each fold under a fit to the others. Noise that was fitted in one group does
# not help in another, so no charge is needed. Higher is better. Here is the whole ECPE.

# %%
dina = cm.DINA().fit(data, seed=seed)
table = cm.compare(data, [dina, cm.GDINA(), cm.M2PL()], folds=folds, seed=seed)
assert np.allclose(table.bic, -2 * table.llf + table.n_params * np.log(len(data.y)))

relative = table[["n_params", "llf", "aic", "bic", "cv_llf"]]
caption = (
    "Relative fit on the ECPE. llf is the log-likelihood, and cv_llf its cross-validated form."
)
exhibits.table(relative, "relative_fit", caption, digits=0)

# %%
say(f"""
    AIC prefers the {table.aic.idxmin()}, BIC the {table.bic.idxmin()} and cross-validation the
    {table.cv_llf.idxmax()}. The log-likelihoods span {np.ptp(table.llf):.0f} points, and no two
    models differ by more than {np.ptp(table.n_params)} parameters, so the contest is not close.
    Does absolute fit tell the same story?
""")

# %%
absolute = table[["m2", "df", "pvalue", "rmsea", "srmsr"]]
exhibits.table(absolute, "absolute_fit", "Absolute fit on the ECPE.")

# %%
say(f"""
    It hardly tells the models apart. M2 rejects {(table.pvalue < 0.05).sum()} of the 3 models,
    and is lowest for {table.m2.idxmin()}. The RMSEAs run from {table.rmsea.min():.3f} to
    {table.rmsea.max():.3f}, all well within a close fit. Someone who fitted only DINA, and went
    by its RMSEA, would look no further. Only the SRMSR points clearly to the
    {table.srmsr.idxmin()}.
""")

# %% [markdown]
# ## What M2 cannot see
#
# Now a case in which we know the truth. One *continuous* skill drives twenty items of the same
# difficulty and varied slopes. We fit the true model, the 2PL, and a wrong one: DINA, which with
# one skill knows only masters and others.

# %%
rng = np.random.default_rng(seed)
slopes = np.linspace(0.8, 1.6, 20)[:, None]


def contest(intercepts):
    truth = cm.M2PL().with_parameters(np.ones((20, 1), int), a=slopes, d=intercepts, cov=[[1.0]])
    sample = truth.simulate(students, seed=rng).data
    return {"DINA": cm.DINA().fit(sample, seed=seed), "2PL": cm.M2PL().fit(sample, seed=seed)}


contests = [contest(np.zeros(20)) for _ in range(replications)]
blind = mean_fit(contests, reference="2PL")
caption = (
    f"Means over {replications} samples of {students:,} students whose skill is continuous. "
    "Extra AIC is the excess over the 2PL's."
)
exhibits.table(blind, "blind_spot", caption, digits=2)

# %%
say(f"""
    DINA's M2 averages {blind.M2["DINA"]:.0f} on {blind.df["DINA"]:.0f} df, as a true model's might.
    The test rejects it at the 5% level in {blind.rejected["DINA"]:.0%} of the samples, although its
    AIC is worse by {blind["extra AIC"]["DINA"]:,.0f} on average. To see how that can be, look at
    the first sample.
""")

# %%
caption = "Both models in the first sample. On the left, each point is a pair of items."
exhibits.figure(pairs_and_totals(contests[0], seed), "blind_spot", caption)

# %% [markdown]
# On the left, DINA does get the pairs wrong. Its points lie above the dashed line of equality, so
# it expects too little correlation, and the SRMSR notices that. But recall step 2: M2 sets aside
# any error that other parameter values could remove. Moving the two classes further apart would
# raise all the correlations together, so M2 forgives this error.
#
# On the right is the error that no parameter values can remove. Two classes must give two humps in
# the total score, and the data have one. The *shape* of the skill's distribution shows only in
# three items or more at a time, where M2 does not look. So a good M2 is no evidence that skills are
# binary. To choose a family, compare likelihoods.
#
# ## A verdict
#
# A comparison of two models can still mislead about their families, in three ways.
#
# - **The loser may have been a poor choice.** DINA can lose for its harsh items, and not for its
#   binary skills. So each family should first find its own best model.
# - **The lead may be luck.** It is a sum over students of differences in log-likelihood. If those
#   have the standard deviation $\omega$, the sum has the standard error $\omega \sqrt{N}$ (Vuong,
#   1989), and the lead should exceed that.
# - **Items may share more than their skills,** as those on one reading passage do. Continuous
#   skills can win by absorbing that. So the lead should survive when the dependence is removed.
#
# `cm.verdict` takes these precautions, and names no family if the data do not decide. It can also
# find a mixture of binary and continuous skills. Its [page in the manual](../../docs/verdict.md)
# gives the exact rule, and how often it is right. Here it judges the sample in which M2 saw nothing
# wrong.

# %%
verdict = cm.verdict(contests[0]["DINA"].data, seed=seed)

# %%
say(f"**{verdict.headline}**\n\n" + "\n".join(f"- {reason}" for reason in verdict.reasons))

# %% [markdown]
# ## Exercises
#
# **1.** Spread the intercepts from −2 to 2 and repeat the contest. Why does M2 now do better?

# %% tags=["solution"]
# Solution
spread = mean_fit([contest(np.linspace(-2, 2, 20)) for _ in range(3)], reference="2PL")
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
worst = dina.pair_fit().nsmallest(3, "pvalue")
columns = ["item_1", "item_2", "observed", "expected", "p_adjusted"]
exhibits.table(worst[columns], "worst_pairs", "The correlations that DINA misses most clearly.")
say(f"""
    The correlation is higher than expected in {(worst.observed > worst.expected).sum()} of the
    3 pairs. Such items share something that DINA's patterns do not hold: a skill that the Q-matrix
    omits, perhaps, or differences in skill among the students of one pattern.
""")

# %% [markdown]
# ## Further reading
#
# Chen, de la Torre and Zhang (2013) compare relative and absolute fit for CDMs. Maydeu-Olivares and
# Joe (2005) derive M2, and Vuong (1989) the test between models of which neither contains the
# other. All sources are in the [bibliography](../../docs/bibliography.md).
