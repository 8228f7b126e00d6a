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

import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.plots import papers
from cdmirt.studies import growth_tables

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
# The **FOHM** (Chen, Culpepper, Wang & Douglas, 2018) has binary skills that can be gained but not
# lost, and DINA items; *The threshold problem* gives its likelihood. The other two models have
# continuous skills and M2PL items (Reckase, 2009).
#
# - The **joint** calibration uses the first and last times only. It takes the four skills at those
#   two times to be eight correlated normal variables. Because the items keep their parameters, a
#   rise in the answers must appear as a rise in the later means.
# - The **linear** model uses all five times. A student has a baseline and a slope for each skill,
#   $\theta_{kt} = b_k + s_k (t - 1)$, and these eight are the correlated normal variables.
#
# ### Gibbs sampling
#
# The FOHM has 100 slips and guesses and 80 free probabilities of starting and moving, which is a
# lot for 350 students. Rather than trust one best value of each, we average over all the values
# that the data leave plausible: the **posterior** distribution. **Gibbs sampling** (Gelfand &
# Smith, 1990) draws from it by repeating two easy steps.
#
# 1. Take the parameters as known, and draw each student's path of patterns, with the probability
#    that their answers give it.
# 2. Take those paths as known, and draw the parameters. This is now a matter of counting. If the
#    masters of an item got it wrong $w$ times and right $r$ times, a flat prior gives its slip the
#    distribution $\text{Beta}(1 + w, 1 + r)$. The guesses and the moves are counted in the same
#    way.
#
# After a while the draws forget where they began. To check that, we run four chains from different
# starts. **R-hat** compares their spreads, and should be at most 1.01 (Vehtari et al., 2021). The
# **effective sample size** is the number of independent draws that they are worth. The paper uses
# the sampler of the R package hmcdm; ours is written anew, and runs until the chains agree.
#
# The continuous models are fitted by finding one best value of each parameter. Most software then
# scores the students as if those **plug-in** values were known exactly. This library would allow
# for their uncertainty, but we switch that off for now, to stay close to the paper.


# %%
ends = data.at_times([1, 5])
fohm = cm.FOHM(cm.DINA(structure="saturated"), draws=draws, forgetting=False).fit(data, seed=seed)
joint = cm.JointCalibration(cm.M2PL()).fit(ends)
linear = cm.LinearGrowth(cm.M2PL()).fit(data)
fits = {fit.model.name: fit for fit in (fohm, joint.plug_in(), linear.plug_in())}

mixing = fohm.diagnostics
say(f"""
    {sum(fit.converged for fit in fits.values())} of the {len(fits)} fits converged. The sampler's
    largest R-hat is {mixing["rhat"].max():.3f}, and its median effective sample size is
    {mixing["ess"].median():,.0f}. The fits' own cautions:
""")
say("\n".join(f"- **{name}.** {note}" for name, fit in fits.items() for note in fit.notes))

# %% [markdown]
# A nearly singular covariance means that some combinations of the eight dimensions hardly vary
# between students. The data do not support eight separate numbers for each, so expect the
# continuous results for single skills to be fragile.

# %%
caption = "The FOHM's probability of each move, from a row's pattern to a column's."
exhibits.figure(plots.transitions(fohm), "transitions", caption)

say(f"""
    The diagonal is the chance of staying put, and the blank cells are moves that would lose a
    skill. At first {fohm.initial["0000"]:.0%} of students have no skill and
    {fohm.initial["1111"]:.0%} have all four. One who has none stays so at the next test with
    probability {fohm.transition.loc["0000", "0000"]:.2f}. The other fourteen rows share the rest of
    the students, so each has few. Where such a row is nearly even, it shows the flat prior more
    than the data.
""")

# %% [markdown]
# ## Table 8: how many grew?
#
# Under the FOHM a student grew if classified as a non-master at time 1 and a master at time 5.
# Under a continuous model the paper counts every positive estimate. Skills 1 to 4 are x90, y90,
# x180 and y180.

# %%
figures = pd.concat(growth_tables.keyed_real(fit) for fit in fits.values())
exhibits.table(figures, "replicated", "Our figures, keyed for the ledger.", show=False)

