# %% [markdown] tags=["template"]
# # A report on your own data
#
# `cdmirt report RESPONSES Q_MATRIX -o DIR` runs this notebook and turns it into a page, with the
# conclusion moved to the top. It is also a template: set the two paths below, and change whatever
# your study needs. Without them, it analyses the bundled ECPE grammar test (Templin & Hoffman,
# 2013). Its files go to `tables/` in `output_dir`.

# %% tags=["parameters"]
responses = None  # a file's path
q_matrix = None
person = None  # from here to `covariates`, the options of cm.read
time = None
time_order = None
form = None
item = None
response = None
missing = []
encoding = None
count = None
key = None
waves = None
start = None
partial_credit = False
group = None
weights = None
replicate_weights = None
replicate_method = None
fay_factor = None
covariates = None
standard = 0.7  # the share of a skill's points that a master is expected to earn
folds = 5  # of the cross-validation
replications = None  # of the robustness check; by default 20, or 10 for several times
most_persons = 20000  # a larger data set is sampled for the comparison and the robustness check
seed = 0
output_dir = "results/own_data"
jobs = None
cluster = None
cache_dir = None

# %%
import warnings
from pathlib import Path

import pandas as pd

import cdmirt as cm
from cdmirt import evaluate, plots
from cdmirt.compendium import Exhibits, as_text, say
from cdmirt.compendium.reporting import problems, tables, wording
from cdmirt.compendium.reporting.choice import at_most, contestants, finalists, held_out, recommend
from cdmirt.compendium.reporting.display import bullets, step
from cdmirt.compendium.reporting.folder import TABLES
from cdmirt.compendium.reporting.scores import Scores, anonymous, without
from cdmirt.compendium.reporting.students import meaning_of_mastery, write_students
from cdmirt.data.errors import listing
from cdmirt.models.forms import grouped_by_form
from cdmirt.progress import progress, tracked
from cdmirt.studies.workers import warm_up

warm_up(jobs, cluster)  # for the simulations
exhibits, folder = Exhibits(output_dir), Path(output_dir, "tables")
warnings.simplefilter("ignore", cm.ConvergenceWarning)  # each fit's notes say so, below
warnings.filterwarnings("ignore", "Glyph")  # a script that the figures' font lacks

# %% [markdown]
# ## What was read
#
# Check this first, since all else rests on it. The *Q-matrix* is your table of the skills that each
# item needs. A missing response never counts as wrong.

# %%
if responses is None:
    data, name = cm.datasets.ecpe(), "the ECPE grammar test"
else:
    options = (person, time, time_order, form, item, response, missing, encoding)
    layout = {"count": count, "key": key, "waves": waves, "start": start}
    layout |= {"partial_credit": partial_credit, "group": group, "covariates": covariates}
    layout |= {"weights": weights, "replicate_weights": replicate_weights}
    layout |= {"replicate_method": replicate_method, "fay_factor": fay_factor}
    data, name = cm.read(responses, q_matrix, *options, **layout), Path(responses).name
    say(f"The responses are {as_text(name)}, and the Q-matrix is {as_text(Path(q_matrix).name)}.")
data = as_read = grouped_by_form(data)
times, groups = len(data.times), len(data.blueprint.groups)
bullets(wording.what_was_read(data))
if times > 1:
    exhibits.table(tables.occasions(data), "times", "The times, in the order and spacing used.")

# %%
statistics = problems.item_statistics(data)
findings = list(problems.from_statistics(statistics, data))
if miskeyed := [finding.item for finding in findings if finding.kind == "key"]:
    data = without(data, miskeyed)  # which would tilt the verdict, and reward wrong answers
    say(f"**Set aside, as it seems wrongly keyed:** {as_text(listing(miskeyed, 40))}.")

# %%
audit = evaluate.design(data)
exhibits.table(audit, "design", "The audit of the design.", show=False)
if times > 1 or groups > 1:
    say("""
        Times and groups can be compared only through *common items*, which both were given. The
        *error of the link* is the doubt that this adds to a comparison with the first of them. It
        is 0 when everyone takes the same items, and above 0.5 no comparison is made.
    """)
exhibits.table(tables.coverage(audit), "coverage", "What measures each skill.", digits=2)
bullets(wording.on_design(data))

# %% [markdown] tags=["template"]
# ## Choosing a model
#
# Each family searches for its best model, once. The verdict, the held-out predictions and the
# simulations all start from those fits. Their tables are shown further down. The simulations run in
# other processes, while the notebook goes on.

# %%
sample = at_most(data, most_persons, seed)
with progress("Fitting and comparing the models"):
    verdict = cm.verdict(sample, seed=seed)
