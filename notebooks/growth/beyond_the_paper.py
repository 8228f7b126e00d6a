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
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate.scorings import growth_recovery, share_of_masters
from cdmirt.studies import contest, replicate
from cdmirt.studies.growth_designs import FourSkills, OneSkill
from cdmirt.studies.growth_tables import losses, side_by_side, three_scorings
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

calibration = SpatialCalibration.load()
one, four = OneSkill(persons, items), FourSkills(calibration, persons)
fohm = cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False)
separate = cm.SeparateCalibration(cm.M2PL())
truths = pd.DataFrame({"truth": ["binary", "continuous"]})


def simulate(condition, rng):
    if condition["skills"] == "one skill":
        return one.simulate(condition["truth"], rng)
    return four.simulate(condition["truth"], calibration.q_matrix, rng)


# %% [markdown]
# ## First, a check: EM against Gibbs sampling
#
# The paper fits the FOHM by Gibbs sampling, which averages over the plausible values of its
# parameters (*The spatial rotation study* explains how). Our simulations use the **EM algorithm**
# (Dempster, Laird & Rubin, 1977), which climbs to the single most likely value and is much faster.
# On the 350 real students the two disagree. With thousands of students the plausible values should
# all lie close to the most likely one. To check that, we fit both to the same samples.


# %%
def em_and_gibbs(condition, sample, rng):
    sampler = cm.FOHM(cm.DINA(structure="saturated"), draws=gibbs_draws, forgetting=False)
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
# The paper compares the FOHM's 0 or 1 with a graded score. That mixes two things: what a model
# assumes, and what it is allowed to say. So we score each fit in three ways. Each is a correlation
# with the true growth.
#
# | scoring | the FOHM reports | the continuous model reports |
# |---|---|---|
# | as published | 1 for a new master, and otherwise 0 | the change in its score, floored at 0 |
# | both graded | its probability that the student learnt | the change in its score |
# | both yes or no | 1 for a new master, and otherwise 0 | whether its score crossed a cut |
#
# The cut is placed so as to give the same share of masters as the FOHM finds.
#
# Huang and Bolt object to the second scoring in advance. A probability of mastery, they point out,
# measures the evidence for a classification and is not a level of skill, so it can change merely
# because a test is more reliable. We agree, and would not print it on a report as an amount of
# growth. We use it for a narrower question: how much does the fitted FOHM know about who grew most,
# before rounding throws some of that away? The forms are counterbalanced, so the two times are
# measured by the same items overall.
#
# There is one more difference to set aside. DINA items need *all* of their skills, while M2PL items
# let one skill make up for another. The linear logistic model (**LLM**; Maris, 1999) is the M2PL's
# equation with a binary $\alpha_k$ for each $\theta_k$:
#
# $$\operatorname{logit} P(y_j = 1 \mid \alpha) = d_j + \sum_k q_{jk}\, a_{jk}\, \alpha_k.$$
#
# An FOHM with LLM items thus differs from the M2PL in its skills, and not in how they combine. In
# the table, *wrongly binary* is the FOHM's loss when skills are continuous, and *wrongly
# continuous* is the separate calibration's loss when they are binary.

# %%
compensatory = cm.FOHM(cm.LLM(structure="saturated"), method="em", forgetting=False)
study = contest(both, simulate, [fohm, compensatory, separate], replications=replications, **engine)

scored = three_scorings(study)
exhibits.table(scored, "like_for_like", "Growth correlations under three scorings.", show=False)
figure = plots.summaries(scored, "scoring", "Growth correlation", row="truth", col="skills")
caption = "Recovery of growth under three scorings, with two Monte Carlo errors."
exhibits.figure(figure, "like_for_like", caption)

