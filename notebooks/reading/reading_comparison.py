# %% [markdown]
# # Which model describes a real reading test?
#
# Diagnostic reports on reading usually tick each skill as mastered or not, although reading skills
# are generally thought to be continuous. Liu and Bian (2021) asked whether the responses can tell
# which view is right. To one test they fitted two cognitive diagnosis models (CDMs), whose skills
# are binary, and one model of continuous skills. The continuous model fitted best. Here we repeat
# that comparison.
#
# **Aims.** Reproduce the paper's Tables 1 to 3 and its M2 test on public data; tell relative from
# absolute fit; see what the choice of model does to one student's report.
#
# **Prerequisites.** The primer on [continuous skills](../primer/primer_1_continuous.ipynb),
# [binary skills](../primer/primer_2_binary.ipynb) and [fit](../primer/primer_4_fit.ipynb).

# %% tags=["parameters"]
output_dir = "results/reading_comparison-pisa"
seed = 1
dataset = "pisa"  # or "ecpe"
folds = 5

# %%
import numpy as np
import pandas as pd
from scipy.special import ndtri

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate import added_value, classification_accuracy, one_skill, suggest_q
from cdmirt.plots.classification import one_student, pair_residuals
from cdmirt.studies.ledger import beside_published
from cdmirt.studies.lesson_tables import misfit, student_report, typical_student

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## The test
#
# The paper analysed 3,077 Beijing pupils on 30 items and three skills. We do not have their
# responses. The Q-matrix and the item parameters are published, as the article's Tables 1 and 2,
# but our copy of its text omits them, and without the responses they could not be refitted anyway.
#
# So we use two stand-ins, one in each run of this notebook. PISA is a real reading test. The ECPE
# tests grammar, but has nearly the paper's numbers of students, items and skills. Our numbers
# cannot match the paper's, but our conclusions may.

# %%
stand_ins = {
    "pisa": (cm.datasets.pisa_reading, "PISA 2000 reading in Germany (OECD; Chen & Chen, 2016)"),
    "ecpe": (cm.datasets.ecpe, "the ECPE grammar section (Templin & Hoffman, 2013)"),
}
if dataset not in stand_ins:
    raise cm.InputError(f'`dataset` must be "pisa" or "ecpe", not {dataset!r}.')
load, title = stand_ins[dataset]
data = load()
q = data.q_matrix
exhibits.table(q, "table_1", "Table 1. The Q-matrix: 1 where an item needs a skill.")

# %%
say(f"""
    This run uses {title}: {len(data.persons):,} students, {len(q)} items and {q.shape[1]} skills.
    A skill has from {q.sum().min()} to {q.sum().max()} items. Of all the items,
    {(q.sum(axis=1) == 1).sum()} measure a single skill. Those matter most for telling the skills
    apart, because a wrong answer to any other item could be blamed on more than one skill.
""")

# %% [markdown]
# ## Three models
#
# All three read the same Q-matrix, whose entries are $q_{jk}$. They differ in what a skill is, and
# in how skills combine to give $P_j$, the chance of a right answer to item $j$.
#
# In the **R-RUM** (Hartz, 2002), a skill $\alpha_k$ is 0 or 1. A student with all of an item's
# skills succeeds with probability $\pi_j$, and each skill that she lacks multiplies that by a
# penalty $r_{jk} < 1$:
#
# $$P_j = \pi_j \prod_k r_{jk}^{\,q_{jk}(1-\alpha_k)}.$$
#
# **G-DINA** (de la Torre, 2011) has binary skills too, but assumes nothing about how they combine.
# With a term for each of the item's skills and for each of their interactions, every pattern gets
# its own chance:
#
# $$P_j = \delta_{j0} + \sum_k \delta_{jk} \alpha_k +
# \sum_{k<m} \delta_{jkm} \alpha_k \alpha_m + \dots$$
#
# In the **M3PL** (Reckase, 2009), which the paper calls simply MIRT, the skills $\theta_k$ are
# correlated normal variables. An item has slopes $a_{jk}$, an intercept $d_j$ and a chance $g_j$ of
# being guessed. Since the skills' terms add, more of one makes up for less of another:
#
# $$P_j = g_j + \frac{1 - g_j}{1 + e^{-(d_j + \sum_k q_{jk} a_{jk} \theta_k)}}.$$
#
# Our estimators differ a little from the paper's, which were the R package CDM and flexMIRT. Our
# CDMs try several starts, and are *monotone*: a further skill never lowers the chance of success.
# Our M3PL has the weak priors of [primer 3](../primer/primer_3_estimation.ipynb). As in the paper,
# each pattern of binary skills has a free share, which the library calls a saturated structure.

