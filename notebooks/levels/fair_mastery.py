# %% [markdown]
# # Is mastery fair?
#
# "Has mastered the skill" sounds like a fact about a student. If the skill is really continuous, it
# is a fact about a cut, and the model chose that cut. This notebook asks three questions that Huang
# and Bolt (2023) leave open.
#
# 1. Does mastery mean the same in a weak and a strong population, on an easy and a hard form, and
#    before and after teaching?
# 2. Can one more right answer cost a student a mastery, or lower a score?
# 3. Which family better detects a student whose answers are unusual?
#
# **Aims.** Find the cut that a CDM implies. Count paradoxes on your own data. Compare two
# detectors.
#
# **Prerequisites.** *The threshold problem*; *Without guessing*.

# %% tags=["parameters"]
output_dir = "results/fair_mastery"
seed = 16
jobs = None
cluster = None
cache_dir = None
replications = 50
detection_replications = 20
persons = 2000
items = 20
shifts = [-1.0, -0.5, 0.0, 0.5, 1.0]  # in SDs of the skill
tests = ["ecpe", "pisa_reading", "fraction_subtraction"]
paradox_persons = 500

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import replicate
from cdmirt.studies.kinds import Kinds
from cdmirt.studies.levels_tables import side_by_side

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## 1. The cut moves
#
# Let a skill $\theta$ be normal, and fit a CDM to it anyway. The CDM calls some share $\pi$ of the
# students masters. Its **implied cut** is the value of $\theta$ that so many exceed:
#
# $$P(\theta > c) = \pi.$$
#
# A standard would stay put. Bolt and Kim (2018) found that a CDM's item parameters drift with the
# ability of the sample, which suggests that the cut does not. We shift either the population or the
# form's difficulty, and calibrate afresh each time, as separate studies would.
#
# Then we take one fixed class of average students. We classify it under the unshifted calibration,
# and again under the shifted one. Nobody has learnt anything, so any net gain in masters is **false
# growth**.


# %%
def sitting(difficulties, theta, rng):
    truth = cm.M2PL().with_parameters(np.ones((items, 1)), a=1.5, d=-1.5 * difficulties)
    return truth.simulate(len(theta), rng, skills=theta).data


def shifted_study(condition, rng):
    """The usual setting and the shifted one, each with a calibration sample and the class."""
    difficulties, (usual, other, pupils) = rng.normal(0, 0.8, items), rng.normal(size=(3, persons))
    other = other + condition["shift"] * (condition["shifted"] == "population")
    form = difficulties + condition["shift"] * (condition["shifted"] == "form")
    before = sitting(difficulties, usual, rng), sitting(difficulties, pupils, rng)
    return other, before, (sitting(form, other, rng), sitting(form, pupils, rng))


def implied_cut(condition, sample, rng):
    theta, *settings = sample
    fits = [(cm.DINA().fit(calibration), pupils) for calibration, pupils in settings]
    before, after = (fit.classify(data=pupils)["mastery"].mean() for fit, pupils in fits)
    masters = fits[1][0].mastery_rates.iloc[0, 0]
    return pd.DataFrame({"cut": [np.quantile(theta, 1 - masters)], "false_growth": after - before})


design = pd.DataFrame({"shifted": ["population", "form"]})
design = design.merge(pd.DataFrame({"shift": shifts}), how="cross")
cuts = replicate(design, shifted_study, {"DINA": implied_cut}, replications=replications, **engine)
table = side_by_side(cuts, ["cut", "false_growth"], ["shifted", "shift"])
exhibits.table(table, "implied_cut", "The implied cut, and the false gain in the share of masters.")
figure = plots.summaries(
    cuts.summarise("cut"), "shift", "Implied cut on θ", hue="shifted", xlabel="Shift, in SDs"
)
exhibits.figure(figure, "implied_cut", "The implied cut, as the population or the form shifts.")

follows = {name: np.polyfit(shifts, table.loc[name, "cut"], 1)[0] for name in design["shifted"]}
say(f"""
    A fixed standard would be a flat line. When the population is one SD abler, the cut rises by
    {follows["population"]:.2f} SD. When the form is one SD harder, it rises by
    {follows["form"]:.2f} SD. So a class that has not changed gains
    {100 * table.loc[("population", shifts[0]), "false_growth"]:.0f} points of mastery if it is next
    judged by a calibration on the weakest population, and
    {100 * table.loc[("form", shifts[0]), "false_growth"]:.0f} if it next takes the easiest form.
""")

