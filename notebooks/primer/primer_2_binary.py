# %% [markdown]
# # 2. Binary skills: DINA, R-RUM and G-DINA
#
# A teacher seldom asks for a student's position on a scale. She asks what to teach next. A
# cognitive diagnosis model (CDM) answers in her terms: each skill is either mastered or not, and a
# student is a *pattern* of zeros and ones.
#
# **Aims.** Read a Q-matrix; classify a student by Bayes' rule; tell DINA, R-RUM and G-DINA apart by
# what they say of partial mastery; fit them to a real test.
#
# **Prerequisites.** [Notebook 1](primer_1_continuous.ipynb), and interactions in regression.

# %% tags=["parameters"]
output_dir = "results/primer_2_binary"
seed = 1

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.theme import palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## Two skills, three items
#
# The **Q-matrix** has a row for each item, with a 1 for each skill that the item needs. It is
# written by someone who knows the subject, before any data are seen.

# %%
q = pd.DataFrame(
    [[1, 0], [0, 1], [1, 1]],
    index=pd.Index(["7 + 5", "3 × 4", "2 × 6 + 9"], name="item"),
    columns=["add", "multiply"],
)
exhibits.table(q, "toy_q", "The Q-matrix of a three-item arithmetic test.")

# %% [markdown]
# Two skills make four patterns $\alpha$. In the **DINA** model, a student who has *all* the skills
# of an item answers correctly unless she *slips*; anyone else can only *guess*:
#
# $$P_j(\alpha) = \begin{cases} 1 - s_j & \text{if } \alpha_k \ge q_{jk} \text{ for every } k, \\
# g_j & \text{otherwise.} \end{cases}$$

# %%
patterns = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
labels = pd.Index(["00", "01", "10", "11"], name="pattern")
guess, slip = 0.2, 0.1

equipped = (patterns[:, None] >= q.to_numpy()).all(axis=2)
chance = np.where(equipped, 1 - slip, guess)

toy = cm.DINA().with_parameters(q, guess=guess, slip=slip)
assert np.allclose(toy.success(patterns), chance)

caption = "The chance of a right answer. Pattern 10 can add but cannot multiply."
exhibits.table(pd.DataFrame(chance, labels, list(q.index)), "toy", caption, digits=1)

# %% [markdown]
# ## Classifying a student
#
# A student gets the first item right and the other two wrong. Under pattern 10, that has
# probability $0.9 \times 0.8 \times 0.8 = 0.576$. If the four patterns are equally common, the
# posterior is proportional to these likelihoods. The probability that she has mastered a skill is
# the sum over the patterns that include it.

# %%
answers = np.array([1, 0, 0])
likelihood = np.where(answers, chance, 1 - chance).prod(axis=1)
posterior = likelihood / likelihood.sum()
mastery = posterior @ patterns

student = cm.read(pd.DataFrame([answers], columns=list(q.index)), q)
assert np.isclose(likelihood[2], 0.576)
assert np.allclose(toy.posterior(student).mean.ravel(), mastery)

bayes = pd.DataFrame({"likelihood": likelihood, "posterior": posterior}, labels)
exhibits.table(bayes, "toy_posterior", "Bayes' rule for the answers right, wrong, wrong.")
say(f"She can add with probability {mastery[0]:.2f}, and multiply with {mastery[1]:.2f}.")

# %% [markdown]
# This is notebook 1's calculation, with four patterns in place of a grid. How sure it is depends on
# the quality of the items: raise the slips and guesses, and the posterior flattens.


# %%
def diagnosis(guess=0.2, slip=0.1):
    p = np.where(equipped, 1 - slip, guess)
    likelihood = np.where(answers, p, 1 - p).prod(axis=1)
    figure, axes = plt.subplots(figsize=(5, 3))
    axes.bar(labels, likelihood / likelihood.sum(), color=palette(["DINA"])["DINA"])
    axes.set(xlabel="Pattern (add, multiply)", ylabel="Posterior probability", ylim=(0, 1))
    axes.set_title(f"Right, wrong, wrong, with guess {guess:.2f} and slip {slip:.2f}")
    return figure


slider(diagnosis, guess=(0.05, 0.5, 0.05), slip=(0.05, 0.5, 0.05))

