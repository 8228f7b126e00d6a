"""What the report says in plain sentences: what was read, the advice, cautions and methods."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cdmirt.compendium.reporting.choice import Choice
from cdmirt.compendium.reporting.scores import SURE
from cdmirt.data.errors import listing
from cdmirt.data.responses import Responses
from cdmirt.evaluate.verdict import Verdict
from cdmirt.models.design import Design
from cdmirt.models.diagnostics import on_unsupported_skills, unsupported_skills
from cdmirt.models.irt.result import BARELY_DISTINCT
from cdmirt.models.result import Fit
from cdmirt.studies.robustness import Robustness

LEVEL = 0.05
CLOSE_FIT = 0.05  # RMSEA
RELIABLE = 0.7
ONE_CLASS = 100  # students

_MEANINGS = {
    "binary": "Students seem either to have a skill or to lack it, with few in between.",
    "continuous": "Students differ by degrees, with no natural line between masters and others.",
    "mixed": "Some skills seem to be had or lacked, and others to come in degrees.",
    None: "Neither description of the skills is clearly the better one.",
}
_SOURCES = {  # each with whether only the simulations cite it
    "The cdmirt project. cdmirt: binary or continuous skills, and what the wrong guess "
    "costs.": False,
    "Haberman, S. J. (2008). When can subscores have value? Journal of Educational and Behavioral "
    "Statistics, 33, 204-229.": False,
    "Huang, Q. & Bolt, D. M. (2023). Relative robustness of CDMs and (M)IRT in measuring growth in "
    "latent skills. Educational and Psychological Measurement, 83, 808-830.": True,
    "Liu, H. & Bian, Y. (2021). Model selection for cogitative diagnostic analysis of the reading "
    "comprehension test. Frontiers in Psychology, 12, 644764.": True,
    "Vuong, Q. H. (1989). Likelihood ratio tests for model selection and non-nested hypotheses. "
    "Econometrica, 57, 307-333.": False,
}


def in_brief(data: Responses) -> str:
    """The size of the data, in one sentence."""
    times = f" at {len(data.times)} times ({listing(data.times)})" * (len(data.times) > 1)
    return (
        f"Read as {len(data.y):,} students, with {len(data.items):,} items on "
        f"{len(data.skills)} skill{'s' * (len(data.skills) > 1)}{times}."
    )


def what_was_read(data: Responses) -> list[str]:
    """The lines of `print(data)`, without those that name persons."""
    _, *lines = str(data).splitlines()
    lines = [line for line in lines if not line.startswith("Persons with no responses")]
    silent = len(data.y) - data.n_answering
    return [
        f"{len(data.y):,} students" + f", {silent:,} of whom answered nothing" * (silent > 0),
        *lines,
    ]


def on_design(data: Responses) -> list[str]:
    """What the design leaves unmeasured."""
    return [note.partition(" `predictions()`")[0] for note in Design(data).notes()]


def meaning(verdict: Verdict) -> str:
    """The verdict without its terms."""
    if verdict.like_noise:
        return "The answers look like chance. Check the key, and how the file was read."
    return _MEANINGS[verdict.family]


def advice(choice: Choice, verdict: Verdict, check: Robustness | None) -> list[str]:
    """Which model gives the scores and why, and how far to trust it."""
    if choice.family is None:
        return ["No model could be fitted, so the students have only their raw results."]
    name = f"the {choice.family} model “{choice.fit.model.description}”"
    if verdict.like_noise:
        return [f"No model's scores should be used. The tables below come from {name}."]
    if verdict.family is None and verdict.dependent_items:
        return [
            "No family is recommended, since the dependence among items could favour any of them. "
            f"The scores come from {name}, for want of a better. Trust only the findings on which "
            "the models agree."
        ]
    notes = [f"The scores come from {name}. It is recommended because {choice.reason}."]
    if choice.family == "ordered" and verdict.family != "mixed":
        notes.append("That model lets each skill be binary or continuous, as its answers show.")
    if len(choice.fits) > 1 and verdict.family is None:
        notes.append("Trust only the findings on which the models agree.")
    if check and check.safer and choice.family not in ("ordered", check.safer):
        notes.append(
            f"Look at the {check.safer} model's results in all_scores.csv too: in simulations of "
            "this test, it loses less when it is the wrong one."
        )
    return notes


def cautions(choice: Choice, verdict: Verdict, data: Responses) -> list[str]:
    """What limits any use of the scores."""
    notes = on_design(data)
    if verdict.dependent_items and not data.blueprint.passages:
        notes.append(
            "Some items depend on each other, so the scores are less precise than they seem. If "
            "they share a text, say so in a column of the Q-matrix called passage."
        )
    unsupported = np.compress(unsupported_skills(data), data.skills)
    if len(unsupported):
        notes.append(
            f"In this sample the items of {listing(unsupported)} agree too little to tell how well "
            "they measure, so nobody is classified on them."
        )
    if len(unsupported) or data.n_answering < ONE_CLASS or choice.family is None:
        notes.append(
            "These answers are too little to calibrate the test, as one class's usually are. Score "
            "them against the calibration saved by a report on a larger sample: cdmirt score "
            "calibration.cdmirt CLASS -o DIR."
        )
    if choice.family is not None:
        notes += _on_fit(choice, verdict.comparison)
    return notes


def _on_fit(choice: Choice, comparison: pd.DataFrame) -> list[str]:
    fit, notes = choice.fit, []
    if not fit.converged:
        notes.append("The scores' model had not converged, so its figures may be off.")
    own = comparison[comparison["family"] == choice.family]
    if own["rmsea"].min() > CLOSE_FIT and own["pvalue"].max() < LEVEL:
        notes.append(
            "That family of models describes the answers poorly. Check the problem items and the "
            "Q-matrix."
        )
    single, several = (
        comparison["bic"][(comparison["skills"] == 1) == one] for one in (True, False)
    )
    if single.min() <= several.min() or _barely_distinct(choice.fits.get("continuous")):
        notes.append(
            "One overall skill describes these data about as well as separate skills do. Read "
            "differences between a student's skills with care."
        )
    by_skill = fit.reliability().groupby("skill", sort=False)["reliability"].mean().round(2)
    if len(low := by_skill.index[by_skill < RELIABLE]):
        notes.append(
            f"The scores for {listing(low)} are too uncertain for weighty decisions about one "
            f"student (their reliability is below {RELIABLE})."
        )
    return notes


def _barely_distinct(continuous: Any) -> bool:
    """Whether every two skills correlate near 1, at the first time."""
    skills = len(continuous.data.skills) if continuous else 0
    return (
        skills > 1 and continuous.latent_corr.to_numpy()[:skills, :skills].min() > BARELY_DISTINCT
    )


def on_problems(problems: pd.DataFrame) -> str:
    """The problem items, in a sentence."""
    keys = problems.index[problems["kind"] == "key"]
    if len(keys):
        return (
            f"First check the key of {listing(keys)}: stronger students do worse there. Until it "
            "is corrected, those answers count in no model or score."
        )
    return (
        f"Items to review: {listing(problems.index)}." if len(problems) else "No item stands out."
    )


def on_losses(check: Robustness) -> list[str]:
    """What the simulations come to."""
    safer = f"The {check.safer} model loses less" if check.safer else "Neither clearly loses less"
    counts = check.study.tally("analysis")[["done", "unconverged", "failed"]].sum()
    return [
        f"{safer} when it is the wrong one, with both graded. That says what each guess would "
        "cost, not which is true.",
        f"Of {counts.sum()} fits, {counts['unconverged']} did not converge and {counts['failed']} "
        "failed.",
    ]


def on_fit(fit: Fit[Any]) -> list[str]:
    """A fit's notes, without those of the design, which the page gives once."""
    given = {*Design(fit.data).notes(), *fit.data.notes, *on_unsupported_skills(fit.data)}
    return [note for note in fit.notes if note not in given]


