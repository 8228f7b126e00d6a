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

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy.special import ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.evaluate import pccr, sccr
from cdmirt.plots.theme import GREY, palette
from cdmirt.studies import replicate
from cdmirt.studies.ledger import KEYS, beside_published

exhibits = Exhibits(output_dir)
models = {model.name: model for model in (cm.RRUM(), cm.GDINA(), cm.M3PL())}
colours = palette([*models, "truth"])

# %% [markdown]
# ## The design
#
# The paper generates from its M3PL calibration of a Beijing reading test, which is not available.
# We calibrate the ECPE grammar section (Templin & Hoffman, 2013), which has 28 items for the
# paper's 30, and three skills too. Skills are standard normal, with one correlation for all pairs.
# Like the paper we show skill 1, here the morphosyntactic one; the saved tables hold all three.

# %%
ecpe = cm.datasets.ecpe()
items = cm.M3PL().fit(ecpe).items
exhibits.table(items, "table_2", "Table 2. The generating item parameters.", show=False)


def generate(condition, rng):
    correlation = condition["correlation"]
    cov = correlation + (1 - correlation) * np.eye(3)
    slopes = items.filter(like="a_")
    truth = cm.M3PL().with_parameters(ecpe.q_matrix, a=slopes, d=items.d, g=items.g, cov=cov)
    return truth.simulate(persons, seed=rng)


# %% [markdown]
# A continuous skill has no masters until someone draws a line. The paper calls $\Phi(\theta)$ the
# mastery probability, and counts as a master whoever has $\Phi(\theta) > c$. A cut-off $c$ of 0.3
# thus makes 70% of students masters. The M3PL's estimates are cut at the same line. A CDM has no
# line to move: it reports the pattern of highest likelihood, whatever the cut-off.
#
# Look at one sample first. The vertical line is the cut-off, and the coloured students are those
# whom the model gets wrong. Move the line, and watch which model follows it.

# %%
example = generate({"correlation": 0.5}, np.random.default_rng(seed))
level = ndtr(example.skills[:, 0])
graded = ndtr(cm.M3PL().fit(example.data).posterior.mean[:, 0, 0])
verdict = cm.GDINA().fit(example.data).classify("MLE")["mastery"].to_numpy()[::3]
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
# The share right on one skill is the **SCCR** (subskill correct classification rate). The share
# right on all three at once is the **PCCR** (pattern correct classification rate). We record both
# at 81 cut-offs. An analysis returns a long table: a measure, a skill, a place `x` and a value.

# %%
cuts = np.arange(10, 91) / 100
bins = np.linspace(0, 1, 21)
centres = ((bins[:-1] + bins[1:]) / 2).round(3)


def analysis(model):
    def analyse(condition, sample, rng):
        fit, theta = model.fit(sample.data, seed=rng), sample.skills
        if model.family == "continuous":
            score = fit.posterior.mean[:, 0]
            probability = ndtr(score)
            verdicts = [probability > cut for cut in cuts]
        else:
            score = fit.classify("MLE")["mastery"].to_numpy().reshape(theta.shape)
            probability = fit.posterior.mean[:, 0]
            verdicts = [score] * len(cuts)
        return measure(theta, score, probability, verdicts)

    return analyse


def measure(theta, score, probability, verdicts):
    true = ndtr(theta)
    both = [(verdict, true > cut) for verdict, cut in zip(verdicts, cuts, strict=True)]
    rates = np.array([sccr(*pair) for pair in both])
    found = {("PCCR", 0): (cuts, [pccr(*pair) for pair in both])}
    for k in range(3):
        shares = np.histogram(probability[:, k], bins)[0] / len(theta)
        true_shares = np.histogram(true[:, k], bins)[0] / len(theta)
        found["SCCR", k + 1] = cuts, rates[:, k]
        found["share", k + 1] = centres, shares
        found["true share", k + 1] = centres, true_shares
        found["distance", k + 1] = 0, [np.abs(shares - true_shares).sum() / 2]
        found["mean score", k + 1] = 0, [score[:, k].mean()]
        found["recovery", k + 1] = 0, [np.corrcoef(score[:, k], theta[:, k])[0, 1]]
    found["score", 1] = theta[::50, 0], score[::50, 0]
    found["score at 0", 1] = 0, score[theta[:, 0].round(2) == 0, 0]
    tables = {key: pd.DataFrame({"x": x, "value": value}) for key, (x, value) in found.items()}
    return pd.concat(tables, names=["measure", "skill"]).reset_index(["measure", "skill"])


