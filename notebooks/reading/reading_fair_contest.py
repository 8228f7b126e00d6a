# %% [markdown]
# # A fairer contest
#
# In Liu and Bian's (2021) simulation the M3PL has two head starts. It generated the data, and it
# alone is told where the cut-off lies. The paper's reason for the first is that reading is believed
# to be continuous. But someone who is unsure wants to know what each guess costs when it is wrong.
# Here we take the head starts away, one at a time.
#
# **Aims.** Separate the effect of a model from that of the rule that turns its scores into
# verdicts; measure the cost of the wrong model in both directions; see whether AIC and BIC can tell
# which world we are in.
#
# **Prerequisites.** *What does a binary report lose when reading is continuous?*

# %% tags=["parameters"]
output_dir = "results/reading_fair_contest"
seed = 2
jobs = None
cluster = None
cache_dir = None
replications = 25
persons = 3000
correlations = [0.1, 0.5, 0.9]

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy.special import ndtr

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.evaluate import pccr, sccr
from cdmirt.plots.theme import GREY, palette
from cdmirt.studies import replicate

exhibits = Exhibits(output_dir)
models = {model.name: model for model in (cm.RRUM(), cm.GDINA(), cm.M3PL())}
colours = palette(models)

# %% [markdown]
# ## Two worlds
#
# The paper's reading test is not available, so both worlds are calibrated on the ECPE grammar
# section (Templin & Hoffman, 2013). In both, each student starts as three correlated normal
# numbers $\theta$.
#
# - **Continuous truth.** The M3PL turns $\theta$ into responses. A master has $\Phi(\theta) > c$,
#   for each of 81 cut-offs $c$.
# - **Binary truth.** Each $\theta$ is first cut, so that as many master the skill as G-DINA finds
#   in the real data. G-DINA then turns the zeros and ones into responses. Only that one cut-off
#   means anything, and the correlation is that of the numbers before they were cut.

# %%
ecpe = cm.datasets.ecpe()
worlds = {"continuous": cm.M3PL().fit(ecpe), "binary": cm.GDINA().fit(ecpe)}
rates = worlds["binary"].mastery_rates["masters"]
cuts = {"continuous": np.arange(10, 91)[:, None] / 100, "binary": [1 - rates.to_numpy()]}
exhibits.table(rates.to_frame(), "binary_truth", "The share of masters under binary truth.")


def generate(condition, rng):
    correlation = condition["correlation"]
    cov = correlation + (1 - correlation) * np.eye(3)
    theta = rng.multivariate_normal(np.zeros(3), cov, persons, method="cholesky")
    skills = ndtr(theta) > cuts["binary"][0] if condition["truth"] == "binary" else theta
    truth = worlds[condition["truth"]].model
    return truth.simulate(persons, seed=rng, skills=skills).data, ndtr(theta)


# %% [markdown]
# ## Three rules
#
# A model gives scores, and a rule gives verdicts.
#
# | rule | the M3PL passes | a CDM passes | who knows the cut-off |
# |---|---|---|---|
# | as published | $\Phi(\hat\theta) > c$ | by the pattern of highest likelihood | the M3PL |
# | matched | the top $1 - c$ by $\hat\theta$ | the top $1 - c$ by mastery probability | both |
# | untold | $\hat\theta > 0$ | a mastery probability above one half | neither |
#
# Matching works because a CDM's probability of mastery is itself a graded score. In this sample
# with continuous skills it orders the students, though on a bent scale. Move the cut-off: the
# horizontal line follows it so as to pass the right share.

# %%
data, level = generate({"truth": "continuous", "correlation": 0.5}, np.random.default_rng(seed))
example = cm.GDINA().fit(data)
chance = example.posterior.mean[:, 0, 0]
fixed = example.classify("MLE")["mastery"].to_numpy()[::3] == 1


def draw(cut=0.2):
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), sharey=True)
    line = np.quantile(chance, cut)
    for axes, rule, master in zip(
        panels, ("As published", "Matched"), (fixed, chance > line), strict=True
    ):
        wrong = master != (level[:, 0] > cut)
        axes.scatter(level[:, 0], chance, s=4, c=np.where(wrong, colours["G-DINA"], "#CCCCCC"))
        axes.axvline(cut, color=GREY)
        axes.set(title=f"{rule}: {1 - wrong.mean():.0%} right", xlabel="True Φ(θ), skill 1")
    panels[1].axhline(line, color=GREY)
    panels[0].set(yscale="logit", ylabel="G-DINA's probability of mastery (logit scale)")
    ticks = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
    panels[0].set_yticks(ticks, map(str, ticks))
    panels[0].minorticks_off()
    return figure


