# %% [markdown]
# # 5. Growth: a switch or a slope
#
# Test the same students again, and the two families tell different stories of learning. If a skill
# is binary, to learn is to switch from 0 to 1. If it is continuous, everyone can move a little.
#
# **Aims.** Follow a student through a hidden Markov model and through a latent growth model; see
# whose progress each can register; compare them on a real training study.
#
# **Prerequisites.** Notebooks [1](primer_1_continuous.ipynb) to [3](primer_3_estimation.ipynb). The
# last part downloads a small data set on first use.

# %% tags=["parameters"]
output_dir = "results/primer_5_growth"
seed = 1

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.theme import GREY, palette

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## A switch: the hidden Markov model
#
# Take one skill and one item, given twice, with a guess and a slip of 0.2. A quarter of the
# students start as masters. Half of the rest learn between the tests, and nobody forgets. That is a
# **first-order hidden Markov model** (FOHM): a CDM at each time, joined by transition
# probabilities.
#
# A student answers wrongly and then correctly. There are three paths that she can have taken:
#
# | path | prior | likelihood | product |
# |---|---|---|---|
# | never a master | 0.75 × 0.5 | 0.8 × 0.2 | 0.06 |
# | learnt | 0.75 × 0.5 | 0.8 × 0.8 | 0.24 |
# | always a master | 0.25 | 0.2 × 0.8 | 0.04 |
#
# So she learnt with probability 0.24 / 0.34. With more skills and times there are too many paths to
# list. The *forward–backward* algorithm gets the same answer in two sweeps: one gathers the
# evidence up to each time, and the other the evidence after it.

# %%
initial = np.array([0.75, 0.25])
transition = np.array([[0.5, 0.5], [0.0, 1.0]])
chance = np.array([0.2, 0.8])


def forward_backward(answers):
    """The probability of mastery at each time, and the likelihood of the answers."""
    evidence = [chance if right else 1 - chance for right in answers]
    forward, backward = [initial * evidence[0]], [np.ones(2)]
    for t in range(1, len(answers)):
        forward.append(forward[-1] @ transition * evidence[t])
        backward.insert(0, transition @ (evidence[-t] * backward[0]))
    likelihood = forward[-1].sum()
    return (np.array(forward) * backward)[:, 1] / likelihood, likelihood


mastery, likelihood = forward_backward([0, 1])
assert np.isclose(likelihood, 0.34)
assert np.isclose(mastery[1] - mastery[0], 0.24 / 0.34)

fohm = cm.FOHM().with_parameters([[1]], guess=0.2, slip=0.2, initial=initial, transition=transition)
student = cm.read(np.array([[[0], [1]]]), [[1]])  # persons by times by items
assert np.allclose(fohm.posterior(student).mean.ravel(), mastery)
say(f"Her probability of mastery goes from {mastery[0]:.2f} to {mastery[1]:.2f}.")

# %% [markdown]
# ## A slope: latent growth
#
# In the continuous story, the skill before and the skill after are two correlated normal variables,
# and the later one has a higher mean. A **joint calibration** estimates that distribution, with the
# same item parameters at both times. With more times, a **linear growth** model gives each student
# a baseline and a slope: $\theta_{it} = b_i + s_i (t - 1)$.
#
# Here is the same student on a Rasch item, in a class that gains 0.5 on average. Her posterior is
# notebook 1's calculation on a grid with two dimensions.

# %%
mean, cov = np.array([0.0, 0.5]), np.array([[1.0, 0.8], [0.8, 1.0]])
grid = np.stack(np.meshgrid(*[np.linspace(-6, 6, 121)] * 2), axis=-1).reshape(-1, 2)
prior = np.exp(-((grid - mean) @ np.linalg.inv(cov) * (grid - mean)).sum(axis=1) / 2)
weight = prior * (1 - expit(grid[:, 0])) * expit(grid[:, 1])
before, after = weight @ grid / weight.sum()

joint = cm.JointCalibration(cm.Rasch()).with_parameters([[1]], d=[0.0], mean=mean, cov=cov)
assert np.allclose(joint.posterior(student).mean.ravel(), [before, after], atol=1e-3)
say(f"""
    Her score goes from {before:.2f} to {after:.2f}. Of that gain of {after - before:.2f}, 0.5 is
    simply the class mean, which she would be credited with had she never sat the test. A positive
    estimate is not in itself evidence that *this* student grew.
""")

# %% [markdown]
# ## Whose growth counts?
#
# Suppose that the skill is really continuous and that *every* student gains the same amount. A
# report of mastery registers only those who cross the cut. Move the cut, and the same learning
# looks large or small.


