# %% [markdown]
# # What does a binary report lose when reading is continuous?
#
# A model that fits worse might still classify students well enough. To find out, Liu and Bian
# (2021) simulated students whose continuous skills they knew, and checked three models' reports
# against that truth. This notebook repeats their simulation as they designed it; the next one asks
# whether the design is fair.
#
# **Aims.** Reproduce Figures 1 to 3, Figure 1A and Tables 1A and 2A; write a simulation as design,
# generate, analyse, summarise; read a classification rate against its cut-off.
#
# **Prerequisites.** *Which model describes a real reading test?*; the normal distribution function.

# %% tags=["parameters"]
output_dir = "results/reading_simulation"
seed = 1
jobs = None
cluster = None
cache_dir = None
replications = 25
persons = 3000
correlations = [0.1, 0.3, 0.5, 0.7, 0.9]
items_file = None  # a CSV file laid out as the paper's Table 2; None calibrates ECPE
q_file = None  # and one as its Table 1; None reads the Q-matrix from the slopes
experiment_replications = 2  # for each of the other tests
other_tests = [[1.0, 1.0], [2.0, 1.0], [0.0, 2.0]]  # added to intercepts; multiplying slopes

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.evaluate import pccr
from cdmirt.plots import papers
from cdmirt.plots.theme import GREY, palette
from cdmirt.studies import reading_tables, replicate
from cdmirt.studies.reading_design import ReadingTest
from cdmirt.studies.reading_tables import CUTS, means, wide

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Three models
#
# The **M3PL** (Reckase, 2009) has continuous skills $\theta$. A student either guesses item $j$
# right, with probability $g_j$, or else succeeds more often the higher a weighted sum of its
# skills:
#
# $$P(y_j = 1 \mid \theta) = g_j + \frac{1 - g_j}{1 + \exp[-(\sum_k a_{jk}\,\theta_k + d_j)]}.$$
#
# Its rivals are two cognitive diagnosis models (CDMs), in which each skill $\alpha_k$ is 0 or 1. In
# the **R-RUM** (Hartz, 2002) a student with all of an item's skills succeeds with probability
# $\pi_j$, and each missing skill multiplies that by a penalty $r_{jk}$ below 1:
#
# $$P(y_j = 1 \mid \alpha) = \pi_j \prod_k r_{jk}^{\,q_{jk}(1 - \alpha_k)}.$$
#
# **G-DINA** (de la Torre, 2011) gives every combination of an item's skills a probability of its
# own. For an item that needs two, it has a baseline, an effect for each, and an interaction:
#
# $$P(y_j = 1 \mid \alpha) = \delta_0 + \delta_1\alpha_1 + \delta_2\alpha_2 +
# \delta_{12}\alpha_1\alpha_2.$$
#
# The paper fits the M3PL with flexMIRT and the CDMs with the R package CDM. Our M3PL has weak
# priors on its parameters. Our CDMs are monotone, so mastering a skill never lowers the chance of
# success. Their distribution is *saturated*, which means that each mastery pattern has its own
# probability.

# %%
cdms = cm.RRUM(structure="saturated"), cm.GDINA(structure="saturated")
models = {model.name: model for model in (*cdms, cm.M3PL())}
colours = palette(models)

# %% [markdown]
# ## The design
#
# The paper generates from its M3PL calibration of a Beijing reading test. The responses are not
# public. **The Q-matrix and item parameters are published, as its Tables 1 and 2, but our copy of
# the article lacks those tables.** So by default we calibrate a stand-in, the ECPE grammar section
# (Templin & Hoffman, 2013), which has 28 items for the paper's 30, and three skills too.
#
# If you have the article, type its Table 2 into a CSV file, with a header and a row for each item:
#
# ```text
# item,a_1,a_2,a_3,d,g
# ```
#
# The columns are the item, its three slopes, its intercept and its guessing probability. Leave a
# slope blank or 0 where the item does not need the skill. Then write `items_file: beijing.csv` in a
# new file `params/reading_simulation-beijing.yaml`, and run
# `cdmirt regenerate reading_simulation-beijing`. A line `q_file:` may name Table 1 as well, which
# is then checked against the slopes.

