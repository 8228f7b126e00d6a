# %% [markdown]
# # 2. Binary skills: DINA, R-RUM and G-DINA
#
# A teacher seldom asks for a student's position on a scale. She asks what to teach next. A
# cognitive diagnosis model (CDM) answers in her terms: each skill is either mastered or not, and a
# student is a *pattern* of zeros and ones.
#
# **Aims.** Read a Q-matrix; classify a student by Bayes' rule; tell DINA, R-RUM and G-DINA apart by
# what they say of partial mastery; describe how skills go together; fit a real test.
#
# **Prerequisites.** [Notebook 1](primer_1_continuous.ipynb), and interactions in regression.

# %% tags=["parameters"]
output_dir = "results/primer_2_binary"
seed = 1

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.primer import partial_mastery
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
# The first two items each need one skill, and the third needs both. We write $q_{jk}$ for the entry
# of item $j$ and skill $k$, and $\alpha_k = 1$ if a student has mastered skill $k$. Two skills make
# four patterns $\alpha$: 00, 01, 10 and 11.
#
# The simplest CDM is **DINA**, for "deterministic inputs, noisy *and* gate" (Junker & Sijtsma,
# 2001). A student who has *all* the skills of an item answers correctly, unless she **slips**,
# which happens with probability $s_j$. Anyone else can only **guess**, and succeeds with
# probability $g_j$:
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
# Look at the last column. Knowing one of the two skills is no better than knowing neither. Such a
# model is called **conjunctive**: unlike in the M2PL, nothing makes up for a missing skill.
#
# ## Classifying a student
#
# A student gets the first item right and the other two wrong. Under pattern 10, that has
# probability $0.9 \times 0.8 \times 0.8 = 0.576$. Bayes' rule weighs each pattern's likelihood by
# its share $w_\alpha$ of the population:
#
# $$p(\alpha \mid y) \propto w_\alpha \prod_j P_j(\alpha)^{y_j} (1 - P_j(\alpha))^{1 - y_j}.$$
#
# This is notebook 1's calculation, with four patterns in place of a grid. Here we take the patterns
# to be equally common. The **probability of mastery** of a skill is the posterior summed over the
# patterns that include it.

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

# %%
say(f"""
    The patterns 10 and 11 can add, so she can add with probability {mastery[0]:.2f}. She can
    multiply with probability {mastery[1]:.2f}. The main doubt is pattern 00, under which her one
    right answer was a guess.
""")

# %% [markdown]
# A report needs a yes or a no, and there are three common ways to reach one.
#
# | method | reports | uses the patterns' shares |
# |---|---|---|
# | maximum likelihood (MLE) | the pattern with the highest likelihood | no |
# | maximum a posteriori (MAP) | the pattern with the highest posterior | yes |
# | EAP | each skill whose probability of mastery is above one half | yes |
#
# They agree on this student, but need not when some patterns are rare. Note that a probability of
# mastery says how *sure* we are, and not how *much* she knows. It depends on the quality of the
# items: raise the slips and guesses, and the same answers give a flatter posterior.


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
# Under DINA, nothing. That is often too harsh, and the other CDMs give different answers.
#
# The **R-RUM**, or reduced reparameterised unified model (Hartz, 2002), starts from the chance
# $\pi_j$ of a student who has every skill. Each needed skill that she lacks multiplies it by a
# penalty $r_{jk}$ between 0 and 1. The smaller the penalty factor, the more the skill matters:
#
# $$P_j(\alpha) = \pi_j \prod_k r_{jk}^{\,q_{jk} (1 - \alpha_k)}.$$
#
# **G-DINA**, the generalised DINA model (de la Torre, 2011), is a regression on the needed skills
# with all their interactions. For an item that needs two:
#
# $$P_j(\alpha) = \delta_0 + \delta_1 \alpha_1 + \delta_2 \alpha_2 +
# \delta_{12} \alpha_1 \alpha_2.$$
#
# Here $\delta_0$ is the chance with neither skill, $\delta_1$ and $\delta_2$ are what each adds
# alone, and $\delta_{12}$ is the extra from having both. Four parameters for four patterns leave
# each pattern's chance free, so each of our other CDMs is G-DINA with a restriction:
#
# | model | restriction | one skill of two is worth | source |
# |---|---|---|---|
# | DINA | $\delta_1 = \delta_2 = 0$ | nothing | Junker & Sijtsma (2001) |
# | DINO | $\delta_1 = \delta_2 = -\delta_{12}$ | as much as both | Templin & Henson (2006) |
# | ACDM | no interaction in $P$ | a fixed gain in the chance | de la Torre (2011) |
# | R-RUM | no interaction in $\log P$ | a fixed factor | Hartz (2002) |
# | LLM | no interaction in the log-odds | a fixed gain in the log-odds | Maris (1999) |
#
# The LLM, or linear logistic model, is thus the M2PL with $\alpha$ in place of $\theta$. Writing
# all of G-DINA in log-odds gives the same model under another name, the LCDM (Henson, Templin &
# Willse, 2009).
#
# For example, with $\pi = 0.9$ and penalties of one half and one third, the R-RUM gives the four
# patterns chances of 0.15, 0.45, 0.3 and 0.9. G-DINA can give the same.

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
models = [kind(structure="saturated") for kind in (cm.DINA, cm.RRUM, cm.GDINA)]
fits = {model.name: model.fit(data, seed=seed) for model in models}
general = fits["G-DINA"]

two_skills = data.q_matrix.index[data.q_matrix.sum(axis=1) == 2]
caption = "Three two-skill ECPE items, by pattern of their skills."
exhibits.figure(partial_mastery(fits, two_skills[:3]), "partial_mastery", caption)

