# %% [markdown]
# # Without guessing
#
# Both papers choose one family for the whole test, and count the cost of choosing wrong. Must we
# choose? This notebook enters a third contestant, which lets the data decide skill by skill. We ask
# what that freedom costs when one of the two families is in fact right.
#
# **Aims.** Understand the general diagnostic model. Measure how well it scores students and tells
# the kinds of skill apart. Separate three costs in the study of growth: the model's, the
# constraint's and the report's.
#
# **Prerequisites.** The primer's chapters on continuous and binary skills; *Illustration 1* and
# *Illustration 2*.

# %% tags=["parameters"]
output_dir = "results/without_guessing"
seed = 14
jobs = None
cluster = None
cache_dir = None
replications = 50
four_skill_replications = 50
persons = 2000
few_persons = 200
items = 8  # for each skill
most_skills = 3
slopes = [0.8, 1.5, 2.5]  # weak, typical and strong items
q_names = ["Q1", "Q2", "Q3"]
four_skill_levels = 4

# %%
import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import contest, replicate
from cdmirt.studies.growth_designs import FourSkills, OneSkill, q_matrices
from cdmirt.studies.kinds import Kinds
from cdmirt.studies.levels_tables import (
    OUTCOMES,
    behind_the_right_family,
    growth_of_each,
    judged,
    shortfall,
    side_by_side,
)
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## A model with ordered levels
#
# The **general diagnostic model** (GDM; von Davier, 2008) gives each skill $L$ ordered levels,
# which we space evenly from $u = 0$ to $u = 1$. An item is a logistic curve in the levels of the
# skills that it needs:
#
# $$\operatorname{logit} P(Y_j = 1 \mid u) = d_j + \sum_k a_{jk} u_k + b_j \prod_k u_k.$$
#
# The last term rewards having *all* of an item's skills, as DINA does. It is kept only if the AIC
# asks for it. The share of students at each combination of levels is **log-linear** (Xu & von
# Davier, 2008): with $x_k$ the level of skill $k$, counted from the middle,
#
# $$\log P(x) = c + \sum_k (\beta_k x_k + \gamma_k x_k^2 + \delta_k x_k^3)
#   + \sum_{k < m} \rho_{km} x_k x_m.$$
#
# The square does the work. A negative $\gamma_k$ gives a bell curve, as in IRT. A large positive
# one pushes everyone to the two ends, as in a CDM. The cube allows skew, and $\rho_{km}$
# correlation. So both families are near special cases, and each skill has its own $\gamma_k$.
#
# We sum up a shape by its **discreteness**: the share of the skill's variance that the best split
# into two groups explains. It is 0.64 for a normal curve, 0.75 for a flat one and 1 for two points.
# We call a skill *binary* if its whole 95% interval lies above 0.85, and *continuous* if it lies
# below. Otherwise it is *undecided*. Here is a test that neither paper could describe.

# %%
example = Kinds(persons, items).simulate(["binary", "continuous"], np.random.default_rng(seed))
fit = cm.GDM().fit(example.data)
caption = "Estimated distributions, where the first skill is binary and the second is normal."
exhibits.figure(plots.shapes(fit), "example", caption)
exhibits.table(fit.shape(), "example", "Each skill's discreteness, with its 95% interval.")
say(f"""
    The model was told nothing about the kinds. It finds the first skill
    {fit.shape()["kind"].iloc[0]}, and the second {fit.shape()["kind"].iloc[1]}.
""")

# %% [markdown]
# ## What does the freedom cost?
#
# We simulate six truths. In each sample we fit G-DINA, the M2PL and the GDM, and correlate each
# model's graded score with the true skill. For G-DINA that score is the probability of mastery.
#
# | truth | skills | items |
# |---|---|---|
# | binary | binary | logistic |
# | DINA | binary | all skills are needed |
# | continuous | normal | logistic |
# | guessing | normal | logistic, with a floor of 0.1 to 0.25 |
# | skewed | log-normal | logistic |
# | mixed | the first is binary, and the others are normal | logistic |
#
# Our aim, set before the study, is that the GDM should fall at most 0.02 behind the better of the
# other two.

