# %% [markdown]
# # Which model describes a real reading test?
#
# Diagnostic reports on reading usually tick each skill as mastered or not, although few teachers
# believe that reading comes in two levels. Liu and Bian (2021) asked whether the responses can
# tell. They fitted two models of binary skills, the R-RUM and G-DINA, and one of continuous skills,
# the M3PL, to one test, and the continuous model fitted best. Here we repeat that comparison.
#
# **Aims.** Reproduce the paper's Tables 1 to 3 and its M2 test on public data; tell relative from
# absolute fit; see what the choice of model does to one student's report.
#
# **Prerequisites.** Primers 1 and 2 (continuous and binary skills) and primer 4 (fit).

# %% tags=["parameters"]
output_dir = "results/reading_comparison-pisa"
seed = 1
dataset = "pisa"  # or "ecpe"
folds = 5

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy.special import ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate import added_value, classification_accuracy, one_skill, suggest_q
from cdmirt.plots.theme import palette
from cdmirt.studies.ledger import beside_published

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## The test
#
# The paper analysed 3,077 Beijing pupils on 30 items and three skills. Those responses, their
# Q-matrix and their item parameters are not available, so we use two stand-ins, one in each run of
# this notebook. Our numbers therefore cannot match the paper's, but our conclusions may.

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

say(f"""
    This run uses {title}: {len(data.persons):,} students, {len(q)} items and {q.shape[1]} skills.
    (PISA is a real reading test; ECPE tests grammar, but has nearly the paper's shape.) Of the
    items, {(q.sum(axis=1) == 1).sum()} measure a single skill. They matter most, since they are
    what holds the skills apart.
""")
exhibits.table(q, "table_1", "Table 1. The Q-matrix: 1 where an item needs a skill.")

# %% [markdown]
# ## Three models
#
# All three read the same Q-matrix. They differ in what a skill is, and in how skills combine.
#
# | model | a skill is | the chance of a right answer to item $j$ |
# |---|---|---|
# | R-RUM | $\alpha_k$, 0 or 1 | $\pi_j \prod_k r_{jk}^{\,q_{jk}(1-\alpha_k)}$ |
# | G-DINA | $\alpha_k$, 0 or 1 | free for each pattern of the item's skills |
# | M3PL | $\theta_k$, normal | $g_j + (1-g_j)\,\mathrm{logit}^{-1}(d_j + \sum_k a_{jk}\theta_k)$ |
#
# In the R-RUM each missing skill multiplies the chance by a penalty $r_{jk}$. In the M3PL, which
# the paper calls simply MIRT, more of one skill makes up for less of another.

# %%
fits = {model.name: model.fit(data, seed=seed) for model in (cm.RRUM(), cm.GDINA(), cm.M3PL())}
mirt = fits["M3PL"]

exhibits.table(
    mirt.items, "table_2", "Table 2. M3PL slopes, intercepts and guessing probabilities.", digits=2
)
errors = mirt.standard_errors()
exhibits.table(errors, "standard_errors", "The M3PL's standard errors.", show=False)
for name in ("R-RUM", "G-DINA"):
    exhibits.table(fits[name].items, f"items_{name}".lower(), f"{name} items.", show=False)

# %%
exhibits.table(mirt.latent_corr, "correlations", "The M3PL's skill correlations.", digits=2)
between = mirt.latent_corr.to_numpy()[np.triu_indices(q.shape[1], 1)]
typical = errors["se"].groupby(lambda key: key[1][0]).median()
say(f"""
    The skills correlate from {between.min():.2f} to {between.max():.2f}. The median standard error
    is {typical["a"]:.2f} for a slope and {typical["g"]:.2f} for a guessing probability, so Table 2
    is less exact than it looks. Read a fit's notes before its numbers:
""")
notes = [f"- **{name}.** {note}" for name, fit in fits.items() for note in fit.notes]
say("\n".join(notes) or "These fits have none.")

# %% [markdown]
# ## Relative fit
#
# The deviance, $-2\log L$, falls as a model describes the responses better. AIC adds 2 for each
# parameter, and BIC adds $\log N$. Lower is better, and only differences matter.

# %%
table = cm.compare(data, fits, folds=0)
table_3 = table[["n_params", "deviance", "aic", "bic"]].set_axis(
    ["parameters", "deviance", "AIC", "BIC"], axis=1
)
exhibits.table(table_3, "table_3", "Table 3. Relative fit; the deviance is −2LL.", digits=1)