lost = losses(study, {"binary": "FOHM", "continuous": "Separate M2PL"}, ["skills"])
exhibits.table(lost, "like_for_like_loss", "What the wrong model loses, by scoring.", show=False)
cost = side_by_side(lost, "skills")
caption = f"What each wrong guess loses (mc_se at most {lost['mc_se'].max():.3f})."
exhibits.table(cost, "cost_of_each_guess", caption, digits=2)

# %%
published, graded, yes_no = (cost.loc["four skills", name] for name in lost["scoring"].unique())
llm = study.lead("FOHM (LLM)", "paper", ["truth", "skills"]).query("analysis == 'FOHM'")
llm = llm.set_index(["truth", "skills"])["mean"]["continuous", "four skills"]
say(f"""
    Take the row for four skills. As published, wrongly assuming binary skills loses
    {published["wrongly binary"]:.2f}, and the opposite mistake
    {published["wrongly continuous"]:.2f}. With both graded the losses are
    {graded["wrongly binary"]:.2f} and {graded["wrongly continuous"]:.2f}. The two mistakes are now
    much more alike, but not because the FOHM has become good at continuous growth:
    {graded["wrongly binary"] / published["wrongly binary"]:.0%} of its loss remains. Its
    probability is about crossing the threshold, so it misses gains on either side. What changed
    most is the other loss. Under binary truth, rounding had hidden much of the FOHM's advantage.

    When both must say yes or no, the losses are {yes_no["wrongly binary"]:z.2f} and
    {yes_no["wrongly continuous"]:z.2f}. Compensatory items change the FOHM's correlation under
    continuous truth by {llm:+.2f}, as published, so DINA's conjunction is little of its trouble.
""")

# %% [markdown]
# Small losses in the last scoring do not mean that both models do well. A yes or no may simply be
# unable to follow an amount. To see how well it could do, we cut the *true* skills, with no test
# and no error, at whichever of many cuts does best.


# %%
def best_cut(theta):
    """For one skill's true values, persons by times."""
    before, after = theta.T
    crossings = ((before <= cut) & (cut < after) for cut in np.linspace(-1, 2, 31))
    return max(np.corrcoef(crossed, after - before)[0, 1] for crossed in crossings)


rng = np.random.default_rng(seed)
many = {
    "one skill": replace(one, persons=50_000).simulate("continuous", rng),
    "four skills": replace(four, persons=50_000).simulate("continuous", calibration.q_matrix, rng),
}
reached = study.where("truth == 'continuous'").summarise("yes_no")
reached = reached.pivot(index="skills", columns="analysis", values="mean").loc[list(many)]
reached["no error"] = [
    np.mean([best_cut(k.T) for k in sample.skills.T]) for sample in many.values()
]
caption = "Correlation of a yes or no with continuous growth: from each model, and without error."
exhibits.table(reached, "error_free_cut", caption, digits=2)

say(f"""
    A graded score without error would correlate 1 with continuous growth. A yes or no without
    error reaches only {reached["no error"].min():.2f} to {reached["no error"].max():.2f}, and from
    these tests the right model reaches {reached["Separate M2PL"].min():.2f} to
    {reached["Separate M2PL"].max():.2f}. So the models are close in this scoring partly because
    both do poorly.
""")

# %% [markdown]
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
sliding = three_scorings(slide)
exhibits.table(sliding, "sliding_truth", "Growth correlations as the truth slides.", show=False)
figure = plots.summaries(
    sliding, "between", "Growth correlation", col="scoring", xlabel="λ: 0 normal, 1 two points"
)
exhibits.figure(figure, "sliding_truth", "Recovery of growth from one normal to two groups.")

lead = slide.lead("FOHM", "paper", ["between"]).query("mean > 0")
ahead = ", ".join(f"{blend:g}" for blend in lead["between"]) or "no value tried"
say(f"""
    In the first two panels the FOHM's curve climbs steadily as the groups separate, while the
    Rasch curve changes far less. As the paper scores it, the FOHM is ahead at λ = {ahead}. A skill
    has to be nearly binary before the binary model measures its growth better.
""")

