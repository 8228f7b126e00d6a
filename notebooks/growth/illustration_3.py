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
discrimination_norm = (
    2  # a changed item keeps the root sum of squares of its slopes; 1 keeps the sum
)

# %%
import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import plots
from cdmirt.compendium import Exhibits, say
from cdmirt.studies import contest, loss
from cdmirt.studies.growth_designs import FourSkills, q_matrices
from cdmirt.studies.ledger import beside_published, growth_figures
from cdmirt.studies.spatial_calibration import SpatialCalibration

exhibits = Exhibits(output_dir)
engine = {"seed": seed, "jobs": jobs, "cluster": cluster, "cache": cache_dir}

# %% [markdown]
# ## Three Q-matrices
#
# The paper's matrices are in an appendix that we could not obtain, so we build ours from its
# description. **Q1** is the real one. In **Q2** every single-skill item gains a second skill. In
# **Q3** every item of skill 4 (y180) needs skill 1 (x90) as well. A changed item keeps its
# intercept, slip, guess and overall discrimination, which its skills share equally.

# %%
calibration = SpatialCalibration.load(calibration_folder)
matrices = q_matrices(calibration.q_matrix)
stacked = pd.concat(matrices, names=["Q"])
exhibits.table(stacked, "q_matrices", "The three Q-matrices.", show=False)

shape = stacked.assign(**{"single-skill items": stacked.sum(axis=1) == 1}).groupby("Q").sum()
exhibits.table(shape, "q_summary", "The number of items that need each skill.")

world = FourSkills(
    calibration, persons, first_form, growth_mean, transition_steps, discrimination_norm
)

# %% [markdown]
# ## Q3 does not identify the M2PL
#
# Every item with a slope on $\theta_4$ has one on $\theta_1$, and for any $c$
#
# $$a_1\theta_1 + a_4\theta_4 = (a_1 - c\,a_4)\,\theta_1 + a_4\,(\theta_4 + c\,\theta_1).$$
#
# So the data cannot say how much of skill 1 is inside skill 4. The fit has to choose, and says so.

# %%
sample = world.simulate("continuous", matrices["Q3"], np.random.default_rng(seed))
say("> " + cm.JointCalibration(cm.M2PL()).fit(sample.data).notes[0])

# %% [markdown]
# Our generating items share their discrimination equally, so that constraint is nearly true here.
# Results for skill 4 under Q3 are therefore the M2PL's best case.
#
# ## Recovery of growth
#
# Q1 is run again, on new samples, to stand beside the others.

# %%
models = [
    cm.FOHM(method="em", forgetting=False),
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
by = ["truth", "Q", "analysis", "skill"]
recovery = study.summarise("paper", by)
shown = recovery[recovery["analysis"].isin(right.values())]
figure = plots.summaries(shown, "skill", "Growth correlation", row="truth", col="Q")
caption = "Figure 3. Recovery of growth under each Q-matrix, with two Monte Carlo errors."
exhibits.figure(figure, "figure_3", caption)

# %%
parts = []
for number, name in (6, "Q2"), (7, "Q3"):
    figures = growth_figures(study, "paper", f"table {number}: growth correlation", "{truth} {Q}")
    parts.append(figures[recovery["Q"] == name])
    table = beside_published(parts[-1])
    table["unfloored"] = study.summarise("graded", by)["mean"].where(table["model"] != "fohm")
    caption = f"Table {number}. Correlation of estimated with true growth under {name}."
    exhibits.table(table, f"table_{number}", caption)

# %%
lost = loss(study, "paper", right, by=["Q"])
exhibits.table(lost, "loss", "What the wrong model loses, averaged over the skills.")

wide = lost.pivot(index="Q", columns="truth", values="mean")
nested = recovery.query("truth == 'continuous' and analysis == 'FOHM'").groupby("Q")["mean"].last()
say(f"""
    Under {(wide["continuous"] > wide["binary"]).sum()} of the 3 Q-matrices, the FOHM loses more
    than the separate M2PL. The paper also found that nesting hurts the FOHM on skill 4 under
    continuous truth. Here that correlation goes from {nested["Q2"]:.2f} under Q2 to
    {nested["Q3"]:.2f} under Q3.
""")

behind = study.lead("Joint M2PL", "paper", ["truth", "Q"]).query("analysis != 'FOHM'")
behind = behind.set_index(["truth", "Q"])["mean"]
say(f"""
    The paper treats the two calibrations as interchangeable. Under Q3 the joint one differs from
    the separate one by {behind["continuous", "Q3"]:+.2f} when the skills are continuous, and by
    {behind["binary", "Q3"]:+.2f} when they are binary. A likely reason is that its eight loosely
    tied dimensions can imitate a shape that is not normal, instead of tracking the skills.
""")

# %% [markdown]
# ## Mean growth

# %%
means = growth_figures(study, "mean_floored", "table 3: mean growth", "{truth} {Q}")
means = means[(means["model"] != "fohm") & (recovery["Q"] != "Q1")]
table_3 = beside_published(means).assign(unfloored=study.summarise("mean_growth", by)["mean"])
exhibits.table(table_3, "table_3", "Table 3, Illustration 3. Mean estimated growth, floored at 0.")

replicated = pd.concat([*parts, means], ignore_index=True)
exhibits.table(replicated, "replicated", "Our figures, keyed for the ledger.", show=False)

# %% [markdown]
# ## What it means
#
# When continuous skills are as highly correlated as these, an item that needs two of them says
# almost as much about each as a pure item, so read these results with S in mind. A nested skill is
# a different matter: its continuous score rests on a constraint that no amount of data can test.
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
