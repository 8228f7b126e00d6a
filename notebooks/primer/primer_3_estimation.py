# %% [markdown]
# # 3. Estimation: regression on something unseen
#
# If we knew each student's skills, every item would be an ordinary regression. If we knew the
# items, Bayes' rule would give the skills. We know neither. The way out is to average the skills
# away, and to maximise what is left.
#
# **Aims.** Write down a marginal likelihood; maximise it by EM for binary skills and by quadrature
# for continuous ones; see why a small sample needs a prior.
#
# **Prerequisites.** Notebooks [1](primer_1_continuous.ipynb) and [2](primer_2_binary.ipynb), and
# maximum likelihood.

# %% tags=["parameters"]
output_dir = "results/primer_3_estimation"
seed = 1
em_steps = 300
small_sample = 100

# %%
import warnings
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import minimize
from scipy.special import expit

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.plots.theme import GREY, palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## The marginal likelihood
#
# Let the population be a mixture of classes $c$ with weights $w_c$, in which item $j$ is answered
# correctly with probability $P_{cj}$. The probability of student $i$'s answers is
#
# $$L_i = \sum_c w_c \prod_j P_{cj}^{y_{ij}} (1 - P_{cj})^{1 - y_{ij}}.$$
#
# The logarithm of the product is linear in $y$, so all students and classes take two matrix
# products. The terms of the sum, divided by $L_i$, are the student's posterior.


# %%
def e_step(y, chance, weights):
    """Each student's posterior over the classes, and the total log-likelihood."""
    joint = weights * np.exp(y @ np.log(chance).T + (1 - y) @ np.log(1 - chance).T)
    marginal = joint.sum(axis=1, keepdims=True)
    return joint / marginal, np.log(marginal).sum()


# %% [markdown]
# Try it on one skill and two items. Half of the students are masters, who succeed with probability
# 0.8; the rest succeed with 0.2. Two right answers then have probability
# $0.5 \times 0.04 + 0.5 \times 0.64 = 0.34$, as have two wrong ones. One of each, in a given order,
# has 0.16.

# %%
answers = np.array([[1, 1], [1, 0], [0, 0]])
posterior, llf = e_step(answers, np.array([[0.2, 0.2], [0.8, 0.8]]), np.array([0.5, 0.5]))
assert np.isclose(llf, np.log(0.34 * 0.16 * 0.34))

toy = cm.DINA().with_parameters([[1], [1]], guess=0.2, slip=0.2)
assert np.isclose(toy.posterior(cm.read(answers, [[1], [1]])).loglik.sum(), llf)

shown = pd.DataFrame(answers, columns=["item 1", "item 2"]).assign(master=posterior[:, 1])
exhibits.table(shown, "toy", "Three students' answers, and the probability that each is a master.")

# %% [markdown]
# ## Binary skills: the EM algorithm
#
# With known classes, an item's guessing rate would be the share of right answers among those who
# lack its skills. EM uses the same formula, but counts each student in each class *fractionally*,
# by her posterior. New parameters give new posteriors (the E step), which give new parameters (the
# M step). Here is all of it, for DINA on the ECPE.

# %%
data = cm.datasets.ecpe()
y = data.y[:, 0].astype(float)
patterns = np.array(list(product([0, 1], repeat=len(data.skills))))
equipped = (patterns[:, None] >= data.q_matrix.to_numpy()).all(axis=2)


def em(guess, slip, steps):
    weights, path = np.full(len(patterns), 1 / len(patterns)), []
    for _ in range(steps):
        posterior, llf = e_step(y, np.where(equipped, 1 - slip, guess), weights)
        able = posterior @ equipped  # the probability that student i has all that item j needs
        guess = ((1 - able) * y).sum(axis=0) / (1 - able).sum(axis=0)
        slip = (able * (1 - y)).sum(axis=0) / able.sum(axis=0)
        weights = posterior.mean(axis=0)
        path.append(llf)
    return guess, slip, np.array(path)


guess, slip, path = em(0.2, 0.2, em_steps)

dina = cm.DINA().fit(data, seed=seed)
assert (np.diff(path) > -1e-8).all()  # EM never goes downhill
assert abs(path[-1] - dina.llf) < 0.05
assert np.allclose(dina.items[["guess", "slip"]], np.c_[guess, slip], atol=0.005)

# %%
shortfall = pd.Series(path[-1] - path, np.arange(1, em_steps + 1))
figure, axes = plt.subplots(figsize=(6, 3.2))
axes.plot(shortfall[shortfall > 1e-3], color=palette(["DINA"])["DINA"])
axes.set(xlabel="EM step", ylabel="Log-likelihood still to gain", yscale="log")
exhibits.figure(figure, "em", "EM on the ECPE: a leap, and then a crawl.")

say(f"""
    EM is within 10 points of the maximum after {(shortfall > 10).sum()} steps, but needs
    {(shortfall > 0.01).sum()} to come within 0.01. The library extrapolates along the path to
    shorten the crawl, and tries several starts, because a mixture can have several summits.
""")