fits = finalists(verdict, sample)

predicted, check, left_out = None, None, []
with step("Predicting held-out students", left_out.append):
    predicted = held_out(verdict, fits, folds, seed)
with step("Simulating the cost of the wrong model", left_out.append):
    rivals = contestants(verdict, fits, predicted)
    samples = replications or (20 if times == 1 else 10)
    machines = {"jobs": jobs, "cluster": cluster, "cache": cache_dir, "wait": False}
    check = cm.robustness(sample, **rivals, replications=samples, seed=seed, **machines)

with progress("Scoring the students"):
    choice = recommend(data, verdict, fits, predicted, check)
    fit = choice.fits.get(choice.family)
    by_family = {family: Scores(own, own.data, standard) for family, own in choice.fits.items()}
    scores = by_family.get(choice.family, Scores(None, data))
    each = [own.table() for own in tracked(by_family.values(), "Scoring under each model")]
with progress("Writing the students' files"):
    write_students(scores, name, folder)
    if fit:
        cm.save(anonymous(fit), folder / "calibration.cdmirt")
        caption = "Each student's scores under every family's model."
        exhibits.table(pd.concat(each, ignore_index=True), "all_scores", caption, show=False)

# %% [markdown]
# ## Who has mastered what
#
# A student has *mastered* a skill if the chance of that is 80% or more, and has *not yet* if it is
# 20% or less. Between the two there is *not enough evidence*.

# %%
say(as_text(meaning_of_mastery(scores)))
if choice.family not in (None, "binary"):
    say("That share is a convention, and `--standard` changes it.")
caption = "The number of students with each result, and the share of points that they earned."
exhibits.table(tables.labelled(tables.mastery(scores)), "mastery", caption)
with step("Estimating each skill's level"):
    exhibits.table(choice.fit.by_group(), "by_group", "Each skill's level.", show=False)
    scale = "Scores count from the first row of their skill, which is 0 and has no interval. "
    weighted = "It uses the sampling weights, and the counts above do not. "
    if choice.family == "binary" or times > 1 or groups > 1:  # or else every mean is 0
        say(f"""
            The next table describes the students as a whole, the uncertain ones included.
            {weighted * data.weighted}{scale * (choice.family != "binary")}A *95% interval* is the
            range in which the truth plausibly lies.
        """)
        exhibits.table(tables.means(fit), "levels", f"Under {fit.model.description}.")

# %%
if scores.growth:
    say(f"""
        ### Growth

        Growth runs from the first time ({as_text(data.times[0])}) to the last
        ({as_text(data.times[-1])}), and needs a student's answers at both. A student *probably
        grew* if the chance of that is 90% or more.
    """)
    exhibits.table(tables.who_grew(scores), "who_grew", "The number of students.")
    caption = f"Each student's growth, under {fit.model.description}."
    exhibits.figure(plots.growth(fit), "growth", caption)

# %%
if groups > 1:
    measure = "growth from the first time to the last" if times > 1 else "level"
    with step("Comparing the groups"):
        differences = evaluate.group_differences(choice.fit)
        exhibits.table(differences, "differences", "The groups at each time.", show=False)
        effects = evaluate.effects(choice.fits.values())
        exhibits.table(effects, "effects", "The differences between the groups.", show=False)
        compared = as_text(listing(effects["group"].unique()))
        say(f"""
            ### The groups compared

            An *effect* is the {measure} of {compared} less that of
            {as_text(effects["control"].iloc[0])}. It is given under each family of model, in that
            family's unit, and is most convincing where no interval includes 0. It shows a cause
            only if the students were put in their groups at random.
        """)
        exhibits.table(tables.effects(effects), "effects_by_family", "The effect on each skill.")

# %%
if data.covariates:
    say("""
        ### The covariates

        A *coefficient* is how much higher a skill's level, or its growth, is for one more unit of a
        covariate, when the others stay the same. It shows an association, and no cause.
    """)
    with step("Relating the skills to the covariates"):
        regression = evaluate.regression(choice.fit, seed=seed)
        exhibits.table(regression, "regression", "The skills on the covariates.", show=False)
        unit = "shares of masters" if choice.family == "binary" else "scores"
        exhibits.table(tables.coefficients(regression), "coefficients", f"In {unit}.")

# %% [markdown]
# ## Problem items
#
# An item is listed if its fault is beyond chance and large enough to matter, the gravest first. A
# plot runs from weak students to strong ones, judged by the *like items* that share a skill with
# this one. Its dots are what they earned, and its line is what the model expected.