slider(draw, cut=(0.1, 0.9, 0.05))

# %% [markdown]
# Coloured students are misclassified. Now every model meets every rule, in both worlds.


# %%
def rules(fit):
    """Each rule as a function from the cut-off to the verdicts."""
    score = fit.posterior.mean[:, 0]
    percentile = pd.DataFrame(score).rank(pct=True).to_numpy()
    if fit.model.family == "continuous":
        probability, likeliest = ndtr(score), None
    else:
        probability = score
        likeliest = fit.classify("MLE")["mastery"].to_numpy().reshape(score.shape)
    return {
        "as published": lambda cut: probability > cut if likeliest is None else likeliest,
        "matched": lambda cut: percentile > cut,
        "untold": lambda cut: probability > 0.5,
    }


def analysis(model):
    def analyse(condition, sample, rng):
        data, level = sample
        fit, rows = model.fit(data, seed=rng), []
        for rule, verdicts in rules(fit).items():
            for cut in cuts[condition["truth"]]:
                pair = verdicts(cut), level > cut
                rows.append((rule, cut[0], sccr(*pair).mean(), pccr(*pair), fit.aic, fit.bic))
        return pd.DataFrame(rows, columns=["rule", "cut", "SCCR", "PCCR", "AIC", "BIC"])

    return analyse


# %%
design = pd.DataFrame([{"truth": t, "correlation": r} for t in worlds for r in correlations])
analyses = {name: analysis(model) for name, model in models.items()}
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}
study = replicate(design, generate, analyses, replications=replications, **engine)
exhibits.table(
    study.tally(["truth", "analysis"]),
    "fits",
    f"Fits to {replications} samples of {persons:,} students at each of {len(correlations)} "
    "correlations. None is redrawn.",
)

# %% [markdown]
# ## Continuous truth: the model or the rule?

# %%
curves = study.where("truth == 'continuous'").summarise("SCCR", ["rule", "analysis", "cut"])
curves = curves.rename(columns={"analysis": "model"})
exhibits.table(curves, "sccr_by_cut", "SCCR under continuous truth.", show=False)
figure, panels = plt.subplots(1, 3, figsize=(10, 3.6), sharey=True)
for axes, (rule, rows) in zip(panels, curves.groupby("rule"), strict=True):
    sns.lineplot(rows, x="cut", y="mean", hue="model", style="model", palette=colours, ax=axes)
    axes.set(title=rule.capitalize(), xlabel="Cut-off", ylabel="SCCR")
    axes.get_legend().remove()
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
exhibits.figure(figure, "rules", "SCCR under continuous truth, over skills and correlations.")

lead = study.lead("M3PL", "SCCR", ["truth", "rule"]).set_index(["truth", "analysis", "rule"])
gap, error = (lead[column].unstack() for column in ("mean", "mc_se"))
published, matched, untold = gap.loc["continuous", "G-DINA"][["as published", "matched", "untold"]]
say(f"""
    As published, the M3PL leads G-DINA by {published:.3f} on average. When both know the cut-off
    the lead is {matched:.3f} (Monte Carlo error
    {error.loc[("continuous", "G-DINA"), "matched"]:.4f}), and when neither does it is
    {untold:.3f}. So {1 - matched / published:.0%} of the published lead comes from the rule, and
    the rest from the model.
""")

# %% [markdown]
# ## Both worlds

# %%
by = ["truth", "rule", "correlation", "analysis"]
contest = {measure: study.summarise(measure, by) for measure in ("SCCR", "PCCR")}
advantage = {measure: study.lead("M3PL", measure, by) for measure in contest}
for tables, name, caption in [
    (contest, "contest", "Classification rates, averaged over skills and cut-offs."),
    (advantage, "advantage", "The M3PL minus each CDM, on the same samples."),
]:
    exhibits.table(pd.concat(tables, names=["measure"]).droplevel(1), name, caption, show=False)

figure = plots.summaries(
    advantage["SCCR"],
    "correlation",
    "SCCR of the M3PL minus that of the CDM",
    row="truth",
    col="rule",
    xlabel="Skill correlation",
)
for axes in figure.axes:
    axes.axhline(0, color=GREY, lw=1)
exhibits.figure(
    figure, "advantage", "Above zero the M3PL classifies better. Bars are two Monte Carlo errors."
)

