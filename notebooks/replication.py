# %% [markdown]
# # The ledger: what replicates?
#
# Every number that the two papers report is set here beside ours, with a verdict by a fixed rule
# and a reason for each difference. This notebook estimates nothing: it reads what the other
# notebooks wrote, so it runs last. No assumption in them was tuned towards a published value.
#
# - Huang, Q. & Bolt, D. M. (2023). Relative robustness of CDMs and (M)IRT in measuring growth in
#   latent skills. *Educational and Psychological Measurement, 83*(4), 808-830.
#   doi:10.1177/00131644221117194
# - Liu, H. & Bian, Y. (2021). Model selection for cogitative diagnostic analysis of the reading
#   comprehension test. *Frontiers in Psychology, 12*, 644764. doi:10.3389/fpsyg.2021.644764

# %% tags=["parameters"]
output_dir = "results/paper/replication"  # the other runs' folders are beside this one
seed = 0  # unused: nothing here is random
tolerance = 0.05  # for correlations, shares, mean growth and counts as a share of students
sccr_tolerance = 0.02

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import cdmirt as cm
from cdmirt.compendium import Exhibits, say
from cdmirt.plots.theme import palette
from cdmirt.studies.ledger import KEYS, Results, verdicts

exhibits = Exhibits(output_dir)
results = Results(Path(output_dir).parent)

# %% [markdown]
# ## Every table and figure
#
# Each exhibit of both papers has a file under `results/` that answers it. A missing file stops this
# notebook, unless its data could not be had.

# %%
answers = {
    "huang-bolt": {
        "threshold_problem": ["figure_1", "table_1", "table_2"],
        "illustration_1": ["table_3", "table_4", "figure_2", "shorter_tests", "five_times"],
        "illustration_2": ["table_3", "table_5"],
        "illustration_3": ["table_3", "table_6", "table_7", "figure_3"],
        "spatial_rotation": ["table_8", "table_9"],
    },
    "liu-bian": {
        "reading_comparison-pisa": ["table_1", "table_2", "table_3"],
        "reading_comparison-ecpe": ["table_1", "table_2", "table_3"],
        "reading_simulation": [
            "figure_1",
            "figure_2",
            "figure_3",
            "figure_1a",
            "table_1a",
            "table_2a",
        ],
    },
}
supplements = {"shorter_tests": "Supplement 1", "five_times": "Supplement 2"}
rows = []
for paper, runs in answers.items():
    for run, names in runs.items():
        for name in names:
            file = f"{run}/figures/{name}.png" if "figure" in name else f"{run}/tables/{name}.csv"
            exhibit = supplements.get(name, name.replace("_", " ").title())
            rows.append((paper, exhibit, file, "written" if results.has(file) else "not run"))
coverage = pd.DataFrame(rows, columns=["paper", "exhibit", "file", "status"])
exhibits.table(coverage, "exhibits", "The file that answers each exhibit.")

# %% [markdown]
# ## The rule
#
# The first line that fits gives the verdict.
#
# | verdict | when |
# |---|---|
# | not run | the data could not be had |
# | not comparable | the figure describes a data set that we do not have |
# | reproduced | ours is within the tolerance of the published value |
# | same conclusion | it is not, but is on the published side of the other family's figure |
# | differs | otherwise, which includes every figure with no rival to compare it with |

# %%
runs = ["illustration_1", "illustration_2", "illustration_3", "spatial_rotation"]
runs += ["reading_comparison-pisa", "reading_simulation"]
ours = pd.concat(results.table(run, "replicated") for run in runs)
ledger = cm.datasets.published_figures().rename(columns={"value": "published"})
ledger = ledger.merge(ours, "left", KEYS, validate="one_to_one")

real = ledger["condition"] == "spatial rotation"
unanswered = ledger[ledger["ours"].isna() & ~(real & ("spatial_rotation" in results.not_run))]
assert unanswered.empty, f"No notebook answers:\n{unanswered[KEYS]}"

sccr = ledger["exhibit"].str.contains("SCCR")
ledger["tolerance"] = np.select([real, sccr], [350 * tolerance, sccr_tolerance], tolerance)
ledger["comparable"] = ledger["condition"] != "reading test"
ledger["verdict"] = verdicts(ledger)

order = ["reproduced", "same conclusion", "differs", "not comparable", "not run"]
counts = pd.crosstab(ledger["paper"], ledger["verdict"]).reindex(columns=order, fill_value=0)
counts.loc["both"] = counts.sum()
exhibits.table(counts, "counts", f"Verdicts on the {len(ledger)} published figures.")
say(f"""
    The tolerance is {tolerance} for correlations, shares and mean growth, {350 * tolerance:g} of
    the 350 students for counts, and {sccr_tolerance} for classification rates. It allows for the
    growth paper's reporting a single sample. Our own Monte Carlo errors have a median of
    {ledger["mc_se"].median():.3f}; a quick run's are too large for its verdicts to be trusted.
""")