# %%
whole = None
with step("Testing each item's fit"):
    whole = choice.fit.refit(as_read) if miskeyed else choice.fit
    item_fit = whole.item_fit()
    exhibits.table(item_fit, "item_fit", "Each item's fit to the recommended model.", show=False)
    findings += problems.from_item_fit(item_fit, data.blueprint)
if groups > 1:
    with step("Testing whether items work alike in all groups"):
        dif = evaluate.dif(choice.fit)
        exhibits.table(dif, "dif", "Differential item functioning.", show=False)
        findings += problems.from_invariance(dif, "group")
if times > 1:
    with step("Testing whether items work alike at all times"):
        drift = evaluate.drift(choice.fit)
        exhibits.table(drift, "drift", "Item drift.", show=False)
        findings += problems.from_invariance(drift, "time")
with step("Checking the Q-matrix"):
    suggestions = evaluate.suggest_q(choice.of("binary"), seed=seed)
    exhibits.table(suggestions, "q_suggestions", "The skills that each item needs.", show=False)
    if verdict.family == "binary":  # which the check presumes
        findings += problems.from_suggestions(suggestions, data.blueprint)

flagged = problems.problem_items(findings)
exhibits.table(flagged, "problem_items", "The problem items.", show=False)
with step("Drawing the problem items"):
    problems.show_problems(flagged, whole, choice.fits.get("binary"))
if flagged.empty:
    say("**No item stands out.** In a small sample, only a gross fault would.")

# %% [markdown]
# ### Items that depend on each other
#
# Items that share a text, or that give away each other's answers, count the same evidence twice. If
# they share a text, name it in a column of the Q-matrix called `passage`. Otherwise keep one of
# them. One item at two times goes together if students remember their answer.

# %%
bullets(f"These go together: {listing(cluster, 20)}." for cluster in verdict.dependent_items)
with step("Testing pairs of items"):
    pairs = choice.fit.pair_fit()
    exhibits.table(pairs, "pair_fit", "Every pair of items.", show=False)
    if len(close := problems.dependent_pairs(pairs)):
        caption = "The pairs, ten at most, whose answers agree far more than the model expects."
        exhibits.table(close, "dependent_pairs", caption, digits=2)
    else:
        say("No single pair agrees far more than the model expects.")

# %%
if data.blueprint.passages:
    say("""
        ### Passages

        The models allow for a student's luck with each passage. Its *SD* is the size of that luck,
        in log odds: below 0.5 is slight, and 1 is about as large as the differences in a skill.
        *Reliability* is the share of a skill's variation that its scores recover. A model that
        ignores the passages takes the luck for skill, and claims too much.
    """)
    with step("Measuring the passages"):
        exhibits.table(tables.passages(choice.fits), "passages", "Each passage's effect.", digits=2)
    with step("Fitting the model without passages"):
        caption = f"The reliability stated by {choice.fit.model.description}."
        exhibits.table(tables.ignoring_passages(fit, seed), "ignoring_passages", caption)

# %% [markdown]
# ## The students
#
# Open `students.html` for a table that can be searched and sorted, and for a page to print for each
# student. `scores.csv` has the same results for a spreadsheet, and `scores_key.csv` explains its
# columns.

# %%
naming = ["students.html", "scores.csv", *["growth.csv"] * bool(scores.growth)]
naming += ["all_scores.csv"] * bool(fit)
say(f"""
    **These files name students:** {", ".join(f"`{file}`" for file in naming)}. This page and the
    other files name none.
""")
if fit:
    say("""
        `calibration.cdmirt` holds the recommended model, and the responses without their IDs. To
        give another class results on the same footing, run
        `cdmirt score calibration.cdmirt CLASS -o DIR`.
    """)

# %% [markdown]
# ## How well each skill is measured
#
# *Reliability* is the share of a skill's variation that its scores recover: 0.8 or more suits
# decisions about one student. *Accuracy* is the chance of being right in calling a student a master
# or not. Both take their model as true, and are blank where the data cannot support them. A skill
# *adds to the total* if its own items say more about it than the total score does (Haberman, 2008).

# %%
with step("Estimating reliability"):
    measured = choice.fit.data
    reliability = tables.reliability(choice.fits)
    exhibits.table(reliability, "reliability", "Reliability and accuracy.", show=False)
    caption = "Under each family's model."
    exhibits.table(
        tables.reliability_by_family(reliability, measured), "measured", caption, digits=2
    )

# %% [markdown]
# ## Why this verdict
#
# A model of *binary* skills takes each skill as mastered or not. A model of *continuous* skills
# takes it as a quantity. A model of *ordered* levels lies between them, and learns each skill's
# shape from the data. The *log-likelihood* says how well a model accounts for the answers, and a
# *standard error* is the likely size of a figure's error. A *parameter* is a number that a model
# may tune, so a model with more of them fits better even by chance.

