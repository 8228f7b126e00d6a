# %% [markdown]
# # The ledger: what replicates?
#
# A replication can agree with a paper in two ways. Its **figures** can be close to the published
# ones, and its results can support the paper's **conclusions**. Neither implies the other, so this
# notebook judges them apart, each by rules that can fail. It estimates nothing: it reads what the
# other notebooks wrote, so it runs last. No assumption in them was tuned towards a published value.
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
reading_run = "reading_simulation"  # or a variant of it that has the paper's own items

# %%
from pathlib import Path

import pandas as pd

from cdmirt.compendium import Exhibits, say
from cdmirt.plots import papers
from cdmirt.studies.claims import CLAIMS, ILLUSTRATIONS, Evidence, fair_leads
from cdmirt.studies.growth_tables import described, side_by_side
from cdmirt.studies.ledger import KEYS, STUDENTS, VERDICTS, Reason, Results, entries, explain

exhibits = Exhibits(output_dir)
results = Results(Path(output_dir).parent)

# %% [markdown]
# ## How many figures agree?
#
# The first line that fits gives a figure its verdict.
#
# | verdict | when |
# |---|---|
# | not run | the data could not be had |
# | not comparable | the figure describes the fit of responses that we do not have |
# | within tolerance | ours is no further from the published value than the tolerance |
# | outside tolerance | otherwise |

# %%
studies = [*ILLUSTRATIONS, "spatial_rotation", reading_run]
ours = results.stacked([*studies, "reading_comparison-pisa"], "replicated")
ledger = entries(ours, tolerance, sccr_tolerance, "spatial_rotation" not in results.not_run)

counts = pd.crosstab(ledger["paper"], ledger["verdict"]).reindex(columns=VERDICTS, fill_value=0)
counts.loc["both"] = counts.sum()
exhibits.table(counts, "counts", f"Verdicts on the {len(ledger)} published figures.")

# %%
within, outside = counts.loc["both", VERDICTS[:2]]
floored = ledger[ledger["exhibit"].str.contains("table 3") & (ledger["model"] == "separate")]
floored = floored[floored["condition"].str.contains("binary Q")]
noise = results.table("illustration_2", "no_growth").set_index("truth")["mean"]["binary"]
say(f"""
    **{within} of the {within + outside} figures that we can compare are within tolerance.** The
    tolerance is {tolerance} for correlations, shares, cut-offs and amounts of growth,
    {STUDENTS * tolerance:g} of the {STUDENTS} students for counts, and {sccr_tolerance} for
    classification rates. Our own Monte Carlo errors have a median of
    {ledger["mc_se"].median():.3f}; a quick run's are too large for its verdicts to be trusted.

    Not every agreement is worth much. Of those within tolerance,
    {(floored["verdict"] == "within tolerance").sum()} are means in Table 3 of about
    {floored["ours"].mean():.2f}, where a class with no growth at all gives {noise:.2f}
    (illustration_2: no_growth). Nor are the figures independent tests: many come from the same
    fits, and some are differences of others.
""")

# %%
pairs = described(ledger[ledger["exhibit"].str.contains("growth correlation")])
caption = "Correlations of estimated with true growth, Tables 4 to 7. The band is the tolerance."
exhibits.figure(papers.against_published(pairs, tolerance), "growth_correlations", caption)

# %% [markdown]
# A point on the diagonal would be an exact match. The three points far above it in the left panel
# are Illustration 1, whose items we had to invent. In the right panel, the FOHM's points lie well
# below the others along both axes: that gap is the growth paper's main finding, and both studies
# see it.
#
# ## Which conclusions hold?
#
# Each conclusion becomes a quantity that must pass a bound in every setting where it can be
# measured. It **holds** if all settings pass, **holds in part** if at least half do, and otherwise
# **does not hold**. Where a paper says that one model is better, the bound is 0. Where it says
# *much* better, or *about the same*, the bound is 0.05, or 0.02 for a classification rate; *little*
# is 0.1. A model's **loss** is the right model's growth correlation less its own, averaged over the
# skills.
#
# The rules come first, and then the verdicts. They were not registered before the simulations were
# run. As a check on their fairness, we also apply them to the papers' own figures where those
# suffice. The claims marked *beyond* are ours: they ask what survives a like-for-like comparison.

# %%
numbers = pd.RangeIndex(1, len(CLAIMS) + 1, name="number")
rules = [(claim.paper, claim.statement, claim.rule) for claim in CLAIMS]
rules = pd.DataFrame(rules, numbers, ["paper", "claim", "rule"])
exhibits.table(rules, "rules", "What must be true, in every setting, for each claim to hold.")