# %%
TRUTHS = {  # the first skill's kind, the others' kind, and the items' rule
    "binary": ("binary", "binary", "logistic"),
    "DINA": ("binary", "binary", "DINA"),
    "continuous": ("continuous", "continuous", "logistic"),
    "guessing": ("continuous", "continuous", "guessing"),
    "skewed": ("skewed", "skewed", "logistic"),
    "mixed": ("binary", "continuous", "logistic"),
}


def kinds_of(condition):
    first, others, _ = TRUTHS[condition["truth"]]
    return [first] + [others] * (condition["skills"] - 1)


def simulate(condition, rng):
    rule = TRUTHS[condition["truth"]][2]
    design = Kinds(condition.get("persons", persons), items, rule, condition.get("slope", 1.5))
    return design.simulate(kinds_of(condition), rng)


def crossed(**factors):
    return pd.MultiIndex.from_product(factors.values(), names=factors).to_frame(index=False)


models = [cm.GDINA(starts=1), cm.M2PL(starts=1), cm.GDM()]
design = crossed(truth=TRUTHS, skills=range(1, most_skills + 1))
design = design.query("truth != 'mixed' or skills > 1")
scores = contest(design, simulate, models, replications=replications, **engine)
table = shortfall(scores, "GDM", "graded", ["truth", "skills"])
caption = "Correlations of scores with the true skills, and how far the GDM is behind the best."
exhibits.table(table, "scores", caption)

wrong_guess = (table["G-DINA"] - table["M2PL"]).abs().drop("mixed", level="truth")
say(f"""
    The GDM is within 0.02 of the better family in {(table["behind"] <= 0.02).sum()} of
    {len(table)} conditions, and at worst {table["behind"].max():.3f} behind. Guessing the family
    wrong costs {wrong_guess.min():.2f} to {wrong_guess.max():.2f}. A negative entry under *behind*
    is a lead. With mixed skills, where neither family is right, the GDM leads both by
    {-table.loc["mixed", "behind"].mean():.2f}.
""")

# %% [markdown]
# ### Weak and strong items
#
# Weak items blur every distribution into a bell, so there should be less to gain from the right
# shape. We keep two skills, and vary the items' typical slope.

# %%
design = crossed(truth=["binary", "continuous", "mixed"], skills=[2], slope=slopes)
quality = contest(design, simulate, models, replications=replications, **engine)
summary = quality.summarise("graded")
figure = plots.summaries(summary, "slope", "Correlation with the truth", col="truth")
exhibits.figure(figure, "item_quality", "Recovery of two skills, by the items' typical slope.")
table = shortfall(quality, "GDM", "graded", ["truth", "slope"])
exhibits.table(table, "item_quality", "Correlations by the items' typical slope.", show=False)
say(f"""
    The GDM's line follows the higher of the other two, at worst {table["behind"].max():.3f} behind.
    The two families differ by {(table["G-DINA"] - table["M2PL"]).abs()[:, slopes[0]].max():.2f} at
    most with the weakest items, and
    {(table["G-DINA"] - table["M2PL"]).abs()[:, slopes[-1]].max():.2f} with the strongest.
""")

# %% [markdown]
# ## Does it tell the kinds apart?
#
# Conjunctive items, guessing and skew all bend the distribution of total scores, and could pass for
# a shape. With two skills, we count how often each one's kind is right. The aim for the larger
# sample is at least 95% right, and at most 1% wrong. With few students we hope for "undecided".


# %%
def judge(condition, sample, rng):
    return judged(cm.GDM().fit(sample.data), kinds_of(condition))


