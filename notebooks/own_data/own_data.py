# %% [markdown]
# # Binary or continuous skills?
#
# A cognitive diagnosis model treats each skill as mastered or not. An item response model treats
# it as a quantity, θ. This report fits both families to one data set, and asks which describes it
# better and what the wrong choice would cost.

# %% [markdown] tags=["template"]
# `cdmirt report RESPONSES Q_MATRIX -o DIR` runs this notebook and turns it into a page. It is also
# a template: set the two paths below, and change whatever your study needs. Without them, it
# analyses the bundled ECPE grammar test (Templin & Hoffman, 2013).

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

import numpy as np
import pandas as pd

import cdmirt as cm
from cdmirt import evaluate, plots
from cdmirt.compendium import Exhibits, as_text, say
from cdmirt.compendium.report_conclusion import advice, cautions
from cdmirt.compendium.report_parts import (
    announce,
    bullets,
    fit_first,
    item_statistics,
    occasions,
    side_by_side,
    step,
)
from cdmirt.data.errors import listing
from cdmirt.models.result import ConvergenceWarning

exhibits = Exhibits(output_dir)
warnings.simplefilter("ignore", ConvergenceWarning)  # each fit's notes say so, below
warnings.filterwarnings("ignore", "Glyph")  # a script that the figures' font lacks

# %% [markdown]
# ## What was read

# %%
if responses is None:
    data, source = cm.datasets.ecpe(), "The ECPE grammar test"
else:
    options = (person, time, time_order, form, item, response, missing, encoding)
    layout = {"count": count, "key": key, "waves": waves, "start": start}
    layout |= {"partial_credit": partial_credit, "group": group, "covariates": covariates}
    layout |= {"weights": weights, "replicate_weights": replicate_weights}
    layout |= {"replicate_method": replicate_method, "fay_factor": fay_factor}
    data = cm.read(responses, q_matrix, *options, **layout)
    source = f"{Path(responses).name}, with the Q-matrix {Path(q_matrix).name},"
persons, times, items = data.y.shape
say(f"{as_text(source)} was read as follows. A missing response never counts as wrong.")
bullets(str(data).splitlines())
if times > 1:
    exhibits.table(occasions(data), "times", "The times, in the order and spacing used.")

# %% [markdown]
# ## Item statistics
#
# The item-rest correlation relates an item to the share of the other items that the person got
# right at that sitting. A value near or below zero suggests a wrong key or a poor item.

# %%
statistics = item_statistics(data)
exhibits.table(statistics, "item_statistics", "The items, before any model is fitted.", digits=2)
if len(weak := statistics.index[statistics["item-rest correlation"] < 0.1]):
    bullets([f"The item-rest correlation is below 0.1 for {listing(weak, 20)}."])

# %% [markdown]
# ## The two models
#
# One standard model stands for each family in the scores, item fit, reliability and robustness
# check. The comparison further down tries their relatives too.

# %%
if times == 1:
    binary = fit_first([cm.GDINA(), cm.DINA()], data, seed)
    continuous = fit_first([cm.M2PL(), cm.Rasch()], data, seed)
else:
    growth_model = cm.JointCalibration if times == 2 else cm.LinearGrowth
    binary = fit_first([cm.FOHM(method="gibbs" if persons < 2000 else "em")], data, seed)
    continuous = fit_first([growth_model(cm.M2PL()), growth_model(cm.Rasch())], data, seed)
fits = {fit.model.name: fit for fit in (binary, continuous)}

for name, fit in fits.items():
    say(f"**{name}**, for {fit.model.family} skills, has {fit.n_params:,} parameters.")
    bullets(fit.notes)
exhibits.figure(
    plots.mastery_profiles(binary),
    "mastery_profiles",
    "The share of persons with each pattern of mastered skills.",
)
if len(continuous.latent_corr) > 1:
    caption = f"Correlations of the latent variables under {continuous.model.name}."
    exhibits.table(continuous.latent_corr, "correlations", caption, digits=2)

# %%
scores = {name: fit.scores() for name, fit in fits.items()}
if len(data.skills) > 1:
    with step("Scoring one overall skill"):
        scores["One skill"] = continuous.model.fit(evaluate.one_skill(data), seed=seed).scores()
keys = ["person", "time"] if times > 1 else ["person"]
caption = "Each person's probability of mastery and θ, with posterior standard deviations."
exhibits.table(side_by_side(scores, keys), "scores", caption, show=False)

