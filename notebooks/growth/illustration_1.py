# %% [markdown]
# # Illustration 1: one skill, two truths
#
# Which mistake costs more: treating a continuous skill as binary, or a binary skill as continuous?
# Huang and Bolt (2023) simulate both worlds, fit both kinds of model to each, and correlate the
# estimated growth with the true growth. They report one sample; we repeat it many times, and give
# each mean with its **Monte Carlo standard error** (`mc_se`): the uncertainty that is left because
# we drew only so many samples.
#
# **Aims.** Reproduce Table 4, Figure 2, the first column of Table 3 and the share who grew, and
# see how they depend on test length, the number of times and item quality.
#
# **Prerequisites.** *The threshold problem*; the primer's chapters on the Rasch and DINA models.

# %% tags=["parameters"]
output_dir = "results/illustration_1"
seed = 1
jobs = None
cluster = None
cache_dir = None
replications = 200
supplement_replications = 40
persons = 2000
items = 25  # on each form
growth_sd = 0.655  # the paper does not say whether this is an SD or a variance
difficulty_sd = 1.0
lengths = [5, 10, 15, 25]
noises = [0.1, 0.2, 0.3, 0.35, 0.375, 0.4]  # mean slip and guess, under binary truth
discriminations = [0.5, 0.75, 1.0, 1.5, 2.0]  # under continuous truth

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.plots.theme import palette
from cdmirt.studies import contest
from cdmirt.studies.growth_designs import OneSkill
from cdmirt.studies.growth_tables import as_printed, by_setting, keyed, losses, of_table

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Two worlds
#
# Students take two forms in counterbalanced order. In both worlds half of them are set to grow.
#
# **Binary truth.** A quarter start as masters, and two thirds of the rest learn. Items are DINA
# (Junker & Sijtsma, 2001): a master gets item $j$ right with probability $1 - s_j$, and a
# non-master with probability $g_j$. True growth is 1 for a learner and 0 for everyone else.
#
# **Continuous truth.** Students start at $\theta \sim N(0, 1)$. A grower gains a normal amount with
# mean 1.002, **floored** at 0, which means that a negative draw becomes 0. Items follow the model
# of Rasch (1960), in which the chance of success rises smoothly as $\theta$ passes the item's
# difficulty $b_j$:
#
# $$P(y_j = 1 \mid \theta) = \frac{1}{1 + e^{-(\theta - b_j)}}.$$
#
# The paper's item parameters are in an appendix that we could not obtain, so they are our
# assumption: normal difficulties, and slips and guesses drawn from our calibration of the spatial
# rotation items. Each replication draws new items. The last section varies their quality.
#
# ## Three analyses
#
# To **calibrate** a test is to estimate its items' parameters. A student's Rasch score is then the
# mean of $\theta$ given their answers, called the **EAP** (expected a posteriori) estimate.
#
# - The **FOHM** reports growth of 1 if a non-master became a master, and otherwise 0.
# - A **separate calibration** fits each form on its own, to everyone who took it at either time.
#   Each score rests on one sitting, and growth is $E[\theta_2 \mid y_2] - E[\theta_1 \mid y_1]$.
# - A **joint calibration** (Andersen, 1985) fits both times at once. It takes
#   $(\theta_1, \theta_2)$ to be bivariate normal, and estimates the mean gain and the covariance.
#   Growth is $E[\theta_2 - \theta_1 \mid y_1, y_2]$. Each score borrows from the other sitting,
#   which removes noise, but also pulls every student's gain towards the mean gain.
#
# The FOHM cannot report a loss, so the paper floors the Rasch estimates of growth at 0 too.
#
# Our estimators are not the paper's. It uses the R packages hmcdm and ltm. We fit the FOHM by
# maximum likelihood with the EM algorithm, which *Beyond the paper* checks against hmcdm's method,
# Gibbs sampling. Our Rasch fits have weak priors, fix the slope at 1 and estimate the variance.

# %%
world = OneSkill(persons, items, growth_sd=growth_sd, difficulty_sd=difficulty_sd)
fohm = cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False)
separate = cm.SeparateCalibration(cm.Rasch())
models = [fohm, separate, cm.JointCalibration(cm.Rasch())]
right = {"binary": "FOHM", "continuous": "Separate Rasch"}
truths = pd.DataFrame({"truth": list(right)})


def simulate(condition, rng):
    """The world above, with whatever else the condition changes."""
    changes = {name: value for name, value in condition.items() if name != "truth"}
    return replace(world, **changes).simulate(condition["truth"], rng)


# %% [markdown]
# ## One sample
#
# Before any averaging, look at what each model reports for individual students.


