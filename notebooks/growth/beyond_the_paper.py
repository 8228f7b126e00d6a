# %% [markdown]
# # Beyond the paper
#
# Huang and Bolt (2023) conclude that a continuous model is the safer guess for measuring growth.
# Their study leaves four questions open, and this notebook takes them in turn.
#
# 1. How much of the FOHM's loss comes from reporting 0 or 1, and how much from the model?
# 2. What happens between the extremes, as the truth slides from two groups to one normal?
# 3. Do AIC, BIC and M2 warn us when the wrong model is costly?
# 4. What does a wrong entry in the Q-matrix cost each family?
#
# **Aims.** Separate a model from the way it reports, and learn what fit statistics can and cannot
# say about a model's use.
#
# **Prerequisites.** *Illustration 1* and *Illustration 2*; the primer's chapter on fit.

# %% tags=["parameters"]
output_dir = "results/beyond_the_paper"
seed = 4
jobs = None
cluster = None
cache_dir = None
replications = 30
gibbs_replications = 5
gibbs_draws = None  # per chain; None samples until the chains agree
persons = 2000
items = 25  # on each form, where there is one skill
blends = [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0]  # shares of variance between the two groups
wrong_entries = [1, 5, 10]

# %%
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate.scorings import growth_recovery, share_of_masters
from cdmirt.studies import contest, loss, replicate
from cdmirt.studies.growth_designs import FourSkills, OneSkill
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

calibration = SpatialCalibration.load()
one, four = OneSkill(persons, items), FourSkills(calibration, persons)
fohm, separate = cm.FOHM(method="em", forgetting=False), cm.SeparateCalibration(cm.M2PL())
truths = pd.DataFrame({"truth": ["binary", "continuous"]})


def simulate(condition, rng):
    if condition["skills"] == "one skill":
        return one.simulate(condition["truth"], rng)
    return four.simulate(condition["truth"], calibration.q_matrix, rng)


# %% [markdown]
# ## First, a check: EM against Gibbs sampling
#
# The paper fits the FOHM by Gibbs sampling. Our simulations use EM, which is much faster, but the
# two disagree on the 350 real students. Here both are fitted to the same samples at the
# illustrations' size.


# %%
def em_and_gibbs(condition, sample, rng):
    sampler = cm.FOHM(draws=gibbs_draws, forgetting=False)
    em, gibbs = (model.fit(sample.data, seed=rng) for model in (fohm, sampler))
    same = (em.growth()["growth"] == gibbs.growth()["growth"]).mean()
    r_em, r_gibbs = (growth_recovery(fit, sample.skills)["paper"] for fit in (em, gibbs))
    return pd.DataFrame({"same_verdict": same, "em": r_em, "gibbs": r_gibbs, "gap": r_em - r_gibbs})


both = truths.merge(pd.DataFrame({"skills": ["one skill", "four skills"]}), how="cross")
check = replicate(both, simulate, {"both": em_and_gibbs}, replications=gibbs_replications, **engine)
agreement = check.summarise("gap", ["truth", "skills"]).rename(columns={"mean": "em − gibbs"})
for column in "gibbs", "em", "same_verdict":
    agreement.insert(2, column, check.summarise(column)["mean"])
agreement = agreement.join(check.tally()[["unconverged", "failed"]])
exhibits.table(agreement, "em_against_gibbs", "Growth correlations by EM and by Gibbs sampling.")
say(f"""
    In every condition the two give the same verdict on at least
    {agreement["same_verdict"].min():.1%} of students and skills, and their mean correlations
    differ by at most {agreement["em − gibbs"].abs().max():.3f}. A sample counts as unconverged if
    any one parameter has an R-hat above 1.01.
""")

# %% [markdown]
# ## 1. The model, or its report?
#
# The paper compares the FOHM's 0 or 1 with a graded score. We level the field in two ways.
#
# - **Both graded.** The FOHM reports its probability that the student learnt.
# - **Both yes or no.** The continuous scores are cut so as to give the FOHM's share of masters, and
#   a student grows by crossing that cut.
#
# DINA items also need *all* of their skills, while M2PL items let one skill make up for another.
# An FOHM with LLM items is binary but compensatory, which separates the two assumptions.

# %%
models = [fohm, cm.FOHM(cm.LLM(), method="em", forgetting=False), separate]
study = contest(both, simulate, models, replications=replications, **engine)

