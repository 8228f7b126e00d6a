# %% [markdown]
# # 5. Growth: a switch or a slope
#
# Test the same students again, and the two families tell different stories of learning. If a skill
# is binary, to learn is to switch from 0 to 1. If it is continuous, everyone can move a little.
#
# **Aims.** Write down the likelihood of a hidden Markov model, and check a Gibbs fit of it; tell
# joint from separate calibration; see whose progress each family can register; compare them on a
# real training study.
#
# **Prerequisites.** Notebooks [1](primer_1_continuous.ipynb) to [3](primer_3_estimation.ipynb). The
# last part downloads a small data set on first use.

# %% tags=["parameters"]
output_dir = "results/primer_5_growth"
seed = 1

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit, ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.primer import class_growth, traces
from cdmirt.plots.theme import GREY, palette
from cdmirt.studies.lesson_tables import who_grew

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## A switch: the hidden Markov model
#
# The **first-order hidden Markov model** (FOHM; Chen, Culpepper, Wang & Douglas, 2018) gives each
# student a mastery pattern $\alpha_t$ at each time $t$. The patterns are *hidden*, since we see
# only answers. The model has three parts.
#
# - The **initial probabilities** $w(\alpha)$ say how common each pattern is at the first test.
# - The **transition probabilities** $\tau(\alpha' \mid \alpha)$ give the chance of moving from one
#   pattern to another between two tests. *First-order* means that the next pattern depends only on
#   the present one, and not on how the student got there.
# - A **CDM**, usually DINA, gives the probability $p(y_t \mid \alpha_t)$ of the answers at each
#   time. An item keeps its guess and slip throughout, so that mastery keeps its meaning.
#
# A student's sequence of patterns is her *path*. Her likelihood is notebook 3's marginal
# likelihood, with the paths as the classes:
#
# $$L = \sum_{\alpha_1, \dots, \alpha_T} w(\alpha_1)
# \prod_{t=2}^{T} \tau(\alpha_t \mid \alpha_{t-1}) \prod_{t=1}^{T} p(y_t \mid \alpha_t).$$
#
# Take one skill and one item, given twice, with a guess and a slip of 0.2. A quarter of the
# students start as masters. Half of the rest learn between the tests, and nobody forgets. A student
# answers wrongly and then correctly. There are three paths that she can have taken:
#
# | path | chance of the path | chance of her answers | product |
# |---|---|---|---|
# | never a master | 0.75 × 0.5 | 0.8 × 0.2 | 0.06 |
# | learnt | 0.75 × 0.5 | 0.8 × 0.8 | 0.24 |
# | always a master | 0.25 | 0.2 × 0.8 | 0.04 |
#
# The products add up to $L = 0.34$, and she learnt with probability $0.24 / 0.34$.
#
# With more skills and times there are too many paths to list. The **forward–backward algorithm**
# (Rabiner, 1989) reuses partial sums instead. Let $f_t(\alpha)$ be the probability of the answers
# up to time $t$ together with the pattern $\alpha$ at that time. Each $f$ follows from the last:
#
# $$f_1(\alpha) = w(\alpha) \, p(y_1 \mid \alpha), \qquad
# f_t(\alpha') = p(y_t \mid \alpha') \sum_\alpha f_{t-1}(\alpha) \, \tau(\alpha' \mid \alpha).$$
#
# Then $L$ is the sum of $f_T$. A like pass from the end gives $b_t(\alpha)$, the probability of the
# *later* answers given the pattern at $t$. The posterior of that pattern is $f_t b_t / L$.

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

# %%
say(f"""
    Her probability of mastery goes from {mastery[0]:.3f} to {mastery[1]:.3f}. Since nobody forgets,
    the difference of {mastery[1] - mastery[0]:.3f} is the probability that she learnt, as in the
    table.
""")

# %% [markdown]
# ### Fitting it
#
# The FOHM can be fitted by EM, but the library's default is Gibbs sampling, as in the growth study.
# A sweep draws each student's whole path, going backwards through her $f_t$. With the paths known,
# the rest is counting, as in notebook 3. Right and wrong answers give each guess and slip a Beta
# distribution. The numbers who start in each pattern, and who make each move, give $w$ and each row
# of $\tau$ a Dirichlet distribution.
#
# The priors are flat: they count as one extra student for each outcome. (The library lightens them
# where there are so many outcomes that those extra students would outweigh a class.)
#
# Has the sampler run long enough? We start several **chains** from different places, and ask two
# questions (Vehtari et al., 2021). **R-hat** compares the spread of all the draws with the spread
# within a chain. It is 1 when the chains agree, and should be at most 1.01. Successive draws may
# also resemble each other, so the **effective sample size** says how many independent draws they
# are worth. It should be at least 400. By default, the library samples until both hold.
#
# To see it work, we simulate 300 students on eight items like the toy's, and estimate the chance of
# learning.