# %%
def one_sample(noise=None, discrimination=1.0):
    rng = np.random.default_rng(seed)
    figure, grid = plt.subplots(2, 2, figsize=(7.5, 6))
    for row, truth in zip(grid, right, strict=True):
        sample = simulate({"truth": truth, "noise": noise, "discrimination": discrimination}, rng)
        true = np.diff(sample.skills[..., 0].astype(float)).ravel()
        for axes, model in zip(row, [fohm, separate], strict=True):
            estimate = model.fit(sample.data).growth()["growth"].clip(lower=0)
            jitter = rng.uniform(-0.1, 0.1, (2, persons))
            x = true + jitter[0] * (truth == "binary")
            y = estimate + jitter[1] * (model is fohm)
            axes.scatter(x, y, s=4, alpha=0.4, color=palette([model.name])[model.name])
            r = np.corrcoef(true, estimate)[0, 1]
            axes.set(title=f"{model.name}, {truth} truth: r = {r:.2f}")
            axes.set(xlabel="True growth", ylabel="Estimated growth")
    return figure


caption = "Figure 2. Estimated against true growth in one sample. Values of 0 or 1 are jittered."
exhibits.figure(one_sample(), "figure_2", caption)

# %% [markdown]
# In the top row the truth is binary. The FOHM puts nearly everyone in one of the two correct
# corners. The Rasch estimates are spread out, but the learners' cloud is still well above the
# others', so little is lost. In the bottom row the truth is continuous. The Rasch estimates follow
# it, while the FOHM gives a 0 to many students who gained a lot. Each title has the correlation $r$
# between estimate and truth, which is the paper's measure of how well growth is recovered.
#
# ## Many samples

# %%
study = contest(truths, simulate, models, replications=replications, **engine)
exhibits.table(study.tally(), "fits", "Fits done, unconverged and failed. None is redrawn.")

# %% [markdown]
# A simulation that quietly replaced its hard samples would flatter the models, so we count them.
# An unconverged fit stays in the means, and a failed one gives no result.

# %%
figures = keyed(study, "one skill")
unfloored = keyed(study, "one skill", correlations="graded", means="mean_growth")
exhibits.table(figures, "replicated", "Our figures, keyed for the ledger.", show=False)
exhibits.table(unfloored, "unfloored", "The same without flooring.", show=False)

error = of_table(figures, 4)["mc_se"].max()
caption = f"Table 4. Correlation of estimated with true growth (mc_se at most {error:.3f})."
exhibits.table(as_printed(figures, 4), "table_4", caption, digits=2)

lost = losses(study, right).assign(design="one skill")
exhibits.table(lost, "three_scorings", "What the wrong model loses, by scoring.", show=False)

# %%
cost = lost.query("scoring == 'as published'").set_index("truth")["mean"]
floor = (as_printed(figures, 4) - as_printed(unfloored, 4))[["separate", "joint"]].max(axis=None)
say(f"""
    Read along a row. The wrong model's **loss** is the right model's correlation less its own.
    Under continuous truth the FOHM loses {cost["continuous"]:.2f} to the separate Rasch model.
    Under binary truth the Rasch model loses {cost["binary"]:.2f} to the FOHM. By the paper's
    measure, the **{cost.idxmax()}** world is the one where a wrong guess costs more. Flooring adds
    at most {floor:.2f} to a Rasch correlation. Our correlations are all higher than the published
    ones; the last section asks whether better items are the reason.
""")

# %% [markdown]
# ## How much growth, and how many growers?
#
# Table 3 gives the mean of the floored Rasch estimates, in units of $\theta$. Under binary truth
# there is no true $\theta$, and the mean reflects how far apart the items put masters and
# non-masters.

# %%
caption = "Table 3, Illustration 1. Mean estimated growth, floored at 0."
table_3 = as_printed(figures, 3).set_axis(["Rasch"], axis=1)
exhibits.table(table_3, "table_3", caption, digits=2)

continuous = study.where("truth == 'continuous'")
gain = continuous.results.groupby("analysis").mean(numeric_only=True)
say(f"""
    Under continuous truth the true mean gain is {gain["true_mean"].mean():.2f}. Before flooring,
    the joint calibration finds {gain["mean_growth"]["Joint Rasch"]:.2f}. The separate one finds
    {gain["mean_growth"]["Separate Rasch"]:.2f}, because it pulls the scores of both times towards
    one common mean. Flooring then raises both: it keeps the errors that point up and drops those
    that point down. The published means are higher than ours and than the truth.
""")

# %% [markdown]
# To count growers on a continuous scale, the paper takes the share of positive estimates less the
# share of negative ones. A student who did not grow is as likely to get either, so those students
# cancel. That argument needs unfloored estimates from the separate calibration. A joint calibration
# pulls the non-growers up towards the mean gain, so its count is shown only as a warning.

