# %% [markdown]
# # Who grew? The spatial rotation study
#
# Wang, Yang, Culpepper and Douglas (2018) trained 350 students to rotate objects in their heads,
# and tested them five times. Huang and Bolt (2023) asked how many improved, and got very different
# answers from a binary and a continuous model. This notebook repeats their analysis (Tables 8 and
# 9), and then asks how far either answer can be trusted.
#
# **Aims.** Fit three growth models to real data, count the students who grew under each, and tell
# a positive estimate from evidence of growth.
#
# **Prerequisites.** *The threshold problem*, and the primer's chapter on growth. The data are
# downloaded on first use.

# %% tags=["parameters"]
output_dir = "results/spatial_rotation"
seed = 2018
draws = None  # per chain of the sampler; None samples until the chains agree
confidence = 0.9  # the posterior probability that counts as evidence of growth
slope_sds = [0.25, 0.5, 1.0, 2.0, 4.0]  # priors to try; 1 is the default
determinant_weights = [0.1, 2.0]  # likewise; 0.5 is the default

# %%
import warnings

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.plots.theme import palette
from cdmirt.studies.ledger import beside_published

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## The design
#
# The four skills are rotations by 90 and 180 degrees about the x and y axes. There are five forms
# of ten items. Each group of students starts on a different form and goes round in order, so
# every form is taken at every time and growth cannot be confused with easier items.

# %%
data = cm.datasets.spatial_rotation()
sittings = pd.DataFrame(data.forms, columns=[f"form at time {t}" for t in data.times])
design = sittings.value_counts().sort_index().rename("students").reset_index()
exhibits.table(design, "design", "The order in which each group took the forms.")

right = (data.y == 1).sum(axis=(0, 2)) / data.observed.sum(axis=(0, 2))
say(f"""
    Students got {right[0]:.0%} of the items right at first and {right[-1]:.0%} at the end. The
    test is easy, and ten items at a time must serve four skills, so each student's own responses
    say little about any one skill.
""")

# %% [markdown]
# ## Three models
#
# The **FOHM** has binary skills that can be gained but not lost, and DINA items. It is fitted by
# Gibbs sampling. The other two have continuous skills and M2PL items. The **joint** calibration
# uses the first and last times only, with eight correlated dimensions. The **linear** model uses
# all five, with a baseline and a slope for each skill: $\theta_{kt} = b_k + s_k (t - 1)$.

# %%
ends = data.at_times([1, 5])
fohm = cm.FOHM(draws=draws, forgetting=False).fit(data, seed=seed)
joint = cm.JointCalibration(cm.M2PL()).fit(ends)
linear = cm.LinearGrowth(cm.M2PL()).fit(data)
fits = {fit.model.name: fit for fit in (fohm, joint, linear)}

mixing = fohm.diagnostics
say(f"""
    {sum(fit.converged for fit in fits.values())} of the {len(fits)} fits converged. The sampler's
    largest R-hat is {mixing["rhat"].max():.3f}, and its median effective sample size is
    {mixing["ess"].median():,.0f}. The fits' own cautions:
""")
say("\n".join(f"- **{name}.** {note}" for name, fit in fits.items() for note in fit.notes))

# %%
exhibits.figure(
    plots.transitions(fohm), "transitions", "The FOHM's moves between mastery patterns."
)

# %% [markdown]
# ## Table 8: how many grew?
#
# Under the FOHM a student grew if classified as a non-master at time 1 and a master at time 5.
# Under a continuous model the paper counts every positive estimate.

# %%
growth = pd.concat({name: fit.growth() for name, fit in fits.items()}, names=["model"])
growth = growth.reset_index("model").assign(
    positive=lambda g: g["growth"] > 0, confident=lambda g: g["p_growth"] >= confidence
)
counts = growth.groupby(["model", "skill"], sort=False)[["positive", "confident"]].sum()