# %%
truth = cm.FOHM().with_parameters(
    [[1]] * 8, guess=0.2, slip=0.2, initial=initial, transition=transition
)
sampled = cm.FOHM(forgetting=False).fit(truth.simulate(300, seed=seed).data, seed=seed)
learning = sampled.draws["transition"][:, :, 0, 1]  # chains by draws, for the move from 0 to 1
assert np.isclose(learning.mean(), sampled.transition.loc["0", "1"])

figure = traces(learning[:, :300], "Chance of learning", {"truth": transition[0, 1]})
exhibits.figure(figure, "chains", "The first 300 draws of each chain, after the burn-in.")

# %%
say(f"""
    The {len(learning)} chains cover the same band, and none drifts. The largest R-hat of any
    parameter is {sampled.diagnostics.rhat.max():.3f}, and the smallest effective sample size
    {sampled.diagnostics.ess.min():,.0f}. That can exceed the {learning.size:,} draws, because the
    library makes each draw lean to the other side from the last, so that their errors cancel.

    The chance of learning is estimated at {learning.mean():.2f} with a posterior SD of
    {learning.std():.2f}; the truth is {transition[0, 1]}. More sweeps would not narrow that band.
    Only more students or items would.
""")

# %% [markdown]
# ### Can a skill be lost?
#
# The published FOHM says no: $\tau$ is 0 for any move that drops a skill. That is
# `forgetting=False`. If students do forget, this model must explain their later errors as slips,
# or their earlier successes as guesses. So, unless told, the library tests whether the data show
# any loss, and allows it if they do. Exercise 3 shows what is at stake.
#
# ## A slope: latent growth
#
# In the continuous story a student has a skill $\theta_t$ at each time, and her growth is the
# difference $\theta_2 - \theta_1$. A difference means something only if both skills are on one
# scale, and notebook 1 showed that a calibration sets its own origin and unit. Calibrate each test
# by itself, and both means are 0 however much the class has learnt. There are three ways out.
#
# A **joint calibration** (Andersen, 1985) fits all times at once. An item keeps its parameters
# whenever it is given, so common items tie the scales together. The first time fixes the origin and
# unit, and the rest is estimated:
#
# $$\begin{pmatrix} \theta_1 \\ \theta_2 \end{pmatrix} \sim N\left(
# \begin{pmatrix} 0 \\ \mu \end{pmatrix},
# \begin{pmatrix} 1 & \rho \sigma \\ \rho \sigma & \sigma^2 \end{pmatrix} \right).$$
#
# Here $\mu$ is the class's mean growth, $\sigma$ the later spread, and $\rho$ says how well the
# students keep their order. Through $\rho$, each score borrows evidence from the other test.
#
# A **linear growth** model (Meredith & Tisak, 1990) is a joint calibration for many times. Each
# student has only a baseline $b$ and a rate of growth $r$, which are normal in the population:
#
# $$\theta_t = b + r \, (t - 1).$$
#
# A **separate calibration** fits each form of the test by itself, to everyone who took it at any
# time. That works only if the forms were given in random order, so that each form meets the same
# mixture of early and late students (Kolen & Brennan, 2014). Each score then rests on one sitting.
#
# Here is our student under a joint calibration with a Rasch item, in a class with $\mu = 0.5$,
# $\sigma = 1$ and $\rho = 0.8$. Her posterior is notebook 1's calculation, on a grid with two
# dimensions.

# %%
mean, cov = np.array([0.0, 0.5]), np.array([[1.0, 0.8], [0.8, 1.0]])
grid = np.stack(np.meshgrid(*[np.linspace(-6, 6, 121)] * 2), axis=-1).reshape(-1, 2)
prior = np.exp(-((grid - mean) @ np.linalg.inv(cov) * (grid - mean)).sum(axis=1) / 2)
weight = prior * (1 - expit(grid[:, 0])) * expit(grid[:, 1])
before, after = weight @ grid / weight.sum()

joint = cm.JointCalibration(cm.Rasch()).with_parameters([[1]], d=[0.0], mean=mean, cov=cov)
assert np.allclose(joint.posterior(student).mean.ravel(), [before, after], atol=1e-3)

# %%
say(f"""
    Her score goes from {before:.2f} to {after:.2f}, a gain of {after - before:.2f}. But the model
    would have credited her with the class's mean gain of {mean[1]} had she never sat the test. Her
    own answers add only {after - before - mean[1]:.2f}. This is shrinkage again, and it means that
    a positive estimate is not in itself evidence that *this* student grew.
""")

# %% [markdown]
# ## Whose growth counts?
#
# Suppose that the skill is really continuous and that *every* student gains the same amount. A
# report of mastery registers only those who cross the cut, in the coloured band. Students to its
# right were masters already, and students to its left gain as much but still fall short. Move the
# cut into a tail, and the same learning almost disappears from the report.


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
# axes. We fit one model of each family. The FOHM is the published one, with DINA items, a free
# share for each pattern and no forgetting. We fit it by EM here, because that is much quicker.

