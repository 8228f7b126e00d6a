# %% [markdown]
# # Illustration 2: four skills, realistic items
#
# One skill measured by 25 items is a kind setting. Huang and Bolt (2023) next use the 50 spatial
# rotation items, as two forms that measure four correlated skills, with parameters calibrated on
# the real responses. Does the continuous model remain the safer guess?
#
# **Aims.** Reproduce Table 5 and its part of Table 3, test explanations of a figure that does not
# reproduce, and see what a simulation inherits from the calibration behind it.
#
# **Prerequisites.** *Illustration 1* and *The spatial rotation study*; the Q-matrix and the M2PL
# from the primer.

# %% tags=["parameters"]
output_dir = "results/illustration_2"
seed = 2
jobs = None
cluster = None
cache_dir = None
replications = 100
sensitivity_replications = 20
mean_replications = 3  # for the experiments on Table 3
persons = 2000
calibration_folder = None  # a folder like data/spatial_calibration; None is that one
first_form = 25  # form 1 is items 1 to this, and form 2 the rest
growth_mean = 0.5
transition_steps = 1

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import contest, growth_tables, replicate
from cdmirt.studies.growth_designs import FourSkills
from cdmirt.studies.growth_tables import as_printed, by_setting, keyed, losses, of_table
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Items that need several skills
#
# The **Q-matrix** says which skills each item needs: $q_{jk}$ is 1 if item $j$ needs skill $k$. The
# two families combine those skills differently. A DINA item (Junker & Sijtsma, 2001) is
# **conjunctive**. It needs all of them, and having only some is no better than having none:
#
# $$P(y_j = 1 \mid \alpha) = \begin{cases} 1 - s_j & \text{if } \alpha_k = 1 \text{ wherever }
# q_{jk} = 1, \\ g_j & \text{otherwise.} \end{cases}$$
#
# An item of the multidimensional two-parameter logistic model (**M2PL**; Reckase, 2009) is
# **compensatory**. It adds its skills up, so strength in one can make up for weakness in another:
#
# $$P(y_j = 1 \mid \theta) = \frac{1}{1 + \exp[-(\sum_k q_{jk}\, a_{jk}\, \theta_k + d_j)]}.$$
#
# The slope $a_{jk}$ says how much skill $k$ matters, and the intercept $d_j$ how easy the item is.
#
# ## What we generate from
#
# The paper's calibrations are in an appendix that we could not obtain. We use our own of the same
# responses, which ship with the project: the linear growth model under its default priors, and the
# FOHM's posterior means. The four skills are rotations by 90 and 180 degrees about the x and y
# axes.
#
# - **Continuous truth.** Students start at $MN(0, S)$, a multivariate normal in which $S$ holds the
#   skills' correlations. All of them gain $MN(0.5, S)$, floored at 0.
# - **Binary truth.** Students start in the FOHM's initial patterns, and make one move by its
#   transition probabilities.

# %%
calibration = SpatialCalibration.load(calibration_folder)
exhibits.table(calibration.items, "generating_items", "The generating items.", show=False)
exhibits.table(calibration.correlations, "generating_correlations", "S, the baseline correlations.")

pairs = calibration.correlations.to_numpy()[np.triu_indices(4, 1)]
say(f"""
    The skills correlate {pairs.min():.2f} to {pairs.max():.2f}, so an item of one skill says a good
    deal about the others. Are there really four? The smallest eigenvalue of S is the variance of
    the combination of skills that varies least, and would be 0 if one skill were just a mix of the
    rest. It is {np.linalg.eigvalsh(calibration.correlations)[0]:.3f}: the skills are close, but
    distinct.
""")

# %% [markdown]
# We fit the three analyses of *Illustration 1*, with M2PL items for Rasch ones. The joint
# calibration now has eight dimensions, one for each skill at each time. The paper fits the M2PL
# with the R package mirt. Our fits add weak priors, which *The spatial rotation study* explains.

# %%
world = FourSkills(calibration, persons, first_form, growth_mean, transition_steps)
models = [
    cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False),
    cm.SeparateCalibration(cm.M2PL()),
    cm.JointCalibration(cm.M2PL()),
]
right = {"binary": "FOHM", "continuous": "Separate M2PL"}


def simulate(condition, rng):
    changes = {name: value for name, value in condition.items() if name != "truth"}
    return replace(world, **changes).simulate(condition["truth"], calibration.q_matrix, rng)


design = pd.DataFrame({"truth": list(right)})
study = contest(design, simulate, models, replications=replications, **engine)
exhibits.table(study.tally(), "fits", "Fits done, unconverged and failed. None is redrawn.")

