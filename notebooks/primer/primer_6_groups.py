# %% [markdown]
# # 6. Groups: who differs, and is the test fair?
#
# Most studies compare groups: taught with untaught, or girls with boys. Two questions follow. How
# far apart are the groups' skills? And do the items mean the same in both?
#
# **Aims.** See why averages of scores understate a gap; estimate the effect of a treatment under
# both families; tell a difference in skill from a biased item; know how the wrong family can make
# a fair test look unfair.
#
# **Prerequisites.** Notebooks [1](primer_1_continuous.ipynb) and [5](primer_5_growth.ipynb), and
# logistic regression.

# %% tags=["parameters"]
output_dir = "results/primer_6_groups"
seed = 1
students = 2000

# %%
import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate import dif, effects, group_differences
from cdmirt.studies import group_worlds

exhibits = Exhibits(output_dir)
rng = np.random.default_rng(seed)

# %% [markdown]
# ## A gap between two groups
#
# A score is shrunk towards the mean of the population (notebook 1). If the model takes two groups
# for one population, both are shrunk towards the same point, and so towards each other. With
# scores of reliability $\rho$, a true gap $\Delta$ shows as about $\rho\Delta$. More students do
# not help, since each of them is shrunk alike.
#
# A **multiple-group model** shares the items, and gives each group $g$ its own distribution:
#
# $$\theta \mid g \sim N(\mu_g, \sigma_g^2)
# \qquad\text{or}\qquad P(\alpha = 1 \mid g) = \pi_g.$$
#
# The gap is then a difference of parameters, and needs nobody's score (Mislevy, 1991). Here are two
# groups that lie 0.8 apart, on a Rasch test of eight items.

# %%
truth = cm.Rasch().with_parameters([[1]] * 8, d=0, mean=[[0], [0.8]], groups=["a", "b"])
data = truth.simulate(students, rng).data

pooled = cm.Rasch().fit(data.with_groups(["everyone"]))
shrunk = np.diff(pooled.scores()["score"].groupby(data.group).mean()).item()
gap = group_differences(cm.Rasch().fit(data)).iloc[0]
say(f"""
    The scores have a reliability of {pooled.reliability()["reliability"].item():.2f}, and their
    averages are {shrunk:.2f} apart. The model of two groups finds {gap["difference"]:.2f}, with a
    95% interval from {gap["low"]:.2f} to {gap["high"]:.2f}.
""")

# %% [markdown]
# ## The effect of a treatment
#
# In a trial, both arms are tested before and after. Both may grow, so the **effect** is the
# difference in their growth:
#
# $$(\mu_{\text{taught},2} - \mu_{\text{taught},1})
# - (\mu_{\text{control},2} - \mu_{\text{control},1}).$$
#
# With binary skills, each $\mu$ is a share of masters. We simulate two continuous skills, to each
# of which the teaching adds 0.4 SD, and ask both families.

