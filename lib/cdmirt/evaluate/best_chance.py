"""Each family's search for its best model, so that neither loses for want of a rival explanation.

A search takes one question at a time, such as the item rule and then the skills' distribution, and
tries each answer on the best model so far.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cdmirt.data.responses import Responses
from cdmirt.evaluate.comparison import Attempt, attempt, one_skill, one_skill_name
from cdmirt.models.classes.additive import ACDM, LLM, RRUM
from cdmirt.models.classes.dina import DINA, DINO
from cdmirt.models.classes.fohm import FOHM
from cdmirt.models.classes.gdina import GDINA
from cdmirt.models.irt.growth import JointCalibration, LinearGrowth
from cdmirt.models.irt.items import M2PL, M3PL, Rasch
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

Settings = dict[str, Any]


class Question(NamedTuple):
    """A setting, and its values to try, each with its name in a sentence."""

    setting: str
    answers: dict[Any, str]


class Search(NamedTuple):
    """What a family tried."""

    attempts: dict[str, Attempt]
    leader: str | None  # None where nothing could be fitted under the Q-matrix
    explanations: list[str]

    @property
    def fits(self) -> dict[str, Fit[Any]]:
        return {name: tried.fit for name, tried in self.attempts.items() if tried.fit}


def free_parameters(fit: Fit[Any]) -> float:
    """The identified parameters, of which a guessing probability counts half.

    Its prior does the other half: with 500 persons, the data determine 0.46 of an M3PL's.
    """
    guesses = (fit.items["g"] > 0).sum() if "g" in fit.items else 0
    return float(fit.n_identified - guesses / 2)


def search(family: str, data: Responses, seed: int) -> Search:
    """Fit the models of the "binary" or the "continuous" family."""
    build, ask, overall_items = _FAMILIES[family]
    questions = list(ask(data))
    attempts: dict[str, Attempt] = {}
    settings_of: dict[str, Settings] = {}

    def consider(settings: Settings) -> None:
        model, name = build(settings, data)
        own = data
        if settings.get("overall"):
            own, name = one_skill(data), one_skill_name(name)
        if name not in attempts:
            attempts[name], settings_of[name] = attempt(model, own, seed), settings

    best = {setting: next(iter(answers)) for setting, answers in questions}
    for setting, answers in questions:
        for answer in answers:
            consider(best | {setting: answer})
        if not (leader := _leader(attempts)):
            return Search(attempts, None, [])
        best = settings_of[leader]
    explanations = [text for _, answers in questions for text in answers.values()]
    if len(data.skills) > 1:
        explanations.append("one overall skill")
        for items in overall_items:
            consider(best | {"overall": True, "items": items})
    return Search(attempts, _leader(attempts), explanations)


def _leader(attempts: dict[str, Attempt]) -> str | None:
    """The best model by AIC; of equals, the one that was tried first."""
    fits = {name: tried.fit for name, tried in attempts.items() if tried.fit}
    return max(fits, key=lambda name: fits[name].llf - free_parameters(fits[name]), default=None)


def _binary_questions(data: Responses) -> Iterator[Question]:
    rules = [DINA, DINO, ACDM, LLM, RRUM, GDINA]
    if data.blueprint.q.sum(axis=1).max() == 1:  # the rules are then all one model
        rules = [DINA]
    yield Question("items", {rule: f"{rule().name} items" for rule in rules})


def _binary_model(settings: Settings, data: Responses) -> tuple[Model, str]:
    model = settings["items"](starts=1)
    if len(data.times) > 1:
        model = FOHM(model, method="em")
    return model, model.name


def _continuous_questions(data: Responses) -> Iterator[Question]:
    yield Question("items", {M2PL: "free slopes", Rasch: "equal slopes", M3PL: "guessing"})
    if len(data.times) > 1:
        growth: dict[Any, str] = {LinearGrowth: "linear growth"} if len(data.times) > 2 else {}
        yield Question("growth", growth | {JointCalibration: "change of any shape"})


def _continuous_model(settings: Settings, data: Responses) -> tuple[Model, str]:
    model = settings["items"](starts=1)
    if len(data.times) > 1:
        model = settings["growth"](model)
    return model, model.name


class _Family(NamedTuple):
    build: Callable[[Settings, Responses], tuple[Model, str]]
    ask: Callable[[Responses], Iterator[Question]]
    overall_items: tuple[type[Model], ...]


_FAMILIES = {
    "binary": _Family(_binary_model, _binary_questions, (DINA,)),
    "continuous": _Family(_continuous_model, _continuous_questions, (M2PL, M3PL)),
}