estimates = {}
for name, fit in fits.items():
    by_item = fit.items.stack().dropna().rename_axis(["term", "parameter"])
    estimates[name] = by_item.to_frame("estimate")
    with step(f"Computing standard errors for {name}"):
        estimates[name] = fit.standard_errors()
caption = "The estimates, with standard errors and 95% intervals."
exhibits.table(pd.concat(estimates, names=["model"]), "parameters", caption, show=False)

# %% [markdown]
# ## Model comparison
#
# Each family tries its rival explanations in turn, and the verdict sets the best of one against the
# best of the other. Lower AIC and BIC are better. Vuong's z sets each model against the best of the
# other family, in standard errors: a positive z favours it. *Held out*, for the two best models, is
# the cross-validated log-likelihood less that of the better, with the standard error of the gap.
# M2 and RMSEA judge a model on its own; they often pass both families, so they cannot choose
# between them.

# %%
sample = data
if persons > most_persons:
    sample = data.take(np.random.default_rng(seed).choice(persons, most_persons, replace=False))
    say(f"The comparison and the robustness check use {most_persons:,} persons, drawn at random.")
announce("Comparing the models")
verdict = cm.verdict(sample, seed=seed)
comparison = verdict.comparison
finalists = {name: fit for name, fit in verdict.fits.items() if fit in verdict.best.values()}
if finalists and binary.nobs >= 2 * folds:
    comparison.update(
        cm.compare(sample, finalists, folds=folds, seed=seed)[["cv_llf", "cv_se", "note"]]
    )
exhibits.table(comparison, "comparison", "Every statistic of the comparison.", show=False)

fitted = comparison.dropna(subset="aic").sort_values("aic")
shown = {
    "family": fitted["family"],
    "skills": fitted["skills"],
    "parameters": fitted["n_params"].astype(int),
    "AIC": fitted["aic"],
    "BIC": fitted["bic"],
    "held out": fitted["cv_llf"] - fitted["cv_llf"].max(),
    "its SE": fitted["cv_se"],
    "Vuong's z": fitted["vuong_z"],
    "M2's p": fitted["pvalue"].map("{:.3f}".format, na_action="ignore"),
    "RMSEA": fitted["rmsea"].map("{:.3f}".format, na_action="ignore"),
}
exhibits.table(pd.DataFrame(shown), "ranking", "The models, best AIC first.", digits=1)
bullets(f"{name}: {note}" for name, note in comparison["note"].items() if note)

# %% [markdown]
# ## Item fit and the Q-matrix
#
# RMSD is the typical gap between an item's observed and expected share of right answers, among
# persons with like scores on the other items. The p-values allow for the number of items (Holm).
# In a large sample a small gap is significant, so look at the RMSD too.

# %%
item_fit = {}
for name, fit in fits.items():
    with step(f"Testing item fit under {name}"):
        item_fit[name] = fit.item_fit()[["rmsd", "p_adjusted"]].set_axis(["RMSD", "p"], axis=1)
        misfits = item_fit[name].query("p < 0.05").index
        bullets([f"{name} misfits {listing(misfits, 20) or 'no item'} at the 5% level."])
if item_fit:
    exhibits.table(pd.concat(item_fit, axis=1), "item_fit", "Item fit under each model.")
for name, fit in fits.items():
    caption = f"The chance of a right answer under {name}."
    exhibits.figure(plots.item_curves(fit), f"item_curves_{fit.model.family}", caption)

# %% [markdown]
# PVAF is the share of the variation in an item's success rate, across mastery patterns, that a set
# of skills accounts for. An item below 0.95 gains a skill whose effect is beyond what simulations
# of a right Q-matrix give, and an item loses a skill whose effect is surely negligible. The check
# presumes binary skills. Change the Q-matrix only where the item's content agrees.

# %%
with step("Checking the Q-matrix"):
    suggestions = evaluate.suggest_q(binary, seed=seed)
    exhibits.table(suggestions, "q_suggestions", "PVAF for every item.", show=False)
    changes = suggestions[suggestions["change"]].drop(columns=["change", "p_missing"])
    say(f"PVAF suggests another set of skills for {len(changes)} of the {items} items.")
    if len(changes):
        changes.columns = ["current skills", "PVAF", "suggested skills", "their PVAF"]
        exhibits.table(changes, "q_changes", "Suggested corrections to the Q-matrix.")

# %% [markdown]
# ## Reliability
#
# Reliability is the share of a skill's variance that its scores recover, and accuracy is the
# chance that a classification is right. Both take their model as true. Haberman's check needs no
# model: it asks whether a skill's own items say more about that skill than the total score does.

