# %% [markdown]
# # A fairer contest
#
# In Liu and Bian's (2021) simulation, a model of continuous skills, the M3PL, classified students
# far better than two models of binary skills, the R-RUM and G-DINA. But the M3PL had two head
# starts. It generated the data, and it alone was told where the cut-off for mastery lay.
#
# The paper's reason for the first is that reading is believed to be continuous. But someone who is
# unsure wants to know what each guess costs when it is wrong. Here we take the head starts away,
# one at a time.
#
# **Aims.** Separate the effect of a model from that of the rule that turns its scores into
# verdicts; measure the cost of the wrong model in both directions; see whether AIC and BIC can tell
# which world we are in.
#
# **Prerequisites.** [The reading comparison](reading_comparison.ipynb), which defines the three
# models, and [the paper's simulation](reading_simulation.ipynb).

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
import numpy as np
import pandas as pd
from scipy.special import ndtr

import cdmirt as cm
from cdmirt.compendium import Exhibits, say, slider
from cdmirt.evaluate import pccr, sccr
from cdmirt.plots.classification import lead_bars, misclassified, rates_by_cut
from cdmirt.studies import replicate
from cdmirt.studies.lesson_tables import by_measure, right_family, spread

exhibits = Exhibits(output_dir)
models = {
    "R-RUM": cm.RRUM(structure="saturated"),
    "G-DINA": cm.GDINA(structure="saturated"),
    "M3PL": cm.M3PL(),
}

# %% [markdown]
# ## Two worlds
#
# The paper's item parameters are published, but our copy of its text omits them. So both worlds are
# calibrated on the ECPE grammar section (Templin & Hoffman, 2013), a test of nearly the same shape.
#
# In both worlds, each student starts as three correlated normal numbers $\theta$, one for each
# skill. Her **level** on a skill is $\Phi(\theta)$, the share of the population below her. She is a
# true master if her level is above a **cut-off** $c$, so a cut-off of 0.2 makes masters of 80%.
#
# - **Continuous truth.** The M3PL turns $\theta$ into responses. Mastery is only a label that we
#   attach afterwards, so we try each of the paper's 81 cut-offs, from 0.10 to 0.90.
# - **Binary truth.** Each $\theta$ is first turned into a 0 or a 1, at the cut-off that gives as
#   many masters as G-DINA finds in the real data. G-DINA then turns those zeros and ones into
#   responses. All masters now answer alike, so only that one cut-off means anything. The
#   correlation that we quote is that of the numbers before they were cut.

# %%
ecpe = cm.datasets.ecpe()
worlds = {"continuous": cm.M3PL().fit(ecpe), "binary": models["G-DINA"].fit(ecpe)}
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
# The shares of masters differ between the skills, and none is one half. That will matter to a model
# that has to guess where the cut-off lies.
#
# ## Three rules
#
# A model gives scores, and a *rule* turns them into verdicts of pass or fail. The M3PL's score is
# its estimate $\hat\theta$. A CDM's is its probability of mastery.
#
# | rule | the M3PL passes | a CDM passes | who knows the cut-off |
# |---|---|---|---|
# | as published | $\Phi(\hat\theta) > c$ | by the pattern of highest likelihood | the M3PL |
# | matched | the top $1 - c$ by $\hat\theta$ | the top $1 - c$ by mastery probability | both |
# | untold | $\hat\theta > 0$ | a mastery probability above one half | neither |
#
# We judge verdicts by the paper's two rates. For $N$ students and $K$ skills, with true mastery
# $\alpha_{ik}$ and verdict $\hat\alpha_{ik}$, the **subskill correct classification rate** is the
# share of single verdicts that are right. The **pattern correct classification rate** is the share
# of students whose verdicts are all right:
#
# $$\mathrm{SCCR} = \frac{1}{NK} \sum_i \sum_k 1[\hat\alpha_{ik} = \alpha_{ik}], \qquad
# \mathrm{PCCR} = \frac{1}{N} \sum_i \prod_k 1[\hat\alpha_{ik} = \alpha_{ik}].$$
#
# One may object to the matched rule that a probability of mastery says how sure we are, and not how
# much a student knows. That is true, but the rule uses only the *order* of the probabilities. If
# the skill is continuous, a stronger student tends to answer more items correctly, and so to get a
# higher probability. The figure shows this for G-DINA, on the first skill of one sample with
# continuous skills: the cloud rises from left to right.

# %%
data, level = generate({"truth": "continuous", "correlation": 0.5}, np.random.default_rng(seed))
example = models["G-DINA"].fit(data)
chance = example.posterior.mean[:, 0, 0]
fixed = example.classify("MLE")["mastery"].to_numpy()[::3] == 1