# %%
if items_file is None and q_file is None:
    ecpe = cm.datasets.ecpe()
    test = ReadingTest(ecpe.q_matrix, cm.M3PL().fit(ecpe).items.loc[:, :"g"])
else:
    test = ReadingTest.read(items_file, q_file)
exhibits.table(test.items, "table_2", "Table 2. The generating item parameters.", show=False)
say(f"""
    This run generates from {"the items that you supplied" if items_file else "the ECPE stand-in"}:
    {len(test.items)} items, of which {test.q_matrix.iloc[:, 0].sum()} need skill 1. Like the paper
    we show that skill, and the saved tables hold them all. Skills are standard normal, with one
    correlation for all pairs.
""")


def generate(condition, rng):
    return test.simulate(persons, rng=rng, **condition)


# %% [markdown]
# A continuous skill has no masters until someone draws a line. With $\Phi$ for the normal
# distribution function, $\Phi(\theta)$ is the share of students below $\theta$. The paper calls it
# the mastery probability, and counts as a master whoever has $\Phi(\theta) > c$. A **cut-off** $c$
# of 0.3 thus makes 70% of students masters. The M3PL's estimates $\hat\theta$, which are posterior
# means, are cut at the same line. A CDM is not told the line. It reports the pattern under which
# the student's answers are most likely (the maximum likelihood estimate, MLE), whatever the
# cut-off.
#
# Look at one sample first. The vertical line is the cut-off, and the coloured students are those
# whom the model gets wrong. Move the line, and watch which model follows it.

# %%
example = generate({"correlation": 0.5}, np.random.default_rng(seed))
level = ndtr(example.skills[:, 0])
graded = ndtr(cm.M3PL().fit(example.data).posterior.mean[:, 0, 0])
patterns = models["G-DINA"].fit(example.data).classify("MLE")
verdict = patterns["mastery"].to_numpy().reshape(example.skills.shape)[:, 0]
jitter = np.random.default_rng(seed).uniform(-0.15, 0.15, persons)


def draw(cut=0.3):
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.4))
    reports = {"M3PL": (graded, graded > cut), "G-DINA": (verdict + jitter, verdict == 1)}
    for axes, (name, (height, master)) in zip(panels, reports.items(), strict=True):
        wrong = master != (level > cut)
        axes.scatter(level, height, s=4, c=np.where(wrong, colours[name], "#CCCCCC"))
        axes.axvline(cut, color=GREY)
        axes.set(title=f"{name}: {1 - wrong.mean():.0%} right", xlabel="True Φ(θ), skill 1")
    panels[0].axhline(cut, color=GREY)
    panels[0].set_ylabel("Estimated Φ(θ)")
    panels[1].set(yticks=[0, 1], yticklabels=["non-master", "master"], ylabel="Verdict (jittered)")
    return figure


slider(draw, cut=(0.1, 0.9, 0.05))

# %% [markdown]
# The M3PL's mistakes lie in two corners that meet where the lines cross, and they move with the
# cut-off. G-DINA's two rows of students never move, so the further the cut-off goes from where
# those rows overlap, the more students it gets wrong.
#
# The share right on one skill is the **SCCR** (subskill correct classification rate). The share
# right on all skills at once is the **PCCR** (pattern correct classification rate). An analysis
# fits one model to one sample, and records its scores, its mastery probabilities, and both rates at
# 81 cut-offs from 0.10 to 0.90.


# %%
def analysis(model):
    def analyse(condition, sample, rng):
        fit, theta = model.fit(sample.data, seed=rng), sample.skills
        if model.family == "continuous":
            score = fit.posterior.mean[:, 0]
            probability = ndtr(score)
            verdicts = [probability > cut for cut in CUTS]
        else:
            score = fit.classify("MLE")["mastery"].to_numpy().reshape(theta.shape)
            probability = fit.posterior.mean[:, 0]
            verdicts = [score] * len(CUTS)
        return reading_tables.record(theta, score, probability, verdicts)

    return analyse


design = pd.DataFrame({"correlation": correlations})
analyses = {name: analysis(model) for name, model in models.items()}
study = replicate(design, generate, analyses, replications=replications, **engine)
exhibits.table(
    study.tally("analysis"),
    "fits",
    f"Fits to {replications} samples of {persons:,} students at each of {len(correlations)} "
    "correlations. None is redrawn.",
)
low, middle, high = np.quantile(correlations, [0, 0.5, 1], method="nearest")