# %%
evidence = Evidence(ledger, results, reading_run)
claims = pd.DataFrame([claim.judge(evidence) for claim in CLAIMS], numbers)
caption = "The verdicts, with the lowest and highest value of each rule's quantity."
exhibits.table(claims.drop(columns="rule"), "claims", caption)

# %%
theirs = claims[claims["paper"] != "beyond"]
tally = theirs["verdict"].value_counts()
say(f"""
    Of the papers' {len(theirs)} conclusions, **{tally.get("holds", 0)} hold,
    {tally.get("holds in part", 0)} hold in part and {tally.get("does not hold", 0)} do not.**
    These are the ones that fall short:
""")
short = theirs[~theirs["verdict"].isin(["holds", "not run"])]
say("\n".join(f"- {row['claim']} *Fails in:* {row['fails in']}." for _, row in short.iterrows()))

# %% [markdown]
# ## Like for like
#
# Both papers let each family report in its own way: 0 or 1 from a CDM, and a graded score from IRT.
# *Beyond the paper* explains two other ways to score growth. Here all three are applied to the same
# samples, from all four of the growth paper's designs. In the table, *wrongly binary* is the FOHM's
# loss when skills are continuous, and *wrongly continuous* is the separate calibration's loss when
# they are binary.

# %%
lost = results.stacked(ILLUSTRATIONS, "three_scorings")
cost = side_by_side(lost, "design")
cost.loc["mean"] = cost.mean()
caption = (
    f"What each wrong guess loses in growth correlation (mc_se at most {lost['mc_se'].max():.3f})."
)
exhibits.table(cost, "three_scorings", caption, digits=2)

# %%
binary, continuous = (cost.loc["mean"].xs(guess, level=1) for guess in cost.columns.unique(1))
gap = binary - continuous
perfect = results.table("beyond_the_paper", "error_free_cut")["no error"]
say(f"""
    The paper's conclusion is the gap within a pair of columns. On average it is
    {gap["as published"]:.2f} as published, {gap["both graded"]:z.2f} with both graded, and
    {gap["both yes or no"]:z.2f} with both saying yes or no. So most of that *asymmetry* comes from
    the scoring. The binary model's own weakness does not: with both graded,
    {binary["both graded"] / binary["as published"]:.0%} of its loss remains. And the last pair is
    small partly because a yes or no has less to lose. Even without error, it correlates only
    {perfect.min():.2f} to {perfect.max():.2f} with continuous growth.
""")

# %%
leads = 100 * fair_leads(results).groupby(["truth", "measure"]).mean()
caption = "The M3PL's lead over G-DINA in points, on single skills (SCCR) and patterns (PCCR)."
exhibits.table(leads, "reading_leads", caption, digits=1)

skills, patterns = leads.loc["continuous", "SCCR"], leads.loc["continuous", "PCCR"]
say(f"""
    The reading result changes more (*A fairer contest*). With continuous skills, MIRT leads by
    {skills["as published"]:.1f} points when it alone is told the cut-off, by
    {skills["matched"]:.1f} when both are, and by {skills["untold"]:.1f} when neither is. The
    matched figure has two caveats. That rule is told the true share of masters, which a real user
    seldom knows. And on whole patterns its lead is {patterns["matched"]:.1f} points.
""")

# %% [markdown]
# ## Why figures differ
#
# ### What we did differently
#
# We have neither paper's item parameters. The growth paper's are in appendices that we could not
# obtain, with its Q2 and Q3. The reading paper's Q-matrix and parameters are published as its
# Tables 1 and 2, but our copy lacks them; *the reading simulation* says how to supply them, and
# this notebook's `reading_run` then names that run. Our estimators differ too.
#
# | model | the paper | here |
# |---|---|---|
# | FOHM, simulations | Gibbs sampling in hmcdm | EM, checked against our own sampler |
# | FOHM, real data | Gibbs sampling in hmcdm | our own sampler, run until four chains agree |
# | Rasch | ltm | a slope of 1 and a free variance, with weak priors; EAP scores |
# | M2PL | mirt | the posterior mode under weak priors; a constraint identifies Q3; EAP scores |
# | M3PL | EM in flexMIRT | the posterior mode under weak priors, on guessing too; EAP scores |
# | R-RUM and G-DINA | EM in the R package CDM | EM from four starts, with monotone items |
#
# The papers do not say how they computed their continuous scores. On the real data we take the
# estimated parameters as known when scoring, as is usual.
#
# ### Shown or conjectured
#
# It is easy to name a reason for a difference, so we mark whether an experiment backs it.
#
# 1. The growth paper reports **one sample** of each design, and our replications show how much one
#    sample varies. A published figure within two of those standard deviations of our mean needs no
#    other reason, and we count that as *shown*.
# 2. Any other figure outside tolerance is a **miss**, and is assigned to one suspect below. The
#    notebooks vary each suspect. It is *shown* if a single setting, applied to all of its figures
#    at once, removes at least three quarters of its misses, net of any that it adds. A figure that
#    this setting still misses does not count as shown.
# 3. Otherwise the reason is *conjectured*.
#
# These experiments were chosen after we saw the differences, and none feeds back into our figures.
# Even a reason that is shown is only enough to produce the difference; it may not be what happened.