# %%
say(f"""
    DINA must give the first three patterns one value. The other two models mostly put a student
    with one skill between those with none and those with both. Over the whole test, G-DINA gains
    {general.llf - fits["DINA"].llf:.0f} points of log-likelihood on DINA, but only
    {general.llf - fits["R-RUM"].llf:.0f} on the R-RUM. So partial mastery counts here, and the
    R-RUM captures most of it.

    Note also how tall the bars are for pattern 00. Students with none of an item's skills solve it
    {general.items.guess.mean():.0%} of the time, on average. "Not mastered" is far from "cannot
    do".
""")

# %% [markdown]
# ## How skills go together
#
# A CDM also estimates the share $w_\alpha$ of each pattern. We asked for a **saturated** structure,
# in which every pattern has a free share.

# %%
shares = general.class_probabilities
figure, axes = plt.subplots(figsize=(6, 3))
axes.bar(shares.index, shares, color=palette(fits)["G-DINA"])
axes.set(xlabel=f"Pattern ({', '.join(data.skills)})", ylabel="Share of students")
exhibits.figure(figure, "patterns", "The mastery patterns of the ECPE, under G-DINA.")

# %%
say(f"""
    The patterns 000, 001, 011 and 111 hold {shares[["000", "001", "011", "111"]].sum():.0%} of the
    students, and each adds one skill to the one before. So few students have the first
    skill without the others. They are the 10 bars of the earlier figure, which is why the R-RUM and
    G-DINA can disagree so much there.
""")

# %% [markdown]
# With $K$ skills, the saturated structure has $2^K - 1$ parameters, which a small sample cannot
# support. Three simpler structures each tell a story of why skills go together.
#
# - In a **hierarchy** (Templin & Bradshaw, 2014), some skills are prerequisites of others. A
#   pattern that has a skill without its prerequisite has a share of 0.
# - In a **higher-order** structure (de la Torre & Douglas, 2004), one continuous ability $\theta$
#   lies behind all the skills. Given $\theta$ they are independent, and each is mastered with
#   probability $1 / (1 + e^{-(a_k \theta + d_k)})$, like a 2PL item.
# - In a **log-linear** structure (Xu & von Davier, 2008), $\log w_\alpha$ has a term for each skill
#   and one for each pair of skills.
#
# Unless told, the library uses the saturated structure if there are two students for each pattern,
# and otherwise one of the last two. The staircase in our figure suggests a hierarchy, so we try it.

# %%
order = cm.Hierarchy({"cohesive": ["lexical"], "morphosyntactic": ["cohesive"]})
staircase = cm.GDINA(structure=order, starts=1).fit(data, seed=seed)

# %%
say(f"""
    The hierarchy saves {general.n_params - staircase.n_params} parameters and loses
    {general.llf - staircase.llf:.0f} points of log-likelihood, so it describes the test nearly as
    well. Perhaps the skills are learnt in that order. Or perhaps there is one continuous skill,
    which the model has cut into four steps. Telling such stories apart is the subject of this book.
""")

# %% [markdown]
# ## Between binary and continuous
#
# The two families are ends of one range. The **general diagnostic model** (von Davier, 2008) keeps
# the M2PL's equation, but lets each skill take one of a few ordered levels $\ell_1, \dots, \ell_L$:
#
# $$P_j(\theta) = \frac{1}{1 + e^{-(\sum_k q_{jk} a_{jk} \theta_k + d_j)}},
# \qquad \theta_k \in \{\ell_1, \dots, \ell_L\}.$$
#
# With two levels it is the LLM. With many levels, and shares that follow a bell curve, it is in
# effect the M2PL. What separates the families is therefore the *shape* of the skills' distribution.
# The library's `cm.GDM` lets the data choose that shape, skill by skill, and
# [Without guessing](../levels/without_guessing.ipynb) puts it to work.
#
# ## Exercises
#
# **1.** Suppose that both items on the toy test that need *multiply* also needed *add*. Which two
# patterns could no number of students tell apart under DINA?

# %% tags=["solution"]
# Solution
nested = cm.DINA().with_parameters([[1, 0], [1, 1], [1, 1]], guess=guess, slip=slip)
success = nested.success(patterns)
assert np.array_equal(success[0], success[1])
say("""
    00 and 01. Without *add*, a student guesses on every item, whether or not she can multiply. The
    two patterns have the same likelihood for any answers, so the model is not *identified*: the
    data fix the sum of their shares, but not how it is split.
""")

# %% [markdown]
# **2.** Does the choice of model change what students are told? Find the share of ECPE students to
# whom DINA and R-RUM each give the same whole pattern as G-DINA.

# %% tags=["solution"]
# Solution
told = {name: fit.class_posterior().idxmax(axis=1) for name, fit in fits.items()}
same = {name: (patterns == told["G-DINA"]).mean() for name, patterns in told.items()}
say(f"""
    By the most probable pattern, DINA agrees with G-DINA on {same["DINA"]:.0%} of the students, and
    the R-RUM on {same["R-RUM"]:.0%}. The model that fits nearly as well also reports nearly the
    same.
""")

# %% [markdown]
# ## Further reading
#
# Rupp, Templin and Henson (2010) is the textbook of CDMs, and von Davier and Lee (2019) the
# handbook. De la Torre (2011) derives the family from G-DINA. Bolt and Kim (2018) show what happens
# to DINA when its skills are really continuous. All sources are in the
# [bibliography](../../docs/bibliography.md).