# %% [markdown]
# ## Scores against the truth
#
# A good score rises with the true skill, and gives equally skilled students the same report. In the
# upper panels each tick is a student, placed by true skill on the row of G-DINA's verdict.

# %%
figure = papers.scores_against_truth(study.results.query("measure == 'score'"), [low, middle, high])
caption = "Figure 1. Estimated against true scores on skill 1, for every 50th student."
exhibits.figure(figure, "figure_1", caption)

recovery = means(study, "recovery", "correlation", "skill")
exhibits.table(recovery, "score_recovery", "Correlation of scores with true θ.", show=False)

# %%
recovery = wide(recovery.query("skill == 1"), "correlation")
at_zero = wide(means(study, "score at 0", "correlation"), "correlation")
say(f"""
    The M3PL's scores correlate {recovery.loc[low, "M3PL"]:.2f} with the truth when skills correlate
    {low}, and {recovery.loc[high, "M3PL"]:.2f} when they correlate {high}, because each skill then
    borrows from the others' items. They are shrunk towards the mean, so the cloud is flatter than
    the diagonal. G-DINA's verdicts reach {recovery.loc[low, "G-DINA"]:.2f} and
    {recovery.loc[high, "G-DINA"]:.2f}. Its masters and non-masters overlap: at correlation {high},
    of the students whose true θ rounds to 0.00, it calls {at_zero.loc[high, "G-DINA"]:.0%} masters
    and the rest not, though all are equally skilled. The M3PL gives those students different scores
    too, as the height of its cloud shows.
""")

# %% [markdown]
# ## Classification

# %%
by_skill = means(study, "SCCR", "correlation", "skill", "x")
skill_1 = by_skill.query("skill == 1").drop(columns="skill")
caption = "Figure 2. The share classified correctly on skill 1, at each cut-off."
exhibits.figure(papers.against_cut_off(skill_1, "SCCR, skill 1"), "figure_2", caption)

# %% [markdown]
# The curves have opposite shapes. The M3PL is weakest near the middle, where most students stand
# close to the line. At an extreme cut-off nearly everyone is on one side, and it is hard to be
# wrong. A CDM passes a fixed share of students, and does best near the cut-off that makes the same
# share true masters. Table 1A has the numbers behind the curves, and Table 2A those shares.

# %%
whole = means(study, "PCCR", "correlation", "x")
for table, name, caption in [
    (skill_1, "table_1a", "Table 1A. SCCR of skill 1 at each cut-off."),
    (by_skill, "sccr_by_skill", "SCCR of each skill at each cut-off."),
    (means(study, "SCCR", "correlation", "x"), "sccr_all_skills", "SCCR averaged over the skills."),
    (whole, "pccr", "PCCR at each cut-off."),
]:
    exhibits.table(table.rename(columns={"x": "cut"}), name, caption, show=False)

excerpt = skill_1[skill_1["x"].isin(CUTS[::20])].rename(columns={"x": "cut"})
caption = "Table 1A, at five of its 81 cut-offs. SCCR of skill 1."
exhibits.table(wide(excerpt, ["correlation", "cut"]), "table_1a_excerpt", caption)

masters = means(study, "mean score", "correlation", "skill").query("model != 'M3PL'")
exhibits.table(masters, "masters_by_skill", "Each CDM's share of masters.", show=False)
table_2a = wide(masters.query("skill == 1"), "correlation")
exhibits.table(table_2a, "table_2a", "Table 2A. The share whom each CDM calls masters of skill 1.")

# %%
curve = wide(skill_1.query("correlation == @middle"), "x")
share, peak = table_2a.loc[middle, "G-DINA"], curve["G-DINA"].idxmax()
gap = curve["M3PL"] - curve["G-DINA"]
say(f"""
    At correlation {middle}, G-DINA passes {share:.0%}, as a cut-off of {1 - share:.2f} would, and
    its SCCR peaks at {peak:.2f}. There the M3PL leads by {gap[peak]:.3f}, against {gap.max():.3f}
    at a cut-off of {gap.idxmax():.2f}. So its lead depends on how far the cut-off lies from the
    CDM's own.
""")