# %% [markdown]
# ## Recovery of growth
#
# As before, we correlate estimated with true growth, after flooring negative estimates at 0. In the
# tables, skills 1 to 4 are x90, y90, x180 and y180.

# %%
figures = keyed(study, "Q1")
unfloored = keyed(study, "Q1", correlations="graded", means="mean_growth")
exhibits.table(figures, "replicated", "Our figures, keyed for the ledger.", show=False)
exhibits.table(unfloored, "unfloored", "The same without flooring.", show=False)

error = of_table(figures, 5)["mc_se"].max()
caption = f"Table 5. Correlation of estimated with true growth (mc_se at most {error:.3f})."
exhibits.table(as_printed(figures, 5), "table_5", caption, digits=2)

by = ["truth", "analysis", "skill"]
figure = plots.summaries(study.summarise("paper", by), "skill", "Growth correlation", col="truth")
exhibits.figure(figure, "correlations", "Our rows of Table 5, with two Monte Carlo errors.")

lost = losses(study, right).assign(design="Q1")
exhibits.table(lost, "three_scorings", "What the wrong model loses, by scoring.", show=False)

# %%
cost = lost.query("scoring == 'as published'").set_index("truth")["mean"]
gaps = of_table(figures, 5).eval("abs(ours - published)")
floor = (as_printed(figures, 5) - as_printed(unfloored, 5)).drop(columns="FOHM", level="model")
say(f"""
    Under binary truth the FOHM is ahead, but not by much: on average the separate M2PL
    loses {cost["binary"]:.2f} to the FOHM. Under continuous truth the FOHM's bar is far the
    shortest, and it loses {cost["continuous"]:.2f}. That is the paper's pattern. Our {len(gaps)}
    correlations differ from the published ones by {gaps.mean():.2f} on average, and by at most
    {gaps.max():.2f}. Flooring adds up to {floor.max(axis=None):.2f} to an M2PL correlation.
""")

# %% [markdown]
# ## Mean growth
#
# Under continuous truth we know what the mean gain should be, which makes Table 3 a check on the
# estimator. Here our figures and the paper's are far apart.

# %%
caption = "Table 3, Illustration 2. Mean estimated growth, floored at 0."
exhibits.table(as_printed(figures, 3), "table_3", caption, digits=2)

gain = study.where("truth == 'continuous'").results.groupby("analysis").mean(numeric_only=True)
printed = of_table(figures, 3).query("truth == 'continuous'")["published"]
say(f"""
    The true mean gain is {gain["true_mean"].mean():.2f}, which is above {growth_mean} because
    negative gains are floored. Before its own estimates are floored, our joint calibration gives
    {gain["mean_growth"]["Joint M2PL"]:.2f}. The separate one gives
    {gain["mean_growth"]["Separate M2PL"]:.2f}: it pulls both scores towards one mean, and its unit
    is the larger SD of both times together. The published means are {printed.min():.2f} to
    {printed.max():.2f}, so they cannot be good estimates of the gain in the design as we read it.
""")

# %% [markdown]
# ### What else might the published means be?
#
# The paper does not say exactly what it averaged, so we try three readings on the same fits.
#
# - **Floored:** negative estimates are set to 0, as above.
# - **Unfloored:** they are left as they are.
# - **Centred:** the mean estimate is subtracted, and the result is floored. This imitates software
#   that fixes the mean of every dimension at 0, and so hides the group's gain in the item
#   parameters.

# %%
averages = {model.name: partial(growth_tables.mean_growth, model) for model in models[1:]}
few = {"replications": mean_replications, **engine}
readings = growth_tables.readings(replicate(design, simulate, averages, **few), "Q1")
means = by_setting(readings, ["truth", "model"])
error = readings["mc_se"].max()
caption = f"Mean growth over the skills, by reading (one skill's mc_se is at most {error:.3f})."
exhibits.table(means, "readings_of_table_3", caption, digits=2)

centred, published = means["centred"], means["published"]
say(f"""
    Centring takes the joint calibration under continuous truth to
    {centred["continuous", "joint"]:.2f}, beside the published
    {published["continuous", "joint"]:.2f}. But it leaves the separate calibration at
    {centred["continuous", "separate"]:.2f} against {published["continuous", "separate"]:.2f}, and
    under binary truth it takes the joint one to {centred["binary", "joint"]:.2f} against
    {published["binary", "joint"]:.2f}. It fits one row of the four, so it is a lead and no more.
    None of the three readings fits the whole table.
""")