# %%
reasons = [
    Reason(
        "reading items",
        "^liu-bian",
        "Our items are not the Beijing test's, so the CDMs pass another share of students and "
        "their curves peak elsewhere. We make all items easier, or steeper (reading_simulation: "
        "beside_published).",
    ),
    Reason(
        "priors",
        "table [89]",
        "With 350 students the continuous fits are barely determined. We vary the priors, and "
        "drop them (spatial_rotation: prior_sensitivity).",
    ),
    Reason(
        "item noise",
        "(?:table 4|share who grew).* binary|binary rasch",
        "Illustration 1's DINA items are our assumption. Noisier ones match Table 4, but take the "
        "means away from Table 3 (illustration_1: by_noise).",
    ),
    Reason(
        "item discrimination",
        "table 4|share who grew|rasch",
        "Illustration 1's Rasch items are our assumption. Flatter ones lower the correlations "
        "towards Table 4, but also the means, which are already below Table 3 (illustration_1: "
        "by_discrimination).",
    ),
    Reason(
        "what was averaged",
        "table 3.*continuous",
        "The published four-skill means are far below the gain in the stated design. Centring the "
        "estimates comes near the joint rows, but not the separate ones (illustration_2: "
        "readings_of_table_3).",
    ),
    Reason(
        "joint prior",
        r"binary Q\d joint",
        "Under binary truth our eight-dimensional covariance is nearly singular, and the paper's "
        "may not have been. We try a firmer prior against that (illustration_3: firmer_prior).",
    ),
    Reason(
        "Q-matrices",
        "Q2|Q3",
        "Our Q2 and Q3 follow the paper's description, but are not its matrices. We draw others, "
        "for the FOHM and the separate calibration (illustration_3: other_matrices).",
    ),
    Reason(
        "calibration",
        "Q1",
        "We generate from our own calibration of the spatial data. We vary the skills' "
        "correlations and the number of transitions, for the FOHM and the separate calibration "
        "(illustration_2: assumptions).",
    ),
]
ledger, trials = explain(ledger, results.stacked(studies, "varied"), reasons)
say("\n".join(f"- **{reason.name}.** {reason.account}" for reason in reasons))
exhibits.table(trials, "reasons", "Each suspect's misses, as we ran it and at its best setting.")

# %%
shown = ledger[ledger["status"] == "shown"]
say(f"""
    Of the {outside} figures outside tolerance, **{len(shown)} have a reason that is shown**, which
    for {(shown["reason"] == "one sample").sum()} of them is the variation of one sample. **For the
    other {outside - len(shown)} the reason is conjectured.** Compare the two counts of misses in a
    row to see how far its experiment went.
""")

# %% [markdown]
# ## Every figure
#
# These are the results printed in the growth paper's Tables 3 to 9 and in the text of both papers.
# The ledger leaves out:
#
# - numbers that only restate others: Table 8's percentages, and the shortfalls from 50% in the text
#   of Illustration 1;
# - the reading paper's counts of simulated students at a true score of 0, and the *p* value of its
#   M2;
# - whatever our copies lack: the growth paper's supplements, the reading paper's Tables 1 to 3, 1A
#   and 2A, and values that appear only in a graph.

# %%
table = ledger[[*KEYS, "published", "ours", "mc_se", "verdict", "reason", "status"]]
accounts = {reason.name: reason.account for reason in reasons}
whole = table.assign(explanation=table["reason"].map(accounts))
exhibits.table(whole, "ledger", "Every published figure beside ours.", show=False)
for paper, rows in table.groupby("paper"):
    exhibits.table(rows.drop(columns="paper"), f"ledger_{paper}", f"The ledger for {paper}.")

# %% [markdown]
# ## Every table and graph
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
        reading_run: ["figure_1", "figure_2", "figure_3", "figure_1a", "table_1a", "table_2a"],
    },
}
exhibits.table(results.coverage(answers), "exhibits", "The file that answers each exhibit.")

# %% [markdown]
# ## Further reading
#
# Read the two papers beside this ledger: Huang and Bolt (2023) and Liu and Bian (2021). Bolt and
# Kim (2018) give the evidence for continuity that the first builds on. The
# [bibliography](../docs/bibliography.md) has the full references.