# %%
study = replicate(
    pd.DataFrame({"correlation": correlations}),
    generate,
    {name: analysis(model) for name, model in models.items()},
    replications=replications,
    seed=seed,
    jobs=jobs,
    cluster=cluster,
    cache=cache_dir,
)
exhibits.table(
    study.tally("analysis"),
    "fits",
    f"Fits to {replications} samples of {persons:,} students at each of {len(correlations)} "
    "correlations. None is redrawn.",
)


def means(measure, *by, where="skill >= 0"):
    """Over replications, with Monte Carlo error."""
    rows = study.where(f"measure == '{measure}' and {where}")
    return rows.summarise("value", [*by, "analysis"]).rename(columns={"analysis": "model"})


def leads(measure, *by, where="skill >= 0"):
    """The M3PL minus each CDM, on the same samples."""
    rows = study.where(f"measure == '{measure}' and {where}")
    return rows.lead("M3PL", "value", by).rename(columns={"analysis": "model"})


def wide(table, index):
    """A column for each model's mean, and the largest of their Monte Carlo errors."""
    columns = table.pivot(index=index, columns="model", values="mean")[table["model"].unique()]
    return columns.rename_axis(columns=None).assign(mc_se=table.groupby(index)["mc_se"].max())


low, middle, high = np.quantile(correlations, [0, 0.5, 1], method="nearest")

# %% [markdown]
# ## Scores against the truth

# %%
points = study.results.query("measure == 'score'")
points = points.pivot(index=["correlation", "replication", "x"], columns="analysis", values="value")
figure, grid = plt.subplots(
    2, 3, figsize=(10, 5), sharex=True, sharey="row", height_ratios=[1, 2.5]
)
for (upper, lower), correlation in zip(grid.T, (low, middle, high), strict=True):
    shown = points.loc[correlation].reset_index()
    same = shown["G-DINA"] == shown["R-RUM"]
    for name, rows, shift in (("G-DINA", shown[same], 0), ("R-RUM", shown[~same], 0.2)):
        label = "G-DINA; R-RUM disagrees" if shift else "G-DINA; R-RUM agrees"
        upper.plot(rows["x"], rows["G-DINA"] + shift, "|", color=colours[name], label=label)
    lower.plot(shown["x"], shown["M3PL"], ".", ms=3, color=colours["M3PL"], label="M3PL")
    lower.axline((0, 0), slope=1, color=GREY, lw=1)
    upper.set(title=f"Skill correlation {correlation}", yticks=[0, 1], ylim=(-0.3, 1.5))
    lower.set_xlabel("True θ")
grid[0, 0].set_ylabel("Mastery")
grid[1, 0].set_ylabel("Estimated θ")
figure.legend(handles=[*upper.lines, lower.lines[0]], loc="outside upper center", ncols=3)
exhibits.figure(
    figure,
    "figure_1",
    "Figure 1. Estimated against true scores on skill 1, for every 50th student.",
)

# %%
recovery = means("recovery", "correlation", "skill")
exhibits.table(recovery, "score_recovery", "Correlation of scores with true θ.", show=False)
recovery = wide(recovery.query("skill == 1"), "correlation")
at_zero = means("score at 0", "correlation")
average = at_zero.set_index(["model", "correlation"])["mean"]
say(f"""
    The M3PL's scores correlate {recovery.loc[low, "M3PL"]:.2f} with the truth when skills correlate
    {low}, and {recovery.loc[high, "M3PL"]:.2f} when they correlate {high}, because each skill then
    borrows from the others' items. They are shrunk towards the mean, so the cloud is flatter than
    the diagonal. G-DINA's verdicts reach {recovery.loc[low, "G-DINA"]:.2f} and
    {recovery.loc[high, "G-DINA"]:.2f}. Its masters and non-masters overlap: at correlation {high},
    of the students whose true θ rounds to 0.00, it calls {average["G-DINA", high]:.0%} masters and
    the rest not, though all are equally skilled.
""")

# %% [markdown]
# ## Classification


# %%
def curves(table, ylabel, xlabel="Cut-off"):
    figure, grid = plt.subplots(1, len(correlations), figsize=(11, 3.4), sharey=True, squeeze=False)
    for axes, (correlation, rows) in zip(grid[0], table.groupby("correlation"), strict=True):
        sns.lineplot(rows, x="x", y="mean", hue="model", style="model", palette=colours, ax=axes)
        axes.set(title=f"Skill correlation {correlation}", xlabel=xlabel, ylabel=ylabel)
        axes.set_xticks([0.1, 0.3, 0.5, 0.7, 0.9])
        axes.get_legend().remove()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


by_skill = means("SCCR", "correlation", "skill", "x")
skill_1 = by_skill.query("skill == 1").drop(columns="skill")
exhibits.figure(curves(skill_1, "SCCR, skill 1"), "figure_2", "Figure 2. SCCR of skill 1.")