# %% [markdown]
# Whole patterns give the same shapes at a lower level, since one wrong skill spoils a pattern. The
# table then averages over the cut-offs. The paper's formula also averages the SCCR over skills,
# while its text reports skill 1, so we give both.

# %%
caption = "Figure 1A. The share with every skill classified correctly, at each cut-off."
exhibits.figure(papers.against_cut_off(whole, "PCCR"), "figure_1a", caption)

overall, advantage = reading_tables.overall(study)
exhibits.table(overall, "mean_rates", "Classification rates, averaged over the 81 cut-offs.")
caption = "The M3PL minus each CDM, and at how many of the 81 cut-offs it is ahead."
exhibits.table(advantage, "advantage", caption, show=False)

# %%
lead = advantage.query("measure == 'SCCR, skill 1'").set_index(["model", "correlation"])
say(f"""
    On skill 1 the M3PL is ahead of G-DINA in {lead.loc["G-DINA", "cuts_ahead"].sum()} of the
    {len(CUTS) * len(correlations)} combinations of correlation and cut-off, and ahead of the R-RUM
    in {lead.loc["R-RUM", "cuts_ahead"].sum()}; the paper found it ahead in all. Its mean lead over
    G-DINA is {lead.loc[("G-DINA", low), "mean"]:.3f} at correlation {low} and
    {lead.loc[("G-DINA", high), "mean"]:.3f} at {high}. The two CDMs' mean rates differ by at most
    {(overall["G-DINA"] - overall["R-RUM"]).abs().max():.3f}.
""")

# %% [markdown]
# ## The distribution of mastery probabilities
#
# The true $\Phi(\theta)$ is a percentile, so it is uniform: each bin of width 0.05 holds 5% of the
# students. The paper sets it beside the M3PL's $\Phi(\hat\theta)$ and the CDMs' posterior
# probabilities of mastery. Each model has its own row below, and its own vertical scale.

# %%
truth = means(study, "true share", "correlation", "x", skill=1).query("model == 'M3PL'")
shares = means(study, "share", "correlation", "x", skill=1)
shares = pd.concat([shares, truth.assign(model="truth")], ignore_index=True)
exhibits.table(shares, "distributions", "Shares of students in bins of 0.05.", show=False)
caption = "Figure 3. Estimated mastery probabilities of skill 1, against the true distribution."
exhibits.figure(papers.mastery_histograms(shares, [low, middle, high]), "figure_3", caption)

distance = means(study, "distance", "correlation", "skill")
exhibits.table(distance, "distribution_distance", "Distance from the true shares.", show=False)

# %%
apart = distance.query("skill == 1").groupby("model")["mean"].mean()
ends = shares.query("x < 0.1 or x > 0.9").groupby("model")["mean"].sum() / len(correlations)
say(f"""
    The two families err in opposite directions. A fifth of students truly lie below 0.1 or above
    0.9. G-DINA piles {ends["G-DINA"]:.0%} there, in a U. The M3PL shrinks its scores towards the
    middle, and leaves only {ends["M3PL"]:.0%}. To match the truth, {apart["G-DINA"]:.0%} of
    students would have to change bins under G-DINA, and {apart["M3PL"]:.0%} under the M3PL.
""")

# %% [markdown]
# Take care with this figure. $\Phi(\theta)$ is a student's rank, whereas a CDM's probability is its
# confidence in a verdict. On a long test nearly every verdict is confident, so the U shape would
# appear even if the CDM were exactly right.
#
# ## Beside the published figures
#
# The paper's text quotes some figures for skill 1. With the stand-in, ours come from another test,
# so they need not agree. Would other items bring them closer? We repeat the simulation, in small,
# with every item made easier, or steeper.

# %%
figures = reading_tables.keyed(study)
exhibits.table(figures, "replicated", "Our figures under the paper's keys.", show=False)

trials = []
for easier, steeper in other_tests:
    changed = design.assign(easier=easier, steeper=steeper)
    other = replicate(changed, generate, analyses, replications=experiment_replications, **engine)
    trials.append(reading_tables.keyed(other).assign(setting=f"d {easier:+g}, a ×{steeper:g}"))
varied = pd.concat(trials).assign(experiment="reading items")
exhibits.table(varied, "varied", "The other tests, keyed for the ledger.", show=False)

