# %% [markdown]
# # Illustration 3: harder Q-matrices
#
# The spatial test has several items for each skill alone. Many real tests have none, and some
# skills never appear without another. Huang and Bolt (2023) repeat Illustration 2 under two such
# Q-matrices.
#
# **Aims.** Reproduce Tables 6 and 7, the rest of Table 3 and Figure 3, and learn to recognise a
# Q-matrix that does not identify its model.
#
# **Prerequisites.** *Illustration 2*.

# %% tags=["parameters"]
output_dir = "results/illustration_3"
seed = 3
jobs = None
cluster = None
cache_dir = None
replications = 40
persons = 2000
calibration_folder = None  # a folder like data/spatial_calibration; None is that one
first_form = 25
growth_mean = 0.5
transition_steps = 1
discrimination_norm = 2  # a changed item keeps the length of its slopes; 1 keeps their sum
other_matrices = 6  # drawn at random, each for one sample
experiment_replications = 3
determinant_weight = 10.0  # of the firmer prior; the default is 0.5

# %%
from functools import partial

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.plots import papers
from cdmirt.studies import contest, growth_tables, replicate
from cdmirt.studies.growth_designs import FourSkills, q_matrices
from cdmirt.studies.growth_tables import as_printed, by_setting, keyed, losses, of_table
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Three Q-matrices
#
# The paper's matrices are in an appendix that we could not obtain, so we build ours from its
# description. **Q1** is the real one. In **Q2** every single-skill item gains a second skill. In
# **Q3** every item of skill 4 (y180) needs skill 1 (x90) as well, so skill 4 is **nested** in skill
# 1. A changed item keeps its intercept, slip and guess. It also keeps its overall discrimination,
# $\sqrt{\sum_k a_{jk}^2}$, which its skills now share equally.

# %%
calibration = SpatialCalibration.load(calibration_folder)
matrices = q_matrices(calibration.q_matrix)
stacked = pd.concat(matrices, names=["Q"])
exhibits.table(stacked, "q_matrices", "The three Q-matrices.", show=False)

caption = "A dark or orange cell is a skill that the item needs. Orange is new in that matrix."
exhibits.figure(papers.q_matrices(matrices), "q_matrices", caption)

shape = stacked.assign(**{"single-skill items": stacked.sum(axis=1) == 1}).groupby("Q").sum()
exhibits.table(shape, "q_summary", "The number of items that need each skill.")

world = FourSkills(
    calibration, persons, first_form, growth_mean, transition_steps, discrimination_norm
)

# %% [markdown]
# Follow the bottom row of Q3: above each of its cells, the top row is filled too. More items need
# each skill in Q2 and Q3, but no item is about one skill alone, so a wrong answer never says which
# skill was lacking.
#
# ## Q3 does not identify the M2PL
#
# A model is **identified** if different parameters always predict different data. Under Q3, every
# item with a slope $a_4$ on $\theta_4$ has a slope $a_1$ on $\theta_1$. For any number $c$,
#
# $$a_1\theta_1 + a_4\theta_4 = (a_1 - c\,a_4)\,\theta_1 + a_4\,(\theta_4 + c\,\theta_1).$$
#
# The right side is another M2PL with the same Q-matrix. Its fourth skill is
# $\theta_4 + c\,\theta_1$ and its slopes on skill 1 are different, yet it gives every answer the
# same probability. So no amount of data can say how much of skill 1 is inside skill 4. The fit has
# to choose, and says so.

# %%
sample = world.simulate("continuous", matrices["Q3"], np.random.default_rng(seed))
say("> " + cm.JointCalibration(cm.M2PL()).fit(sample.data).notes[0])

# %% [markdown]
# Our generating items share their discrimination equally, so that constraint is nearly true here.
# Results for skill 4 under Q3 are therefore a favourable case for the M2PL. The paper does not say
# how its fits settled the choice.
#
# ## Recovery of growth
#
# The models are those of *Illustration 2*. Q1 is run again, on new samples, to stand beside the
# others. In the tables, skills 1 to 4 are x90, y90, x180 and y180.

# %%
models = [
    cm.FOHM(cm.DINA(structure="saturated"), method="em", forgetting=False),
    cm.SeparateCalibration(cm.M2PL()),
    cm.JointCalibration(cm.M2PL()),
]
right = {"binary": "FOHM", "continuous": "Separate M2PL"}
design = pd.DataFrame([{"truth": truth, "Q": name} for truth in right for name in matrices])


def simulate(condition, rng):
    return world.simulate(condition["truth"], matrices[condition["Q"]], rng)


study = contest(design, simulate, models, replications=replications, **engine)
exhibits.table(study.tally(["Q", "analysis"]), "fits", "Fits done, unconverged and failed.")