in_paper = dict(zip(fits, ["fohm", "joint first and last", "linear slope"], strict=True))
numbers = {skill: str(k + 1) for k, skill in enumerate(data.skills)}
ours = counts["positive"].rename(in_paper).rename(numbers).rename("ours").reset_index()
replicated = ours.assign(
    paper="huang-bolt",
    exhibit="table 8: students who gained, of 350",
    condition="spatial rotation",
    mc_se=float("nan"),
)
exhibits.table(replicated, "replicated", "Our counts, keyed for the ledger.", show=False)

table_8 = counts[["positive"]].set_axis(["ours"], axis=1)
table_8["share"] = table_8["ours"] / fohm.nobs
table_8["published"] = beside_published(replicated)["published"].to_numpy(int)
exhibits.table(table_8, "table_8", "Table 8. Students who gained on each skill.", digits=2)

gaps = (table_8["ours"] - table_8["published"]).abs().groupby("model").max()
binary, continuous = table_8.loc["FOHM", "share"], table_8.drop("FOHM")["share"]
say(f"""
    The FOHM finds growth in {binary.min():.0%} to {binary.max():.0%} of the students, and the
    continuous models in {continuous.min():.0%} to {continuous.max():.0%}. Our FOHM counts are
    within {gaps["FOHM"]} students of the published ones; the continuous counts differ by up to
    {gaps.drop("FOHM").max()}. The last section shows how easily those move.
""")

# %% [markdown]
# ## Table 9: growth that the FOHM does not report
#
# As in the paper, we pick students whose FOHM state never changes although both continuous models
# see a gain. Ours are chosen by a rule: the largest joint estimate in each state.

# %%
state = fohm.classify().pivot(index=["skill", "person"], columns="time", values="mastery")
students = growth.pivot(index=["skill", "person"], columns="model", values="growth")
students["state"] = (state[1] + state[5]).map({0: "non-master throughout", 2: "master throughout"})
students["slope"] = students["Linear M2PL"] / (data.times[-1] - data.times[0])
students["p_growth"] = joint.growth().set_index(["skill", "person"])["p_growth"]

unreported = students.dropna().query("slope > 0 and `Joint M2PL` > 0")
table_9 = unreported.loc[unreported.groupby(["skill", "state"])["Joint M2PL"].idxmax()]
table_9 = table_9.loc[list(data.skills), ["state", "Joint M2PL", "slope", "p_growth"]]
table_9.columns = ["FOHM state", "joint: time 5 − time 1", "linear: slope", "joint: P(growth)"]
exhibits.table(table_9, "table_9", "Table 9. Students who grew only under the continuous models.")

# %%
exhibits.figure(plots.growth(linear), "individual_growth", "Each student's growth, linear model.")

# %% [markdown]
# ## A positive estimate is not evidence of growth
#
# An EAP estimate is pulled towards the group's mean. When the group improves and a student's own
# responses say little, almost every estimate is positive, whatever that student did. The posterior
# probability of growth tells the two apart.

# %%
exhibits.table(
    counts,
    "confident_growth",
    f"Students with a positive estimate, and with a probability of growth of {confidence} or more.",
)

figure, axes = plt.subplots(1, 4, figsize=(10, 3), sharey=True)
for panel, skill in zip(axes, data.skills, strict=True):
    rows = growth[growth["skill"] == skill].reset_index()
    sns.ecdfplot(
        rows, x="p_growth", hue="model", stat="count", complementary=True,
        palette=palette(fits), legend=panel is axes[0], ax=panel,
    )  # fmt: skip
    panel.axvline(confidence, color="black", linestyle=":")
    panel.set(title=skill, xlabel="Probability of growth", ylabel="Students above it", xlim=(0, 1))
axes[0].get_legend().set_visible(False)
figure.legend(axes[0].get_legend().legend_handles, fits, loc="outside upper center", ncols=3)
exhibits.figure(figure, "probability_of_growth", "How sure each model is that a student grew.")

