# %% [markdown]
# # 3. Estimation: regression on something unseen
#
# If we knew each student's skills, every item would be an ordinary regression. If we knew the
# items, Bayes' rule would give the skills. We know neither. The way out is to average the skills
# away, and to maximise what is left.
#
# **Aims.** Write down a marginal likelihood; maximise it by EM for binary skills and by quadrature
# for continuous ones; see why a small sample needs a prior; write a Gibbs sampler; allow for
# uncertain items when scoring students.
#
# **Prerequisites.** Notebooks [1](primer_1_continuous.ipynb) and [2](primer_2_binary.ipynb), and
# maximum likelihood.

# %% tags=["parameters"]
output_dir = "results/primer_3_estimation"
seed = 1
em_steps = 300
small_sample = 100
sweeps = 1200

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
from cdmirt.plots.primer import slopes_against, traces
from cdmirt.plots.theme import palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## The marginal likelihood
#
# Estimating the items' parameters is called **calibration**. Let the population be a mixture of
# classes $c$, such as the patterns of notebook 2. A class has the share $w_c$, and its members
# answer item $j$ correctly with probability $P_{cj}$. We do not know student $i$'s class, so we
# work out the probability of her answers in each class, and average:
#
# $$L_i = \sum_c w_c \prod_j P_{cj}^{y_{ij}} (1 - P_{cj})^{1 - y_{ij}}.$$
#
# This is her **marginal likelihood**. It depends on the items and the shares, but no longer on her
# own skills. We look for the parameters that maximise $\sum_i \log L_i$ (Bock & Aitkin, 1981).
#
# The same sum scores her: each of its terms, divided by $L_i$, is the posterior probability that
# she belongs to that class. In the code, taking logarithms turns the product over items into a sum,
# so that two matrix products serve all students and classes at once.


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
# One right answer and one wrong cancel, and leave the prior's one half. Two right answers are 16
# times as likely for a master as for anyone else, so they make the odds 16 to 1.
#
# ## Binary skills: the EM algorithm
#
# If we knew the classes, an item's guessing rate would be the share of right answers among those
# who lack its skills. The **EM algorithm** (Dempster, Laird & Rubin, 1977) uses the same formula,
# but counts each student *fractionally*. It repeats two steps.
#
# - **Expectation.** With the current parameters, find each student's posterior, and from it the
#   probability $e_{ij}$ that she has all the skills of item $j$.
# - **Maximisation.** Re-estimate the parameters, with those probabilities as weights:
#
# $$g_j = \frac{\sum_i (1 - e_{ij}) \, y_{ij}}{\sum_i (1 - e_{ij})}, \qquad
# s_j = \frac{\sum_i e_{ij} \, (1 - y_{ij})}{\sum_i e_{ij}}.$$
#
# Each class's new share is its mean posterior probability. No round of the two steps can lower the
# likelihood. Here is all of it, for DINA on the ECPE, checked against the library.

# %%
data = cm.datasets.ecpe()
y = data.y[:, 0].astype(float)
patterns = np.array(list(product([0, 1], repeat=len(data.skills))))
equipped = (patterns[:, None] >= data.q_matrix.to_numpy()).all(axis=2)


def em(guess, slip, steps):
    weights, path = np.full(len(patterns), 1 / len(patterns)), []
    for _ in range(steps):
        posterior, llf = e_step(y, np.where(equipped, 1 - slip, guess), weights)
        able = posterior @ equipped  # e[i, j]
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

# %%
say(f"""
    The scale is logarithmic, so a straight stretch means that each step closes a fixed share of the
    gap. That share is small here. EM is within 10 points of the maximum after
    {(shortfall > 10).sum()} steps, but needs {(shortfall > 0.01).sum()} to come within 0.01. The
    library shortens the crawl by extrapolating along the path. It also tries several starts,
    because EM climbs the nearest summit, which need not be the highest.
""")

# %% [markdown]
# ## Continuous skills: quadrature
#
# For a continuous skill, the sum over classes becomes an integral over $\theta$, which has no
# formula. **Quadrature** approximates it by a sum over a few well-placed *nodes* $\theta_c$ with
# known weights $w_c$:
#
# $$L_i = \int \phi(\theta) \, p(y_i \mid \theta) \, d\theta
# \approx \sum_c w_c \, p(y_i \mid \theta_c).$$
#
# That is the marginal likelihood of classes again, so the same `e_step` serves. To a computer, a
# continuous skill is a row of classes whose shares follow the normal curve.
#
# This time we hand the likelihood and its gradient to a general optimiser. As in logistic
# regression, the gradient is built from residuals: right answers observed less those expected, with
# each student spread over the nodes by her posterior. The model is Rasch's, and its parameters are
# the SD of $\theta$ and the intercepts.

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

# %%
say(f"Our log-likelihood is {-best.fun:,.1f}, and the library's is {rasch.llf:,.1f}.")