best, cdms = table_3.idxmin(), table_3.drop("M3PL")
say(f"""
    The lowest deviance is {best["deviance"]}'s, the lowest AIC {best["AIC"]}'s and the lowest BIC
    {best["BIC"]}'s; in the paper the M3PL had all three. The better CDM's AIC minus the M3PL's is
    {cdms["AIC"].min() - table_3.loc["M3PL", "AIC"]:.0f}, while the two CDMs are
    {np.ptp(cdms["AIC"]):.0f} apart. Between those two, AIC prefers {cdms["AIC"].idxmin()} and BIC
    prefers {cdms["BIC"].idxmin()}; the paper had G-DINA by AIC and the R-RUM by BIC.
""")

# %% [markdown]
# ## Absolute fit
#
# The best of three models may still be a poor one. M2 tests a model against the data themselves:
# does it reproduce how often each item, and each pair of items, is answered correctly? With enough
# students it rejects any model, so the RMSEA turns it into a size,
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


say(f"""
    Rejected by M2 at the 5% level: {listed(table.index[table["pvalue"] < 0.05])}. Close fit by
    the RMSEA: {listed(table.index[table["rmsea"] <= 0.05])}. The paper reports these for its M3PL
    alone. An RMSEA below 0.05 argues for one model only if its rivals miss that mark.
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

# %% [markdown]
# Where does a model miss? Each square below is a pair of items. Red pairs go together more often
# than the model expects, and blue pairs less. A model that fits leaves a pale, patternless picture.

# %%
pairs = {name: fit.pair_fit() for name, fit in fits.items()}
figure, panels = plt.subplots(1, 3, figsize=(11, 4), sharey=True)
for axes, (name, rows) in zip(panels, pairs.items(), strict=True):
    z = rows.pivot(index="item_2", columns="item_1", values="z").reindex(q.index, columns=q.index)
    sns.heatmap(z, ax=axes, vmin=-5, vmax=5, cmap="vlag", cbar=False, xticklabels=1, yticklabels=1)
    axes.set(title=name, xlabel="Item", ylabel="Item" if axes is panels[0] else "")
    axes.tick_params(labelsize=6.5)
    axes.grid(False)
figure.colorbar(axes.collections[0], ax=panels, label="Residual log odds ratio (z)", extend="both")
exhibits.figure(figure, "pair_residuals", "Observed minus expected association of each item pair.")

misfit = {
    name: {
        "items": (fit.item_fit()["p_adjusted"] < 0.05).sum(),
        "pairs": (pairs[name]["p_adjusted"] < 0.05).sum(),
    }
    for name, fit in fits.items()
}
exhibits.table(
    pd.DataFrame(misfit).T,
    "misfit",
    f"How many of the {len(q)} items and {len(rows)} pairs misfit, at 5% after Holm's adjustment.",
)

# %% [markdown]
# ## A wider field
#
# The M3PL differs from its rivals in more than continuity, and the paper never asks whether the
# test measures several skills at all. So we add the other CDMs, simpler continuous models, and a
# 2PL with one overall skill. Cross-validation scores each student under parameters estimated
# without them, and needs no count of parameters. Vuong's z sets each model against the best of the
# other family: above 2 it is clearly better, and below −2 clearly worse.

# %%
others = [cm.DINA(), cm.DINO(), cm.ACDM(), cm.LLM(), cm.Rasch(), cm.M2PL()]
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

top = field.reset_index().groupby("family").first()
say(f"""
    The {field.index[0]} predicts new students best. The best continuous model's cross-validated
    log-likelihood minus the best binary model's ({top.loc["binary", "model"]}) is
    {top.loc["continuous", "cv_llf"] - top.loc["binary", "cv_llf"]:.0f}. The 2PL, which ignores the
    Q-matrix, predicts better than
    {(field.query("family == 'binary'")["cv_llf"] < field.loc["2PL", "cv_llf"]).sum()} of the 6
    CDMs, and its gap to the M2PL is {field.loc["2PL", "cv_llf"] - field.loc["M2PL", "cv_llf"]:.0f}.
""")
if field.loc["M3PL", "llf"] < field.loc["M2PL", "llf"]:
    say("""
        The M3PL contains the M2PL, yet has the lower log-likelihood. That is its prior at work,
        holding guessing away from 0. Priors cost the continuous models some likelihood, so the
        comparison errs in favour of the CDMs.
    """)

# %% [markdown]
# ## One student's report
#
# Fit statistics are for analysts; a student sees a report. We take someone whose total is nearest
# the median and on whom G-DINA and the M3PL disagree by a typical amount. To put the models on one
# scale, the paper turns $\theta$ into $\Phi(\theta)$, the share of students below it.

# %%
chances = {name: fits[name].posterior.mean[:, 0] for name in ("R-RUM", "G-DINA")}
theta, sd = mirt.posterior.mean[:, 0], mirt.posterior.sd[:, 0]
totals = (data.y[:, 0] == 1).sum(axis=1)
middle = np.flatnonzero(totals == np.quantile(totals, 0.5, method="nearest"))
disagreement = np.abs(chances["G-DINA"] - ndtr(theta)).mean(axis=1)
student = middle[np.argsort(disagreement[middle])[len(middle) // 2]]

report = pd.DataFrame(index=pd.Index(data.skills, name="skill"))
for name, chance in chances.items():
    mastery = fits[name].classify("MLE", data=data.take(np.array([student])))["mastery"]
    report[f"{name} verdict"] = np.where(mastery, "master", "non-master")
    report[f"{name} probability"] = chance[student]
report["M3PL θ"], report["M3PL SD"] = theta[student], sd[student]
report["M3PL Φ(θ)"] = ndtr(theta[student])
exhibits.table(
    report,
    "student_report",
    f"Student {data.persons[student]}, with {totals[student]} of {len(q)} right. Verdicts are the "
    "pattern of highest likelihood, as in the paper; probabilities also use the patterns' shares.",
    digits=2,
)

# %%
colours, places = palette(fits), np.arange(len(report))
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 1.3 + 0.45 * len(report)), sharey=True)
for shift, (name, chance) in zip((-0.19, 0.19), chances.items(), strict=True):
    left.barh(places + shift, chance[student], 0.36, color=colours[name], label=name)
left.set(xlim=(0, 1), xlabel="Probability of mastery", ylabel="Skill")
left.set_yticks(places, data.skills)
left.invert_yaxis()
margin = 1.645 * sd[student]
right.errorbar(theta[student], places, xerr=margin, fmt="o", color=colours["M3PL"], label="M3PL")
right.set(xlim=(-3, 3), xlabel="θ, with its 90% interval")
figure.legend(loc="outside upper center", ncols=3)
exhibits.figure(figure, "student_report", "The same student under the three models.")

sure = np.abs(chances["G-DINA"] - 0.5) > 0.4
clear = np.abs(theta / sd) > 1.2816
say(f"""
    The two kinds of report answer different questions: which of two groups is the student in, and
    where on a scale? Over all students and skills, G-DINA is at least 90% sure of the group in
    {sure.mean():.0%} of cases. The M3PL is as sure that the student is above, or below, the
    average in {clear.mean():.0%}.
""")

# %% [markdown]
# ## What it means
#
# Before handing out a score for each skill, ask whether it says more than the total does. By
# Haberman's criterion a subscore adds value when it predicts its own true score better (has a
# higher PRMSE) than the total score does.

# %%
quality = added_value(data).merge(mirt.reliability()).merge(classification_accuracy(fits["G-DINA"]))
quality = quality.rename(columns={"reliability": "M3PL reliability", "accuracy": "G-DINA accuracy"})
exhibits.table(quality, "subscores", "What each skill's score is worth.", digits=2)

agrees = (best[["deviance", "AIC", "BIC"]] == "M3PL").all()
say(f"""
    On this test the paper's finding {"holds" if agrees else "does not hold"}: the M3PL fits best
    on {(best[["deviance", "AIC", "BIC"]] == "M3PL").sum()} of its 3 criteria. That is evidence on
    the shape of the skills, and not that each deserves its own score:
    {quality["adds_value"].sum()} of the {len(quality)} subscores add value over the total. Nor
    does better fit show that reports are more accurate, since real data have no answer key. For
    that we need the simulation, which comes next.
""")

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
refit = cm.GDINA().fit(data.with_q(corrected), seed=seed)
say(f"""
    {suggestions["change"].sum()} items change. G-DINA's AIC minus the M3PL's goes from
    {fits["G-DINA"].aic - mirt.aic:.0f} to {refit.aic - mirt.aic:.0f}. The new figure flatters
    G-DINA, because AIC does not charge it for the search over Q-matrices.
""")

# %% [markdown]
# **3.** Would the M3PL win even if skills were binary? Simulate a test from the fitted G-DINA, and
# compare the two models on it.

# %% tags=["solution"]
# Solution
binary_world = fits["G-DINA"].model.simulate(data, seed=seed).data
check = cm.compare(binary_world, [cm.GDINA(), cm.M3PL()], folds=0, seed=seed)
say(f"""
    With binary skills, AIC prefers {check["aic"].idxmin()}, by {np.ptp(check["aic"]):.0f}. A
    comparison is informative only if it can come out either way.
""")
