# %% [markdown]
# # 1. Continuous skills: from Rasch to the M3PL
#
# A test gives us a table of right and wrong answers. We want something that is not in the table:
# how skilled each student is. Item response theory (IRT) supposes that a skill is a number, and
# that an item is a logistic regression on that number.
#
# **Aims.** Read an item curve; score a student by Bayes' rule; say what the 2PL, the M2PL and the
# M3PL each add to the Rasch model; fit them to a real test.
#
# **Prerequisites.** Logistic regression, Bayes' rule and a little NumPy.

# %% tags=["parameters"]
output_dir = "results/primer_1_continuous"
seed = 1

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.primer import rest_score_curves
from cdmirt.plots.theme import GREY
from cdmirt.studies.lesson_tables import sizes

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## Three items
#
# In the **Rasch model** (Rasch, 1960), a student with skill $\theta$ answers item $j$ correctly
# with probability
#
# $$P_j(\theta) = \frac{1}{1 + e^{-(\theta + d_j)}}.$$
#
# Put another way, the log-odds of a right answer are $\theta + d_j$: the student's skill plus the
# item's **intercept**, which says how easy it is. Many books write $\theta - b_j$ instead, and call
# $b_j = -d_j$ the *difficulty*. That is the skill at which the chance is one half.
#
# Take three items on which an average student ($\theta = 0$) has odds of 3 to 1, evens and 1 to 3.
# Adding $\log 3$ to the skill multiplies all of those odds by three, so you can check this table in
# your head.

# %%
items = ["easy", "middling", "hard"]
d = np.log([3, 1, 1 / 3])
theta = np.log([1 / 3, 1, 3])
chance = expit(theta[:, None] + d)

students = pd.Index(["−log 3", "0", "log 3"], name="θ")
exhibits.table(
    pd.DataFrame(chance, students, items), "toy", "The chance of a right answer.", digits=2
)

# %% [markdown]
# The diagonals repeat, because only the sum of skill and easiness matters. A weak student on the
# easy item has the same even chance as a strong student on the hard one.
#
# The library builds the same model from a **Q-matrix**, a table that says which skills each item
# measures. Here there is one skill, and every item measures it.

# %%
q = pd.DataFrame({"skill": 1}, index=items)
toy = cm.Rasch().with_parameters(q, d=d, cov=[[1.0]])
assert np.allclose(toy.success(theta[:, None]), chance)

# %% [markdown]
# ## Scoring a student
#
# In an ordinary regression we would observe $\theta$. Here we see only the answers, $y_j = 1$ for
# right and $0$ for wrong, so we need two assumptions to work backwards.
#
# 1. In the population, $\theta$ has the standard normal density $\phi$. This is the **prior**: what
#    we believe of a student before the test.
# 2. Once $\theta$ is known, one answer tells us nothing about another. This is **local
#    independence**, and it lets us multiply the items' probabilities into a **likelihood**.
#
# By Bayes' rule, the **posterior** is proportional to the prior times the likelihood:
#
# $$p(\theta \mid y) \propto \phi(\theta) \prod_j P_j(\theta)^{y_j} (1 - P_j(\theta))^{1 - y_j}.$$
#
# We evaluate it on a grid of values of $\theta$. Its mean is the student's score, called the
# **EAP** (expected a posteriori), and its standard deviation (SD) says how unsure that score is.

# %%
grid = np.linspace(-6, 6, 241)


def posterior(answers):
    p = expit(grid[:, None] + d)
    weight = np.exp(-(grid**2) / 2) * np.where(answers, p, 1 - p).prod(axis=1)
    return weight / weight.sum()