# %%
trial = group_worlds.trial("continuous", students // 2, rng, effect=0.4)
table = effects([cm.FOHM(method="em").fit(trial), cm.JointCalibration().fit(trial)])
shown = table[["skill", "model", "unit", "effect", "se", "low", "high"]]
exhibits.table(shown, "effects", "The effect of the teaching, with 95% intervals.", digits=2)

mean = table.groupby("family")["effect"].mean()
say(f"""
    Of the {len(table)} intervals, {(table["low"] > 0).sum()} lie above 0. Averaged over the skills,
    one family says that everyone gained {mean["continuous"]:.2f} SD more, and the other that
    {100 * mean["binary"]:.0f} more students in 100 became masters. The units differ, so compare the
    signs and the intervals. A conclusion that holds in both does not hang on the choice of family.
""")

# %% [markdown]
# ## A harder item, or an unfair one?
#
# An abler group does better on every item. That is called **impact**, and is no fault of the test.
# An item has **differential item functioning** (DIF) if *equally able* persons of two groups have
# different chances on it (Holland & Wainer, 1993):
#
# $$\mathrm{logit}\, P(\text{right} \mid \theta, g) = a\theta + d + \delta_g .$$
#
# The size of the DIF is $\delta_g$, a log odds ratio. We cannot see $\theta$, so the library uses
# what the model predicts from a student's *other* answers. It asks whether the group improves on
# that prediction, either by a constant or by an amount that changes with skill.
#
# Two things can go wrong. Twenty tests at the 5% level raise one false alarm on average, so the
# p-values are adjusted, by Holm's method. And biased items distort the very prediction that we
# compare with, so the flagged ones are set aside and all are tested again. That is **purification**
# (Lord, 1980). The items that remain to link the groups are the **anchors**.
#
# In the next test, the second group is one SD abler. Four of the 20 items also favour it, with
# $\delta = 1$.

# %%
unfair = group_worlds.unequal_groups("continuous", students, rng, dif=1.0)
fit = cm.M2PL().fit(unfair)
found = dif(fit)
exhibits.figure(cm.plots.dif(found), "dif", "DIF in favour of the abler group. Solid: flagged.")

flagged = found["p_adjusted"] < 0.05
planted = np.isin(range(len(found)), group_worlds.FAULTY)
ahead = unfair.y[unfair.group == 1].mean(axis=0) > unfair.y[unfair.group == 0].mean(axis=0)
say(f"""
    The abler group has more right answers on {ahead.sum()} of the {len(found)} items. The test
    flags {(flagged & planted).sum()} of the 4 biased items, with a mean effect of
    {found["effect"][planted].mean():.2f}, and {(flagged & ~planted).sum()} of the 16 fair ones.
""")

# %% [markdown]
# The same idea applies to time. An item that was taught to, or leaked, gets easier for students
# whose skill is unchanged. That is **drift**, and `cm.evaluate.drift` tests for it.
#
# ## DIF under the wrong family
#
# "Equally able" means equal in the model's eyes. To a CDM, all masters are equally able. If the
# skill is really continuous, the masters of the abler group are better than the other group's, and
# so are its non-masters. The items then seem to change with the group (Bolt & Kim, 2018). We give
# both families a test that is perfectly fair.

# %%
fair = group_worlds.unequal_groups("continuous", 4 * students, rng)
tests = {model.name: dif(model.fit(fair)) for model in (cm.DINA(), cm.M2PL())}
exhibits.figure(cm.plots.dif(tests), "false_dif", "A fair test of continuous skills.")

alarms = {name: (test["p_adjusted"] < 0.05).sum() for name, test in tests.items()}
say(f"""
    With {len(fair.persons):,} students, DINA flags {alarms["DINA"]} items and the M2PL
    {alarms["M2PL"]}. Their mean effects are {tests["DINA"]["effect"].mean():z.2f} and
    {tests["M2PL"]["effect"].mean():z.2f}. Every flag here is false. Before you call an item
    biased, check that the model suits the test, and look at the size of the effect.
""")

# %% [markdown]
# ## Exercises
#
# **1.** How much did the four biased items add to the gap? Estimate it again from the anchors
# alone. The true gap is 1.

# %% tags=["solution"]
# Solution
q = unfair.q_matrix[found["anchor"]]
purified = cm.read(unfair.to_frame()[[*q.index, "group"]], q, group="group")
gaps = pd.DataFrame(
    {
        "all items": group_differences(fit)["difference"],
        "anchors": group_differences(cm.M2PL().fit(purified))["difference"],
    }
).set_axis(list(unfair.skills))
exhibits.table(gaps, "purified_gap", "The gap in each skill, in SDs of the first group.", digits=2)
say(f"The biased items add {(gaps['all items'] - gaps['anchors']).mean():.2f} on average.")

# %% [markdown]
# **2.** Suppose that *every* item favours one group by the same amount, as a test in a second
# language might. Simulate equally able groups with $\delta = 0.5$ on all items. What is found?

# %% tags=["solution"]
# Solution
favoured = np.arange(students) % 2
theta = group_worlds.thetas(students, rng)[:, None]
slanted = group_worlds.answers("continuous", theta, rng, shift=0.5 * favoured[:, None, None])
fit = cm.M2PL().fit(slanted.with_groups(favoured))
say(f"""
    The test flags {(dif(fit)["p_adjusted"] < 0.05).sum()} items, and the groups seem
    {group_differences(fit)["difference"].mean():.2f} SD apart. A bias that all items share looks
    just like a difference in skill. Only evidence from outside the test can tell the two apart.
""")

# %% [markdown]
# ## Further reading
#
# Holland and Wainer (1993) survey DIF, and Hou, de la Torre and Nandakumar (2014) test for it in
# CDMs. Kopf, Zeileis and Strobl (2015) compare ways to choose anchors.
# [PISA reading as it was given](../reading/pisa_as_given.ipynb) applies this chapter to real girls
# and boys. All sources are in the [bibliography](../../docs/bibliography.md).