scorings = {"paper": "as published", "graded": "both graded", "yes_no": "both yes or no"}
scored = pd.concat(study.summarise(key).assign(scoring=name) for key, name in scorings.items())
exhibits.table(scored, "like_for_like", "Growth correlations under three scorings.", show=False)
figure = plots.summaries(scored, "scoring", "Growth correlation", row="truth", col="skills")
caption = "Recovery of growth under three scorings, with two Monte Carlo errors."
exhibits.figure(figure, "like_for_like", caption)

# %%
right = {"binary": "FOHM", "continuous": "Separate M2PL"}
lost = pd.concat(
    loss(study, key, right, ["skills"]).assign(scoring=name) for key, name in scorings.items()
)
exhibits.table(lost, "like_for_like_loss", "What the wrong model loses under each scoring.")

cost = lost.query("truth == 'continuous'").pivot(index="skills", columns="scoring", values="mean")
llm = study.lead("FOHM (LLM)", "paper", ["truth", "skills"]).query("analysis == 'FOHM'")
llm = llm.set_index(["truth", "skills"])["mean"]["continuous", "four skills"]
for skills, (published, graded, yes_no) in cost[list(scorings.values())].iterrows():
    say(f"""
        With **{skills}** and continuous truth, the FOHM loses {published:.2f} as published and
        {graded:.2f} when it reports its probability. When the continuous model must say yes or no
        too, the loss is {yes_no:z.2f}.
    """)
say(f"With four skills, compensatory items change the FOHM's correlation by {llm:+.2f}.")

# %% [markdown]
# The yes-or-no loss is the cost of the *model* to someone who needs a verdict anyway. The rest of
# the published loss is the cost of having a threshold at all. A probability of mastery wins back
# only a part, because it too is about crossing the threshold, and is flat on either side.
#
# ## 2. Between the extremes
#
# Let the skill be a blend, $\theta = \sqrt{\lambda}\,B + \sqrt{1 - \lambda}\,C$, of Illustration
# 1's binary skill $B$ (standardised) and its continuous skill $C$. At $\lambda = 0$ the students
# form one normal group; at $\lambda = 1$ they sit on two points. The items stay the same
# throughout, and so do the students who grow. We keep each fit's statistics for the next section.


# %%
def fit_and_judge(model, condition, sample, rng):
    fit = model.fit(sample.data, seed=rng)
    masters = share_of_masters(fohm.fit(sample.data, seed=rng))
    m2 = fit.m2()
    statistics = {"aic": fit.aic, "bic": fit.bic, "rejected": m2.pvalue < 0.05, "rmsea": m2.rmsea}
    return growth_recovery(fit, sample.skills, masters).assign(**statistics)


rivals = [fohm, cm.JointCalibration(cm.Rasch())]
slide = replicate(
    pd.DataFrame({"between": blends}),
    lambda condition, rng: one.blend(condition["between"], rng),
    {model.name: partial(fit_and_judge, model) for model in rivals},
    replications=replications,
    **engine,
)
sliding = pd.concat(slide.summarise(key).assign(scoring=name) for key, name in scorings.items())
exhibits.table(sliding, "sliding_truth", "Growth correlations as the truth slides.", show=False)
figure = plots.summaries(
    sliding, "between", "Growth correlation", col="scoring", xlabel="λ: 0 normal, 1 two points"
)
exhibits.figure(figure, "sliding_truth", "Recovery of growth from one normal to two groups.")

lead = slide.lead("FOHM", "paper", ["between"]).query("mean > 0")
ahead = ", ".join(f"{blend:g}" for blend in lead["between"]) or "no value tried"
say(f"As the paper scores it, the FOHM is ahead at λ = {ahead}.")

# %% [markdown]
# The last panel shows that a joint calibration is a poor thing to cut. It gives everyone nearly the
# same gain, so who crosses the cut depends mostly on where they started.
#
# ## 3. Do fit statistics agree?
#
# For each sample we ask which model AIC and BIC prefer, and whether that model also recovered
# growth better. M2 tests each model on its own, at the 5% level.

# %%
each = slide.results.pivot(index=["between", "replication"], columns="analysis")
binary, continuous = (each.xs(model.name, axis=1, level="analysis") for model in rivals)
better = binary["paper"] > continuous["paper"]
verdicts = pd.DataFrame(
    {
        "FOHM recovers more": better,
        "AIC picks FOHM": binary["aic"] < continuous["aic"],
        "BIC picks FOHM": binary["bic"] < continuous["bic"],
        "M2 rejects FOHM": binary["rejected"],
        "M2 rejects Rasch": continuous["rejected"],
    }
).astype(float)
shares = verdicts.groupby("between").agg(["mean", "sem"]).rename(columns={"sem": "mc_se"})
exhibits.table(shares, "fit_statistics", "Shares of samples, by λ.", digits=2)