# %%
harder = study.where("Q != 'Q1'")
figures = keyed(harder)
unfloored = keyed(harder, correlations="graded", means="mean_growth")
exhibits.table(figures, "replicated", "Our figures, keyed for the ledger.", show=False)
exhibits.table(unfloored, "unfloored", "The same without flooring.", show=False)

for number, name in (6, "Q2"), (7, "Q3"):
    error = of_table(figures, number)["mc_se"].max()
    caption = f"Table {number}. Growth correlations under {name} (mc_se at most {error:.3f})."
    exhibits.table(as_printed(figures, number), f"table_{number}", caption, digits=2)

# %% [markdown]
# In both tables, the FOHM's column under continuous truth is far below the M2PL's, in our rows and
# in the paper's. Single cells differ more than in Table 5, and we return to that below. The paper
# draws Tables 5 to 7 as bars. We join each skill's three values by a line, so that the effect of
# the Q-matrix is a slope.

# %%
recovery = study.summarise("paper", ["truth", "Q", "analysis", "skill"])
shown = recovery[recovery["analysis"].isin(right.values())]
caption = (
    "Figure 3. Recovery of growth under each Q-matrix. The bold lines are y180, which Q3 nests, "
    "with two Monte Carlo errors; the faint ones are the other skills."
)
exhibits.figure(papers.across_q(shown, nested="y180"), "figure_3", caption)

lost = losses(study, right, ["Q"]).rename(columns={"Q": "design"})
new = lost.query("design != 'Q1'")
exhibits.table(new, "three_scorings", "What the wrong model loses, by scoring.", show=False)
cost = growth_tables.side_by_side(lost, "design")["as published"]
exhibits.table(cost, "loss", "What each wrong guess loses, averaged over the skills.", digits=2)

# %%
nested = shown.query("truth == 'continuous' and skill == 'y180'").set_index(["analysis", "Q"])
fohm, m2pl = nested["mean"]["FOHM"], nested["mean"]["Separate M2PL"]
say(f"""
    The gap between the colours is the cost of the wrong guess. It is narrow on the left and wide on
    the right: under {(cost["wrongly binary"] > cost["wrongly continuous"]).sum()} of the 3
    Q-matrices, wrongly assuming binary skills loses more. The paper also found that nesting hurts
    the FOHM on skill 4 under continuous truth. From Q2 to Q3 our bold line for the FOHM goes from
    {fohm["Q2"]:.2f} to {fohm["Q3"]:.2f}, while the M2PL's goes from {m2pl["Q2"]:.2f} to
    {m2pl["Q3"]:.2f}. Under DINA, a student without skill 1 can only guess at all of skill 4's
    items, so those answers say nothing about skill 4.
""")

# %% [markdown]
# ## Mean growth
#
# The rest of Table 3 repeats the puzzle of *Illustration 2*: under continuous truth our means are
# about three times the published ones. We try the same three readings of it.

# %%
caption = "Table 3, Illustration 3. Mean estimated growth, floored at 0."
exhibits.table(as_printed(figures, 3), "table_3", caption, digits=2)

few = {"replications": experiment_replications, **engine}
averages = {model.name: partial(growth_tables.mean_growth, model) for model in models[1:]}
continuous = design.query("truth == 'continuous' and Q != 'Q1'")
readings = growth_tables.readings(replicate(continuous, simulate, averages, **few))
means = by_setting(readings, ["model", "design"])
caption = "Mean growth over the skills under continuous truth, by reading."
exhibits.table(means, "readings_of_table_3", caption, digits=2)

apart = (means["centred"] - means["published"]).abs().groupby("model").max()
say(f"""
    Centring the estimates before flooring them brings the joint rows within {apart["joint"]:.2f} of
    the published means, and leaves the separate rows up to {apart["separate"]:.2f} away. As before,
    it could account for one calibration and not for the other.
""")

# %% [markdown]
# ## Are our Q-matrices the reason for the differences?
#
# Many matrices fit the paper's description, and we chose one. To see how much the choice matters,
# we draw others, giving each single-skill item its second skill at random. Each is used for one
# sample, as in the paper. If the choice explains our differences, a cell should vary between these
# samples by about as much as it differs from the published value.


# %%
def drawn_matrices(number):
    rng = np.random.default_rng([seed, number])
    q2 = calibration.q_matrix.copy()
    for item in q2.index[q2.sum(axis=1) == 1]:
        q2.loc[item, rng.choice(q2.columns[q2.loc[item] == 0])] = 1
    return q_matrices(q2)


def simulate_drawn(condition, rng):
    q = drawn_matrices(condition["matrix"])[condition["Q"]]
    return world.simulate(condition["truth"], q, rng)