# %% [markdown]
# ### Is agreement worth more?
#
# The separate calibration under binary truth does agree with the paper. But flooring turns pure
# noise into a positive mean: errors with standard deviation $\sigma$ around 0 average
# $\sigma / \sqrt{2\pi}$ once the negative ones are set to 0. To see how much of that agreement is
# noise, we simulate both worlds with nobody growing at all.

# %%
no_growth = design.assign(transition_steps=0, growth_mean=-np.inf)
still = replicate(no_growth, simulate, {"Separate M2PL": averages["Separate M2PL"]}, **few)
noise = still.summarise("floored", ["truth"])
exhibits.table(noise, "no_growth", "The separate calibration's floored mean when nobody grows.")

noise = noise.set_index("truth")["mean"]
say(f"""
    With no growth the floored mean under binary truth is {noise["binary"]:.2f}, which is
    {noise["binary"] / means["floored"]["binary", "separate"]:.0%} of the
    {means["floored"]["binary", "separate"]:.2f} that we get with growth. So that agreement is
    mostly about measurement error. Under continuous truth the noise alone gives
    {noise["continuous"]:.2f}. The published {published["continuous", "separate"]:.2f} is lower
    still: with our items, no amount of true growth would give it as a floored mean.
""")

# %% [markdown]
# ## How far do our assumptions matter?
#
# The paper leaves two things open. Binary growth might be one transition or all four of the real
# study, and its S might have been weaker or stronger than ours. We vary each in turn.

# %%
variants = [
    pd.DataFrame({"truth": "binary", "transition_steps": [1, 4]}),
    pd.DataFrame({"truth": "continuous", "correlation": [0.5, 0.95]}),
]
some = {"replications": sensitivity_replications, **engine}
studies = [contest(rows, simulate, models[:2], **some) for rows in variants]
varied = pd.concat(keyed(part, "Q1") for part in studies)
sensitivity = by_setting(varied[varied["exhibit"].str.contains("table 5")], ["truth", "model"])
caption = "Growth correlations, averaged over the skills, under other assumptions."
exhibits.table(sensitivity, "assumptions", caption, digits=2)

tallies = pd.concat(part.tally(["truth", "analysis"]) for part in studies)
exhibits.table(tallies, "assumption_fits", "Fits under the other assumptions.", show=False)
trials = [readings.assign(experiment="what was averaged"), varied.assign(experiment="calibration")]
exhibits.table(pd.concat(trials), "varied", "The experiments, keyed for the ledger.", show=False)

# %%
lead = sensitivity.xs("fohm", level="model") - sensitivity.xs("separate", level="model")
say(f"""
    Four transitions make more learners, who are easier to find, and lift both models well above
    the published level. Weaker correlations lower both, since each skill can borrow less from the
    others. The comparison survives either way: the M2PL loses
    {lead.loc["binary", "transition steps 1"]:.2f} with one transition and
    {lead.loc["binary", "transition steps 4"]:.2f} with four, and the FOHM loses
    {-lead.loc["continuous", "correlation 0.5"]:.2f} at the weaker correlation and
    {-lead.loc["continuous", "correlation 0.95"]:.2f} at the stronger. Of these fits,
    {tallies["unconverged"].sum()} did not converge and {tallies["failed"].sum()} failed.
""")

# %% [markdown]
# ## What it means
#
# Four skills share the items that one skill had to itself, so every model recovers less than in
# *Illustration 1*. By the paper's measure the continuous model is still the safer guess. The
# paper's correlations reproduce fairly well. Its mean gains under continuous truth do not, and we
# have not found out why.
#
# ## Exercises
#
# **1.** Does a skill with more items have its growth recovered better? Set each skill's number of
# items beside the right model's correlation under each truth.

# %% tags=["solution"]
# Solution
recovered = study.summarise("paper", by).set_index(by)["mean"].sort_index()
columns = {truth: recovered[truth, model] for truth, model in right.items()}
# Under binary truth, the share who learn matters too: a rare gain is hard to spot.
learners = study.summarise("true_share", by).set_index(by)["mean"].sort_index()["binary", "FOHM"]
pd.DataFrame({"items": calibration.q_matrix.sum(), **columns, "learners": learners}).round(2)

# %% [markdown]
# ## Further reading
#
# Reckase (2009) is the standard text on the M2PL, and contrasts compensatory models with others.
# Junker and Sijtsma (2001) relate conjunctive models to item response theory. Wang, Yang, Culpepper
# and Douglas (2018) describe the items.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