def draw(cut=0.2):
    passed = {"As published": fixed, "Matched": chance > np.quantile(chance, cut)}
    return misclassified(level[:, 0], chance, passed, cut)


slider(draw, cut=(0.1, 0.9, 0.05))

# %% [markdown]
# True masters lie to the right of the vertical line. As published, G-DINA passes the same students
# wherever that line is, so at a low cut-off it fails a great many masters. The matched rule lowers
# the bar until the right share pass. The model and its probabilities are the same in both panels,
# and only the rule differs. In a live notebook, move the cut-off.
#
# Now every model meets every rule, in both worlds.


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

# %%
say(f"""
    Of the {len(study.log)} fits, {study.tally()["failed"].sum()} failed and
    {study.tally()["unconverged"].sum()} did not converge. All three models see the same samples, so
    we can compare them sample by sample. The *Monte Carlo error* of a mean over samples is its
    standard error: it says how much the mean would change under another seed.
""")

# %% [markdown]
# ## Continuous truth: the model or the rule?
#
# The top row shows each model's SCCR at each cut-off. The dotted line is what we would score with
# no test at all, by giving everyone the commoner verdict. The bottom row magnifies the gap between
# the M3PL and each CDM, in percentage points.

# %%
continuous = study.where("truth == 'continuous'")
curves = continuous.summarise("SCCR", ["rule", "analysis", "cut"])
gaps = continuous.lead("M3PL", "SCCR", ["rule", "analysis", "cut"])
by_model = curves.rename(columns={"analysis": "model"})
exhibits.table(by_model, "sccr_by_cut", "SCCR under continuous truth.", show=False)
caption = (
    "SCCR under continuous truth, over skills and correlations, and the M3PL's lead over each CDM. "
    "Bands are two Monte Carlo errors."
)
exhibits.figure(rates_by_cut(curves, gaps, "M3PL"), "rules", caption)

leads = by_measure(study, ["truth", "rule", "analysis"], leader="M3PL")
over_gdina = leads.query("analysis == 'G-DINA'").set_index(["measure", "truth", "rule"])
lead, error = 100 * over_gdina["mean"].sort_index(), 100 * over_gdina["mc_se"]
published, matched, untold = lead["SCCR", "continuous"][["as published", "matched", "untold"]]

# %%
say(f"""
    **As published,** the M3PL leads G-DINA by {published:.1f} points on average. The lead is small
    near the middle, where the cut-off happens to agree with the CDMs' own idea of mastery. It is
    huge at the ends, where the CDMs do worse than no test at all.

    **Matched,** the three curves nearly coincide. The M3PL still leads, but by {matched:.1f} points
    (Monte Carlo error {error["SCCR", "continuous", "matched"]:.2f}). All the curves rise at the
    ends only because a guess is easy there, as the dotted line shows.

    **Untold,** the M3PL's curve has the same hump as the CDMs'. Each model does best near the
    cut-off that it assumed, and the M3PL leads by {untold:.1f} points on average.

    So most of the published lead comes from being told the cut-off, and not from the model.
""")

# %% [markdown]
# ## Both worlds
#
# Now we remove the other head start, and let the skills be binary too. We also look at whole
# patterns, where small differences on three skills add up.

# %%
by = ["truth", "rule", "correlation", "analysis"]
contest, advantage = by_measure(study, by), by_measure(study, by, leader="M3PL")
caption = "Classification rates, averaged over skills and cut-offs."
exhibits.table(contest, "contest", caption, show=False)
exhibits.table(advantage, "advantage", "The M3PL minus each CDM, on the same samples.", show=False)

caption = (
    "The M3PL's lead over each CDM, averaged over the correlations. A bar to the left means that "
    "the CDM classifies better. Whiskers are two Monte Carlo errors."
)
exhibits.figure(lead_bars(leads, "M3PL"), "advantage", caption)

# %%
say(f"""
    Under the matched rule, the true family wins narrowly on average. The M3PL's lead over
    G-DINA in SCCR is {matched:+.1f} points under continuous truth, and
    {lead["SCCR", "binary", "matched"]:+.1f} under binary truth. In whole patterns it is
    {lead["PCCR", "continuous", "matched"]:+.1f} and {lead["PCCR", "binary", "matched"]:+.1f}.

    The other two rules each handicap one side. As published, the M3PL leads by
    {lead["SCCR", "binary", "as published"]:.1f} points even when G-DINA made the data. Untold, it
    trails by {-lead["SCCR", "binary", "untold"]:.1f} there. The rates themselves show why.
""")

