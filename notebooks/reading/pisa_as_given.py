# %% [markdown]
# # PISA reading as it was given
#
# [The reading comparison](reading_comparison.ipynb) treats PISA as most published analyses do: each
# answer is right or wrong, items stand alone, and the students are a simple random sample of one
# population. None of that is true. Some items give partial credit, all belong to passages, the
# students were sampled school by school, and girls read better than boys. Do the conclusions
# survive when we stop pretending?
#
# **Aims.** Add partial credit, passages, weights and groups one at a time; see what each does to
# the verdict, to reliability and to the gender gap; ask whether the items are fair to both sexes.
#
# **Prerequisites.** Primers [4](../primer/primer_4_fit.ipynb) (the verdict) and
# [6](../primer/primer_6_groups.ipynb) (groups).

# %% tags=["parameters"]
output_dir = "results/pisa_as_given"
seed = 1
every = 1  # use every student, or for a quick run every second, third and so on
final_verdict = True  # the slowest part

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.evaluate import dif, effects, one_skill, regression, vuong

exhibits = Exhibits(output_dir)

# %% [markdown]
# ## Design
#
# The data are those of the German students who took one booklet of PISA 2000, with the six skills
# of Chen and de la Torre (2014). We start from the usual simplification, and each step keeps all
# that came before. At each step we record three things.
#
# - **The lead of continuous skills.** The first step's verdict names each family's best model of
#   the six skills. We refit those two, and take the difference of their log-likelihoods, with
#   Vuong's (1989) z: above 2 is a clear lead. The last step gets a full verdict of its own.
# - **The reliability** of an overall reading score, from a two-parameter model with one skill.
# - **The gender gap** in that skill: the girls' mean less the boys', in SDs. Until the last step,
#   it is the coefficient of `female` in a regression that is corrected for the scores' shrinkage.


# %%
def load(**features):
    data = cm.datasets.pisa_reading_whole(**features)
    return data.take(np.arange(0, len(data.persons), every))


whole = load(groups=True)
say(f"""
    There are {len(whole.members[1])} girls and {len(whole.members[0])} boys. They answered
    {len(whole.items)} items on {len(whole.blueprint.passages)} passages, and
    {(whole.blueprint.top > 1).sum()} of the items are scored 0, 1 or 2.
""")

# %% [markdown]
# ## Step 1: right or wrong
#
# Only full credit counts as right. The verdict searches each family for its best model.

# %%
simplest = load(partial_credit=False, passages=False, weights=False)
first_verdict = cm.verdict(simplest, seed=seed)
rivals = [first_verdict.best[family].model for family in ("continuous", "binary")]
say(f"""
    {first_verdict.headline} The best continuous model is the {rivals[0].description}, and the best
    binary one is the {rivals[1].description}.
""")

# %%
steps = {}


def take_step(name, data):
    """Record the three figures for these data, and return the fit of overall reading."""
    continuous, binary = (replace(model, starts=1).fit(data) for model in rivals)
    reading = cm.M2PL().fit(one_skill(data), seed=seed)
    if data.group is None:
        gap, se = regression(reading, seed=seed).loc[0, ["coefficient", "se"]]
    else:
        gap, se = effects(reading, control="boys").loc[0, ["effect", "se"]]
    steps[name] = {
        "lead": continuous.llf - binary.llf,
        "z": vuong(continuous, binary).z,
        "reliability": reading.reliability()["reliability"].item(),
        "gap": gap,
        "se": se,
    }
    return reading


def change(figure, digits=2):
    """How the last step moved a figure, in words."""
    before, after = (row[figure] for row in list(steps.values())[-2:])
    return f"from {before:.{digits}f} to {after:.{digits}f}"


plain = take_step("right or wrong", simplest)
first = steps["right or wrong"]
by_score = plain.scores()["score"].groupby(whole.group).mean()
say(f"""
    The reliability is {first["reliability"]:.2f}. Girls are {first["gap"]:.2f} SD ahead, with a
    standard error of {first["se"]:.3f}. The averages of their scores are only
    {by_score[1] - by_score[0]:.2f} apart, since scores are shrunk.
""")

