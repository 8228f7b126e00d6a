"""Each family's search for its best model, so that neither loses for want of a rival explanation.

A search takes one question at a time, such as the item rule and then the skills' distribution, and
tries each answer on the best model so far.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cdmirt.data.responses import Responses
from cdmirt.evaluate.comparison import Attempt, attempt, one_skill, one_skill_name
from cdmirt.models.classes.additive import ACDM, LLM, RRUM
from cdmirt.models.classes.dina import DINA, DINO
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.diagnostics import survey_of
from cdmirt.models.irt.growth import JointCalibration, LinearGrowth, growth_model
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.irt.result import LogisticFit
from cdmirt.models.levels.gdm import GDM, has_default_levels
from cdmirt.models.model import Model
from cdmirt.models.result import Fit
from cdmirt.progress import tracked

Settings = dict[str, Any]

# Where binary skills do not fit, EM can crawl for thousands of steps to gain a point or two.
TRIAL_EM = {"starts": 1, "tolerance": 0.05}
FINAL_EM = {"tolerance": 0.01}


class Question(NamedTuple):
    """A setting, and its values to try, each with its name in a sentence."""

    setting: str
    answers: dict[Any, str]


class Search(NamedTuple):
    """What a family tried."""

    attempts: dict[str, Attempt]
    leader: str | None  # None where nothing could be fitted under the Q-matrix
    explanations: list[str]
    effect: float  # the design effect by which it judged

    @property
    def fits(self) -> dict[str, Fit[Any]]:
        return {name: tried.fit for name, tried in self.attempts.items() if tried.fit}


def free_parameters(fit: Fit[Any]) -> float:
    """The identified parameters, of which a guessing probability counts half.

    Its prior does the other half: with 500 persons, the data determine 0.46 of an M3PL's.
    """
    guesses = (fit.items["g"] > 0).sum() if "g" in fit.items else 0
    return float(fit.n_identified - guesses / 2)


def design_effect(data: Responses) -> float:
    """What a parameter costs under weights and clusters: one figure, so that all pay alike."""
    if not data.weighted:
        return 1.0
    items = M2PL(starts=1)
    model = growth_model(data, items) if len(data.times) > 1 else items
    fit = attempt(model, one_skill(data), 0).fit
    return fit.design_effect if fit else survey_of(data).kish


def search(family: str, data: Responses, seed: int, effect: float) -> Search:
    """Fit the "binary" or the "continuous" family's models from one start, and the best in full."""
    build, ask, overall = _FAMILIES[family]
    questions = list(ask(data))
    attempts: dict[str, Attempt] = {}
    tried_with: dict[str, tuple[Settings, Responses]] = {}

    def consider(settings: Settings, own: Responses) -> None:
        model, name = build(settings, own, False)
        if own is not data:
            name = one_skill_name(name)
        if name not in attempts:
            attempts[name], tried_with[name] = attempt(model, own, seed), (settings, own)

    best = {setting: next(iter(answers)) for setting, answers in questions}
    for setting, answers in tracked(questions, f"Fitting {family} skills"):
        for answer in tracked(answers, f"Trying each kind of {setting}"):
            consider(best | {setting: answer}, data)
        if not (leader := _leader(attempts, effect)):
            return Search(attempts, None, [], effect)
        best, _ = tried_with[leader]
    explanations = [text for _, answers in questions for text in answers.values()]
    if len(data.skills) > 1:
        explanations.append("one overall skill")
        for changes in overall:
            consider(best | changes, one_skill(data))

    if leader := _leader(attempts, effect):
        settings, own = tried_with[leader]
        attempts[leader] = _in_full(attempts[leader], build(settings, own, True)[0], seed)
    return Search(attempts, _leader(attempts, effect), explanations, effect)


def _in_full(trial: Attempt, model: Model, seed: int) -> Attempt:
    """The leader's whole search, unless that would be the trial's over again."""
    if isinstance(trial.fit, LogisticFit) and not trial.fit.may_be_local:
        found: Any = replace(model, parameters=trial.fit.model.values)  # type: ignore[type-var]
        return attempt(replace(trial.fit, model=found), trial.data, seed)
    return attempt(model, trial.data, seed)