# %%
pairs = ledger[ledger["exhibit"].str.contains("growth correlation")]
pairs = pairs.assign(
    truth=pairs["condition"].str.split().str[0],
    model=pairs["model"].map({"fohm": "FOHM", "separate": "Separate", "joint": "Joint"}),
)
figure, panels = plt.subplots(1, 2, figsize=(8.5, 4.2), sharex=True, sharey=True)
for axes, (truth, rows) in zip(panels, pairs.groupby("truth"), strict=True):
    axes.fill_between([0, 1], [-tolerance, 1 - tolerance], [tolerance, 1 + tolerance], color="0.92")
    colours = palette(rows["model"].unique())
    sns.scatterplot(
        rows, x="published", y="ours", hue="model", style="model", palette=colours, ax=axes
    )
    axes.set(title=f"{truth} truth", xlabel="Published correlation", ylabel="Ours")
    axes.set(xlim=(0, 1), ylim=(min(0, pairs["ours"].min()) - 0.02, 1))
    axes.legend(loc="lower right")
caption = "Correlations of estimated with true growth, Tables 4 to 7. The band is the tolerance."
exhibits.figure(figure, "growth_correlations", caption)

# %% [markdown]
# ## Why figures differ
#
# Neither paper's item parameters are available, so a reason is our best account, with the evidence
# that we have for it. A row takes the first reason whose pattern it matches.

# %%
reasons = [
    ("other data", "reading test", "The Beijing responses are not available; ours is PISA 2000."),
    (
        "other items",
        "^liu-bian",
        "We generate from ECPE, not the Beijing test. Its first skill is measured with another "
        "precision, and the CDMs pass another share of students, which moves the peak of their "
        "curves (reading_simulation: table_2a, figure_2).",
    ),
    (
        "priors",
        "spatial rotation",
        "With 350 students the continuous fits are barely determined. Counts of positive estimates "
        "move by hundreds between priors and plain ML (spatial_rotation: prior_sensitivity).",
    ),
    (
        "item quality",
        "table 4|rasch|share who grew",
        "Illustration 1's items are our assumption. Their quality sets the correlations "
        "(illustration_1: item_quality), and the noise in scores that means and shares inherit.",
    ),
    (
        "below the truth",
        "table 3.*continuous",
        "The stated design has a mean gain near 0.7, which our joint calibration recovers "
        "(illustration_2: table_3). The published means of 0.1 to 0.2 do not fit that design.",
    ),
    (
        "joint calibration",
        "binary Q.*joint",
        "Under binary truth the eight-dimensional fit is loosely determined, most of all under Q2 "
        "and Q3, where it falls behind the separate one and varies most (illustration_3).",
    ),
    (
        "other Q-matrices",
        "Q2|Q3",
        "Our Q2 and Q3 follow the paper's description, but are not its matrices, so single skills "
        "fare differently (illustration_3: q_matrices).",
    ),
    (
        "other calibration",
        "Q1",
        "We generate from our own calibration of the spatial data; the number of transitions and "
        "the skills' correlations move the result (illustration_2: assumptions).",
    ),
]
text = ledger[KEYS].agg(" ".join, axis=1)
matches = [text.str.contains(pattern) for _, pattern, _ in reasons]
ledger["reason"] = np.select(matches, [name for name, _, _ in reasons], "")
ledger.loc[ledger["verdict"] == "reproduced", "reason"] = ""
ledger.loc[ledger["verdict"] == "not run", "reason"] = "no data"

used = ledger["reason"].value_counts()
say("\n".join(f"- **{name}** ({used.get(name, 0)} figures). {why}" for name, _, why in reasons))
explained = {name: why for name, _, why in reasons}

# %%
table = ledger[[*KEYS, "published", "ours", "mc_se", "verdict", "reason"]]
whole = table.assign(explanation=table["reason"].map(explained))
exhibits.table(whole, "ledger", "Every published figure beside ours.", show=False)
for paper, rows in table.groupby("paper"):
    exhibits.table(rows.drop(columns="paper"), f"ledger_{paper}", f"The ledger for {paper}.")

# %% [markdown]
# ## The main claims
#
# Each claim is put to a test on our own tables. Those marked *beyond* ask whether it survives a
# fairer comparison than the paper's.

# %%
claims = []


def claim(paper, statement, holds, evidence):
    """`holds` has one truth value for each setting in which the claim can be tested."""
    holds = np.asarray(holds)
    verdict = "holds" if holds.all() else "holds in part" if holds.any() else "does not hold"
    claims.append((paper, statement, verdict, f"{holds.sum()} of {holds.size} {evidence}"))


