# %% [markdown]
# # The threshold problem
#
# A teacher tests a class, teaches for a term and tests again. If the report says only *master* or
# *non-master*, how much of the class's growth can it show? This is the question that opens Huang
# and Bolt (2023), *Relative robustness of CDMs and (M)IRT in measuring growth in latent skills*
# (doi:10.1177/00131644221117194). This notebook sets up their study: Figure 1, Tables 1 and 2.
#
# **Aims.** See why a mastery cut hides growth, work out how much it hides, and meet the binary
# growth model and the test design that the later notebooks use.
#
# **Prerequisites.** The normal distribution. The primer's chapter on growth helps, but is not
# needed.

# %% tags=["parameters"]
output_dir = "results/threshold_problem"
seed = 2023
cut = 0.0  # the mastery threshold on the continuous scale
students = 200000  # simulated, to measure the share of growth that crosses the cut
growth_mean = 1.002  # the paper's distribution of a grower's gain
growth_sd = 0.655

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.theme import palette
from cdmirt.studies.growth_designs import counterbalanced

exhibits = Exhibits(output_dir)
colours = palette(["binary", "continuous", "truth"])

# %% [markdown]
# ## Three students
#
# Suppose that the skill is really a continuum, θ, and that the report calls a student a master
# once θ is above a **cut**. All three of these invented students improve. Each arrow runs from the
# student's skill at the first test to that at the second.

# %%
trio = pd.DataFrame({"before": [-2.2, -0.25, 0.5], "after": [-0.6, 0.25, 2.3]}, index=[*"ABC"])
trio["gain"] = trio["after"] - trio["before"]


def three_students(cut=cut):
    figure, axes = plt.subplots(figsize=(7, 3))
    for row, (before, after, gain) in enumerate(trio.to_numpy()):
        seen = before <= cut < after
        colour = colours["binary" if seen else "truth"]
        axes.annotate("", (after, row), (before, row), arrowprops={"color": colour, "width": 2})
        label = f"+{gain:.1f}, {'new master' if seen else 'no change reported'}"
        axes.text((before + after) / 2, row - 0.22, label, ha="center", backgroundcolor="white")
    axes.axvline(cut, color="black", linestyle="--", zorder=1)
    axes.text(cut, 2.5, " mastery cut")
    axes.set(xlim=(-3, 3), ylim=(2.6, -0.7), xlabel="True skill θ, before and after")
    axes.set(ylabel="Student", yticks=range(3), yticklabels=trio.index)
    return figure


exhibits.figure(
    three_students(), "figure_1", "Figure 1. Three students grow; a cut reports only a crossing."
)
crossed = trio.query("before <= @cut < after")
say(f"""
    The cut reports growth for {len(crossed)} of the three. It sees gains that add up to
    {crossed["gain"].sum():.1f}, out of {trio["gain"].sum():.1f}. A student who starts just below
    the cut needs only a small step to be counted. One who starts far below it can gain a great deal
    unseen, and one who starts above it can never be counted.
""")

# %% [markdown]
# ## A whole class
#
# How typical are these three? Let students start at $\theta \sim N(0, 1)$, and let each gain an
# amount $\delta > 0$ that does not depend on the start. A student crosses the cut $c$ by starting
# below it, but less than $\delta$ below. With $\Phi$ for the normal distribution function, the
# chance of starting in that strip is $\Phi(c) - \Phi(c - \delta)$. Averaging over the gains,
#
# $$P(\theta \le c < \theta + \delta) = E[\Phi(c) - \Phi(c - \delta)].$$
#
# No measurement error enters here, so this is what a *perfect* mastery test would show. We draw the
# gains as the paper does, count the crossings at many cuts, and check one count against the
# formula.

# %%
rng = np.random.default_rng(seed)
start = rng.standard_normal(students)
gain = rng.normal(growth_mean, growth_sd, students).clip(0)
start, gain = start[gain > 0], gain[gain > 0]

cuts = np.linspace(-3, 3, 61)
seen = pd.Series([((start <= c) & (c < start + gain)).mean() for c in cuts], cuts)
by_formula = (norm.cdf(0) - norm.cdf(-gain)).mean()
assert abs(seen.iloc[30] - by_formula) < 4 * np.sqrt(0.25 / len(gain))

figure, axes = plt.subplots(figsize=(6, 3.2))
axes.plot(seen, color=colours["binary"])
axes.set(xlabel="Mastery cut on θ", ylabel="Share of growers who cross it", ylim=(0, 1))
exhibits.figure(figure, "growers_seen", "The share of growth that an error-free cut can report.")
say(f"""
    The best possible cut, at {seen.idxmax():.1f}, reports {seen.max():.0%} of the students who
    grew. The other {1 - seen.max():.0%} improved inside their category. The curve falls on both
    sides, because few students pass through a cut that is very low or very high.
""")

# %% [markdown]
# Move the cut, and try to make it see all three students.