# %%
rrum, gdina = cm.RRUM(structure="saturated"), cm.GDINA(structure="saturated")
fits = {model.name: model.fit(data, seed=seed) for model in (rrum, gdina, cm.M3PL())}
mirt = fits["M3PL"]

caption = "Table 2. The M3PL's slopes (a), intercepts (d) and guessing probabilities (g)."
exhibits.table(mirt.items, "table_2", caption, digits=2)
errors = mirt.standard_errors()
exhibits.table(errors, "standard_errors", "The M3PL's standard errors.", show=False)
for name in ("R-RUM", "G-DINA"):
    exhibits.table(fits[name].items, f"items_{name}".lower(), f"{name} items.", show=False)
slope_errors = errors.se[errors.index.get_level_values("parameter").str.startswith("a_")]

# %%
say(f"""
    A slope says how strongly an item depends on a skill, and is fixed at 0 where the Q-matrix is 0.
    A high intercept marks an easy item: {mirt.items.d.idxmax()} has the highest, and
    {mirt.items.d.idxmin()} the lowest. Guessing runs from {mirt.items.g.min():.2f} to
    {mirt.items.g.max():.2f}. The table is less exact than it looks. The median standard error is
    {slope_errors.median():.2f} for a slope, and
    {errors.se.xs("g", level="parameter").median():.2f} for a guessing probability.
""")

# %%
exhibits.table(mirt.latent_corr, "correlations", "The M3PL's skill correlations.", digits=2)
between = mirt.latent_corr.to_numpy()[np.triu_indices(q.shape[1], 1)]

# %%
say(f"""
    The skills correlate from {between.min():.2f} to {between.max():.2f}. Two skills that correlate
    near 1 are in effect one skill. Where few items measure a single skill, these correlations are
    poorly determined, and no one of them should be trusted far.

    Each fit also keeps notes on what to beware of. A parameter *on the boundary* has reached the
    limit of its range, which often means that few students bear on it.
""")

# %%
say(
    "\n".join(f"- **{name}.** {note}" for name, fit in fits.items() for note in fit.notes)
    or "None."
)

# %% [markdown]
# ## Relative fit
#
# The **deviance**, $-2\log L$, falls as a model describes the responses better. More parameters
# tend to lower it by chance alone, so AIC adds 2 for each parameter, and BIC adds the logarithm of
# the number of students. For all three, lower is better, and only differences matter.

# %%
table = cm.compare(data, fits, folds=0)
table_3 = table[["n_params", "deviance", "aic", "bic"]].set_axis(
    ["parameters", "deviance", "AIC", "BIC"], axis=1
)
exhibits.table(table_3, "table_3", "Table 3. Relative fit; the deviance is −2LL.", digits=1)
best, cdms = table_3.idxmin(), table_3.drop("M3PL")

# %%
say(f"""
    The lowest deviance is the {best["deviance"]}'s, the lowest AIC the {best["AIC"]}'s and the
    lowest BIC the {best["BIC"]}'s. In the paper, the M3PL had all three.

    The paper also found that the kind of skill mattered more than the choice between the CDMs. Here
    the better CDM is {cdms["AIC"].min() - table_3.loc["M3PL", "AIC"]:.0f} points of AIC above the
    M3PL, while the two CDMs are {np.ptp(cdms["AIC"]):.0f} apart. Between those two, AIC prefers
    {cdms["AIC"].idxmin()} and BIC prefers {cdms["BIC"].idxmin()}. The paper had G-DINA by AIC and
    the R-RUM by BIC.
""")

