# %% [markdown]
# # Illustration 1: one skill, two truths
#
# Which mistake costs more: treating a continuous skill as binary, or a binary skill as continuous?
# Huang and Bolt (2023) simulate both worlds, fit both kinds of model to each, and correlate the
# estimated growth with the true growth. They report one sample; we repeat it many times, and give
# each mean with its Monte Carlo standard error (`mc_se`).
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
from cdmirt.studies import contest, loss
from cdmirt.studies.growth_designs import OneSkill
from cdmirt.studies.ledger import beside_published, growth_figures

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Design
#
# Students take two forms in counterbalanced order. In both worlds half of them grow.
#
# - **Binary truth.** A quarter start as masters, and two thirds of the rest learn. Items are DINA.
# - **Continuous truth.** Students start at N(0, 1). A grower gains a normal amount with mean 1.002,
#   floored at 0. Items are Rasch.
#
# The paper's item parameters are in an appendix that we could not obtain, so they are our
# assumption: normal difficulties, and slips and guesses drawn from our calibration of the spatial
# rotation items. Each replication draws new items. The last section varies their quality.
#
# Three models are fitted to each sample. The FOHM is fitted by EM, which *Beyond the paper* checks
# against Gibbs sampling at this size. The FOHM cannot report a loss, so the paper sets negative
# Rasch estimates to 0.

# %%
world = OneSkill(persons, items, growth_sd=growth_sd, difficulty_sd=difficulty_sd)
fohm, separate = cm.FOHM(method="em", forgetting=False), cm.SeparateCalibration(cm.Rasch())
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
# ## Many samples

# %%
study = contest(truths, simulate, models, replications=replications, **engine)
exhibits.table(study.tally(), "fits", "Fits done, unconverged and failed. None is redrawn.")

# %%
correlations = growth_figures(study, "paper", "table 4: growth correlation", "{truth}")
table_4 = beside_published(correlations)
table_4["unfloored"] = study.summarise("graded")["mean"].where(table_4["model"] != "fohm")
caption = "Table 4. Correlation of estimated with true growth; Rasch estimates also unfloored."
exhibits.table(table_4, "table_4", caption)

lost = loss(study, "paper", right, by=[]).set_index("truth")["mean"]
say(f"""
    Under continuous truth the FOHM's correlation is {lost["continuous"]:.2f} below the separate
    Rasch model's. Under binary truth the Rasch model's is {lost["binary"]:.2f} below the FOHM's.
    By the paper's measure, the **{lost.idxmax()}** world is the one where a wrong guess costs more.
""")

# %% [markdown]
# ## How much growth, and how many growers?
#
# Mean growth is in logits, so under binary truth it reflects how far apart the items put masters
# and non-masters. To count growers on a continuous scale, the paper takes the share of positive
# estimates less the share of negative ones: students who did not grow should cancel. That needs
# unfloored estimates from the separate calibration. A joint calibration pulls everyone towards
# the mean gain, so its count is shown only as a warning.

# %%
means = growth_figures(study, "mean_floored", "table 3: mean growth", "{truth} rasch")
means = means[means["model"] != "fohm"]
table_3 = beside_published(means).assign(unfloored=study.summarise("mean_growth")["mean"])
exhibits.table(table_3, "table_3", "Table 3, Illustration 1. Mean estimated growth, floored at 0.")

shares = growth_figures(study, "share_grew", "illustration 1 text: share who grew", "{truth}")
shares["model"] = shares["model"].replace("separate", "irt")
grew = beside_published(shares).assign(true=study.summarise("true_share")["mean"])
exhibits.table(grew, "share_who_grew", "The share who grew; irt is the separate calibration.")

replicated = pd.concat([correlations, means, shares[shares["model"] != "joint"]], ignore_index=True)
exhibits.table(replicated, "replicated", "Our figures, keyed for the ledger.", show=False)

found = grew[grew["condition"] == "continuous"].set_index("model")
say(f"""
    Under continuous truth {found["true"]["fohm"]:.0%} of students gained something. The FOHM
    reports {found["ours"]["fohm"]:.0%}, the separate calibration {found["ours"]["irt"]:.0%} and
    the joint one {found["ours"]["joint"]:.0%}.
""")

# %% [markdown]
# ## Shorter tests
#
# With fewer items each score is noisier, so a joint calibration has more to gain by borrowing from
# the other time. Error bars in all figures are two Monte Carlo standard errors.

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
    With {min(lengths)} items a form, the joint calibration differs from the separate one by
    {edge["binary"]:+.3f} under binary truth and {edge["continuous"]:+.3f} under continuous truth.
""")

# %% [markdown]
# ## Five times
#
# Now the same number of items is spread over five forms, as in the spatial study. A binary learner
# learns at a random step, and a continuous grower gains evenly. Growth is still first to last, and
# the joint calibration assumes a straight line.

# %%
design = truths.assign(times=5, items=2 * items // 5)
five = contest(design, simulate, [fohm, separate, cm.LinearGrowth(cm.Rasch())], **supplement)
by = ["truth", "analysis"]
five_times = five.summarise("paper", by).assign(share_grew=five.summarise("share_grew", by)["mean"])
exhibits.table(five_times, "five_times", "Growth correlations (mean) over five times.")

lost = loss(five, "paper", {**right, "continuous": "Linear Rasch"}, by=[]).set_index("truth")[
    "mean"
]
say(f"""
    Against the linear model, the FOHM loses {lost["continuous"]:.2f} when it is wrong, and gains
    {lost["binary"]:.2f} when it is right.
""")

# %% [markdown]
# ## Item quality
#
# The correlations above rest on our choice of items. Here slips and guesses are drawn within 0.075
# of a common mean, and the Rasch items are made flatter or steeper. Dashed lines mark the
# published values.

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
    published = table_4.loc[table_4["condition"] == truth, "published"]
    for value, colour in zip(published, colours.values(), strict=True):
        axes.axhline(value, color=colour, linestyle="--", linewidth=1)
    axes.set_xlabel(label)
exhibits.figure(figure, "item_quality", "Recovery of growth by item quality.")

wide = quality.pivot(index=["truth", "level"], columns="analysis", values="mean")
gap = (wide["FOHM"] - wide["Separate Rasch"]).groupby("truth").agg(["min", "max"])
say(f"""
    Under binary truth the FOHM's correlation runs from {wide.loc["binary", "FOHM"].min():.2f} to
    {wide.loc["binary", "FOHM"].max():.2f}, so the published level says as much about the items as
    about the model. Over the whole sweep the Rasch model loses {gap.loc["binary", "min"]:.2f} to
    {gap.loc["binary", "max"]:.2f} when it is wrong, and the FOHM loses
    {-gap.loc["continuous", "max"]:.2f} to {-gap.loc["continuous", "min"]:.2f}.
""")

# %%
others = pd.concat([part.tally(by) for part in (shorter, five, *swept.values())])
counts = others.groupby(by).sum().reset_index()
exhibits.table(counts, "supplement_fits", "Fits in the three supplements.")

# %% [markdown]
# Try other items on a single sample.

# %%
slider(
    lambda noise=0.3, discrimination=1.0: one_sample(noise, discrimination),
    noise=(0.1, 0.4, 0.025),
    discrimination=(0.5, 2.5, 0.25),
)

# %% [markdown]
# ## What it means
#
# Read the differences between models, not the levels: the levels follow item quality. Remember too
# that this measure compares a report of 0 or 1 with a graded score. *Beyond the paper* separates
# the model from its report.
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