# %%
overview = spread(contest, ["truth", "rule"], ["measure", "analysis"])
exhibits.table(overview, "overview", "Classification rates, averaged over the correlations too.")
in_binary, in_continuous = overview.loc["binary"], overview.loc["continuous"]

# %%
say(f"""
    Under binary truth, G-DINA's SCCR is {in_binary["SCCR G-DINA"]["as published"]:.3f} by the
    published rule, but {in_binary["SCCR G-DINA"]["untold"]:.3f} by its own probabilities. The
    pattern of highest likelihood ignores how common the patterns are, and so throws evidence away.
    The M3PL falls from {in_binary["SCCR M3PL"]["matched"]:.3f} to
    {in_binary["SCCR M3PL"]["untold"]:.3f} when it is untold, because it must then assume that about
    half of the students are masters.

    Matching is not quite the M3PL's best rule under continuous truth. It scores
    {in_continuous["SCCR M3PL"]["matched"]:.3f} by it, and
    {in_continuous["SCCR M3PL"]["as published"]:.3f} as published. With each model on its better
    rule, the M3PL leads G-DINA by
    {100 * (in_continuous["SCCR M3PL"].max() - in_continuous["SCCR G-DINA"].max()):.1f} points.
""")

# %%
points = 100 * spread(
    advantage.query("analysis == 'G-DINA'"), ["measure", "truth", "rule"], ["correlation"]
)
caption = "The M3PL's lead over G-DINA in SCCR, in points, at each correlation of the skills."
exhibits.table(points.loc["SCCR"], "by_correlation", caption, digits=1)
steps = points.loc["SCCR"].loc["continuous"]

# %%
say(f"""
    The averages hide a trend. Under continuous truth the published lead goes from
    {steps.loc["as published"].iloc[0]:.1f} points at the first correlation to
    {steps.loc["as published"].iloc[-1]:.1f} at the last, and the matched lead from
    {steps.loc["matched"].iloc[0]:.1f} to {steps.loc["matched"].iloc[-1]:.1f}. The paper also found
    that the lead grows with the correlation.
""")

# %% [markdown]
# ## Can the data tell us which world it is?
#
# We need not guess the family if the responses reveal it. In each sample, we ask whether the model
# with the lowest AIC, or BIC, belongs to the family that made the data.

# %%
chosen = right_family(study, {name: model.family for name, model in models.items()})
caption = "The share of samples in which each criterion picks a model of the true family."
exhibits.table(chosen, "model_choice", caption, digits=2)

# %%
say(f"""
    AIC picks the true family in {chosen["AIC"].mean():.0%} of the samples, and BIC in
    {chosen["BIC"].mean():.0%}. BIC charges more for each parameter, and the M3PL has the most, so
    BIC's mistakes are apt to favour binary skills. These are easy conditions, with {persons:,}
    students and the true model among the candidates.
""")

# %% [markdown]
# ## What it means

# %%
say(f"""
    Under the matched rule, wrongly assuming binary skills costs {matched:.1f} points of SCCR, and
    wrongly assuming continuous skills costs {-lead["SCCR", "binary", "matched"]:.1f}. Set both
    beside the {published:.1f} points of the published design. On this test, the rule matters far
    more than the model.

    Two caveats go with that. The matched rule is told the true share of masters, which a real user
    knows only if mastery is defined as a rank. And the cost of assuming binary skills is larger for
    whole patterns: {lead["PCCR", "continuous", "matched"]:.1f} points.
""")

# %% [markdown]
# The paper's practical point survives. A CDM's own verdicts come with a standard that nobody chose:
# the line falls wherever two classes fit the data best. A user who has another standard in mind
# must go back to graded scores. The sources are in the [bibliography](../../docs/bibliography.md).

# %% [markdown]
# ## Exercises
#
# **1.** A school wants the weakest tenth of its readers. Under continuous truth, how does G-DINA
# compare with the M3PL at that cut-off, as published and matched?

# %% tags=["solution"]
# Solution
weakest = study.where("truth == 'continuous' and cut == 0.1 and analysis != 'R-RUM'")
behind = 100 * weakest.lead("M3PL", "SCCR", ["rule"]).set_index("rule")["mean"]
say(f"""
    The M3PL leads by {behind["as published"]:.1f} points as published, and by
    {behind["matched"]:.1f} matched. But the SCCR is a poor guide here: calling everyone a master
    scores 90%, and finds none of the weak readers.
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
say(f"""
    The rank correlations with the truth are {order["verdict"]:.3f} for the verdict,
    {order["probability"]:.3f} for the probability and {order["θ"]:.3f} for θ. G-DINA's probability
    orders the students nearly as well as the true model does. The information is lost when it is
    rounded to a verdict.
""")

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