design = pairs["condition"].str.split().str[1].fillna("one skill")
r = pairs.pivot_table("ours", ["truth", design], "model")
lost = (r["FOHM"] - r["Separate"]).unstack("truth") * pd.Series({"binary": 1, "continuous": -1})
claim(
    "huang-bolt",
    "Wrongly assuming binary skills costs more than wrongly assuming continuous ones.",
    lost["continuous"] > lost["binary"],
    "designs; the mean losses are {continuous:.2f} and {binary:.2f}".format(**lost.mean()),
)
grew = ledger[ledger["exhibit"].str.contains("share who grew")].set_index(["condition", "model"])
grew = grew["ours"]["continuous"]
claim(
    "huang-bolt",
    "Under continuous skills the FOHM undercounts the growers more than IRT does.",
    grew["fohm"] < grew["irt"],
    f"designs; it finds {grew['fohm']:.0%} and IRT {grew['irt']:.0%}, where nearly half grew",
)
gap = (r["Joint"] - r["Separate"]).abs()
claim(
    "huang-bolt",
    "Separate and joint calibrations recover growth about equally well.",
    gap <= tolerance,
    f"settings are within {tolerance}; the widest gap is {gap.max():.2f}, "
    f"under {gap.idxmax()[0]} truth with {gap.idxmax()[1]}",
)
if "spatial_rotation" in results.not_run:
    claims.append(
        ("huang-bolt", "On the real data, MIRT shows more students growing.", "not run", "")
    )
else:
    gains = ledger[real].pivot(index="skill", columns="model", values="ours")
    sure = results.table("spatial_rotation", "confident_growth").query("model != 'FOHM'")
    claim(
        "huang-bolt",
        "On the real data, MIRT shows more students growing.",
        gains.drop(columns="fohm").min(axis=1) > gains["fohm"],
        f"skills; {sure['confident'].sum() / sure['positive'].sum():.0%} of its positive "
        "estimates are confident",
    )
like = results.table("beyond_the_paper", "like_for_like_loss")
for scoring in "both graded", "both yes or no":
    lost = like[like["scoring"] == scoring].pivot(index="skills", columns="truth", values="mean")
    claim(
        "huang-bolt, beyond",
        f"The first claim, with {scoring}, and by more than 0.02.",
        lost["continuous"] > lost["binary"] + 0.02,
        "designs; the mean losses are {continuous:.2f} and {binary:.2f}".format(**lost.mean()),
    )

# %%
fits = [results.table(f"reading_comparison-{name}", "table_3") for name in ("pisa", "ecpe")]
claim(
    "liu-bian",
    "MIRT fits better than the R-RUM and G-DINA.",
    [fit.set_index("model")[["deviance", "AIC", "BIC"]].idxmin() == "M3PL" for fit in fits],
    "comparisons (-2LL, AIC and BIC on both stand-ins)",
)
recovery = results.table("reading_simulation", "score_recovery")
best = recovery.pivot(index=["correlation", "skill"], columns="model", values="mean").idxmax(axis=1)
claim("liu-bian", "MIRT's scores follow the truth best.", best == "M3PL", "correlations and skills")
rates = results.table("reading_simulation", "table_1a")
rates = rates.pivot(index=["correlation", "cut"], columns="model", values="mean")
claim(
    "liu-bian",
    "MIRT classifies best at every correlation and cut-off.",
    rates.idxmax(axis=1) == "M3PL",
    f"conditions; its mean lead over G-DINA is {(rates['M3PL'] - rates['G-DINA']).mean():.3f}",
)
distance = results.table("reading_simulation", "distribution_distance")
distance = distance.pivot(index=["correlation", "skill"], columns="model", values="mean")
claim(
    "liu-bian",
    "MIRT's mastery probabilities are distributed most like the true ones.",
    distance.idxmin(axis=1) == "M3PL",
    "correlations and skills",
)
fair = results.table("reading_fair_contest", "advantage")
fair = fair.query("measure == 'SCCR' and rule == 'matched' and analysis == 'G-DINA'")
for truth, rows in fair.groupby("truth", sort=False):
    claim(
        "liu-bian, beyond",
        f"MIRT classifies better than G-DINA when both are told the cut-off, under {truth} truth.",
        rows["mean"] > 2 * rows["mc_se"],
        f"correlations; its mean lead is {rows['mean'].mean():+.3f}",
    )

# %%
claims = pd.DataFrame(claims, columns=["paper", "claim", "verdict", "evidence"])
exhibits.table(claims, "claims", "The papers' main claims, tested on our results.", show=False)
for paper, rows in claims.groupby("paper", sort=False):
    lines = (
        f"- {row.claim} **{row.verdict.capitalize()}:** {row.evidence}."
        for row in rows.itertuples()
    )
    say(f"**{paper}**\n\n" + "\n".join(lines))