compared = reading_tables.beside_other_tests(figures, varied)
caption = (
    "Skill 1: the paper's figures, ours, and ours with other intercepts d and slopes a. "
    f"The other tests rest on {experiment_replications} samples at each correlation."
)
exhibits.table(compared, "beside_published", caption)

# %%
passed = compared.loc["share of masters", "simulation", "gdina"]
others = passed.drop(["published", "ours", "mc_se"])
rates = compared.loc["SCCR"].drop(columns="mc_se")
off = rates.drop(columns="published").sub(rates["published"], axis=0).abs().mean()
say(f"""
    The paper's G-DINA passes {passed["published"]:.0%} on its skill 1, and ours
    {passed["ours"]:.0%}. On the other tests it passes {others.min():.0%} to {others.max():.0%},
    although the students are alike throughout. A CDM's standard of mastery is thus set by the
    items: it splits the students where the test tells them apart best, so an easier test passes
    more. The peak of its curve moves with that share. Our SCCRs at single cut-offs are
    {off["ours"]:.3f} from the published ones on average, and the nearest of the other tests
    ({off.drop("ours").idxmin()}) is {off.drop("ours").min():.3f} away. The two rows at a true score
    of 0 rest on about {persons / 250:.0f} students a sample, and are very noisy.
""")

# %% [markdown]
# ## What it means

# %%
rates = overall.loc["SCCR, all skills"].mean()
say(f"""
    Averaged over skills, correlations and cut-offs, the M3PL classifies {rates["M3PL"]:.0%}
    correctly, and G-DINA {rates["G-DINA"]:.0%}. That is the cost of a CDM's own verdicts when
    skills are continuous and the standard of mastery is chosen by someone else. But the design
    favours the M3PL twice: it generated the data, and it alone is told the cut-off. *A fairer
    contest* removes both advantages.
""")

# %% [markdown]
# ## Exercises
#
# **1.** A lazy examiner knows the cut-off, never reads the responses, and gives everyone the more
# common verdict. What is that examiner's SCCR, and at how many cut-offs does it beat G-DINA's?

# %% tags=["solution"]
# Solution
lazy = np.maximum(CUTS, 1 - CUTS)
say(f"""
    It is the larger of c and 1 − c, or {lazy.mean():.3f} on average, against G-DINA's
    {curve["G-DINA"].mean():.3f} at correlation {middle}. The examiner wins at
    {(lazy > curve["G-DINA"]).sum()} of the 81 cut-offs. Knowing the cut-off is worth a great deal.
""")

# %% [markdown]
# **2.** If estimate and truth are bivariate normal with correlation $r$, they fall on the same side
# of their means with probability $\frac12 + \frac{\arcsin r}{\pi}$. Use this to predict the M3PL's
# SCCR at a cut-off of 0.5.

# %% tags=["solution"]
# Solution
predicted = 0.5 + np.arcsin(recovery.loc[middle, "M3PL"]) / np.pi
say(f"At correlation {middle} it predicts {predicted:.3f}; we found {curve.loc[0.5, 'M3PL']:.3f}.")

# %% [markdown]
# **3.** The paper classifies by maximum likelihood, which ignores how common each pattern is. On
# one sample with closely related skills, does G-DINA's PCCR rise if it reports the pattern of
# highest posterior probability (MAP) instead?

# %% tags=["solution"]
# Solution
sample = generate({"correlation": 0.9}, np.random.default_rng(seed))
fit = models["G-DINA"].fit(sample.data)
rate = {method: pccr(fit.classify(method), sample.skills > 0) for method in ("MLE", "MAP")}
say(f"""
    At a cut-off of 0.5 the PCCR is {rate["MLE"]:.3f} by MLE and {rate["MAP"]:.3f} by MAP. The
    M3PL's EAP scores use the skills' correlation. MAP lets a CDM use it too, and MLE does not.
""")

# %% [markdown]
# ## Further reading
#
# De la Torre (2011) shows how the R-RUM and other CDMs are special cases of G-DINA. Reckase (2009)
# covers the M3PL. Wang, Song, Chen, Meng and Ding (2015) estimate classification accuracy without
# knowing the truth, and von Davier (2008) applies skills with ordered levels to a language test.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