# %% [markdown]
# ## Absolute fit
#
# The best of three models may still be a poor one. **M2** (Maydeu-Olivares & Joe, 2005) tests a
# model against the data themselves: does it reproduce how often each item, and each pair of items,
# is answered correctly? With enough students it rejects any model, so the RMSEA turns it into a
# size of misfit, for $N$ students and $\mathit{df}$ degrees of freedom,
#
# $$\mathrm{RMSEA} = \sqrt{\frac{M_2 - \mathit{df}}{N \cdot \mathit{df}}},$$
#
# and the paper takes 0.05 or less as close fit. SRMSR is the typical error in the correlation of
# two items.

# %%
absolute = table[["m2", "df", "pvalue", "rmsea", "rmsea_low", "rmsea_high", "srmsr"]]
exhibits.table(absolute, "m2", "M2, the RMSEA with its 90% interval, and SRMSR.")


def listed(names):
    return ", ".join(names) or "none"


# %%
say(f"""
    Rejected by M2 at the 5% level: {listed(table.index[table["pvalue"] < 0.05])}. Close fit by
    the RMSEA: {listed(table.index[table["rmsea"] <= 0.05])}. The paper reports these statistics
    for its M3PL alone, and counts the close fit in that model's favour. But a close fit argues for
    one model only if its rivals miss that mark.
""")

# %%
test = mirt.m2()
ours = pd.DataFrame(
    {
        "paper": "liu-bian",
        "exhibit": ["text: M2", "text: M2 df", "text: RMSEA"],
        "condition": "reading test",
        "model": "mirt",
        "skill": "",
        "ours": [test.statistic, test.df, test.rmsea],
        "mc_se": np.nan,
    }
)
if dataset == "pisa":  # the ledger takes the reading test
    exhibits.table(ours, "replicated", "Our figures under the paper's keys.", show=False)
exhibits.table(
    beside_published(ours).set_axis(["M2", "df", "RMSEA"])[["ours", "published"]],
    "beside_published",
    "The M3PL on our stand-in, and on the paper's test.",
)

# %%
say(f"""
    The two M2 statistics cannot be compared, since they grow with the numbers of students and
    items. The RMSEAs can, roughly: ours is {test.rmsea:.3f}, and the paper's 0.04.
""")

# %% [markdown]
# Where does a model miss? Each square below is a pair of items, and its colour is a residual in
# standard errors, $z$. Red pairs go together more often than the model expects, and blue pairs
# less. A model that fits leaves a pale picture, with as much blue as red.

# %%
caption = "Observed minus expected association of each item pair."
exhibits.figure(pair_residuals(fits), "pair_residuals", caption)

misses = misfit(fits)
caption = (
    f"How many of the {len(q)} items and of their pairs misfit, at 5% after Holm's adjustment for "
    "the number of tests."
)
exhibits.table(misses, "misfit", caption, digits=2)

# %%
say(f"""
    The mean z is {misses["mean z"]["R-RUM"]:+.2f} under the R-RUM and
    {misses["mean z"]["G-DINA"]:+.2f} under G-DINA, against {misses["mean z"]["M3PL"]:+.2f} under
    the M3PL. A positive mean is a red tint over the whole panel: the items go together more than
    the model can explain. A CDM gets that tint if students with the same pattern still differ in
    skill, because the stronger ones do a little better on everything. Taken one by one,
    {misses["items"]["R-RUM"]} items misfit under the R-RUM, {misses["items"]["G-DINA"]} under
    G-DINA and {misses["items"]["M3PL"]} under the M3PL.
""")

# %%
if dataset == "pisa":
    say("""
        Even the M3PL's panel has red patches beside the diagonal. Items whose names start alike,
        such as R110, ask about the same passage, and none of the three models knows that.
    """)

# %% [markdown]
# ## A wider field
#
# The M3PL differs from its rivals in more than continuity: it also combines skills differently.
# And the paper never asks whether the test measures several skills at all. So we add the other CDMs
# of primer 2, simpler continuous models, and a 2PL with one overall skill. Two more tools judge
# them.
#
# - **Cross-validation** (`cv_llf`) is the log-likelihood of each student under parameters that were
#   estimated without her. It needs no charge for parameters, and higher is better.
# - **Vuong's z** (Vuong, 1989) is a model's lead over the best model of the other family, after
#   AIC's charge, in standard errors. Above 2 it is clearly better, and below −2 clearly worse.