# %% [markdown]
# With $K$ skills, a grid of 41 nodes a side has $41^K$ nodes, which is millions for four skills.
# Most of them lie where a given student is very unlikely to be. The library needs only a few
# hundred, because it places them around each student's own posterior.
#
# ## Small samples: why the default has a prior
#
# In logistic regression, if a predictor separates the successes from the failures perfectly, a
# steeper curve always fits better, and the slope runs off to infinity. A latent skill makes this
# more likely. Since nobody observes it, the fit is free to define it as "solved item 7", and then
# it predicts item 7 perfectly. Closely correlated skills add a second danger, like collinear
# predictors: a huge slope on one can be cancelled by a negative slope on another.
#
# The remedy is a **prior on the parameters** (Mislevy, 1986), which states what values are
# plausible before the data are seen. The fit then maximises
#
# $$\sum_i \log L_i + \log p(\text{parameters}),$$
#
# and the result is called the *posterior mode*. The first term grows with the number of students
# and the second does not, so the prior matters less as the sample grows. These are the library's
# main priors for continuous skills; `cm.Prior` holds them all.
#
# | parameter | prior | in words |
# |---|---|---|
# | slope | $N(1, 1^2)$ | seldom above 3 |
# | an item's slopes, around their own mean | $N(0, 0.5^2)$ | its skills matter about equally |
# | intercept | $N(0, 5^2)$ | almost anything |
# | log-odds of guessing | $N(\log(0.2 / 0.8), 1^2)$ | near one in five |
# | correlations | adds $0.5 \log \det \Sigma$ | never exactly 1 |
#
# We fit the three-skill M2PL to a few of the students, with and without the priors, and judge both
# against the fit to everyone.

# %%
few = data.take(np.random.default_rng(seed).choice(len(y), small_sample, replace=False))
with warnings.catch_warnings(action="ignore"):  # that slopes run away, which is the point
    plain = cm.M2PL(prior=None).fit(few, seed=seed)
small = {"Maximum likelihood": plain, "With the default prior": cm.M2PL().fit(few, seed=seed)}
whole = cm.M2PL().fit(data, seed=seed)

caption = "Every slope. The dashed line marks equality, and the scale is compressed beyond ±2."
exhibits.figure(slopes_against(small, whole), "prior", caption)

# %% [markdown]
# Without a prior, some slopes fly far from the line, and several are negative, as if knowing
# grammar did harm. With it, they are noisy but plausible. A fair test of the two fits is how well
# they predict the students who were left out.

# %%
others = data.take(~np.isin(data.persons, few.persons))
tried = pd.DataFrame(index=pd.Index(small, name="estimator"))
tried["largest slope"] = [fit.items.filter(like="a_").max(axis=None) for fit in small.values()]
tried["own students"] = [fit.llf for fit in small.values()]
tried["the others"] = [fit.model.loglik(others).sum() for fit in small.values()]
caption = "Two fits to the small sample, with their log-likelihoods on it and on the rest."
exhibits.table(tried, "prior", caption, digits=1)

# %%
say(f"""
    The prior changes the log-likelihood by {tried["own students"].diff().iloc[1]:+,.0f} on the
    students who were fitted, and by {tried["the others"].diff().iloc[1]:+,.0f} on the
    {len(others.y):,} who were not. What maximum likelihood gained on its own sample was noise.
""")

# %% [markdown]
# ## Gibbs sampling
#
# EM and the optimiser each return one best value for a parameter. A Bayesian analysis asks for its
# whole posterior distribution. **Gibbs sampling** (Gelfand & Smith, 1990) draws from that
# distribution by taking the unknowns in turn, and drawing each as if the others were known. For
# DINA, one *sweep* has two steps (Culpepper, 2015), which mirror those of EM.
#
# 1. Given the parameters, **draw** each student's class from her posterior. EM would have spread
#    her over the classes.
# 2. Given the classes, **draw** the parameters. EM would have taken their best values.
#
# The second step is only counting. Suppose that, of the students who lack an item's skills, $R$
# were right and $W$ wrong. Under a uniform prior,
#
# $$g_j \sim \text{Beta}(1 + R, \, 1 + W),$$
#
# whose mean is $(1 + R) / (2 + R + W)$: the observed share, as if one more student had been right
# and one more wrong. Slips are drawn in the same way. The classes' shares come from a Dirichlet
# distribution, which is the Beta's counterpart for more than two outcomes. We keep an item's new
# values only if $g_j < 1 - s_j$, so that masters always do better and cannot swap names with the
# rest.