# %%
data = cm.datasets.spatial_rotation()
published = cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False)
switch = published.fit(data, seed=seed)
slope = cm.LinearGrowth(cm.M2PL()).fit(data, seed=seed)

caption = "The progress of the class, as each family tells it."
exhibits.figure(class_growth(switch, slope), "class_growth", caption)

# %%
say(f"""
    Both see the class improve on every skill, in different units. The FOHM's share of masters
    rises, on average, from {switch.mastery_rates[1].mean():.0%} to
    {switch.mastery_rates[5].mean():.0%}. The linear model's mean rises by
    {4 * slope.latent_mean.filter(like="slope").mean():.2f} of the first test's standard deviation.
    Its lines are straight, and start at 0, by assumption.
""")

# %% [markdown]
# The families part when asked *who* improved between the first test and the last. We count in two
# ways. Growth is *positive* if the student's estimate rose, which under the FOHM means that her
# classification changed to master. It is *probable* if the posterior probability that she really
# grew is above 0.9.

# %%
counts = who_grew({"FOHM": switch, "linear": slope}, sure=0.9)
exhibits.table(counts, "who_grew", f"Students who grew, out of {switch.nobs}.")
by_fohm, by_linear = counts.loc["FOHM"], counts.loc["linear"]

# %%
say(f"""
    Depending on the skill, the FOHM finds growth in {by_fohm.positive.min()} to
    {by_fohm.positive.max()} students, and the linear model in {by_linear.positive.min()} to
    {by_linear.positive.max()}. We have met a reason for each. The FOHM counts only those who cross
    its cut, and the linear model lends everyone the class's gain. Growth is probable for far fewer:
    at most {by_fohm.probable.max()} students under the FOHM and {by_linear.probable.max()} under
    the linear model. Ten items a test say little about one student.
""")

# %% [markdown]
# The same answers support very different reports, and we do not know the truth. That is why the
# growth study of Huang and Bolt (2023) turns to simulation, where we do.
#
# These counts also depend on the estimator. Four skills allow 81 moves between patterns, and 350
# students make few of most of them. EM puts many at exactly 0, while the flat prior of Gibbs
# sampling keeps them all possible. So the counts in
# [the spatial rotation notebook](../growth/spatial_rotation.ipynb), which samples as the paper did,
# differ from these.
#
# ## Exercises
#
# **1.** In the toy FOHM, a student answers right, right, wrong, wrong. Can her probability of
# mastery fall? How does the model explain her?

# %% tags=["solution"]
# Solution
mastery, _ = forward_backward([1, 1, 0, 0])
halfway, _ = forward_backward([1, 1])
assert (np.diff(mastery) >= 0).all()
say(f"""
    It cannot: {", ".join(f"{p:.2f}" for p in mastery)}. Nobody forgets in this model, so she either
    guessed twice or slipped twice. Her wrong answers rewrite the past instead: before them, her
    probability of mastery at the second test was {halfway[1]:.2f}, and now it is {mastery[1]:.2f}.
""")

# %% [markdown]
# **2.** Under the FOHM, a student who starts as a master cannot grow. For each skill, what share of
# the class is ruled out from the start?

# %% tags=["solution"]
# Solution
ruled_out = switch.mastery_rates[1].to_frame("share")
exhibits.table(ruled_out, "ruled_out", "Masters at the first test, under the FOHM.", digits=2)
say(f"""
    From {ruled_out.share.min():.0%} to {ruled_out.share.max():.0%}. However much these students
    gain from the training, the model has no way to record it.
""")

# %% [markdown]
# **3.** Simulate 1,000 students of whom half are masters, while 30% of the masters forget and 30%
# of the others learn. The share of masters does not change. What do the published FOHM and the
# library's default each report?

# %% tags=["solution"]
# Solution
churn = cm.FOHM().with_parameters(
    [[1]] * 8, guess=0.2, slip=0.2, transition=[[0.7, 0.3], [0.3, 0.7]]
)
answers = churn.simulate(1000, seed=seed).data
no_loss = cm.FOHM(method="em", forgetting=False).fit(answers, seed=seed).mastery_rates.iloc[0]
default = cm.FOHM(method="em").fit(answers, seed=seed)
say(f"""
    Without forgetting, the share of masters goes from {no_loss[1]:.0%} to {no_loss[2]:.0%}: the
    model records the gains and has no place for the losses. The default finds that
    {default.transition.loc["1", "0"]:.0%} of the masters forget, and reports
    {default.mastery_rates[1].item():.0%} and {default.mastery_rates[2].item():.0%}.
""")

# %% [markdown]
# ## Further reading
#
# Rabiner (1989) is the standard tutorial on hidden Markov models. Chen, Culpepper, Wang and Douglas
# (2018) apply them to skills, and Madison and Bradshaw (2018) give a version that allows loss.
# Embretson (1991) models change in a continuous skill. All sources are in the
# [bibliography](../../docs/bibliography.md).