table_8 = growth_tables.table_8(figures)
exhibits.table(table_8, "table_8", "Table 8. Students who gained on each skill, of 350.")

ours, published = (table_8.xs(source, level="source") for source in ("ours", "published"))
gaps = (ours - published).abs().max(axis=1)
binary, continuous = ours.loc["fohm"] / fohm.nobs, ours.drop("fohm").stack() / fohm.nobs
say(f"""
    The FOHM finds growth in {binary.min():.0%} to {binary.max():.0%} of the students, and the
    continuous models in {continuous.min():.0%} to {continuous.max():.0%}. Our FOHM counts are
    within {gaps["fohm"]} students of the published ones; the continuous counts differ by up to
    {gaps.drop("fohm").max()}. The last section shows how easily those move.
""")

# %% [markdown]
# ## Table 9: growth that the FOHM does not report
#
# The paper gives eight examples of a student whose FOHM state never changes, although both
# continuous models see a gain. We take its case numbers to be the rows of the data, and look up the
# same students. The joint figure is the gain from time 1 to time 5, and the slope is a gain per
# step.

# %%
table_9 = growth_tables.table_9(figures, fohm)
caption = "Table 9. The paper's examples. In the FOHM's columns, 1 is a master and 0 is not."
exhibits.table(table_9, "table_9", caption, digits=2)

ours, published = (table_9.xs(source, axis=1, level=1) for source in ("ours", "published"))
gains = ours.drop(columns="FOHM")
say(f"""
    Our FOHM agrees with the paper's on {(ours["FOHM"] == published["FOHM"]).sum()} of the eight,
    and both of our continuous models see a gain in {(gains > 0).all(axis=1).sum()}. The sizes of
    the gains differ by up to {(gains - published[gains.columns]).abs().max(axis=None):.2f}. With
    ten items at a time, one student's result is easily changed by the way a model is fitted. It is
    also possible that the paper numbers its students differently.
""")

# %% [markdown]
# ## A positive estimate is not evidence of growth
#
# A continuous model's estimate of growth is its posterior mean. That is a compromise between the
# student's own answers and the group's mean gain, and is said to be **shrunk** towards the group.
# When the group improves and a student's own answers say little, almost every estimate is positive,
# whatever that student did. Intervals show how little is known about each one.

# %%
caption = "Each student's growth under the linear model, in order of size, with 90% intervals."
exhibits.figure(plots.growth(fits["Linear M2PL"]), "individual_growth", caption)

# %% [markdown]
# The line of estimates is mostly above 0, but the band around it mostly includes 0. The posterior
# **probability of growth** puts that into one number for each student and skill. We call a gain
# *confident* when that probability is high.

# %%
growth = pd.concat(fit.growth().assign(model=name) for name, fit in fits.items())


def count(rows, by):
    gains = rows.assign(positive=rows["growth"] > 0, confident=rows["p_growth"] >= confidence)
    return gains.groupby(by, sort=False)[["positive", "confident"]].sum()


counts = count(growth, ["model", "skill"])
caption = f"Students with a positive estimate, and with a probability of {confidence} or more."
exhibits.table(counts, "confident_growth", caption)

caption = "How sure each model is that a student grew. The confident gains lie right of the dots."
exhibits.figure(papers.evidence_of_growth(growth, confidence), "probability_of_growth", caption)

# %%
totals = counts.drop("FOHM").sum()
cautious = count(pd.concat([joint.growth(), linear.growth()]), "skill").sum()
say(f"""
    The continuous models' curves stay high through the middle and then fall steeply: they think
    that most students probably grew, and are sure of few. Of their {totals["positive"]:,} positive
    estimates, {totals["confident"]:,} ({totals["confident"] / totals["positive"]:.0%}) reach a
    probability of {confidence}. Even that overstates the evidence: once the scores allow for the
    uncertainty of the parameters, {cautious["confident"]} do. The FOHM, whose sampler always allows
    for it, is confident of {counts.loc["FOHM", "confident"].sum()} of its
    {counts.loc["FOHM", "positive"].sum()} gains.
""")