design = crossed(persons=[persons, few_persons], truth=TRUTHS, skills=[2])
shapes = replicate(design, simulate, {"GDM": judge}, replications=replications, **engine)
table = side_by_side(shapes, [*OUTCOMES, "discreteness"], ["persons", "truth"])
exhibits.table(table, "kinds", "Shares of skills whose kind is right, undecided or wrong.")

large, small = table.loc[persons], table.loc[few_persons]
say(f"""
    With {persons:,} students, and under the hardest truth, the kind is right for
    {large["right"].min():.0%} of skills. The highest share of wrong kinds is
    {large["wrong"].max():.0%}. With {few_persons:,} students, {small["undecided"].mean():.0%} of
    skills are undecided, and the highest share of wrong kinds is {small["wrong"].max():.0%}.
""")

# %% [markdown]
# ## Growth in one skill: the model, the constraint and the report
#
# The FOHM differs from a Rasch model in three ways at once. It has two levels, it forbids loss, and
# it reports yes or no. A GDM that moves between levels, `cm.FOHM(cm.GDM())`, can change one at a
# time. We return to Illustration 1, and cross two, three and many levels with free or no-loss
# growth. The report is a matter of scoring:
#
# - **graded**: the correlation of the expected change with the true change;
# - **yes_no**: the same for "crossed the cut", where all models pass the same share of students;
# - **ceiling**: what yes or no would achieve if the skills were known without error;
# - **brier**: the mean of $(p - g)^2$, where $p$ is the model's probability that the student grew
#   and $g$ is 1 if they did. This is a **proper score**: a model does best by stating what it
#   believes. Lower is better, and saying 0.5 of everyone earns 0.25.

# %%
fohm = cm.FOHM(cm.DINA(starts=1), method="em", forgetting=False)
models = {"FOHM": fohm, "Joint Rasch": cm.JointCalibration(cm.Rasch())}
for levels in 2, 3, 15:
    for name, forgetting in {"free": True, "no loss": False}.items():
        models[f"{levels} levels, {name}"] = cm.FOHM(cm.GDM(levels), forgetting=forgetting)

one, truths = OneSkill(persons), ["binary", "continuous"]
first = contest(
    crossed(truth=truths),
    lambda condition, rng: one.simulate(condition["truth"], rng),
    models,
    replications=replications,
    **engine,
)
table = side_by_side(first, ["graded", "yes_no", "ceiling", "brier"], ["truth", "analysis"])
exhibits.table(table, "illustration_1", "Recovery of growth in Illustration 1, by scoring.")

binary, continuous = table.loc["binary"], table.loc["continuous"]
graded, many = continuous["graded"], "15 levels, no loss"
say(f"""
    Under continuous truth, and starting from two levels without loss:

    - **The model.** Many levels raise the graded correlation from {graded["2 levels, no loss"]:.2f}
      to {graded[many]:.2f}, against the Rasch model's {graded["Joint Rasch"]:.2f}. Three levels
      reach {graded["3 levels, no loss"]:.2f}.
    - **The constraint.** With many levels, allowing loss changes it by
      {graded["15 levels, free"] - graded[many]:+.3f}. Nobody declines in this design, so the
      constraint is true.
    - **The report.** Cutting the same many-level scores into yes or no leaves
      {continuous.loc[many, "yes_no"]:.2f}. Even the true skills, so cut, give only
      {continuous.loc[many, "ceiling"]:.2f}.

    Under binary truth, many levels give {binary.loc[many, "graded"]:.3f} against the FOHM's
    {binary.loc["FOHM", "graded"]:.3f}, and the Rasch model's
    {binary.loc["Joint Rasch", "graded"]:.3f}. By the Brier score, the best model is
    *{binary["brier"].idxmin()}* under binary truth and *{continuous["brier"].idxmin()}* under
    continuous truth.
""")