# %%
overview = {
    m: table.groupby(["truth", "rule", "analysis"])["mean"].mean() for m, table in contest.items()
}
overview = pd.DataFrame(overview).rename_axis(["truth", "rule", "model"]).unstack()
overview.columns = [f"{measure} {model}" for measure, model in overview.columns]
exhibits.table(overview, "overview", "Classification rates, averaged over the correlations too.")

mirror = gap.loc["binary", "G-DINA"]
say(f"""
    Under binary truth, the M3PL's SCCR minus G-DINA's is {mirror["as published"]:+.3f} as
    published, {mirror["matched"]:+.3f} matched and {mirror["untold"]:+.3f} untold. The published
    rule handicaps the CDM even here: maximum likelihood ignores how common the patterns are, and
    G-DINA's SCCR by it is {overview.loc[("binary", "as published"), "SCCR G-DINA"]:.3f}, against
    {overview.loc[("binary", "untold"), "SCCR G-DINA"]:.3f} by its own probabilities. The untold
    rule handicaps the M3PL, which must guess that about half of the students are masters.
""")

# %% [markdown]
# ## Can the data tell us which world it is?

# %%
criteria = study.results.groupby(["truth", "correlation", "replication", "analysis"])
criteria = criteria[["AIC", "BIC"]].first()
choices = pd.DataFrame({name: criteria[name].unstack().idxmin(axis=1) for name in criteria})
right = choices.eq("M3PL").eq(choices.index.get_level_values("truth") == "continuous", axis=0)
chosen = right.groupby(["truth", "correlation"]).mean()
chosen["mc_se"] = right.groupby(["truth", "correlation"]).sem().max(axis=1)
exhibits.table(
    chosen,
    "model_choice",
    "The share of samples in which each criterion picks a model of the true family.",
    digits=2,
)

say(f"""
    AIC picks the true family in {right["AIC"].mean():.0%} of the samples, and BIC in
    {right["BIC"].mean():.0%}.

    **What it means.** Under the matched rule, wrongly assuming binary skills changes the SCCR by
    {-matched:+.3f}, and wrongly assuming continuous skills changes it by {mirror["matched"]:+.3f}.
    Set both beside the {published:.3f} of the published design. On this test the choice of rule
    matters {"more" if published - matched > max(abs(matched), abs(mirror["matched"])) else "less"}
    than the choice of model. The paper's practical point survives: a CDM's own verdicts come with a
    standard that nobody chose, and a user who has another in mind must go back to graded scores.
""")

# %% [markdown]
# ## Exercises
#
# **1.** A school wants the weakest tenth of its readers. Under continuous truth, how does G-DINA
# compare with the M3PL at that cut-off, as published and matched?

# %% tags=["solution"]
# Solution
weakest = study.where("truth == 'continuous' and cut == 0.1 and analysis != 'R-RUM'")
behind = weakest.lead("M3PL", "SCCR", ["rule"]).set_index("rule")["mean"]
say(f"""
    The M3PL leads by {behind["as published"]:.3f} as published, and by {behind["matched"]:.3f}
    matched. Note that calling everyone a master scores 0.9 here, and finds nobody.
""")

# %% [markdown]
# **2.** Matching uses only the order of the scores. On the example sample, which orders the
# students better on skill 1: G-DINA's verdict, its probability, or the M3PL's $\hat\theta$?

# %% tags=["solution"]
# Solution
scores = pd.DataFrame(
    {"verdict": fixed, "probability": chance, "θ": cm.M3PL().fit(data).posterior.mean[:, 0, 0]}
)
order = scores.astype(float).corrwith(pd.Series(level[:, 0]), method="spearman")
say(
    "Rank correlations with the truth: " + ", ".join(f"{k} {r:.3f}" for k, r in order.items()) + "."
)

# %% [markdown]
# **3.** G-DINA estimates its own accuracy, on the assumption that skills are binary. Compare that
# estimate for skill 1 of the example with the best SCCR that its verdicts reach at any cut-off.

# %% tags=["solution"]
# Solution
claimed = cm.evaluate.classification_accuracy(example, "EAP")["accuracy"][0]
reached = ((level[:, 0] > cuts["continuous"]) == (chance > 0.5)).mean(axis=1).max()
say(f"""
    It claims {claimed:.3f}, and reaches at best {reached:.3f}. An estimate of accuracy from inside
    a model cannot allow for the model being wrong.
""")