def on_levels(data: Responses, seed: int, effect: float) -> Search:
    """The one model that lets each skill be of either kind."""
    items = GDM(tolerance=FINAL_EM["tolerance"])
    model = FOHM(items, method="em", forgetting=True) if len(data.times) > 1 else items
    attempts = {model.name: attempt(model, data, seed)} if has_default_levels(data) else {}
    return Search(attempts, _leader(attempts, effect), [], effect)


def best_by_aic(fits: Mapping[str, Fit[Any]], effect: float) -> str | None:
    """The name of the best; of equals, the first."""
    merit = {name: fit.llf - effect * free_parameters(fit) for name, fit in fits.items()}
    return max(merit, key=merit.__getitem__, default=None)


def _leader(attempts: dict[str, Attempt], effect: float) -> str | None:
    return best_by_aic({name: tried.fit for name, tried in attempts.items() if tried.fit}, effect)


def _binary_questions(data: Responses) -> Iterator[Question]:
    rules = [DINA, DINO, ACDM, LLM, RRUM, GDINA]
    if data.blueprint.q.sum(axis=1).max() == 1:  # the rules are then all one model
        rules = [DINA]
    yield Question("items", {rule: f"{rule().name} items" for rule in rules})

    skills, times, persons = len(data.skills), len(data.times), len(data.y)
    structures = ["higher-order", "log-linear"] if skills > 2 else []
    if skills <= 2 or persons >= 2 * 2**skills:  # with fewer, the low-order ones are ahead
        structures.append("saturated")
    yield Question("structure", {name: f"a {name} distribution of skills" for name in structures})

    if times > 1:
        moves = {"by-skill": "skills that change one by one"} if skills > 1 else {}
        if skills <= 2 or persons * (times - 1) >= 4**skills:
            moves["whole"] = "skills that change together"
        yield Question("transitions", moves)
        yield Question("forgetting", {True: "forgetting", False: "no forgetting"})
    if times > 2:
        steps = {True: "the same transitions at each step", False: "different ones"}
        yield Question("stationary", steps)


def _binary_model(settings: Settings, data: Responses, final: bool) -> tuple[Model, str]:
    effort = FINAL_EM if final else TRIAL_EM
    model = settings["items"](structure=settings["structure"], **effort)
    details = [settings["structure"]] if len(data.skills) > 2 else []
    if len(data.times) > 1:
        chain = {key: settings[key] for key in settings.keys() - {"items", "structure"}}
        model = FOHM(model, method="em", **chain)
        if chain["transitions"] == "by-skill":
            details.append("by skill")
        if not chain["forgetting"]:
            details.append("no forgetting")
        if not model.stationary:
            details.append("step by step")
    return model, ", ".join([model.name, *details])


def _continuous_questions(data: Responses) -> Iterator[Question]:
    yield Question("items", {M2PL: "free slopes", Rasch: "equal slopes", M3PL: "guessing"})
    if len(data.times) > 1:
        growth: dict[Any, str] = {LinearGrowth: "linear growth"} if len(data.times) > 2 else {}
        yield Question("growth", growth | {JointCalibration: "change of any shape"})


def _continuous_model(settings: Settings, data: Responses, final: bool) -> tuple[Model, str]:
    model = settings["items"](starts=None if final else 1)
    if len(data.times) > 1:
        model = settings["growth"](model)
    return model, model.name


class _Family(NamedTuple):
    build: Callable[[Settings, Responses, bool], tuple[Model, str]]
    ask: Callable[[Responses], Iterator[Question]]
    overall: list[Settings]  # what changes with one overall skill


_FAMILIES = {
    "binary": _Family(
        _binary_model, _binary_questions, [{"items": DINA, "structure": "saturated"}]
    ),
    "continuous": _Family(
        _continuous_model, _continuous_questions, [{"items": M2PL}, {"items": M3PL}]
    ),
}