# %%
others = [kind(structure="saturated") for kind in (cm.DINA, cm.DINO, cm.ACDM, cm.LLM)]
others += [cm.Rasch(), cm.M2PL()]
overall = cm.M2PL().fit(one_skill(data))
field = cm.compare(data, [*fits.values(), *others, overall], folds=folds, seed=seed)
field = field.sort_values("cv_llf", ascending=False)
exhibits.table(field, "comparison", "Every statistic of every model.", show=False)
shown = ["family", "n_params", "llf", "aic", "bic", "vuong_against", "vuong_z", "cv_llf", "cv_se"]
exhibits.table(
    field[shown],
    "wider_field",
    "Ten models by cross-validated log-likelihood. cv_se is the error of the gap to the first.",
    digits=1,
)
held_out = field["cv_llf"]
binary, continuous = held_out[field.family == "binary"], held_out[field.family == "continuous"]

# %%
say(f"""
    The {held_out.idxmax()} predicts new students best. The best continuous model leads the best
    binary one, {binary.idxmax()}, by {continuous.max() - binary.max():.0f} points.

    The cleanest contrast is the M2PL with the LLM, which has the same equation and binary skills.
    The M2PL leads it by {held_out["M2PL"] - held_out["LLM"]:.0f} points, which is our best measure
    of the gain from continuity itself. The 2PL, which ignores the Q-matrix, predicts better than
    {(binary < held_out["2PL"]).sum()} of the {len(binary)} CDMs. Splitting its one skill into
    {q.shape[1]} gains {held_out["M2PL"] - held_out["2PL"]:.0f} points.
""")

# %%
if field.loc["M3PL", "llf"] < field.loc["M2PL", "llf"]:
    say("""
        The M3PL contains the M2PL, yet has the lower log-likelihood. That is its prior at work,
        holding guessing away from 0 on a test where little is guessed. Priors cost the continuous
        models some likelihood, so AIC and BIC here err in favour of the CDMs.
    """)

# %% [markdown]
# ## One student's report
#
# Fit statistics are for analysts; a student sees a report. We take someone whose total is the
# median, and on whom G-DINA and the M3PL disagree by a typical amount.
#
# A CDM gives her a verdict and a probability of mastery for each skill. The M3PL gives a score
# $\theta$, with its standard deviation. To put that on a scale from 0 to 1, the paper uses
# $\Phi(\theta)$, the share of a normal population that lies below her.

# %%
student = typical_student(fits["G-DINA"], mirt)
report = student_report(fits, student)
caption = (
    f"Student {data.persons[student]}, with {(data.y[student] == 1).sum()} of {len(q)} right. "
    "Verdicts are the pattern of highest likelihood, as in the paper. Probabilities also use the "
    "patterns' shares, so the two can disagree."
)
exhibits.table(report, "student_report", caption, digits=2)
caption = "The same student under the three models."
exhibits.figure(one_student(fits, student), "student_report", caption)

# The share of all scores that are 90% sure: of the class, or of the side of the average.
sure_of_class = np.mean(abs(fits["G-DINA"].posterior.mean - 0.5) > 0.4)
sure_of_side = np.mean(abs(mirt.posterior.mean) > ndtri(0.9) * mirt.posterior.sd)

# %%
say(f"""
    G-DINA gives this student probabilities from {report["G-DINA probability"].min():.2f} to
    {report["G-DINA probability"].max():.2f}, while the M3PL places her above
    {report["M3PL Φ(θ)"].min():.0%} to {report["M3PL Φ(θ)"].max():.0%} of the population. Both
    numbers run from 0 to 1, but they answer different questions. The first says how sure we are
    that she is in the upper of two groups. The second says where she stands on a scale.

    The binary report also sounds more certain. Over all students and skills, G-DINA is at least 90%
    sure of the group in {sure_of_class:.0%} of cases. The M3PL is as sure that the student is
    above, or below, the average in {sure_of_side:.0%}. Both read the same answers, so the
    difference comes from what they assume: in a CDM, nobody stands near the line.
""")