patterns = means("PCCR", "correlation", "x")
exhibits.figure(curves(patterns, "PCCR"), "figure_1a", "Figure 1A. PCCR: all three skills right.")

for table, name, caption in [
    (skill_1, "table_1a", "Table 1A. SCCR of skill 1 at each cut-off."),
    (by_skill, "sccr_by_skill", "SCCR of each skill at each cut-off."),
    (means("SCCR", "correlation", "x"), "sccr_all_skills", "SCCR averaged over the skills."),
    (patterns, "pccr", "PCCR at each cut-off."),
]:
    exhibits.table(table.rename(columns={"x": "cut"}), name, caption, show=False)

# %% [markdown]
# The paper's formula averages the SCCR over skills, while its text reports skill 1. We give both.

# %%
measures = {
    "SCCR, skill 1": ("SCCR", "skill == 1"),
    "SCCR, all skills": ("SCCR", "skill > 0"),
    "PCCR": ("PCCR", "skill == 0"),
}
overall, advantage = {}, {}
for label, (name, where) in measures.items():
    overall[label] = wide(means(name, "correlation", where=where), "correlation")
    each = leads(name, "correlation", "x", where=where).assign(ahead=lambda t: t["mean"] > 0)
    advantage[label] = leads(name, "correlation", where=where).merge(
        each.groupby(["correlation", "model"])["ahead"].sum().reset_index(name="cuts_ahead")
    )
overall = pd.concat(overall, names=["measure"])
exhibits.table(overall, "mean_rates", "Classification rates, averaged over the 81 cut-offs.")
advantage = pd.concat(advantage, names=["measure"]).droplevel(1).reset_index()
exhibits.table(
    advantage,
    "advantage",
    "The M3PL minus each CDM, and at how many of the 81 cut-offs it is ahead.",
    show=False,
)

lead = advantage.query("measure == 'SCCR, skill 1'").set_index(["model", "correlation"])
say(f"""
    On skill 1 the M3PL is ahead of G-DINA in {lead.loc["G-DINA", "cuts_ahead"].sum()} of the
    {len(cuts) * len(correlations)} combinations of correlation and cut-off, and ahead of the R-RUM
    in {lead.loc["R-RUM", "cuts_ahead"].sum()}; the paper found it ahead in all. Its mean lead over
    G-DINA is {lead.loc[("G-DINA", low), "mean"]:.3f} at correlation {low} and
    {lead.loc[("G-DINA", high), "mean"]:.3f} at {high}. The two CDMs' mean rates differ by at most
    {(overall["G-DINA"] - overall["R-RUM"]).abs().max():.3f}.
""")

# %% [markdown]
# The curves have opposite shapes. The M3PL is weakest near the middle, where most students stand
# close to the line. A CDM passes a fixed share of students, and does best near the cut-off that
# makes the same share true masters.

# %%
masters = means("mean score", "correlation", "skill").query("model != 'M3PL'")
exhibits.table(masters, "masters_by_skill", "Each CDM's share of masters.", show=False)
table_2a = wide(masters.query("skill == 1"), "correlation")
exhibits.table(table_2a, "table_2a", "Table 2A. The share whom each CDM calls masters of skill 1.")

curve = skill_1.query("correlation == @middle").pivot(index="x", columns="model", values="mean")
share, peak = table_2a.loc[middle, "G-DINA"], curve["G-DINA"].idxmax()
gap = curve["M3PL"] - curve["G-DINA"]
say(f"""
    At correlation {middle}, G-DINA passes {share:.0%}, which answers to a cut-off of
    {1 - share:.2f}; its SCCR peaks at {peak:.2f}. There the M3PL leads by {gap[peak]:.3f}, against
    {gap.max():.3f} at a cut-off of {gap.idxmax():.2f}. So its lead depends
    on how far the cut-off lies from the CDM's own.
""")

# %% [markdown]
# ## The distribution of mastery probabilities
#
# The true $\Phi(\theta)$ is uniform. The paper sets it beside the M3PL's $\Phi(\hat\theta)$ and the
# CDMs' posterior probabilities of mastery.

# %%
truth = means("true share", "correlation", "x", where="skill == 1 and analysis == 'M3PL'")
shares = means("share", "correlation", "x", where="skill == 1")
shares = pd.concat([shares, truth.assign(model="truth")], ignore_index=True)
exhibits.table(shares, "distributions", "Shares of students in bins of 0.05.", show=False)
counts = shares.assign(mean=shares["mean"] * persons)
figure = curves(counts, "Students in a bin of 0.05", "Mastery probability")
exhibits.figure(figure, "figure_3", "Figure 3. Mastery probabilities of skill 1, per sample.")