# %% [markdown]
# ## Step 2: partial credit
#
# A half-right answer says something that a wrong one does not. In the **generalised partial credit
# model** (Masters, 1982; Muraki, 1992), each step up an item's scores has its own intercept:
#
# $$\log \frac{P(Y_j = k)}{P(Y_j = k - 1)} = a_j\theta + d_{jk}.$$
#
# The binary family treats each step as a small item, which a student meets only after passing the
# step before (Ma & de la Torre, 2016).

# %%
credit = take_step("+ partial credit", load(passages=False, weights=False))
graded = whole.blueprint.top > 1
say(f"""
    On those items, {(whole.y[..., graded] == 1).mean():.0%} of the answers earn partial credit, and
    had been counted as wrong. Reliability goes {change("reliability", 3)}, and the gap
    {change("gap")}.
""")

# %% [markdown]
# ## Step 3: passages
#
# A student who misreads a passage, or happens to know its topic, carries that into all its items. A
# **testlet model** (Bradlow, Wainer & Wang, 1999) gives each student a further effect $u_p$ for
# each passage $p$, independent of the skills:
#
# $$\mathrm{logit}\, P(Y_j = 1) = a_j\theta + d_j + c_j u_{p(j)}, \qquad u_p \sim N(0, 1).$$
#
# A model without it takes five answers on one passage for five independent pieces of evidence. That
# overstates reliability. It may also sway the verdict, since either family can bend its skills to
# imitate the passages.

# %%
passages = take_step("+ passages", load(weights=False))
sizes = passages.testlets()
exhibits.table(sizes, "passages", "The SD of each passage's effect, in logits.", digits=2)
say(f"""
    The largest effect is that of {sizes["sd"].idxmax()}, at {sizes["sd"].max():.2f} logits. One SD
    of reading itself is worth {passages.items.filter(like="a_").median().item():.2f} on a typical
    item. Allowing for passages lowers the AIC by {credit.aic - passages.aic:.0f}. Reliability goes
    {change("reliability", 3)}: the difference was luck with the passages, counted as skill.
""")

# %% [markdown]
# ## Step 4: weights
#
# Students had unequal chances of being sampled, so each has a **weight** $w_i$: how many of the
# population she stands for. The fit maximises $\sum_i w_i \log L_i$. That is no true likelihood,
# and the usual standard errors do not hold (White, 1982; Rao & Scott, 1984).
#
# Students of one school are also alike. PISA supplies 80 **replicate weights**, each of which
# shifts weight between the sampled schools. The variance of an estimate follows from how much it
# moves under them. Its ratio to the variance in a simple random sample is the **design effect**.

# %%
weighted = take_step("+ weights", load())
say(f"""
    The weights run from {whole.weights.min():.2f} to {whole.weights.max():.2f} times their mean,
    and the mean design effect is {weighted.design_effect:.2f}. The gap goes {change("gap")}, and
    its standard error {change("se", 3)}.
""")

# %% [markdown]
# ## Step 5: girls and boys
#
# Last, each sex gets its own distribution of the skills. The gap is now a parameter of the model,
# in SDs of the boys. A model with one binary skill can state it too, as a share of masters.

# %%
grouped = take_step("+ groups", whole)
masters = cm.DINA().fit(one_skill(whole), seed=seed)
gaps = effects([masters, grouped], control="boys")
shown = gaps[["family", "unit", "effect", "se", "low", "high"]].rename(columns={"effect": "gap"})
exhibits.table(shown, "gap", "Girls less boys in overall reading, with 95% intervals.")
say(f"""
    The gap goes {change("gap")}. In the other family's terms, {100 * shown["gap"][0]:.0f} more
    girls than boys in 100 are masters of reading.
""")

# %% [markdown]
# ## Result

# %%
table = pd.DataFrame.from_dict(steps, orient="index").rename_axis("step")
exhibits.table(table, "steps", "Each step keeps those above it. Girls lead by the gap.")