numbers = pd.DataFrame({"matrix": range(1, other_matrices + 1)})
drawn = design.query("Q != 'Q1'").merge(numbers, how="cross")
others = keyed(contest(drawn, simulate_drawn, models[:2], replications=1, **engine))
spread = growth_tables.scatter(figures, others)
caption = "The typical (root mean square) deviation of a cell of Tables 6 and 7."
exhibits.table(spread, "other_matrices", caption)

ratio = spread["between matrices"] / spread["ours from published"]
say(f"""
    The first column is sampling error alone, and the second adds the choice of matrix. The second
    is at most {(spread["between matrices"] - spread["between samples"]).max():.3f} above the first,
    so among matrices of this kind the choice matters little. Sampling and choice together reach
    {ratio.min():.0%} to {ratio.max():.0%} of our distance from the paper, in the third column. The
    rest needs another cause, such as other item parameters, or matrices less like ours than these.
""")

# %% [markdown]
# ## Are the two calibrations interchangeable?
#
# The paper finds them so. Under binary truth our joint calibration falls behind the separate one.
# Its eight dimensions are then fitted to data that are far from normal, and their covariance comes
# close to **singular**: some combinations of them hardly vary. Our prior resists that, by adding a
# weight times the covariance's log determinant to the log-likelihood. If the near-singularity is
# the cause, a much firmer weight should close the gap.

# %%
prior = cm.Prior(determinant_weight=determinant_weight)
firm = cm.JointCalibration(cm.M2PL(prior=prior, starts=1))  # further starts are very slow here
binary = design.query("truth == 'binary'")
firmer = keyed(contest(binary, simulate, [firm], **few)).assign(setting="firmer prior")
# A replication's sample depends only on the seed and its condition, so these are the same samples.
same = study.where(f"truth == 'binary' and replication <= {experiment_replications}")
default = keyed(same).query("model == 'joint'").assign(setting="default prior")
priors = by_setting(pd.concat([default, firmer]), ["exhibit", "design"])
caption = "The joint calibration under binary truth, averaged over the skills."
exhibits.table(priors, "firmer_prior", caption, digits=2)

trials = {"what was averaged": readings, "Q-matrices": others, "joint prior": firmer}
varied = pd.concat(part.assign(experiment=name) for name, part in trials.items())
exhibits.table(varied, "varied", "The experiments, keyed for the ledger.", show=False)

# %%
behind = study.lead("Joint M2PL", "paper", ["truth", "Q"]).query("analysis != 'FOHM'")
behind = behind.set_index(["truth", "Q"])["mean"]
change = (priors["firmer prior"] - priors["default prior"]).drop("table 3: mean growth")
say(f"""
    Under Q3 the joint correlation less the separate one is {behind["continuous", "Q3"]:+.2f} when
    the skills are continuous, and {behind["binary", "Q3"]:+.2f} when they are binary. The firmer
    prior changes the correlations under binary truth by {change.min():+.2f} to {change.max():+.2f},
    so it {"helps" if change.min() > 0.02 else "does not close the gap"}. It moves the mean growth
    more, most of all under Q3, where the data say least about the skills. These figures rest on
    only {experiment_replications} samples each.
""")

# %% [markdown]
# ## What it means
#
# Harder Q-matrices leave the paper's comparison standing. The M2PL hardly notices them under
# continuous truth, but our skills are highly correlated, so an item that needs two of them says
# almost as much about each as a pure item would. Do not expect that of distinct skills. And treat
# any score for a nested skill with care: under the M2PL it rests on a constraint that no data can
# test.
#
# ## Exercises
#
# **1.** Check the identity above numerically. Rotate the generating model under Q3 with $c = 0.7$,
# and compare the likelihoods of one sample.

# %% tags=["solution"]
# Solution
q, d = matrices["Q3"], calibration.items["d"]
a, cov = world.slopes(q).to_numpy(), calibration.correlations.to_numpy()
rotation = np.eye(4)
rotation[3, 0] = 0.7
first = cm.M2PL().with_parameters(q, a=a, d=d, cov=cov)
second = cm.M2PL().with_parameters(
    q, a=a @ np.linalg.inv(rotation), d=d, cov=rotation @ cov @ rotation.T
)
responses = first.simulate(500, seed=seed).data
logliks = [model.loglik(responses).sum() for model in (first, second)]
assert abs(logliks[0] - logliks[1]) < 0.01
say(f"Both models give a log-likelihood of {logliks[0]:,.1f}.")

# %% [markdown]
# ## Further reading
#
# Reckase (2009) explains why the axes of a multidimensional model can be rotated, and what fixes
# them. Rupp, Templin and Henson (2010) discuss the design of a Q-matrix, and de la Torre and Chiu
# (2016) how to check one against data.
#
# The [bibliography](../../docs/bibliography.md) has the full references.