# %%
grew = study.summarise("share_grew").assign(true=study.summarise("true_share")["mean"])
exhibits.table(grew, "share_who_grew", "The estimated share who grew (mean), and the true one.")

found = grew.set_index(["truth", "analysis"])["mean"]
say(f"""
    Under continuous truth {gain["true_share"].mean():.0%} of students gained something, since some
    growers' gains were floored to 0. The FOHM reports {found["continuous", "FOHM"]:.0%} (the paper
    has 15%), the separate calibration {found["continuous", "Separate Rasch"]:.0%} (42%) and the
    joint one {found["continuous", "Joint Rasch"]:.0%}. Under binary truth half grew. The paper's
    Rasch analysis undercounts them, at 42%; ours finds {found["binary", "Separate Rasch"]:.0%}.
""")

# %% [markdown]
# ## Shorter tests
#
# With fewer items each score is noisier, so a joint calibration has more to gain by borrowing from
# the other time. The paper reports, from a supplement that we do not have, that the joint one is
# then the better. Error bars in all figures are two Monte Carlo standard errors.

# %%
supplement = {"replications": supplement_replications, **engine}
design = truths.merge(pd.DataFrame({"items": lengths}), how="cross")
shorter = contest(design, simulate, models, **supplement)
by_length = shorter.summarise("paper")
exhibits.table(by_length, "shorter_tests", "Growth correlations by test length.", show=False)
figure = plots.summaries(
    by_length, "items", "Growth correlation", col="truth", xlabel="Items per form"
)
exhibits.figure(figure, "shorter_tests", "Recovery of growth by test length.")

shortest = by_length[by_length["items"] == min(lengths)].set_index(["analysis", "truth"])["mean"]
edge = shortest["Joint Rasch"] - shortest["Separate Rasch"]
say(f"""
    Every model recovers less from a shorter test. With {min(lengths)} items a form, the joint
    calibration's correlation less the separate one's is {edge["continuous"]:+.3f} under continuous
    truth, and {edge["binary"]:+.3f} under binary truth. So the paper's preference
    {"holds under both truths" if edge.min() > 0 else "does not hold under both truths"}. What a
    joint calibration borrows rests on its bivariate normal, which binary skills do not follow.
""")

# %% [markdown]
# ## Five times
#
# Now the same number of items is spread over five forms, as in the spatial study. A binary learner
# learns at a random step, and a continuous grower gains evenly. Growth is still first to last. In
# place of five free dimensions, the joint analysis now gives each student a straight line,
# $\theta_t = b + s\,(t - 1)$, with a baseline $b$ and a slope $s$ (Meredith & Tisak, 1990).