# %% [markdown]
# In the last panel the order is reversed: at low $\lambda$, cutting the joint calibration's scores
# finds growers *less* well than the FOHM does. Cutting the separate calibration's scores did no
# such harm in the last section. The reason is shrinkage. A joint calibration pulls each student's
# gain towards the mean gain, so it moves even those who did not grow upwards. Any of them who
# started just below the cut is carried across it. One sample at $\lambda = 0$ shows this.

# %%
sample = one.blend(0.0, np.random.default_rng(seed))
stayed = sample.skills[:, 1, 0] == sample.skills[:, 0, 0]
shrinkage = {}
for model in cm.SeparateCalibration(cm.Rasch()), cm.JointCalibration(cm.Rasch()):
    before, after = model.fit(sample.data).posterior.mean[..., 0].T
    shrinkage[model.name] = {
        "mean gain given to growers": (after - before)[~stayed].mean(),
        "mean gain given to the rest": (after - before)[stayed].mean(),
        "SD of the estimated gains": (after - before).std(),
    }
exhibits.table(pd.DataFrame(shrinkage), "shrinkage", "Estimated gains in one sample.", digits=2)

# %% [markdown]
# The joint estimates still rank the students well, which is all that the first two panels ask. But
# they give a gain to students who had none, and they vary less. So whether a student crosses the
# cut depends more on where they started, and less on whether they grew.
#
# ## 3. Do fit statistics agree?
#
# With real data we cannot compute a loss, but we can compute fit. **AIC** and **BIC** compare
# models. Each is $-2$ times the log-likelihood plus a penalty for every parameter, 2 for AIC and
# $\log N$ for BIC with $N$ students, and lower is better. **M2** (Maydeu-Olivares & Joe, 2005)
# tests one model on its own, by whether it reproduces the share right on each item and each pair of
# items.
#
# For each sample we ask which model AIC and BIC prefer, whether that model also recovered growth
# better as the paper scores it, and whether M2 rejects each at the 5% level.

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
    most continuous, it rejects the FOHM in {shares["M2 rejects FOHM", "mean"].iloc[0]:.0%}. M2 sees
    only pairs of items, and says nothing of what a misfit costs. To choose between the families,
    compare them directly.
""")

# %% [markdown]
# ## 4. A wrong Q-matrix
#
# A Q-matrix is an expert's judgement, and some of it will be wrong. We generate as in
# Illustration 2, then flip entries of the Q-matrix at random, each in a different item, before
# fitting. Each sample is also fitted with the true matrix, so the cost is measured on the same
# students. An item's only skill is never removed.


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
    These skills are also so closely correlated that a continuous score loses little by resting on
    the wrong one. Under continuous truth the FOHM's cost is
    {worst["continuous", "FOHM"]:z.3f}, from a correlation that was low already.
""")

# %%
parts = {"scorings": study, "sliding truth": slide, "wrong Q": misspecified}
tallies = pd.concat({name: part.tally("analysis") for name, part in parts.items()}, names=["study"])
exhibits.table(tallies.droplevel(1), "fits", "Analyses done, unconverged and failed.")

# %% [markdown]
# The table counts every analysis behind this notebook's figures; none was redrawn.
#
# ## What it means
#
# Ask first what the report must say. If it must say how much each student grew, a binary model does
# that poorly when skills are continuous, even through its probabilities. But a continuous model
# also loses a good deal when skills are binary, which the paper's scoring hides. If the report must
# say who became a master, the choice of model matters much less. `cm.robustness` makes this
# comparison for your own data.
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

# %% [markdown]
# ## Further reading
#
# Von Davier (2008) gives a model whose skills have several ordered levels, between the two extremes
# of this notebook. Chen, de la Torre and Zhang (2013) compare ways to judge a CDM's fit, and de la
# Torre and Chiu (2016) show how to find wrong entries in a Q-matrix.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