answers = np.array([[0, 0, 0], [1, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])
posteriors = np.array([posterior(row) for row in answers])
eap = posteriors @ grid
sd = np.sqrt(posteriors @ grid**2 - eap**2)

library = toy.posterior(cm.read(pd.DataFrame(answers, columns=items), q))
assert np.allclose(library.mean.ravel(), eap, atol=1e-3)
assert np.allclose(library.sd.ravel(), sd, atol=1e-3)

scored = pd.DataFrame(answers, columns=items).assign(EAP=eap, SD=sd)
exhibits.table(scored, "toy_scores", "Five students' answers (1 is right) and scores.", digits=2)

# %% [markdown]
# Three items say little: the SD was 1 before the test, and is not much smaller after it. For the
# same reason the scores stay near the population's mean of 0, even with everything right. This
# pull towards the mean is called **shrinkage**.
#
# The two students with one right answer have the same score, although one solved the easy item and
# the other the hard one. In the Rasch model, the number right carries all the information.
#
# ## Slopes and guessing
#
# Real items differ in how sharply they separate students, and a multiple-choice item can be
# guessed. Birnbaum (1968) added a parameter for each. The two-parameter logistic model (**2PL**)
# gives each item a **slope** $a_j$, also called its discrimination. The **3PL** adds a floor $g_j$,
# the chance of success for a student with no skill at all:
#
# $$P_j(\theta) = g_j + \frac{1 - g_j}{1 + e^{-(a_j \theta + d_j)}}.$$
#
# With $g_j = 0$ this is the 2PL, and with $a_j = 1$ as well it is the Rasch model.
#
# In a live notebook, move the sliders. The intercept shifts the curve sideways, and guessing lifts
# its left end. As the slope grows, the curve turns into a step, and the item can only say on which
# side of the step a student stands. Binary skills, in the next notebook, are steps of that kind.


# %%
def item_curve(slope=2.0, intercept=0.0, guessing=0.2):
    figure, axes = plt.subplots(figsize=(6, 3.2))
    curve = guessing + (1 - guessing) * expit(slope * grid + intercept)
    axes.plot(grid, expit(grid), "--", color=GREY, label="Rasch item, d = 0")
    axes.plot(grid, curve, label=f"a = {slope:g}, d = {intercept:g}, g = {guessing:g}")
    axes.set(xlabel="Skill θ", ylabel="Chance of a right answer", xlim=(-4, 4), ylim=(0, 1.02))
    axes.legend(loc="upper left")
    return figure


slider(item_curve, slope=(0.25, 10.0, 0.25), intercept=(-3.0, 3.0, 0.5), guessing=(0.0, 0.5, 0.05))

# %% [markdown]
# ## Several skills
#
# Multidimensional IRT (MIRT; Reckase, 2009) gives each student $K$ skills, drawn from a normal
# distribution with correlations $\Sigma$. Each item has a slope on each skill:
#
# $$P_j(\theta) = g_j + \frac{1 - g_j}{1 + e^{-(a_{j1} \theta_1 + \dots + a_{jK} \theta_K + d_j)}},
# \qquad \theta \sim N(0, \Sigma).$$
#
# That is the **M3PL**, or without guessing the **M2PL**. The Q-matrix fixes $a_{jk} = 0$ wherever
# item $j$ does not measure skill $k$, and those zeros give each skill its meaning. A skill has no
# natural origin or unit, so we fix its mean at 0 and its variance at 1. (The Rasch model fixes the
# slopes instead, and estimates the variance.)
#
# Because the terms add, these models are **compensatory**: more of one skill makes up for less of
# another. On an item with two equal slopes, a student at $(2, -2)$ does as well as one at $(0, 0)$.

# %%
both = cm.M2PL().with_parameters([[1, 1]], a=[[1.0, 1.0]], d=[0.0], cov=np.eye(2))
lopsided, average = both.success(np.array([[2.0, -2.0], [0.0, 0.0]]))
assert np.allclose([lopsided, average], 0.5)

# %% [markdown]
# Each line below joins students who have the same chance on that item. The lines are straight,
# because one skill trades against the other at a fixed rate. But compensation matters only if
# lopsided students exist. Raise the correlation of the skills and the class closes up on the
# diagonal, until one number would describe each student.


# %%
def two_skills(correlation=0.5):
    cov = [[1, correlation], [correlation, 1]]
    skills = np.random.default_rng(seed).multivariate_normal([0, 0], cov, 400, method="cholesky")
    plane = np.stack(np.meshgrid(grid, grid), axis=-1)
    figure, axes = plt.subplots(figsize=(4.4, 4.2))
    axes.scatter(*skills.T, s=8, alpha=0.5, linewidth=0)
    lines = axes.contour(grid, grid, both.success(plane)[..., 0], [0.1, 0.5, 0.9], colors=GREY)
    axes.clabel(lines, manual=[(-3, 0.8), (-2.5, 2.5), (-0.8, 3)])
    axes.set(xlabel="First skill", ylabel="Second skill", xlim=(-3.5, 3.5), ylim=(-3.5, 3.5))
    axes.set_title(
        f"Students (correlation {correlation:.2f}),\nand lines of equal chance of success"
    )
    return figure


slider(two_skills, correlation=(0.0, 0.95, 0.05))

# %% [markdown]
# ## A real test
#
# The grammar section of the Examination for the Certificate of Proficiency in English (ECPE;
# Templin & Hoffman, 2013) measures three kinds of rule: morphosyntactic, cohesive and lexical.
# We fit two models that treat grammar as one skill, and two that keep the three apart. The
# **log-likelihood** says how probable each fitted model makes the observed answers; higher is
# better.

# %%
data = cm.datasets.ecpe()
one_skill = data.with_q(pd.DataFrame({"grammar": 1}, index=list(data.items)))
fits = {
    "Rasch": cm.Rasch().fit(one_skill, seed=seed),
    "2PL": cm.M2PL().fit(one_skill, seed=seed),
    "M2PL": cm.M2PL().fit(data, seed=seed),
    "M3PL": cm.M3PL().fit(data, seed=seed),
}
exhibits.table(sizes(fits), "ecpe_fits", "Four continuous models of the ECPE.", digits=1)

# %%
say(f"""
    Freeing the slopes gains {fits["2PL"].llf - fits["Rasch"].llf:.0f} points of log-likelihood.
    Splitting grammar into three skills gains {fits["M2PL"].llf - fits["2PL"].llf:.0f} more, and
    guessing another {fits["M3PL"].llf - fits["M2PL"].llf:.0f}. A useless parameter gains about
    half a point by chance, so a gain must be weighed against the parameters that bought it.
    Notebook 4 shows how.
""")

# %% [markdown]
# What do the free slopes capture? For the flattest and the steepest item, we group students by
# their number right on the *other* items, and compare each group's success with what the two
# one-skill models predict. The predictions come from simulating a large class under each.

# %%
slopes = fits["2PL"].items["a_grammar"]
rivals = {name: fits[name] for name in ("Rasch", "2PL")}
figure = rest_score_curves(rivals, [slopes.idxmin(), slopes.idxmax()], seed)
exhibits.figure(figure, "item_curves", "The ECPE's flattest and steepest item, under two models.")

# %%
say(f"""
    The 2PL gives {slopes.idxmin()} a slope of {slopes.min():.2f}, and {slopes.idxmax()} one of
    {slopes.max():.2f}. The Rasch model has to give both the same, so its line is too steep on the
    left and too flat on the right.

    Now for the three skills: how different are they?
""")

# %%
scores = pd.DataFrame(fits["M2PL"].posterior.mean[:, 0], columns=data.skills)
first, second = data.skills[0], data.skills[-1]
figure, axes = plt.subplots(figsize=(4.5, 4))
axes.scatter(scores[first], scores[second], s=8, alpha=0.4, linewidth=0)
axes.set(xlabel=f"EAP score, {first}", ylabel=f"EAP score, {second}")
exhibits.figure(figure, "scores", "Two of the three M2PL scores, one point for each student.")

# %%
say(f"""
    The cloud is thin: the two *scores* correlate {scores[first].corr(scores[second]):.2f}. Yet the
    M2PL puts the correlation of the two *skills* at only
    {fits["M2PL"].latent_corr.loc[first, second]:.2f}. When skills are correlated, a right answer on
    one is also evidence about the other. So each score draws on the whole test, and the scores come
    out more alike than the skills are. Read a correlation of skills from the model, never from the
    scores.
""")

# %% [markdown]
# ## Exercises
#
# **1.** Give the toy's hard item a slope of 2. Do the two students with one right answer still
# have the same score? Predict, then compute.

# %% tags=["solution"]
# Solution
steep = cm.M2PL().with_parameters(q, a=[[1.0], [1.0], [2.0]], d=d, cov=[[1.0]])
pair = cm.read(pd.DataFrame(answers, columns=items), q).take([1, 2])
easy_only, hard_only = steep.posterior(pair).mean.ravel()
say(f"""
    No: {easy_only:.2f} for the easy item and {hard_only:.2f} for the hard one. In the 2PL, each
    right answer counts in proportion to its item's slope.
""")

# %% [markdown]
# **2.** Whom does the ECPE measure best? Plot the 2PL's posterior SD against the score, and explain
# the shape from the share of right answers.

# %% tags=["solution"]
# Solution
precision = fits["2PL"].scores()
figure, axes = plt.subplots(figsize=(5, 3))
axes.scatter(precision.score, precision.sd, s=8, linewidth=0)
axes.set(xlabel="EAP score", ylabel="Posterior SD")
exhibits.figure(figure, "precision", "The uncertainty of each 2PL score on the ECPE.")
say(f"""
    The SD is least near θ = {precision.score[precision.sd.idxmin()]:.1f}. An item says most about
    students whose chance on it is near one half, and {data.y.mean():.0%} of all answers are right:
    the test is too easy to tell its best students apart.
""")

# %% [markdown]
# **3.** Can a right answer *lower* a score? Take two uncorrelated skills, one item that needs both
# and one that needs only the second. Two students solve the first item, and only one of them solves
# the second. Compare their scores on the first skill.

# %% tags=["solution"]
# Solution
overlap = [[1, 1], [0, 1]]
model = cm.M2PL().with_parameters(overlap, a=2.0, d=0.0, cov=np.eye(2))
one_right, both_right = model.posterior(cm.read(np.array([[1, 0], [1, 1]]), overlap)).mean[:, 0, 0]
say(f"""
    It can: {one_right:.2f} with one right answer, and {both_right:.2f} with both. Solving the
    second item shows that the student is strong in the second skill. That skill then explains her
    success on the first item, and leaves less credit for the first skill. This is *Hooker's
    paradox* (Hooker, Finkelman & Schwartzman, 2009): sound inference, but hard to defend to a
    student who fails because of it.
""")

# %% [markdown]
# ## Further reading
#
# Lord (1980) is the classic account of IRT with one skill, and Reckase (2009) of IRT with several.
# Adams, Wilson and Wang (1997) extend the Rasch model to several skills. All sources are in the
# [bibliography](../../docs/bibliography.md).