best = np.maximum(binary["paper"], continuous["paper"])
for criterion in "AIC", "BIC":
    picked = verdicts[f"{criterion} picks FOHM"] == 1
    regret = best - binary["paper"].where(picked, continuous["paper"])
    say(f"""
        **{criterion}** picks the model that recovers more in {(picked == better).mean():.0%} of
        the samples. Following it costs {regret.mean():.3f} on average, and
        {regret.groupby("between").mean().max():.3f} at the worst λ.
    """)
say(f"""
    Always choosing the Rasch model costs {(best - continuous["paper"]).mean():.3f}, and always
    choosing the FOHM {(best - binary["paper"]).mean():.3f}. On the most binary truth tried, M2
    rejects the Rasch model in {shares["M2 rejects Rasch", "mean"].iloc[-1]:.0%} of samples; on the
    most continuous, it rejects the FOHM in {shares["M2 rejects FOHM", "mean"].iloc[0]:.0%}.
""")

# %% [markdown]
# ## 4. A wrong Q-matrix
#
# We generate as in Illustration 2, then flip entries of the Q-matrix at random, each in a different
# item, before fitting. Each sample is also fitted with the true matrix, so the cost is measured on
# the same students. An item's only skill is never removed.


# %%
def with_errors(q, count, rng):
    wrong = q.copy()
    for item in rng.choice(len(q), count, replace=False):
        needs = q.iloc[item].to_numpy()
        skill = rng.choice(np.flatnonzero((needs == 0) | (needs.sum() > 1)))
        wrong.iloc[item, skill] = 1 - needs[skill]
    return wrong


def sample_and_errors(condition, rng):
    q = calibration.q_matrix
    return four.simulate(condition["truth"], q, rng), [
        with_errors(q, n, rng) for n in wrong_entries
    ]


def cost_of_errors(model, condition, pair, rng):
    sample, matrices = pair
    fits = (model.fit(sample.data.with_q(q), seed=rng) for q in [calibration.q_matrix, *matrices])
    true, *wrong = (growth_recovery(fit, sample.skills)["paper"].mean() for fit in fits)
    return pd.DataFrame({"entries": wrong_entries, "cost": true - np.array(wrong)})


analyses = {model.name: partial(cost_of_errors, model) for model in (fohm, separate)}
misspecified = replicate(truths, sample_and_errors, analyses, replications=replications, **engine)
costs = misspecified.summarise("cost", ["truth", "analysis", "entries"])
exhibits.table(costs, "wrong_q", "The fall in growth correlation.", show=False)
figure = plots.summaries(
    costs, "entries", "Fall in growth correlation", col="truth", xlabel="Wrong entries, of 200"
)
exhibits.figure(figure, "wrong_q", "The cost of wrong Q-matrix entries.")

worst = costs[costs["entries"] == max(wrong_entries)].set_index(["truth", "analysis"])["mean"]
say(f"""
    In its own world, {max(wrong_entries)} wrong entries cost the FOHM
    {worst["binary", "FOHM"]:z.3f} and the M2PL {worst["continuous", "Separate M2PL"]:z.3f}. The
    M2PL can put a slope near 0 on a skill that an item does not need; DINA has no such way out.
""")

# %%
parts = {"scorings": study, "sliding truth": slide, "wrong Q": misspecified}
tallies = pd.concat({name: part.tally("analysis") for name, part in parts.items()}, names=["study"])
exhibits.table(tallies.droplevel(1), "fits", "Analyses done, unconverged and failed.")

# %% [markdown]
# ## What it means
#
# Ask first what the report must say. If it must say how much each student grew, a threshold throws
# most of the answer away, whichever model draws it. If it must say who became a master, the choice
# of model matters much less. `cm.robustness` makes this comparison for your own data.
#
# ## Exercises
#
# **1.** Simulate one data set halfway between the extremes, treat it as your own, and run the
# robustness check on it. Which family is the safer guess?

# %% tags=["solution"]
# Solution
mine = one.blend(0.5, np.random.default_rng(seed)).data
result = cm.robustness(mine, fohm, rivals[1], replications=replications, **engine)
say(result.reading)
