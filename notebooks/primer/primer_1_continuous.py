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
import seaborn as sns
from scipy.special import expit

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.theme import GREY, palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## Three items
#
# In the **Rasch model**, a student with skill $\theta$ answers item $j$ correctly with probability
#
# $$P_j(\theta) = \frac{1}{1 + e^{-(\theta + d_j)}}.$$
#
# The intercept $d_j$ is the item's easiness. Take three items on which an average student
# ($\theta = 0$) has odds of 3 to 1, evens and 1 to 3. A student at $\theta = \log 3$ has three
# times those odds, so you can check this table in your head.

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
# The library builds the same model from a *Q-matrix*, which says which skills each item measures.
# Here there is one skill, and every item measures it.

# %%
q = pd.DataFrame({"skill": 1}, index=items)
toy = cm.Rasch().with_parameters(q, d=d, cov=[[1.0]])
assert np.allclose(toy.success(theta[:, None]), chance)

# %% [markdown]
# ## Scoring a student
#
# Unlike a regressor, $\theta$ is never observed. We assume that it is standard normal in the
# population, and that a student's answers are independent once $\theta$ is known. Bayes' rule then
# gives its posterior:
#
# $$p(\theta \mid y) \propto \phi(\theta) \prod_j P_j(\theta)^{y_j} (1 - P_j(\theta))^{1 - y_j}.$$
#
# On a grid, that is three lines. The posterior mean is called the **EAP** (expected a posteriori)
# score.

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
# Three items say little: every posterior SD is still close to the population's 1. And the two
# students with one right answer have the same score, although one solved the easy item and the
# other the hard one. In the Rasch model, the number right carries all the information.
#
# ## Slopes and guessing
#
# Real items differ in how sharply they separate students, and a multiple-choice item can be
# guessed. The **2PL** gives each item a slope $a_j$, and the **3PL** adds a floor $g_j$:
#
# $$P_j(\theta) = g_j + \frac{1 - g_j}{1 + e^{-(a_j \theta + d_j)}}.$$
#
# In a live notebook, move the sliders. As the slope grows, the curve turns into a step, and the
# item can only say on which side of the step a student stands. The next notebook starts there.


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
# With several skills, $\theta$ is a normal vector with correlated entries, and $a_j \theta$ becomes
# the sum $\sum_k a_{jk} \theta_k$. The Q-matrix fixes $a_{jk} = 0$ where item $j$ does not measure
# skill $k$. That is the **M2PL**, or with guessing the **M3PL**. Because the terms add, the models
# are *compensatory*: more of one skill makes up for less of another.

# %%
both = cm.M2PL().with_parameters([[1, 1]], a=[[1.0, 1.0]], d=[0.0], cov=np.eye(2))
lopsided, average = both.success(np.array([[2.0, -2.0], [0.0, 0.0]]))
assert np.allclose([lopsided, average], 0.5)

# %% [markdown]
# Compensation matters only if such lopsided students exist. Raise the correlation of the skills and
# the class closes up on the diagonal, until one number would describe each student.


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

# %%
data = cm.datasets.ecpe()
one_skill = data.with_q(pd.DataFrame({"grammar": 1}, index=list(data.items)))
fits = {
    "Rasch": cm.Rasch().fit(one_skill, seed=seed),
    "2PL": cm.M2PL().fit(one_skill, seed=seed),
    "M2PL": cm.M2PL().fit(data, seed=seed),
    "M3PL": cm.M3PL().fit(data, seed=seed),
}
ladder = pd.DataFrame(
    [(name, len(fit.data.skills), fit.n_params, fit.llf) for name, fit in fits.items()],
    columns=["model", "skills", "parameters", "log-likelihood"],
)
exhibits.table(ladder, "ecpe_fits", "Four continuous models of the ECPE.", digits=1)

# %% [markdown]
# Are the free slopes needed? For the flattest and the steepest item, we group students by their
# score on the *other* items, and compare each group's success with what the two one-skill models
# predict. The predictions come from simulating a large class under each.


# %%
def by_rest_score(y, item):
    rest = y.sum(axis=1) - y[:, item]
    groups = pd.Series(y[:, item]).groupby(rest)
    return groups.mean()[groups.size() >= 30]


slopes = fits["2PL"].items["a_grammar"]
colours = palette(["Rasch", "2PL"])
simulated = {name: fits[name].model.simulate(100_000, seed=seed).data.y[:, 0] for name in colours}
figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), sharey=True)
for axes, item in zip(panels, [slopes.argmin(), slopes.argmax()], strict=True):
    observed = by_rest_score(data.y[:, 0], item)
    axes.plot(observed, "o", color=GREY, markersize=4, label="observed")
    for name, y in simulated.items():
        axes.plot(by_rest_score(y, item)[observed.index], color=colours[name], label=name)
    axes.set_title(f"{slopes.index[item]}, slope {slopes.iloc[item]:.2f}")
    axes.set(xlabel="Number right on the other items", ylim=(0, 1), xticks=range(10, 28, 4))
panels[0].set_ylabel("Share right")
panels[0].legend()
exhibits.figure(figure, "item_curves", "The ECPE's flattest and steepest item, under two models.")

# %% [markdown]
# The Rasch model has to give both items the same slope; the 2PL need not. Now for the three
# skills: how different are they?

# %%
scores = fits["M2PL"].scores().pivot(index="person", columns="skill", values="score")
first, second = data.skills[0], data.skills[-1]
figure, axes = plt.subplots(figsize=(4.5, 4))
sns.scatterplot(scores, x=first, y=second, s=8, alpha=0.4, linewidth=0, ax=axes)
axes.set(xlabel=f"EAP score, {first}", ylabel=f"EAP score, {second}")
exhibits.figure(figure, "scores", "Two of the three M2PL scores, one point for each student.")

say(f"""
    The M2PL puts the correlation of these two skills at
    {fits["M2PL"].latent_corr.loc[first, second]:.2f}. Their *scores* correlate
    {scores[first].corr(scores[second]):.2f}: with few items for each skill, every score borrows
    from the others. So read a correlation of skills from the model, never from the scores.
""")

# %% [markdown]
# The log-likelihood cannot by itself say which model to prefer, since parameters buy likelihood.
# Notebook 4 takes that up.
#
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
sns.scatterplot(precision, x="score", y="sd", s=8, linewidth=0, ax=axes)
axes.set(xlabel="EAP score", ylabel="Posterior SD")
exhibits.figure(figure, "precision", "The uncertainty of each 2PL score on the ECPE.")
say(f"""
    The SD is least near θ = {precision.score[precision.sd.idxmin()]:.1f}. An item says most about
    students whose chance on it is near one half, and {data.y.mean():.0%} of all answers are right:
    the test is too easy to tell its best students apart.
""")