# %%
def gibbs(y, sweeps, rng):
    """Draws of the guesses and of the slips, each sweeps by items."""
    guess, slip = np.full((2, y.shape[1]), 0.2)
    weights, draws = np.full(len(patterns), 1 / len(patterns)), []
    for _ in range(sweeps):
        posterior, _ = e_step(y, np.where(equipped, 1 - slip, guess), weights)
        member = rng.multinomial(1, posterior)  # a row for each student, with a 1 in her class
        able = member @ equipped
        new_guess = rng.beta(1 + ((1 - able) * y).sum(0), 1 + ((1 - able) * (1 - y)).sum(0))
        new_slip = rng.beta(1 + (able * (1 - y)).sum(0), 1 + (able * y).sum(0))
        in_order = new_guess < 1 - new_slip
        guess, slip = np.where(in_order, [new_guess, new_slip], [guess, slip])
        weights = rng.dirichlet(1 + member.sum(axis=0))
        draws.append((guess, slip))
    return np.swapaxes(draws, 0, 1)


# %% [markdown]
# The first sweeps still remember the starting values, so we discard them as **burn-in**. We sample
# on the same few students, and follow the slip that EM estimates to be smallest.

# %%
burn_in = 200
guesses, slips = gibbs(few.y[:, 0], sweeps, np.random.default_rng(seed))[:, burn_in:]
small_dina = cm.DINA(structure="saturated").fit(few, seed=seed)

j = small_dina.items.slip.argmin()
marks = {
    "EM, same students": small_dina.items.slip.iloc[j],
    "EM, everyone": dina.items.slip.iloc[j],
}
figure = traces(slips[None, :, j], f"Slip of {data.items[j]}", marks)
exhibits.figure(figure, "gibbs", f"Gibbs draws of one slip, from {small_sample} students.")

low, high = np.quantile([guesses, slips], [0.025, 0.975], axis=1)
from_everyone = dina.items[["guess", "slip"]].to_numpy().T
covered = (low < from_everyone) & (from_everyone < high)

# %%
say(f"""
    The draws do not settle on a value. They wander, and their histogram *is* the result. EM puts
    this slip at {small_dina.items.slip.iloc[j]:.3f}, as if a master could hardly ever fail the
    item. The posterior has a mean of {slips[:, j].mean():.3f}, and 95% of it lies between
    {low[1, j]:.3f} and {high[1, j]:.3f}. All {len(y):,} students give
    {dina.items.slip.iloc[j]:.3f}. Over all the guesses and slips, {covered.sum()} of the
    {covered.size} intervals hold the estimate from everyone.
""")

# %% [markdown]
# Gibbs sampling is the library's default for the hidden Markov model of
# [notebook 5](primer_5_growth.ipynb), which also shows how to tell whether it has run long enough.
#
# ## Scores from uncertain items
#
# Notebooks 1 and 2 scored students as if the items' parameters were known. Such **plug-in** scores
# are too confident when the parameters come from a small sample. If a slip is estimated at 0, one
# wrong answer seems to *prove* that a student is no master. It is better to score her under each of
# $D$ plausible sets of parameters, and to average:
#
# $$p(\alpha \mid y) \approx \frac{1}{D} \sum_{d=1}^{D} p(\alpha \mid y, \text{parameters}_d).$$
#
# The library does so in both families, unless the sample is large enough to make it needless. After
# EM or the optimiser it uses approximate draws around the estimates. `plug_in()` turns this off.

# %%
scorers = {
    f"{small_sample} students, plug-in": small_dina.model.plug_in(),
    f"{small_sample} students, averaged": small_dina.model,
    "everyone": dina.model,
}
sure = pd.Series(
    {name: np.mean(abs(m.posterior(few).mean - 0.5) > 0.45) for name, m in scorers.items()}
)
caption = "The share of the same students' probabilities of mastery below 0.05 or above 0.95."
exhibits.table(sure.rename_axis("calibration").to_frame("sure"), "sure", caption, digits=2)

# %%
say(f"""
    Plug-in scores from the small sample are 95% sure in {sure.iloc[0]:.0%} of cases, against
    {sure.iloc[2]:.0%} under the calibration on everyone. Knowing less about the items should not
    make us surer about the students. Averaging brings the share to {sure.iloc[1]:.0%}.
""")

# %% [markdown]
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
errors = {}
for count in (3, 5, 11, 21):
    points, mass = hermegauss(count)
    llf = e_step(y, expit(best.x[0] * points[:, None] + best.x[1:]), mass / mass.sum())[1]
    errors[count] = abs(llf + best.fun)
say(f"""
    The log-likelihood is off by {errors[3]:.0f} points with 3 nodes, {errors[5]:.0f} with 5,
    {errors[11]:.2f} with 11 and {errors[21]:.2f} with 21. On this test, a dozen ordered classes are
    hard to tell from a continuous skill, but three are not.
""")

# %% [markdown]
# ## Further reading
#
# De la Torre (2009) is a tutorial on EM for DINA, and Bock and Aitkin (1981) brought EM to IRT.
# Mislevy (1986) adds priors, and Culpepper (2015) derives the Gibbs sampler. All sources are in the
# [bibliography](../../docs/bibliography.md).