# %% [markdown]
# ## Growth in four skills
#
# Illustrations 2 and 3 are harder. Four skills leave room for only a few levels each, since growth
# needs a probability for every pair of combinations. Q2 has no item on a single skill, and Q3 never
# tests the fourth skill without the first. Here the aim is to be within 0.05.
#
# The GDM alone misses that aim under binary truth, so we added a second form. **In two stages**,
# each skill whose discreteness comes out above 0.85 is fitted again with only two levels.


# %%
def on_levels(levels, **items):
    return cm.FOHM(cm.GDM(levels, tolerance=0.05, **items), forgetting=False)


def judge_growth(condition, sample, rng):
    fits = {"FOHM": fohm.fit(sample.data), "Joint M2PL": joint.fit(sample.data)}
    fits["GDM"] = fits["two stages"] = on_levels(four_skill_levels).fit(sample.data)
    if (binary := fits["GDM"].discreteness > 0.85).any():
        levels = np.where(binary, 2, four_skill_levels)
        fits["two stages"] = on_levels(levels, conjunctive=True).fit(sample.data)
    return growth_of_each(fits, sample.skills)


calibration, joint = SpatialCalibration.load(), cm.JointCalibration(cm.M2PL(starts=1))
four, matrices = FourSkills(calibration, persons), q_matrices(calibration.q_matrix)
second = replicate(
    crossed(truth=truths, q=q_names),
    lambda condition, rng: four.simulate(condition["truth"], matrices[condition["q"]], rng),
    {"all": judge_growth},
    replications=four_skill_replications,
    **engine,
)
table = behind_the_right_family(second, {"binary": "FOHM", "continuous": "Joint M2PL"})
caption = "Graded growth correlations in Illustrations 2 and 3, and the gaps to the right family."
exhibits.table(table, "four_skills", caption)
others = side_by_side(second, ["yes_no", "ceiling", "brier"], ["truth", "q", "model"])
exhibits.table(others, "four_skills_scorings", "The other scorings, with four skills.", show=False)

wrong_guess = (table["FOHM"] - table["Joint M2PL"]).abs()
say(f"The wrong family is {wrong_guess.min():.2f} to {wrong_guess.max():.2f} behind the right one.")
for name, words in {"GDM": "The GDM alone", "two stages": "In two stages it"}.items():
    gaps = table[f"{name}: behind"]
    say(f"""
        {words} is within 0.05 in {(gaps <= 0.05).sum()} of {len(table)} conditions. It is at worst
        {gaps["binary"].max():.3f} behind under binary truth, and {gaps["continuous"].max():.3f}
        under continuous truth.
    """)

# %% [markdown]
# The two gaps have different causes. A binary skill does not need four levels, and small moves
# among the spare ones blur its growth; the second stage removes them. A continuous skill needs more
# than four, and growth within a level goes unseen.

# %%
parts = {"scores": scores, "quality": quality, "kinds": shapes, "one": first, "four": second}
tallies = pd.concat({name: part.tally("analysis") for name, part in parts.items()}, names=["study"])
exhibits.table(tallies.droplevel(1), "fits", "Analyses done, unconverged and failed.")

# %% [markdown]
# ## What it means
#
# With a few skills and a large sample, the choice of family can be left to the data, at a cost that
# is small beside that of a wrong guess. The freedom has limits. Each further skill leaves fewer
# levels, a few hundred students seldom reveal a shape, and no model rescues a yes-or-no report of
# growth that is really graded.
#
# **Further reading.** von Davier (2008) defines the model; Xu and von Davier (2008) its log-linear
# distribution.
#
# ## Exercises
#
# **1.** A GDM with two levels is a CDM. Which one? Check your answer on the example.

# %% tags=["solution"]
# Solution: the linear logistic model, since two levels make u a 0 or a 1.
two, llm = cm.GDM(levels=2).fit(example.data), cm.LLM().fit(example.data)
say(f"The log-likelihoods are {two.llf:,.1f} and {llm.llf:,.1f}.")

# %% [markdown]
# **2.** What does `cm.verdict` say of the example?

# %% tags=["solution"]
# Solution
say(cm.verdict(example.data).headline)