# %% [markdown]
# ## Continuous skills: quadrature
#
# For a continuous skill, the sum over classes becomes an integral over $\theta$. Gauss–Hermite
# quadrature turns it back into a sum, over a few well-placed *nodes* with known weights. So the
# same `e_step` serves. To a computer, a continuous skill is a set of classes that stand in a row.
#
# The gradient is that of a logistic regression, with the posterior as case weights. We hand both
# to a general optimiser, for the Rasch model with its intercepts and the SD of $\theta$.

# %%
nodes, weights = hermegauss(41)
weights /= weights.sum()


def minus_llf(x):
    chance = expit(x[0] * nodes[:, None] + x[1:]).clip(1e-12, 1 - 1e-12)
    posterior, llf = e_step(y, chance, weights)
    residual = posterior.T @ y - posterior.sum(axis=0)[:, None] * chance  # nodes by items
    return -llf, -np.r_[nodes @ residual.sum(axis=1), residual.sum(axis=0)]


best = minimize(minus_llf, np.r_[1.0, np.zeros(y.shape[1])], jac=True, method="L-BFGS-B")

one_skill = data.with_q(pd.DataFrame({"grammar": 1}, index=list(data.items)))
rasch = cm.Rasch(prior=None).fit(one_skill, seed=seed)
assert abs(rasch.llf + best.fun) < 0.5
assert np.allclose(rasch.items.d, best.x[1:], atol=0.01)
say(f"Our log-likelihood is {-best.fun:,.1f}, and the library's is {rasch.llf:,.1f}.")

# %% [markdown]
# With $K$ skills, a grid of 41 nodes a side has $41^K$ nodes. The library needs far fewer:
# it places its points where each student's own posterior lies.
#
# ## Small samples: why the default has a prior
#
# In logistic regression, a predictor that separates the outcomes sends its slope to infinity. A
# latent predictor finds that easier still, since it can shape itself to an item. We fit the
# three-skill M2PL to a few of the students, with and without the library's weak prior, and judge
# both against the fit to everyone.

# %%
few = data.take(np.random.default_rng(seed).choice(len(y), small_sample, replace=False))
with warnings.catch_warnings(action="ignore"):  # we report convergence below
    plain = cm.M2PL(prior=None).fit(few, seed=seed)
small = {"Maximum likelihood": plain, "With the default prior": cm.M2PL().fit(few, seed=seed)}
whole = cm.M2PL().fit(data, seed=seed)


def total_slope(fit):
    return fit.items.filter(like="a_").sum(axis=1)


figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), sharex=True, sharey=True)
for axes, (title, fit) in zip(panels, small.items(), strict=True):
    axes.plot(*[np.sort(total_slope(whole))] * 2, "--", color=GREY)
    axes.scatter(total_slope(whole), total_slope(fit), s=18)
    axes.set(title=title, xlabel=f"Slope from {len(y):,} students")
panels[0].set_ylabel(f"Slope from {small_sample} students")
caption = "Each item's slopes, summed over its skills. The dashed line marks equality."
exhibits.figure(figure, "prior", caption)

# %%
others = data.take(~np.isin(data.persons, few.persons))
verdict = pd.DataFrame(
    {
        "converged": fit.converged,
        "largest slope": fit.items.filter(like="a_").max(axis=None),
        "log-likelihood, own students": fit.llf,
        "log-likelihood, the others": fit.model.loglik(others).sum(),
    }
    for fit in small.values()
).set_axis(pd.Index(small, name="estimator"))
exhibits.table(verdict, "prior", "Two fits to the small sample, tried on the rest.", digits=1)

own, rest = verdict.iloc[1, 2:] - verdict.iloc[0, 2:]
say(f"""
    The prior changes the log-likelihood by {own:+,.0f} on the students who were fitted, and by
    {rest:+,.0f} on the {len(others.y):,} who were not.
""")

# %% [markdown]
# A third way to estimate is to *sample* from the posterior of the parameters, by drawing the
# classes where EM averages over them. That is Gibbs sampling, the library's default for the hidden
# Markov model of [notebook 5](primer_5_growth.ipynb).
#
# ## Exercises
#
# **1.** Start EM with every guess and slip at 0.5, and watch the first few steps. What goes wrong?

# %% tags=["solution"]
# Solution
guess, slip, stuck = em(0.5, 0.5, 4)
assert np.allclose(guess, 1 - slip)
say(f"""
    The log-likelihood stalls at {stuck[-1]:,.0f}, which is {dina.llf - stuck[-1]:,.0f} short. If
    masters and others start alike, no answer is evidence of mastery, so they stay alike. A flat
    spot need not be a summit.
""")

# %% [markdown]
# **2.** How many nodes does the Rasch model need here? Evaluate the log-likelihood at `best.x` with
# 3, 5, 11 and 21 nodes.

# %% tags=["solution"]
# Solution
for count in (3, 5, 11, 21):
    points, mass = hermegauss(count)
    llf = e_step(y, expit(best.x[0] * points[:, None] + best.x[1:]), mass / mass.sum())[1]
    print(f"{count:2} nodes: off by {llf + best.fun:8.2f}")