# %% [markdown]
# ### From one time to the next
#
# The same drift hides real growth. Let everyone gain the same amount, and fix a standard where the
# first calibration put it. We compare the true gain in masters with what we find by calibrating
# each time alone, and by an FOHM, which holds the items fixed over time.


# %%
def two_times(condition, rng):
    theta = rng.normal(size=(persons, 1)) + np.array([0, condition["growth"]])
    d = rng.normal(0, 1.2, items)
    truth = cm.JointCalibration().with_parameters(np.ones((items, 1)), a=1.5, d=d)
    return truth.simulate(persons, rng, skills=theta)


def gains(condition, sample, rng):
    data, theta = sample.data, sample.skills[..., 0]
    alone = [cm.DINA().fit(data.at_times([t])).mastery_rates.iloc[0, 0] for t in data.times]
    linked = cm.FOHM(method="em", forgetting=False).fit(data).mastery_rates.iloc[0].to_numpy()
    true = (theta > np.quantile(theta[:, 0], 1 - alone[0])).mean(axis=0)
    shares = {"true": true, "each time alone": alone, "FOHM": linked}
    return pd.DataFrame({name: np.diff(share) for name, share in shares.items()})


design = pd.DataFrame({"growth": [shift for shift in shifts if shift > 0]})
times = replicate(design, two_times, {"all": gains}, replications=replications, **engine)
table = side_by_side(times, ["true", "each time alone", "FOHM"], ["growth"])
exhibits.table(table, "times", "The gain in the share of masters, by the true growth in SDs.")
most = table.iloc[-1]
say(f"""
    When everyone gains {table.index[-1]:g} SD, {most["true"]:.0%} of the students cross the first
    standard. Calibrating each time alone finds {most["each time alone"]:.0%}, since the cut rises
    with them. The FOHM finds {most["FOHM"]:.0%}.
""")

# %% [markdown]
# ### On real data
#
# We have no true $\theta$ for the ECPE, but we can still move the population. We split the
# examinees by their score on the odd items, and calibrate G-DINA on the even items in each half.
# Then both calibrations classify everyone.

# %%
ecpe = cm.datasets.ecpe()
odd = ecpe.y[:, 0, ::2].sum(axis=1)
even = cm.read(ecpe.y[:, 0, 1::2], ecpe.q_matrix.iloc[1::2])
halves = {"weaker half": odd <= np.median(odd), "stronger half": odd > np.median(odd)}
classified = {
    name: cm.GDINA().fit(even.take(half)).classify(data=even) for name, half in halves.items()
}
masters = pd.DataFrame(
    {name: own.groupby("skill")["mastery"].mean() for name, own in classified.items()}
)
exhibits.table(masters, "ecpe_halves", "Share of all examinees called masters, by calibration.")
gap = 100 * (masters["weaker half"] - masters["stronger half"])
say(f"""
    The same answers make {gap.min():.0f} to {gap.max():.0f} points more masters under the weaker
    half's calibration. If the skills were binary, the halves would have the same item parameters,
    and only their different base rates would move the classifications.
""")

# %% [markdown]
# ## 2. One more right answer
#
# Suppose that an item needs skills A and B, and a student gets it right. Now change a wrong answer
# on a pure A item to a right one. A looks stronger, so it explains more of the first success, and
# the estimate of B can *fall*. This is **Hooker's paradox** (Hooker, Finkelman & Schwartzman,
# 2009). It is sound inference, and hard to defend to a student.
#
# `cm.evaluate.paradoxes` turns each wrong answer right, one at a time, and scores the student
# again.


# %%
def count(model, condition, data, rng):
    return cm.evaluate.paradoxes(model.fit(data), paradox_persons, seed).to_frame().T