# %%
say(f"**{verdict.headline}**")
bullets(verdict.reasons)
for reason in left_out:
    say(reason)
if sample is not data:
    say(f"The models were compared on {len(sample.y):,} students, drawn at random.")
if predicted is not None:
    say(f"""
        Each family's best model with your skills was also fitted {folds} times, each time without
        some of the students. The table shows how far it falls behind the best in the log-likelihood
        of those *held-out* students. A gap under two standard errors may be chance.
    """)
    exhibits.table(tables.predictions(predicted), "held_out", "Held-out students.", digits=1)

# %%
if "ordered" in fits:
    say("""
        The model of ordered levels also judges each skill by itself. *Discreteness* is the share of
        a skill's variation that one split in two accounts for: 0.64 for a bell curve, and 1 for a
        skill that is had or lacked. The truth plausibly lies in the *95% interval*.
    """)
    with step("Estimating each skill's shape"):
        exhibits.table(verdict.shape, "shape", "Each skill's shape.", show=False)
        exhibits.table(tables.shapes(verdict.shape), "kinds", "The kind of each skill.")
        caption = "The share of students at each level, against a bell curve."
        exhibits.figure(plots.shapes(fits["ordered"]), "shapes", caption)

# %% [markdown]
# *AIC* and *BIC* charge a model for its parameters, BIC more heavily. Each is given as the distance
# from the best, so 0 is best. *Vuong's z* sets a model against the best of another family, in
# standard errors: above 2 it is clearly ahead. *M2* tests whether a model fits exactly, and a *p*
# below 0.05 says that it does not. *RMSEA* is the size of that misfit, and under 0.05 is small. The
# last two often pass every family, so they cannot choose among them.

# %%
with progress("Testing each model's fit"):
    comparison = verdict.comparison.copy()
if predicted is not None:
    comparison.update(predicted[["cv_llf", "cv_se", "note"]])
exhibits.table(comparison, "comparison", "Every statistic of the comparison.", show=False)
if verdict.fits:
    exhibits.table(tables.ranking(comparison), "ranking", "Every model that was fitted.", digits=1)
noted = comparison[comparison["note"] != ""].groupby("note", sort=False)
bullets(f"{listing(models.index, 4)}: {note}" for note, models in noted)

# %%
if check:
    say("""
        ## What the wrong model would cost

        New students were simulated for this test, first as if the skills were binary and then as if
        they were continuous. Every model was fitted to every sample, and scored against the known
        skills. The *loss* is how much worse a model does than the right one, in its correlation
        with the truth or in its share of right classifications. Under 0.02 is negligible.

        *As published* lets the binary model say only 0 or 1, as Huang and Bolt (2023) and Liu and
        Bian (2021) did. The other rows treat the models alike, and *both graded* is the fairest.
    """)
    caption = "The loss, averaged over the skills, with two standard errors of the simulation."
    with progress("Simulating the cost of the wrong model"):
        exhibits.table(tables.losses(check), "losses", caption)
    exhibits.table(check.summary(), "robustness", "Recovery and loss, by skill.", show=False)
    bullets(wording.on_losses(check))

# %% [markdown]
# ## The items and the models in detail
#
# An item's *correlation* with the others runs from -1 to 1, and a sound item's is well above 0.

# %%
exhibits.table(statistics, "item_statistics", "The items, with no model.", digits=2)
estimates = {}
for family, own in choice.fits.items():
    say(f"The {family} model is **{as_text(own.model.description)}**.")
    bullets(wording.on_fit(own))
    estimates[own.model.description] = tables.parameters(own)
    with step(f"Computing standard errors for the {family} model"):
        estimates[own.model.description] = own.standard_errors()
if estimates:
    caption = "The estimates, with standard errors and 95% intervals."
    exhibits.table(pd.concat(estimates, names=["model"]), "parameters", caption, show=False)

# %%
saved = [f"`{file}`" for file in TABLES if (folder / file).exists()]
say(f"The tables in full are {', '.join(saved)}. `report.ipynb` is the notebook behind this page.")

# %% [markdown]
# ## Methods, to cite

# %%
say(as_text(wording.methods(choice, verdict, check, data, miskeyed)))
bullets(wording.references(check))

# %% [markdown] tags=["conclusion"]
# ## Conclusion

# %% tags=["conclusion"]
say(as_text(wording.in_brief(data)))
say(f"**{verdict.headline}** {wording.meaning(verdict)}")
say(as_text(" ".join(wording.advice(choice, verdict, check))))
bullets([wording.on_problems(flagged), *wording.cautions(choice, verdict, data)])