# %% [markdown]
# ## What is half the skills worth?
#
# Under DINA, nothing. The other models are regressions on the mastery indicators, and differ
# in their link and their terms. For an item that needs two skills:
#
# | model | chance of a right answer | in words |
# |---|---|---|
# | DINA | $\delta_0 + \delta_{12} \alpha_1 \alpha_2$ | the interaction alone |
# | ACDM | $\delta_0 + \delta_1 \alpha_1 + \delta_2 \alpha_2$ | main effects |
# | LLM | the same sum, for the log-odds | the M2PL with binary skills |
# | R-RUM | $\pi \, r_1^{1 - \alpha_1} r_2^{1 - \alpha_2}$ | a penalty for each missing skill |
# | G-DINA | the ACDM's sum $+ \, \delta_{12} \alpha_1 \alpha_2$ | a free chance for each pattern |
#
# With a baseline $\pi = 0.9$ and penalties of one half and one third, R-RUM gives 0.15, 0.45, 0.3
# and 0.9. G-DINA contains all the others, so it can give the same.

# %%
by_hand = 0.9 * np.prod(np.array([1 / 2, 1 / 3]) ** (1 - patterns), axis=1)
rrum = cm.RRUM().with_parameters([[1, 1]], baseline=0.9, penalties=[[1 / 2, 1 / 3]])
gdina = cm.GDINA().with_parameters([[1, 1]], success=[[0.15, 0.45, 0.3, 0.9]])
assert np.allclose(rrum.success(patterns).ravel(), by_hand)
assert np.allclose(gdina.success(patterns).ravel(), by_hand)

# %% [markdown]
# ## A real test
#
# We return to the ECPE grammar test, with the same Q-matrix as before, and look at its first few
# items that need two skills.

# %%
data = cm.datasets.ecpe()
fits = {model.name: model.fit(data, seed=seed) for model in (cm.DINA(), cm.RRUM(), cm.GDINA())}

double = data.q_matrix[data.q_matrix.sum(axis=1) == 2].head(3)
figure, panels = plt.subplots(1, 3, figsize=(9, 3.3), sharey=True)
for axes, (item, needs) in zip(panels, double.iterrows(), strict=True):
    skills = needs.index[needs == 1]
    own = fits["DINA"].patterns[skills].astype(str).sum(axis=1)
    success = pd.DataFrame({name: fit.class_success[item] for name, fit in fits.items()})
    success.groupby(own).mean().plot.bar(ax=axes, color=palette(fits), rot=0, legend=False)
    axes.set(title=item, xlabel=", ".join(skills), ylabel="Chance of a right answer", ylim=(0, 1))
figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
exhibits.figure(
    figure, "partial_mastery", "Three two-skill ECPE items, by pattern of their skills."
)

# %%
saturated = fits["G-DINA"]
say(f"""
    DINA must give the first three patterns one value. G-DINA is free to differ, and over the
    whole test it gains {saturated.llf - fits["DINA"].llf:.0f} points of log-likelihood on DINA,
    but only {saturated.llf - fits["R-RUM"].llf:.0f} on R-RUM. Note also how well students do with
    none of an item's skills: {saturated.items.guess.mean():.0%} on average. "Not mastered" is far
    from "cannot do".
""")

# %% [markdown]
# A CDM also estimates how common each pattern is.

# %%
shares = saturated.class_probabilities
figure, axes = plt.subplots(figsize=(6, 3))
sns.barplot(shares, color=palette(fits)["G-DINA"], saturation=1, ax=axes)
axes.set(xlabel=f"Pattern ({', '.join(data.skills)})", ylabel="Share of students")
exhibits.figure(figure, "patterns", "The mastery patterns of the ECPE, under G-DINA.")

staircase = ["000", "001", "011", "111"]
say(f"""
    The patterns {", ".join(staircase)} hold {shares[staircase].sum():.0%} of the students, and each
    adds one skill to the one before. Perhaps the skills are learnt in that order. Or perhaps there
    is one continuous skill, which the model has cut into four steps. Telling such stories apart is
    the subject of this book.
""")

# %% [markdown]
# ## Exercises
#
# **1.** Suppose that both items on the toy test that need *multiply* also needed *add*. Which two
# patterns could no number of students tell apart under DINA?

# %% tags=["solution"]
# Solution
nested = cm.DINA().with_parameters([[1, 0], [1, 1], [1, 1]], guess=guess, slip=slip)
success = nested.success(patterns)
assert np.array_equal(success[0], success[1])
say("00 and 01. Without *add*, a student guesses on every item, whether or not she can multiply.")

# %% [markdown]
# **2.** Does the choice of model change what students are told? Find the share of ECPE students to
# whom DINA and R-RUM each give the same whole pattern as G-DINA.

# %% tags=["solution"]
# Solution
told = {
    name: fit.classify("MAP").pivot(index="person", columns="skill", values="mastery")
    for name, fit in fits.items()
}
same = {name: told[name].eq(told["G-DINA"]).all(axis=1).mean() for name in ("DINA", "R-RUM")}
say(f"DINA agrees with G-DINA on {same['DINA']:.0%} of students, R-RUM on {same['R-RUM']:.0%}.")