models = [cm.DINA(), cm.GDINA(), cm.M2PL(), cm.GDM()]
counts = replicate(
    pd.DataFrame({"test": tests}),
    lambda condition, rng: getattr(cm.datasets, condition["test"])(),
    {model.name: partial(count, model) for model in models},
    replications=1,
    **engine,
).results.set_index(["test", "analysis"])
counts = counts.loc[:, "answers_lowering":]
caption = "Shares of answers, and of students, for which being right costs a score or a mastery."
exhibits.table(counts, "paradoxes", caption)

for name, own in counts.groupby("analysis", sort=False):
    lowered, losing = own["persons_lowered"], own["persons_losing"]
    say(f"""
        Under **{name}**, {lowered.min():.0%} to {lowered.max():.0%} of students have an answer
        whose correction would lower a score, and {losing.min():.0%} to {losing.max():.0%} one that
        would lose a mastery.
    """)

# %% [markdown]
# For the M2PL, mastery here means a score above the mean. The largest fall is in SDs of the scores.
# A fall counts from 0.02 SD, in any one of a student's skills, so a test with many skills offers
# more chances. The ECPE, where most items need a single skill, is the least affected. No family is
# safe.
#
# ## 3. Unusual patterns
#
# A **person-fit** statistic asks how surprising a student's answers are, given the skills that best
# explain them. We use the standardised log-likelihood
#
# $$l_z = \frac{l - E[l]}{\sqrt{\operatorname{Var}\, l}},$$
#
# where $l$ is the log-probability of the student's answers. We spoil one student in twenty. A
# *careless* student answers a third of the items at random. A *cheat* gets the hardest fifth right.
# Each model flags the students whose $p$ is under 0.05.


# %%
def spoilt(condition, rng):
    data = Kinds(persons, items // 2).simulate([condition["truth"]] * 2, rng).data
    y, unusual = data.y.copy(), np.arange(persons) < persons // 20
    by_difficulty = y[:, 0].mean(axis=0).argsort()
    for answers in y[: unusual.sum(), 0]:
        if condition["student"] == "cheat":
            answers[by_difficulty[: items // 5]] = 1
        else:
            answers[rng.permutation(items)[: items // 3]] = rng.integers(2, size=items // 3)
    return replace(data, y=y), unusual


def detect(model, condition, sample, rng):
    data, unusual = sample
    flagged = model.fit(data).person_fit()["pvalue"].to_numpy() < 0.05
    return pd.DataFrame({"found": [flagged[unusual].mean()], "accused": flagged[~unusual].mean()})


design = pd.DataFrame({"truth": ["binary", "continuous"]})
design = design.merge(pd.DataFrame({"student": ["careless", "cheat"]}), how="cross")
analyses = {model.name: partial(detect, model) for model in models[1:]}
detection = replicate(design, spoilt, analyses, replications=detection_replications, **engine)
table = side_by_side(detection, ["found", "accused"], ["truth", "student", "analysis"])
exhibits.table(table, "detection", "Shares of unusual students found, and of others accused.")

found = table["found"].groupby(["truth", "analysis"]).mean()
say(f"""
    With binary skills, G-DINA finds {found["binary", "G-DINA"]:.0%} of the unusual students, the
    M2PL {found["binary", "M2PL"]:.0%} and the GDM {found["binary", "GDM"]:.0%}. With continuous
    skills they find {found["continuous", "G-DINA"]:.0%}, {found["continuous", "M2PL"]:.0%} and
    {found["continuous", "GDM"]:.0%}. They accuse {table["accused"].min():.1%} to
    {table["accused"].max():.1%} of the others.
""")

# %% [markdown]
# ## What it means
#
# If a skill is continuous, mastery from a fresh calibration is largely a rank within the sample. To
# compare years, schools or forms, hold the items fixed: score against one saved calibration, or use
# anchors. Before you attach consequences to a classification, count the paradoxes on your own test.
# And treat a flag for an unusual pattern as a reason to look, since most students are ordinary and
# so are many of those flagged.
#
# ## Exercises
#
# **1.** The paradox needs items on several skills. Show that it vanishes when the ECPE is scored as
# one skill.

# %% tags=["solution"]
# Solution
single = cm.evaluate.paradoxes(cm.M2PL().fit(cm.evaluate.one_skill(ecpe)), paradox_persons)
say(f"Of {single['answers']:,.0f} corrections, {single['answers_lowering']:.0%} lower a score.")