say(f"""
    The continuous model's lead is between {table["lead"].min():.0f} and {table["lead"].max():.0f}
    points, and it is clear at {(table["z"] > 2).sum()} of the {len(table)} steps.
""")
moved = table["reliability"].diff().abs().idxmax().removeprefix("+ ")
say(f"""
    Reliability starts at {table["reliability"].iloc[0]:.2f} and ends at
    {table["reliability"].iloc[-1]:.2f}; the step that moves it most is that of {moved}. The gap
    stays between {table["gap"].min():.2f} and {table["gap"].max():.2f}, a range of
    {np.ptp(table["gap"]) / table["se"].iloc[-1]:.1f} of its final standard errors.
""")

# %% [markdown]
# The two rivals were chosen on the simplest data, and another model might make better use of the
# rest. So both families search again, on the test as it was given.

# %%
if final_verdict:
    last_verdict = cm.verdict(whole, seed=seed)
    same = "the same as" if last_verdict.family == first_verdict.family else "not what it was"
    say(f"**{last_verdict.headline}** That is {same} at the first step.")
    say("\n".join(f"- {reason}" for reason in last_verdict.reasons))

# %% [markdown]
# ## Are the items fair?
#
# A single gap assumes that each item measures girls and boys alike. We test that under the last
# model, with its partial credit, passages and weights.

# %%
found = dif(grouped, reference="boys")
exhibits.table(found, "dif", "DIF between girls and boys.", show=False)
exhibits.figure(
    cm.plots.dif(found), "dif", "DIF in overall reading. Positive favours girls; solid is flagged."
)

flagged = found[found["p_adjusted"] < 0.05]
numerical = whole.q_matrix["number_sense"] == 1
say(f"""
    Of the {len(found)} items, {len(flagged)} are flagged, and {(flagged["size"] == "large").sum()}
    of those effects are large. Girls are favoured on {(flagged["effect"] > 0).sum()}, and boys
    on {(flagged["effect"] < 0).sum()}. The mean effect is {found["effect"][numerical].mean():.2f}
    on the {numerical.sum()} items that need number sense, and
    {found["effect"][~numerical].mean():.2f} on the others.
""")

# %% [markdown]
# ## What it means
#
# Each simplification hides something different. Passages bear on how well one student is measured,
# and weights on what we may say of a population: both the estimate and its error. So a conclusion
# that survives one step says nothing of the others. To check yours, declare all that you know of
# how the test was given, as [the manual](../../docs/own-data.md) shows.
#
# DIF need not mean bias. An item that needs a second skill shows DIF whenever the groups differ on
# that skill otherwise than on the first. Then there is no single gender gap: its size depends on
# the mix of passages that the test's authors chose. The first exercise follows this up.
#
# ## Exercises
#
# **1.** Split reading into two skills: the items that need number sense, and the rest. What is the
# gap in each?

# %% tags=["solution"]
# Solution
two = pd.DataFrame({"with numbers": numerical, "without": ~numerical}).astype(int)
split = effects(cm.M2PL().fit(whole.with_q(two), seed=seed)).set_index("skill")
exhibits.table(split[["effect", "se", "low", "high"]], "two_gaps", "Girls less boys, in SDs.")
say(f"""
    Girls lead by {split["effect"]["without"]:.2f} SD on the items without numbers. On those with
    numbers the gap is {split["effect"]["with numbers"]:.2f}.
""")

# %% [markdown]
# **2.** Keep the weights, but drop the replicates, as if the students had been sampled one by one.
# How much of the gap's standard error was due to the schools?

# %% tags=["solution"]
# Solution
unclustered = one_skill(load(replicate_weights=False, groups=True))
se = effects(cm.M2PL().fit(unclustered, seed=seed))["se"].item()
say(f"""
    It is {se:.3f} without the replicates, and {table["se"].iloc[-1]:.3f} with them. Clustering
    tends to matter less for a comparison within schools, such as that of girls and boys, than for
    one between them.
""")

# %% [markdown]
# ## Further reading
#
# Mislevy (1991) explains why surveys estimate populations without scoring students, and Yen (1984)
# what dependent items do to a test. All sources are in the
# [bibliography](../../docs/bibliography.md).