# %%
design = truths.assign(times=5, items=2 * items // 5)
five = contest(design, simulate, [fohm, separate, cm.LinearGrowth(cm.Rasch())], **supplement)
by = ["truth", "analysis"]
five_times = five.summarise("paper", by).assign(share_grew=five.summarise("share_grew", by)["mean"])
exhibits.table(five_times, "five_times", "Growth correlations (mean) over five times.")

lead = five.lead("FOHM", "paper", ["truth"]).set_index(["analysis", "truth"])["mean"]
linear, apart = lead["Linear Rasch"], lead["Separate Rasch"]
say(f"""
    Against the linear model, the FOHM loses {-linear["continuous"]:.2f} when it is wrong, and gains
    {linear["binary"]:.2f} when it is right. Against the separate calibration it loses
    {-apart["continuous"]:.2f} and gains {apart["binary"]:.2f}. The linear model has an advantage
    here, since the continuous growers really do follow straight lines. Like the joint calibration,
    it counts far more growers than there are.
""")

# %% [markdown]
# ## Item quality
#
# The figures above rest on our choice of items. Could other items explain why they differ from the
# published ones? Under binary truth we draw slips and guesses within 0.075 of a common mean, the
# **noise**. Under continuous truth we multiply $\theta - b_j$ by a slope, the **discrimination**:
# a steeper item tells neighbouring students apart better. Dashed lines mark the published values.

# %%
sweeps = {
    "noise": pd.DataFrame({"truth": "binary", "noise": noises}),
    "discrimination": pd.DataFrame({"truth": "continuous", "discrimination": discriminations}),
}
swept = {name: contest(rows, simulate, models, **supplement) for name, rows in sweeps.items()}
quality = pd.concat(
    [part.summarise("paper").rename(columns={name: "level"}) for name, part in swept.items()],
    ignore_index=True,
)
exhibits.table(quality, "item_quality", "Growth correlations by item quality.", show=False)

figure = plots.summaries(quality, "level", "Growth correlation", col="truth")
colours = palette(model.name for model in models)
labels = ["Mean slip and guess", "Slope of the items"]
for axes, truth, label in zip(figure.axes, right, labels, strict=True):
    published = as_printed(figures, 4).loc[truth, "published"]
    for value, colour in zip(published, colours.values(), strict=True):
        axes.axhline(value, color=colour, linestyle="--", linewidth=1)
    axes.set_xlabel(label)
exhibits.figure(figure, "item_quality", "Recovery of growth by item quality.")

lead = pd.concat([part.lead("FOHM", "paper") for part in swept.values()])
gap = lead.query("analysis == 'Separate Rasch'").groupby("truth")["mean"].agg(["min", "max"])
say(f"""
    The level of every curve depends strongly on the items, so a published correlation says as much
    about the test as about the model. The gaps between the curves move less. Over the whole sweep
    the separate Rasch model loses {gap.loc["binary", "min"]:.2f} to {gap.loc["binary", "max"]:.2f}
    when it is wrong, and the FOHM loses {-gap.loc["continuous", "max"]:.2f} to
    {-gap.loc["continuous", "min"]:.2f}.
""")

# %% [markdown]
# Poorer items bring the correlations down to the dashed lines. But an explanation must fit all of
# the published figures at once, so we follow the mean growth and the share who grew as well.

# %%
varied = {name: keyed(part, "one skill") for name, part in swept.items()}
for name, part in varied.items():
    caption = f"The paper's figures for {part['condition'].iloc[0]} truth, as the {name} varies."
    exhibits.table(by_setting(part, ["exhibit", "model"]), f"by_{name}", caption, digits=2)
trials = pd.concat(part.assign(experiment=f"item {name}") for name, part in varied.items())
exhibits.table(trials, "varied", "The same, keyed for the ledger.", show=False)

# %%
noise = by_setting(varied["noise"], ["exhibit", "model"])
published, settings = noise["published"], noise.drop(columns="published")
errors = settings.sub(published, axis=0).abs()
nearest = errors.loc["table 4: growth correlation"].max().idxmin()
mean = "table 3: mean growth", "separate"
say(f"""
    Under binary truth, Table 4 is matched best by {nearest}, which is within
    {errors.loc["table 4: growth correlation", nearest].max():.2f} of all three correlations. Those
    same items give a mean growth of {settings.loc[mean, nearest]:.2f}, against the published
    {published[mean]:.2f}. Under continuous truth too, flatter items lower both figures, whereas the
    paper has lower correlations and higher means than ours. So item quality alone cannot explain
    Tables 3 and 4 together. The paper's scores may be on another scale than ours, which would move
    the means and leave the correlations; that is a conjecture.
""")

# %%
others = pd.concat([part.tally(by) for part in (shorter, five, *swept.values())])
counts = others.groupby(by).sum().reset_index()
exhibits.table(counts, "supplement_fits", "Fits in the three supplements.")

# %% [markdown]
# The supplements' fits are counted in the same way as the main study's. Now try other items on a
# single sample, and watch the clouds of Figure 2 merge as the items get worse.

# %%
slider(
    lambda noise=0.3, discrimination=1.0: one_sample(noise, discrimination),
    noise=(0.1, 0.4, 0.025),
    discrimination=(0.5, 2.5, 0.25),
)

# %% [markdown]
# ## What it means
#
# With one skill, treating a continuum as binary costs more than the opposite mistake, as the paper
# found, and that holds for good items and poor ones. Trust the differences between the models more
# than the levels, which follow item quality. Remember too that this measure compares a report of 0
# or 1 with a graded score. *Beyond the paper* separates the model from its report.
#
# ## Exercises
#
# **1.** Suppose that the paper's 0.655 is a variance. How much do the correlations under
# continuous truth change?

# %% tags=["solution"]
# Solution
design = pd.DataFrame({"truth": "continuous", "growth_sd": [0.655, 0.655**0.5]})
contest(design, simulate, [fohm, separate], **supplement).summarise("paper").round(3)

# %% [markdown]
# **2.** Give everyone form 1 first and form 2 second. What does a joint calibration do, and why?

# %% tags=["solution"]
# Solution
sample = world.simulate("continuous", np.random.default_rng(seed))
one_order = sample.data.take(sample.data.observed[:, 0, 0])
try:
    cm.JointCalibration(cm.Rasch()).fit(one_order)
except cm.InputError as refusal:
    print(refusal)

# %% [markdown]
# ## Further reading
#
# Lord (1980) covers the scoring of one continuous skill. Andersen (1985) and Embretson (1991) give
# Rasch models for repeated testing. Kolen and Brennan (2014) explain why forms that are assigned at
# random can share a scale.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