# %%
def crossing(cut=0.5, gain=0.5):
    theta = np.linspace(-3.5, 3.5, 701)
    density = np.exp(-(theta**2) / 2) / np.sqrt(2 * np.pi)
    crosses = (theta > cut - gain) & (theta <= cut)
    figure, axes = plt.subplots(figsize=(6, 3.2))
    axes.fill_between(theta, density, color="0.85", label="grow unseen")
    colour = palette(["FOHM"])["FOHM"]
    axes.fill_between(theta, density, where=crosses, color=colour, label="cross the cut")
    axes.axvline(cut, color=GREY, linestyle="--", label="mastery cut")
    axes.set_title(f"All gain {gain:.1f}; {ndtr(cut) - ndtr(cut - gain):.0%} become masters")
    axes.set(xlabel="Skill θ at the first test", ylabel="Density")
    axes.legend(loc="upper left")
    return figure


slider(crossing, cut=(-2.0, 2.5, 0.1), gain=(0.1, 2.0, 0.1))

# %% [markdown]
# ## A real training study
#
# Wang, Yang, Culpepper and Douglas (2018) trained 350 students in the mental rotation of solids,
# and tested them five times with ten items. The four skills are rotations by 90° and 180° about two
# axes. We fit one model of each family. The FOHM is fitted by EM here, which is quick, and gives a
# maximised likelihood that can be compared with the other.

# %%
data = cm.datasets.spatial_rotation()
switch = cm.FOHM(method="em", forgetting=False).fit(data, seed=seed)
slope = cm.LinearGrowth(cm.M2PL()).fit(data, seed=seed)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4))
switch.mastery_rates.T.plot(ax=left, marker="o", legend=False)
levels = slope.scores().pivot_table("score", "time", "skill")[list(data.skills)]
levels.plot(ax=right, marker="o", legend=False)
left.set(title=switch.model.name, xlabel="Test", ylabel="Share of masters", xticks=data.times)
right.set(title=slope.model.name, xlabel="Test", ylabel="Mean skill θ", xticks=data.times)
figure.legend(*left.get_legend_handles_labels(), title="Skill", loc="outside right center")
exhibits.figure(figure, "class_growth", "The progress of the class, as each family tells it.")

# %% [markdown]
# Both see the class improve. They part when asked *who* improved between the first test and the
# last. For each skill we count the students with a positive estimate of growth, and those for whom
# growth has a posterior probability above 0.9.

# %%
growth = pd.concat({fit.model.name: fit.growth() for fit in (switch, slope)}, names=["model"])
flags = growth.assign(positive=growth.growth > 0, probable=growth.p_growth > 0.9)
counts = flags.groupby(["model", "skill"], sort=False)[["positive", "probable"]].sum()
exhibits.table(counts, "who_grew", f"Students who grew, out of {switch.nobs}.")

low, high = (counts.groupby("model", sort=False).agg(how) for how in ("min", "max"))
say(f"""
    Depending on the skill, the FOHM finds growth in {low.positive.iloc[0]} to
    {high.positive.iloc[0]} students, and the linear model in {low.positive.iloc[1]} to
    {high.positive.iloc[1]}. Growth is probable for at most {high.probable.iloc[0]} and
    {high.probable.iloc[1]}. The same answers support very different reports, and we do not know
    the truth. That is why the growth study turns to simulation, where we do.
""")

# %% [markdown]
# These counts also depend on the estimator. The growth study fits the FOHM by Gibbs sampling, as
# Huang and Bolt (2023) did, and on a sample this small its counts differ from EM's.
#
# ## Exercises
#
# **1.** In the toy FOHM, a student answers right, right, wrong, wrong. Can her probability of
# mastery fall? How does the model explain her?

# %% tags=["solution"]
# Solution
mastery, _ = forward_backward([1, 1, 0, 0])
assert (np.diff(mastery) >= 0).all()
say(f"""
    It cannot: {", ".join(f"{p:.2f}" for p in mastery)}. Nobody forgets in this model, so she either
    guessed twice or slipped twice. The later answers lower the probability at *every* time.
""")

# %% [markdown]
# **2.** Under the FOHM, a student who starts as a master cannot grow. For each skill, what share of
# the class is ruled out from the start?

# %% tags=["solution"]
# Solution
ruled_out = switch.mastery_rates[1].to_frame("share")
exhibits.table(ruled_out, "ruled_out", "Masters at the first test, under the FOHM.", digits=2)
