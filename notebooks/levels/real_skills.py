# %% [markdown]
# # What are real skills like?
#
# Simulations tell us what a wrong guess would cost. They cannot tell us which guess is wrong. Here
# we ask four real tests, each of which is a standard example for cognitive diagnosis.
#
# **Aims.** Read an estimated shape and its interval. Compare models by three kinds of prediction.
#
# **Prerequisites.** *Without guessing*; the primer's chapter on fit.

# %% tags=["parameters"]
output_dir = "results/real_skills"
seed = 15
jobs = None
cluster = None
cache_dir = None
tests = ["ecpe", "pisa_reading", "fraction_subtraction", "spatial_rotation"]
folds = 5
levels = None  # the default for each test's number of skills

# %%
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import replicate

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir, "replications": 1}

data = {name: getattr(cm.datasets, name)() for name in tests}
sizes = {name: (*own.y.shape, len(own.skills)) for name, own in data.items()}
sizes = pd.DataFrame(sizes, ["students", "times", "items", "skills"]).T.rename_axis("test")
exhibits.table(sizes, "tests", "The tests.")

# %% [markdown]
# The ECPE tests English grammar (Templin & Hoffman, 2013), and PISA reading (Chen & Chen, 2016).
# Fraction subtraction is the field's oldest example (Tatsuoka, 1984). Spatial rotation is a
# training study, with ten items at each of five sittings (Wang et al., 2018).
#
# ## The shape of each skill
#
# We fit the general diagnostic model (GDM) to each test. Recall that **discreteness** is the share
# of a skill's variance that a split in two explains,
#
# $$D = \max_c \frac{\operatorname{Var}\, E[x \mid x > c]}{\operatorname{Var}\, x},$$
#
# where $x > c$ stands for which side of the cut $c$ a student is on. It is 0.64 for a normal curve
# and 1 for a binary skill. Its interval holds the values that the likelihood does not reject at 5%.


# %%
def contestants(own):
    """A flexible model of each family, and the GDM."""
    models = {"DINA": cm.DINA(), "G-DINA": cm.GDINA(), "M2PL": cm.M2PL(), "GDM": cm.GDM(levels)}
    if len(own.times) == 1:
        return models
    growth = {name: cm.FOHM(model, method="em") for name, model in models.items() if name != "M2PL"}
    return growth | {"M2PL": cm.LinearGrowth()}


def load(condition, rng):
    return data[condition["test"]]


def shape(condition, own, rng):
    return contestants(own)["GDM"].fit(own).shape().reset_index()


design = pd.DataFrame({"test": tests})
shapes = replicate(design, load, {"GDM": shape}, **engine).results.set_index(["test", "skill"])
shapes = shapes[["discreteness", "low", "high", "kind"]]
exhibits.table(shapes, "shapes", "Each skill's discreteness, its 95% interval and its kind.")
caption = "Each skill's discreteness with its 95% interval, between a normal curve and two points."
exhibits.figure(plots.discreteness(shapes), "discreteness", caption)

kinds = shapes["kind"].value_counts().reindex(["continuous", "binary", "undecided"], fill_value=0)
say(f"""
    Of {len(shapes)} skills, {kinds["continuous"]} are continuous, {kinds["binary"]} are binary and
    {kinds["undecided"]} are undecided. The median interval is
    {(shapes["high"] - shapes["low"]).median():.2f} wide, and the two kinds lie 0.36 apart.
""")

# %% [markdown]
# A skill that few items measure has a wide interval, and so has one that is nearly the same as
# another. With many skills each has only three or four levels, and such a coarse grid itself raises
# discreteness. The first test has the most students and the most levels, so we look at it closely.

# %%
first = contestants(data[tests[0]])["GDM"].fit(data[tests[0]])
exhibits.figure(plots.shapes(first), "first_test", f"Estimated distributions: {tests[0]}.")

# %% [markdown]
# A binary skill would put nearly everyone on two of the levels. A normal one would follow the
# dotted curve.
#
# ## Which model predicts best?
#
# A shape is a claim inside one model. Prediction is a test between models. We hide some responses,
# fit afresh, and ask how probable each model finds them, given the same student's other responses:
#
# $$\log P(\text{hidden} \mid \text{shown}) = \log P(\text{all}) - \log P(\text{shown}).$$
#
# What we hide decides what is tested.
#
# - **Persons**: whole students. This tests the model's picture of the population.
# - **Items**: a share of each student's answers. This tests what it learns about each student.
# - **Last time**: the last sitting of some students. This tests its account of change.


# %%
def predict(condition, own, rng):
    fits = {name: model.fit(own) for name, model in contestants(own).items()}
    parts = ["persons", "items"] + ["last time"] * (len(own.times) > 1)
    tables = {part: cm.evaluate.held_out(fits, part, folds=folds, seed=seed) for part in parts}
    return pd.concat(tables, names=["hidden"]).reset_index()


predictions = replicate(design, load, {"all": predict}, **engine).results
predictions = predictions.set_index(["test", "hidden", "model"])[["loglik", "behind", "se"]]
caption = "Log-probability of hidden responses, and how far each model is behind the best."
exhibits.table(predictions, "predictions", caption, digits=1)

wins = (predictions["behind"] == 0).groupby("model").sum()
clearly_behind = (predictions["behind"] > 2 * predictions["se"]).groupby("model").sum()
record = pd.DataFrame({"best": wins, "clearly behind": clearly_behind})
exhibits.table(record, "record", "How often each model is best, or over two errors behind.")
say(f"""
    In {wins.sum()} comparisons, a model of binary skills predicts best
    {wins["DINA"] + wins["G-DINA"]} times, the M2PL {wins["M2PL"]} times and the GDM {wins["GDM"]}
    times. G-DINA is more than two standard errors behind in {clearly_behind["G-DINA"]} of them, the
    M2PL in {clearly_behind["M2PL"]} and the GDM in {clearly_behind["GDM"]}.
""")

# %% [markdown]
# ## What it means
#
# These tests are the usual examples of binary skills, but that is a convention of analysis. The
# tables show how little of it the responses themselves establish. Two cautions apply. Each shape
# assumes that the Q-matrix is right. And PISA's items come in passages, which are ignored here and
# can make skills look continuous; *PISA reading as it was given* takes them into account.
#
# ## Exercises
#
# **1.** Guessing fattens the lower end of the score distribution. Does allowing for it change the
# discreteness of the ECPE's skills?

# %% tags=["solution"]
# Solution
guessing = cm.GDM(levels, guessing=True).fit(data["ecpe"]).discreteness
change = guessing - cm.GDM(levels).fit(data["ecpe"]).discreteness
say(f"On the ECPE it changes by at most {change.abs().max():.2f}, to {guessing.max():.2f} or less.")