totals = counts.drop("FOHM").sum()
say(f"""
    Of the continuous models' {totals["positive"]:,} positive estimates, {totals["confident"]:,}
    ({totals["confident"] / totals["positive"]:.0%}) reach a probability of {confidence}. The FOHM
    is that sure of {counts.loc["FOHM", "confident"].sum()} of its
    {counts.loc["FOHM", "positive"].sum()} gains.
""")

# %% [markdown]
# ## How much is the prior?
#
# With 350 students the data barely separate four highly correlated skills, so the default fit
# leans on weak priors. We vary the prior on the slopes, and the weight that keeps the covariance
# from collapsing, and then drop the priors altogether.

# %%
priors = {f"slope SD {sd:g}": cm.Prior(slope_sd=sd, split_sd=sd / 2) for sd in slope_sds}
priors |= {f"weight {w:g}": cm.Prior(determinant_weight=w) for w in determinant_weights}
priors["none (plain ML)"] = None


def recount(fit):
    change = fit.growth().groupby("skill", sort=False)
    positive = change["growth"].agg(lambda g: (g > 0).sum())
    confident = change["p_growth"].agg(lambda p: (p >= confidence).sum())
    checks = {
        "steepest slope": fit.items.filter(like="a_").max(axis=None),
        "converged": fit.converged,
    }
    return {**checks, **positive.add_prefix("positive "), **confident.add_prefix("confident ")}


rows = {}
with warnings.catch_warnings(action="ignore"):  # the table has each fit's verdict
    for model, responses in (cm.JointCalibration, ends), (cm.LinearGrowth, data):
        for label, prior in priors.items():
            fit = model(cm.M2PL(prior=prior)).fit(responses)
            rows[fit.model.name, label] = recount(fit)
sensitivity = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "prior"])
exhibits.table(sensitivity, "prior_sensitivity", "The counts under other priors.", digits=1)

by_model = sensitivity.filter(regex="positive|confident").groupby("model")
swing = by_model.max() - by_model.min()
say(f"""
    Without priors the steepest slope is {sensitivity["steepest slope"].max():.0f}, against
    {linear.items.filter(like="a_").max(axis=None):.1f} in the default linear model. From one
    prior to another, a count of positive estimates moves by up to
    {swing.filter(like="positive").max(axis=None)} students, and a count of confident ones by up to
    {swing.filter(like="confident").max(axis=None)}.
""")

# %% [markdown]
# ## What it means
#
# The two families disagree on how many students grew, as the paper found. The FOHM's count is low
# partly by construction: a student who starts as a master cannot gain. The continuous count is
# high partly by construction too: it counts shrunken estimates, most of which are not evidence
# about the student, and it depends on the prior. Real data cannot say which is closer to the
# truth. The illustrations use simulation for that.
#
# ## Exercises
#
# **1.** How many students *could* gain each skill under the FOHM? Give its counts as a share of
# those.

# %% tags=["solution"]
# Solution
could = (state[1] == 0).groupby("skill").sum()
pd.DataFrame(
    {"non-masters at first": could, "share who gained": counts.loc["FOHM", "positive"] / could}
)

# %% [markdown]
# **2.** Fit the FOHM by maximum likelihood (`method="em"`). Do the counts agree with the
# posterior's? Compare its AIC with the linear model's.

# %% tags=["solution"]
# Solution
em = cm.FOHM(method="em", forgetting=False).fit(data, seed=seed)
gains = em.growth().groupby("skill", sort=False)["growth"].sum().astype(int)
say(f"""
    EM finds {gains.tolist()} gains, and Gibbs sampling {counts.loc["FOHM", "positive"].tolist()}.
    A maximum ignores the uncertainty in {em.n_params} parameters, which is large with 350
    students. AIC is {em.aic:,.0f} for the FOHM and {linear.aic:,.0f} for the linear model; lower
    is better.
""")
