# %% [markdown]
# # Illustration 2: four skills, realistic items
#
# One skill measured by 25 items is a kind setting. Huang and Bolt (2023) next use the 50 spatial
# rotation items, as two forms that measure four correlated skills, with parameters calibrated on
# the real responses. Does the continuous model remain the safer guess?
#
# **Aims.** Reproduce Table 5 and its part of Table 3, and see what a simulation inherits from the
# calibration behind it.
#
# **Prerequisites.** *Illustration 1* and *The spatial rotation study*; the Q-matrix and the M2PL
# from the primer.

# %% tags=["parameters"]
output_dir = "results/illustration_2"
seed = 2
jobs = None
cluster = None
cache_dir = None
replications = 100
sensitivity_replications = 20
persons = 2000
calibration_folder = None  # a folder like data/spatial_calibration; None is that one
first_form = 25  # form 1 is items 1 to this, and form 2 the rest
growth_mean = 0.5
transition_steps = 1

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import contest, loss
from cdmirt.studies.growth_designs import FourSkills
from cdmirt.studies.ledger import beside_published, growth_figures
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## What we generate from
#
# The paper's calibrations are not available, so we use our own, which ship with the project: the
# linear growth model under its default priors, and the FOHM's posterior means.
#
# - **Continuous truth.** Students start at MN(0, S) and gain MN(0.5, S), floored at 0, where S
#   holds the skills' correlations.
# - **Binary truth.** Students start in the FOHM's initial patterns, and make one transition.

# %%
calibration = SpatialCalibration.load(calibration_folder)
exhibits.table(calibration.items, "generating_items", "The generating items.", show=False)
exhibits.table(calibration.correlations, "generating_correlations", "S, the baseline correlations.")

sd = np.sqrt(np.diag(calibration.latent_cov))
whole = np.linalg.eigvalsh(calibration.latent_cov / np.outer(sd, sd))[0]
say(f"""
    The calibration's full covariance, of four baselines and four slopes, is nearly singular: as a
    correlation matrix its smallest eigenvalue is {whole:.3f}, and plain maximum likelihood drives
    that towards 0. Generating from a singular matrix would give fewer than four real skills. S is
    only the baseline block of the fit with priors. Its smallest eigenvalue is
    {np.linalg.eigvalsh(calibration.correlations)[0]:.3f}, so the skills are close but distinct.
""")

# %%
world = FourSkills(calibration, persons, first_form, growth_mean, transition_steps)
models = [
    cm.FOHM(method="em", forgetting=False),
    cm.SeparateCalibration(cm.M2PL()),
    cm.JointCalibration(cm.M2PL()),
]
right = {"binary": "FOHM", "continuous": "Separate M2PL"}


def simulate(condition, rng):
    changes = {name: value for name, value in condition.items() if name != "truth"}
    return replace(world, **changes).simulate(condition["truth"], calibration.q_matrix, rng)


design = pd.DataFrame({"truth": list(right)})
study = contest(design, simulate, models, replications=replications, **engine)
exhibits.table(study.tally(), "fits", "Fits done, unconverged and failed. None is redrawn.")

# %% [markdown]
# ## Recovery of growth
#
# As before, negative estimates are set to 0. Skills 1 to 4 are x90, y90, x180 and y180.

# %%
by = ["truth", "analysis", "skill"]
figure = plots.summaries(study.summarise("paper", by), "skill", "Growth correlation", col="truth")
exhibits.figure(figure, "correlations", "Recovery of growth, with two Monte Carlo errors.")

correlations = growth_figures(study, "paper", "table 5: growth correlation", "{truth} Q1")
table_5 = beside_published(correlations)
table_5["unfloored"] = study.summarise("graded", by)["mean"].where(table_5["model"] != "fohm")
exhibits.table(table_5, "table_5", "Table 5. Correlation of estimated with true growth.")

lost = loss(study, "paper", right, by=[]).set_index("truth")["mean"]
say(f"""
    Averaged over the skills, the FOHM loses {lost["continuous"]:.2f} to the separate M2PL under
    continuous truth, and the M2PL loses {lost["binary"]:.2f} to the FOHM under binary truth.
""")

# %% [markdown]
# ## Mean growth
#
# Under continuous truth we know what the answer should be, which makes this table a check on the
# estimator.

# %%
means = growth_figures(study, "mean_floored", "table 3: mean growth", "{truth} Q1")
means = means[means["model"] != "fohm"]
table_3 = beside_published(means).assign(
    unfloored=study.summarise("mean_growth", by)["mean"],
    true=study.summarise("true_mean", by)["mean"],
)
caption = "Table 3, Illustration 2. Mean growth, floored at 0. A binary true mean is a share."
exhibits.table(table_3, "table_3", caption)
replicated = pd.concat([correlations, means], ignore_index=True)
exhibits.table(replicated, "replicated", "Our figures, keyed for the ledger.", show=False)

continuous = (
    table_3[table_3["condition"] == "continuous Q1"].groupby("model").mean(numeric_only=True)
)
joint, separate = continuous.loc["joint"], continuous.loc["separate"]
say(f"""
    The true mean gain is {joint["true"]:.2f}. Unfloored, our joint calibration gives
    {joint["unfloored"]:.2f}; the paper's figure is {joint["published"]:.2f}. The separate
    calibration gives {separate["unfloored"]:.2f}, because it shrinks both scores towards one mean
    and measures in the larger SD of both times together.
""")

# %% [markdown]
# ## How far do our assumptions matter?
#
# The paper leaves two things open. Binary growth might be one transition or all four of the real
# study, and its S might have been weaker or stronger than ours.

# %%
variants = {
    "transition_steps": pd.DataFrame({"truth": "binary", "transition_steps": [1, 4]}),
    "correlation": pd.DataFrame({"truth": "continuous", "correlation": [0.5, 0.95]}),
}
parts = {}
for name, rows in variants.items():
    varied = contest(rows, simulate, models[:2], replications=sensitivity_replications, **engine)
    part = varied.summarise("paper").assign(true_mean=varied.summarise("true_mean")["mean"])
    parts[name] = part.join(varied.tally()[["unconverged", "failed"]]).rename(
        columns={name: "value"}
    )
sensitivity = pd.concat(parts, names=["assumption"]).droplevel(1)
exhibits.table(sensitivity, "assumptions", "Growth correlations (mean over skills) when they vary.")

# %% [markdown]
# ## What it means
#
# Four skills share the items that one skill had to itself, so every model recovers less. Compare
# the two panels of the figure: the gap between the families is what the wrong guess costs in each
# world.
#
# ## Exercises
#
# **1.** Does a skill with more items have its growth recovered better? Set each skill's number of
# items beside the right model's correlation under each truth.

# %% tags=["solution"]
# Solution
recovered = study.summarise("paper", by).set_index(by)["mean"].sort_index()
columns = {truth: recovered[truth, model] for truth, model in right.items()}
# Under binary truth, the share who learn matters too: a rare gain is hard to spot.
learners = study.summarise("true_share", by).set_index(by)["mean"].sort_index()["binary", "FOHM"]
pd.DataFrame({"items": calibration.q_matrix.sum(), **columns, "learners": learners}).round(2)