# %%
reliability = pd.concat(fit.reliability().assign(model=name) for name, fit in fits.items())
rows = ["skill", "time"] if times > 1 else ["skill"]
table = reliability.pivot_table("reliability", rows, "model", sort=False)
table = table.add_suffix(" reliability").rename_axis(columns=None)
with step("Estimating classification accuracy"):
    accuracy = evaluate.classification_accuracy(binary, "EAP").set_index(rows)["accuracy"]
    table[f"{binary.model.name} accuracy"] = accuracy
if len(data.skills) > 1:
    with step("Checking the subscores"):
        adds = evaluate.added_value(data).set_index(rows).dropna(subset="prmse_subscore")
        table["subscore adds value"] = adds["adds_value"].map({True: "yes", False: "no"})
exhibits.table(table, "reliability", "How well each skill is measured.", digits=2)

# %% [markdown]
# ## What would the wrong model cost?
#
# Each fitted model is taken as the truth in turn, and new persons are simulated from it under this
# study's design. Both models are fitted to every sample and scored against the known skills. The
# loss is the right model's recovery less the wrong one's. *As published* scores the models as
# Huang and Bolt (2023) or Liu and Bian (2021) did; the other scorings treat both models alike.

# %%
check = None
with step("Running the robustness check"):
    check = cm.robustness(
        sample,
        binary.model,
        continuous.model,
        replications or (20 if times == 1 else 10),
        seed,
        jobs=jobs,
        cluster=cluster,
        cache=cache_dir,
    )
    bullets(check.reading.split("\n\n"))
    caption = "Recovery of the simulated truth, with two Monte Carlo errors either side."
    exhibits.figure(plots.robustness(check), "robustness", caption)
    exhibits.table(check.summary(), "robustness", "Recovery and loss, by skill.", show=False)

# %%
if times > 1:
    say(f"""
        ## Growth

        Growth runs from time {as_text(data.times[0])} to time {as_text(data.times[-1])}. Under
        {binary.model.name} it is 1 for a person who comes to be classified as a master, and under
        {continuous.model.name} it is the change in θ. Estimates shrink towards the average, so a
        positive one is not evidence that this person grew: the last column counts those for whom
        growth has a probability of at least 0.9.
    """)
    growth = {name: fit.growth() for name, fit in fits.items()}
    exhibits.table(side_by_side(growth, ["person"]), "growth", "Each person's growth.", show=False)
    by_skill = pd.concat(growth, names=["model"]).groupby(["model", "skill"], sort=False)
    grew = {
        "mean growth": by_skill["growth"].mean(),
        "positive estimates": by_skill["growth"].agg(lambda change: (change > 0).sum()),
        "probably grew": by_skill["p_growth"].agg(lambda chance: (chance >= 0.9).sum()),
    }
    grew = pd.DataFrame(grew)
    exhibits.table(grew, "who_grew", f"Growth among the {persons:,} persons.", digits=2)
    for name, fit in fits.items():
        caption = f"Each person's growth under {name}."
        exhibits.figure(plots.growth(fit), f"growth_{fit.model.family}", caption)
    caption = "The chance of moving from one pattern to another between two times in a row."
    with step("Drawing the transitions"):
        exhibits.figure(plots.transitions(binary), "transitions", caption)

# %% [markdown] tags=["conclusion"]
# ## Conclusion

# %% tags=["conclusion"]
say(f"**{verdict.headline}**")
bullets(verdict.reasons)
dependent = bool(verdict.dependent_items)
if verdict.like_noise:
    say("Use the scores of neither model. Check the key, and how the file was read.")
else:
    say(advice(verdict.family, check and check.safer, check is not None, dependent))
notes = cautions(comparison, reliability)
notes += [f"{name} did not converge." for name, fit in fits.items() if not fit.converged]
if times > 1:
    for name, sure in grew["probably grew"].groupby("model", sort=False):
        counts = listing((f"{count:,} on {skill}" for (_, skill), count in sure.items()), 16)
        notes.append(f"Persons who probably grew under {name}, of {persons:,}: {counts}.")
bullets(notes)

# %% [markdown] tags=["conclusion"]
# A family is favoured only if its best model leads the other's by more than a standard error (two,
# in a small sample or with dependent items), not merely by having fewer parameters, and not through
# dependence among items. That is a statement about these models and this Q-matrix, not proof of
# what the skills are.