# %%
slider(three_students, cut=(-2.5, 2.5, 0.1))

# %% [markdown]
# ## The binary growth model
#
# Perhaps there is no continuum, and a skill is like a fact that one either knows or does not. The
# **first-order hidden Markov model** (FOHM; Chen, Culpepper, Wang & Douglas, 2018) takes that view.
# At each time $t$ a student has a **pattern** $\alpha_t$, with a 1 for each skill mastered and a 0
# for each of the others. The model has three parts.
#
# 1. **The start.** $\pi(\alpha)$ is the share of students in pattern $\alpha$ at the first test.
# 2. **The moves.** $\omega(\alpha' \mid \alpha)$ is the chance of moving from $\alpha$ to $\alpha'$
#    between tests. It depends only on the present pattern, which is what *first-order Markov*
#    means.
# 3. **The items.** The pattern is *hidden*: we see only answers. They follow the DINA model (Junker
#    & Sijtsma, 2001). A student who has every skill that item $j$ needs gets it right unless they
#    **slip**, with probability $s_j$. Anyone else must **guess**, and succeeds with probability
#    $g_j$.
#
# The **likelihood** of a student's answers $y_1, \dots, y_T$ adds up every path of patterns that
# could have produced them, each weighted by its probability:
#
# $$P(y_1, \dots, y_T) = \sum_{\alpha_1, \dots, \alpha_T} \pi(\alpha_1)\, P(y_1 \mid \alpha_1)
# \prod_{t=2}^{T} \omega(\alpha_t \mid \alpha_{t-1})\, P(y_t \mid \alpha_t).$$
#
# Here $P(y_t \mid \alpha_t)$ is a product over the items taken at time $t$. One term's share of the
# sum is the probability that the student took that path. From those shares comes the probability
# of mastery at each time, and we call a student a master when it is above one half.
#
# Table 1 lays out $\pi$ and $\omega$ for two skills.

# %%
patterns = range(4)
table_1 = pd.DataFrame(
    {
        f"to {new:02b}": [
            f"ω({new:02b}|{old:02b})" if old & new == old else "0" for old in patterns
        ]
        for new in patterns
    },
    index=pd.Index([f"{old:02b}" for old in patterns], name="pattern"),
)
table_1.insert(0, "initial", "π(" + table_1.index + ")")
exhibits.table(table_1, "table_1", "Table 1. The FOHM's probabilities for two skills.")

# %% [markdown]
# Each row of moves adds up to 1. The zeros are the paper's assumption that a mastered skill is
# never lost: from 01 a student can stay or reach 11, but cannot go to 00 or 10. In this library,
# `cm.FOHM(forgetting=False)` makes that assumption.
#
# ## The test design
#
# Nobody should see the same items twice, so there are two forms. If everyone took form 1 first,
# an easier form 2 would look exactly like growth. Half of the students therefore take the forms in
# the other order.

# %%
two_forms = np.array([0, 1])
design = counterbalanced(pd.DataFrame({"skill": [1, 1]}), persons=2, forms=two_forms)
table_2 = pd.DataFrame(
    two_forms[design.observed.argmax(axis=2)] + 1,
    index=pd.Index([1, 2], name="order"),
    columns=["time 1", "time 2"],
).map("form {}".format)
exhibits.table(table_2, "table_2", "Table 2. The counterbalanced design.")

# %% [markdown]
# This is called **counterbalancing**. Students are given an order at random, so each form is taken
# by the same mix of early and late sittings. If scores on form 2 are higher, the form must be
# easier. If scores at time 2 are higher, the students must have grown.
#
# ## What it means
#
# If skills are continuous, a binary report must miss much of the growth, however good the test.
# But skills might really be binary, and then a continuous score reports noise as if it were
# change. The illustrations that follow measure both mistakes.
#
# ## Exercises
#
# **1.** Of the $4^K$ moves between patterns of $K$ skills, how many does the FOHM allow? Count
# them for one to five skills, and explain the rule.

# %% tags=["solution"]
# Solution
# Each skill stays unmastered, is learnt or stays mastered: three cases, so 3^K moves.
for skills in range(1, 6):
    allowed = sum(old & new == old for old in range(2**skills) for new in range(2**skills))
    assert allowed == 3**skills

# %% [markdown]
# **2.** A school reports four levels, with cuts at −1, 0 and 1. What share of the growers change
# level?

# %% tags=["solution"]
# Solution
moved_up = np.digitize(start + gain, [-1, 0, 1]) > np.digitize(start, [-1, 0, 1])
say(f"{moved_up.mean():.0%} change level, against {seen.max():.0%} for the best single cut.")

# %% [markdown]
# ## Further reading
#
# Chen, Culpepper, Wang and Douglas (2018) introduce the FOHM, and Rabiner (1989) is a tutorial on
# hidden Markov models in general. For DINA, start with de la Torre (2009). Bolt and Kim (2018)
# study what a continuous skill does to it.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