# %% [markdown]
# ## Is each skill worth a score?
#
# Before handing out a score for each skill, ask whether it says more than the total does. A
# *subscore* is the number right on one skill's items, and its *true* value is what a student would
# average over many such tests. Haberman (2008) asks which predicts that true value better: the
# subscore itself, or the longer and steadier total. The share of variance that each predicts is its
# **PRMSE**, the proportional reduction in mean squared error. A subscore adds value if its PRMSE is
# the higher.

# %%
quality = added_value(data).merge(mirt.reliability()).merge(classification_accuracy(fits["G-DINA"]))
quality = quality.rename(columns={"reliability": "M3PL reliability", "accuracy": "G-DINA accuracy"})
exhibits.table(quality, "subscores", "What each skill's score is worth.", digits=2)
wins = (best[["deviance", "AIC", "BIC"]] == "M3PL").sum()

# %%
say(f"""
    Of the {len(quality)} subscores, {quality["adds_value"].sum()} add value over the total. The
    last two columns are each model's opinion of its own scores. The M3PL's reliability, the share
    of a skill's variance that its scores capture, is {quality["M3PL reliability"].min():.2f} to
    {quality["M3PL reliability"].max():.2f}. G-DINA expects
    {quality["G-DINA accuracy"].min():.0%} to {quality["G-DINA accuracy"].max():.0%} of its verdicts
    to be right. The two are on different scales, and each holds only if its model is true.
""")

# %% [markdown]
# ## What it means

# %%
say(f"""
    On this test the paper's finding {"holds" if wins == 3 else "does not hold"}: the M3PL fits best
    on {wins} of its 3 criteria.
""")

# %% [markdown]
# That is evidence about the shape of the skills, with three limits.
#
# - It does not show that each skill deserves its own score, as the last table makes plain.
# - Items on one passage share more than their skills, and continuous skills can gain by absorbing
#   that. Neither the paper nor this notebook allows for it. [`cm.verdict`](../../docs/verdict.md)
#   does, by searching for such items and repeating the comparison without their dependence.
# - Better fit does not show that reports are more accurate, because in real data nobody knows the
#   students' true skills. For that we need [the simulation](reading_simulation.ipynb).
#
# The sources are in the [bibliography](../../docs/bibliography.md).

# %% [markdown]
# ## Exercises
#
# **1.** Compute the M3PL's RMSEA from its M2 by hand. Then do the same for the paper's
# M2 of 2,042.59 on 366 degrees of freedom, with 3,077 students. Which fit is closer?

# %% tags=["solution"]
# Solution
by_hand = np.sqrt(max(test.statistic - test.df, 0) / (mirt.nobs * test.df))
assert np.isclose(by_hand, test.rmsea)
theirs = np.sqrt((2042.59 - 366) / (3077 * 366))
say(f"Ours is {by_hand:.3f} and the paper's {theirs:.3f}. The smaller is the closer fit.")

# %% [markdown]
# **2.** Perhaps the CDMs lose only because the Q-matrix is wrong. Ask `suggest_q` for corrections
# to it, refit G-DINA with them, and see how much of the gap in AIC closes.

# %% tags=["solution"]
# Solution
suggestions = suggest_q(fits["G-DINA"])
corrected = suggestions["suggested"].str.replace(" + ", "|").str.get_dummies()
refit = gdina.fit(data.with_q(corrected), seed=seed)
say(f"""
    The search changes {suggestions["change"].sum()} of the {len(q)} items. G-DINA's AIC minus the
    M3PL's goes from {fits["G-DINA"].aic - mirt.aic:.0f} to {refit.aic - mirt.aic:.0f}. The new
    figure flatters G-DINA, because AIC does not charge it for the search over Q-matrices.
""")

# %% [markdown]
# **3.** Would the M3PL win even if skills were binary? Simulate a test from the fitted G-DINA, and
# compare the two models on it.

# %% tags=["solution"]
# Solution
binary_world = fits["G-DINA"].model.simulate(data, seed=seed).data
check = cm.compare(binary_world, [gdina, cm.M3PL()], folds=0, seed=seed)
say(f"""
    With binary skills, AIC prefers {check["aic"].idxmin()}, by {np.ptp(check["aic"]):.0f}. A
    comparison is informative only if it can come out either way.
""")