# %% [markdown]
# ## How much is the prior?
#
# A **prior** says which values of a parameter are believable before the data are seen. Our
# continuous fits maximise the log-likelihood plus the log of weak priors (Mislevy, 1986). With
# thousands of students that changes little. With 350 students and four close skills, two of the
# priors matter.
#
# - Each **slope** is normal with mean 1 and SD 1, and an item's slopes are drawn towards each
#   other. Otherwise an item can become a step, with a slope that grows without limit.
# - A **weight** of 0.5 times $\log \det \Sigma$ is added, where $\Sigma$ is the covariance of the
#   eight dimensions. That term falls without limit as $\Sigma$ becomes singular, so it keeps them
#   apart.
#
# The paper uses the R package mirt, and mentions no priors. We vary both, and then drop them
# altogether, which is plain maximum likelihood (ML).

# %%
priors = {f"slope SD {sd:g}": cm.Prior(slope_sd=sd, split_sd=sd / 2) for sd in slope_sds}
priors |= {f"weight {w:g}": cm.Prior(determinant_weight=w) for w in determinant_weights}
priors["none (plain ML)"] = None

rows, trials = {}, []
with warnings.catch_warnings(action="ignore"):  # the table says whether each fit converged
    for model, responses in (cm.JointCalibration, ends), (cm.LinearGrowth, data):
        for label, prior in priors.items():
            fit = model(cm.M2PL(prior=prior)).fit(responses).plug_in()
            found = count(fit.growth(), "skill").unstack()
            rows[fit.model.name, label] = {
                "steepest slope": fit.items.filter(like="a_").max(axis=None),
                "converged": fit.converged,
                **{f"{kind} {skill}": number for (kind, skill), number in found.items()},
            }
            trials.append(growth_tables.keyed_real(fit).assign(experiment="priors", setting=label))
sensitivity = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["model", "prior"])
exhibits.table(sensitivity, "prior_sensitivity", "The counts under other priors.", digits=1)
exhibits.table(pd.concat(trials), "varied", "The same fits, keyed for the ledger.", show=False)


# %%
def swing(table, kind):
    by_model = table.filter(like=kind).groupby("model")
    return (by_model.max() - by_model.min()).max(axis=None)


with_priors = sensitivity.drop("none (plain ML)", level="prior")
say(f"""
    Read down a column. From one prior to another, a count of positive estimates moves by up to
    {swing(with_priors, "positive")} students, and a count of confident ones by up to
    {swing(with_priors, "confident")}. Without priors the steepest slope is
    {sensitivity["steepest slope"].max():.0f}, against
    {linear.items.filter(like="a_").max(axis=None):.1f} in the default linear model, and the
    positive counts then span up to {swing(sensitivity, "positive")}. Neither our counts nor the
    paper's should be read to the nearest ten.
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
first = fohm.classify().query("time == 1")
could = (first["mastery"] == 0).groupby(first["skill"]).sum()
pd.DataFrame(
    {"non-masters at first": could, "share who gained": counts.loc["FOHM", "positive"] / could}
)

# %% [markdown]
# **2.** Fit the FOHM by maximum likelihood (`method="em"`). Do the counts agree with the
# posterior's? Compare its AIC with the linear model's.

# %% tags=["solution"]
# Solution
em = cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False)
em = em.fit(data, seed=seed)
gains = em.growth().groupby("skill", sort=False)["growth"].sum().astype(int)
say(f"""
    EM finds {gains.tolist()} gains, and Gibbs sampling {counts.loc["FOHM", "positive"].tolist()}.
    A maximum ignores the uncertainty in {em.n_params} parameters, which is large with 350
    students. AIC is {em.aic:,.0f} for the FOHM and {linear.aic:,.0f} for the linear model; lower
    is better.
""")

# %% [markdown]
# ## Further reading
#
# Wang, Yang, Culpepper and Douglas (2018) describe the experiment. Culpepper (2015) derives the
# Gibbs sampler for DINA, and Chen, Culpepper, Wang and Douglas (2018) extend it over time. Mislevy
# (1986) explains priors in item response models, and Meredith and Tisak (1990) growth curves.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