def references(check: Robustness | None) -> list[str]:
    """The sources that the page names."""
    return [source for source, simulated in _SOURCES.items() if check or not simulated]


def methods(
    choice: Choice, verdict: Verdict, check: Robustness | None, data: Responses, miskeyed: list[str]
) -> str:
    """A paragraph to cite, of what this run did."""
    sizes = in_brief(data).removeprefix("Read as ").removesuffix(".")
    sentences = [f"The responses of {sizes}, were analysed with cdmirt {version('cdmirt')}."]
    if miskeyed:
        sentences.append(
            f"{len(miskeyed)} item(s) that correlated negatively with the others were left out."
        )
    features = {
        "partial credit": data.blueprint.maxima,
        "a normal effect for each passage": data.blueprint.passages,
        "a distribution of skills for each group": data.group is not None,
        "sampling weights": data.weighted,
    }
    if fits := list(verdict.fits.values()):
        used = listing(name for name, present in features.items() if present)
        persons = len(fits[0].data.y)
        sentences += [
            f"{len(fits)} models ({listing(verdict.best)}) were fitted by marginal "
            "maximum likelihood or, where a model has weak priors, at the posterior mode"
            + f", with {used}" * bool(used)
            + f", on a random {persons:,} students" * (persons < len(data.y))
            + ". Missing responses were taken to be missing at random.",
            "The families' best models were compared by their penalised log-likelihoods, against "
            f"the standard error of Vuong (1989). {verdict.headline}",
        ]
    if choice.family is not None:
        sentences.append(
            f"Scores are posterior means under {choice.fit.model.description}, and a student was "
            f"classified only with a posterior probability of at least {SURE:g}."
        )
    if check:
        sentences.append(
            "The cost of the wrong family was estimated as Huang and Bolt (2023) propose, from "
            f"{check.study.log['replication'].max()} simulated samples under each truth."
        )
    return " ".join(sentences)