distance = means("distance", "correlation", "skill")
exhibits.table(distance, "distribution_distance", "Distance from the true shares.", show=False)
apart = distance.query("skill == 1").groupby("model")["mean"].mean()
ends = shares.query("x < 0.1 or x > 0.9").groupby("model")["mean"].sum() / len(correlations)
say(f"""
    A fifth of students truly lie below 0.1 or above 0.9. G-DINA puts {ends["G-DINA"]:.0%} there,
    and the M3PL {ends["M3PL"]:.0%}. To match the truth, {apart["G-DINA"]:.0%} of students would
    have to change bins under G-DINA, and {apart["M3PL"]:.0%} under the M3PL.
""")

# %% [markdown]
# Take care with this figure. $\Phi(\theta)$ is a percentile, whereas a CDM's probability is its
# confidence in a verdict. On a long test every verdict is confident, so the U shape would appear
# even if the CDM were exactly right.
#
# ## Beside the published figures
#
# The paper's text quotes these figures. Ours come from other items, so expect the pattern to agree
# and the digits to differ, most of all where they depend on the share that a CDM passes.

# %%
over_cuts = means("SCCR", "correlation", where="skill == 1").sort_values("mean").groupby("model")
gaps = leads("SCCR", "correlation", "x", where="skill == 1")
place = "correlation {correlation}, cut-off {x}"
sources = [
    ("SCCR, mean over cut-offs", "lowest of 5 correlations", over_cuts.head(1)),
    ("SCCR, mean over cut-offs", "highest of 5 correlations", over_cuts.tail(1)),
    ("SCCR", place, skill_1),
    ("SCCR, MIRT minus this model", place, gaps),
    ("share of masters", "simulation", means("mean score", where="skill == 1")),
    ("share classed as masters at true score 0 (220 of 307)", "correlation {correlation}", at_zero),
    ("mean estimate at true score 0", "correlation {correlation}", at_zero),
]
keys = {"R-RUM": "rrum", "G-DINA": "gdina", "M3PL": "mirt"}
candidates = [
    (f"text: skill 1 {exhibit}", condition.format_map(r), keys[r["model"]], r["mean"], r["mc_se"])
    for exhibit, condition, table in sources
    for r in table.to_dict("records")
]
ours = pd.DataFrame(candidates, columns=["exhibit", "condition", "model", "ours", "mc_se"])
ours = cm.datasets.published_figures().query("paper == 'liu-bian'")[KEYS].merge(ours)
exhibits.table(ours, "replicated", "Our figures under the paper's keys.", show=False)
compared = beside_published(ours).drop(columns="skill")
compared.insert(0, "figure", ours["exhibit"].str.removeprefix("text: skill 1 "))
exhibits.table(compared, "beside_published", "Skill 1: our figures and the paper's.")

# %%
quoted = compared.query("figure == 'share of masters' and model == 'gdina'").iloc[0]
say(f"""
    The paper's G-DINA passes {quoted["published"]:.0%} on its skill 1, and ours
    {quoted["ours"]:.0%} on a different skill. The peak of a CDM's curve moves with that share, so
    figures at one cut-off can be far apart even where the means over cut-offs are close.

    **What it means.** If skills are continuous and a report must follow a cut-off chosen later,
    then the M3PL, averaged over skills, correlations and cut-offs, classifies
    {overall.loc["SCCR, all skills", "M3PL"].mean():.0%} correctly, and G-DINA
    {overall.loc["SCCR, all skills", "G-DINA"].mean():.0%}. Both conditions favour the M3PL. The
    next notebook removes them.
""")

# %% [markdown]
# ## Exercises
#
# **1.** A lazy examiner knows the cut-off, never reads the responses, and gives everyone the more
# common verdict. What is that examiner's SCCR, and at how many cut-offs does it beat G-DINA's?

# %% tags=["solution"]
# Solution
lazy = np.maximum(cuts, 1 - cuts)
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
# one sample with closely related skills, does MAP classification raise G-DINA's PCCR?

# %% tags=["solution"]
# Solution
sample = generate({"correlation": 0.9}, np.random.default_rng(seed))
fit = cm.GDINA().fit(sample.data)
rate = {method: pccr(fit.classify(method), sample.skills > 0) for method in ("MLE", "MAP")}
say(f"""
    At a cut-off of 0.5 the PCCR is {rate["MLE"]:.3f} by MLE and {rate["MAP"]:.3f} by MAP. The
    M3PL's EAP scores use the skills' correlation. MAP lets a CDM use it too, and MLE does not.
""")
