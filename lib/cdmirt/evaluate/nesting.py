"""Signs that one fitted model is not a special case of another."""

from typing import Any

import numpy as np

from cdmirt.arrays import Floats, Integers
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.classes.base import ClassModel
from cdmirt.models.irt.engine import LogisticNormal
from cdmirt.models.irt.item_table import A, G
from cdmirt.models.model import Model
from cdmirt.models.result import Fit

_CLOSE = 1e-3  # a probability that another model comes this near to, it can reproduce


def obstacle(smaller: Fit[Any], larger: Fit[Any]) -> str | None:
    """Why the larger model cannot contain the smaller, if that is evident."""
    inner, outer = smaller.model, larger.model
    if inner.family != outer.family:
        return f"one has {inner.family} skills and the other {outer.family} ones"
    if smaller.n_params >= larger.n_params:
        return f"it has {smaller.n_params:,} parameters against {larger.n_params:,}"
    if len(smaller.data.skills) > len(larger.data.skills):
        return "it has more skills"
    cells = set(zip(larger.data.group_numbers, smaller.data.group_numbers, strict=True))
    if len(cells) > len(dict(cells)):
        return "it parts persons who share a group in the other"
    if inner.family == "ordered":
        same = inner.choices["Levels"] == outer.choices["Levels"]
        return None if same else "their levels differ"
    if isinstance(inner, ClassModel):
        return _of_binary(inner, outer) if _same_skills(inner, outer) else None
    return _of_continuous(inner, outer)


def _same_skills(inner: Model, outer: Model) -> bool:
    return inner.blueprint.skills == outer.blueprint.skills


def _of_continuous(inner: LogisticNormal, outer: LogisticNormal) -> str | None:
    narrow, wide = (m.item_model.estimated(m.blueprint.q) for m in (inner, outer))
    if narrow[:, G].any() > wide[:, G].any():
        return "it has guessing"
    if narrow[:, A].any() > wide[:, A].any():
        return "it has free slopes"
    if _same_skills(inner, outer) and (inner.blueprint.q > outer.blueprint.q).any():
        return "its Q-matrix has entries that the other lacks"
    own, other = (len(m.values.dimensions) / len(m.blueprint.skills) for m in (inner, outer))
    return "its growth is freer" if own > other else None


def _of_binary(inner: ClassModel, outer: ClassModel) -> str | None:
    """Each component of the larger model is asked to reproduce the smaller's probabilities."""
    narrow, wide, values = inner.assembly, outer.assembly, inner.values
    if not set(narrow.states.labels) <= set(wide.states.labels):
        return "it allows mastery patterns that the other rules out"
    states = wide.states.find(narrow.states.table)
    if not _items_match(values.success[narrow.items.reduced], wide, states):
        return "the other's items cannot reproduce its chances of success"
    shares = np.zeros(len(wide.states))
    shares[states] = narrow.initial(values)[0]
    if not _close(wide.distribution.probabilities(wide.distribution.closest(shares)), shares):
        return "the other's distribution cannot reproduce its own"
    if narrow.transitions and not _transitions_match(narrow, values, wide, states):
        return "the other's transitions cannot reproduce its own"
    return None


def _items_match(chances: Floats, wide: Assembly, states: Integers) -> bool:
    items, reduced = wide.items, wide.items.reduced[:, states]
    answers = [np.bincount(reduced.ravel(), p.ravel(), items.size) for p in (1 - chances, chances)]
    success = items.start(np.full(len(reduced), 0.5), None)
    for _ in range(100):  # an additive model's M step is one step of Newton's method
        success = items.m_step(1e6 * np.concatenate(answers, dtype=float), success)
    return _close(success[reduced], chances)


def _transitions_match(
    narrow: Assembly, values: Parameters, wide: Assembly, states: Integers
) -> bool:
    own, part = narrow.transitions[0], wide.transitions[0]
    if own.forgetting > part.forgetting or len(narrow.transitions) > len(wide.transitions):
        return False
    matrix = np.zeros((len(wide.states),) * 2)
    matrix[np.ix_(states, states)] = narrow.matrices(values)[0, 0]
    moves = matrix[*part.moves.T]
    possible = np.isin(part.moves[:, 0], states)
    return _close(part.probabilities(part.closest(moves))[possible], moves[possible])


def _close(first: Floats, second: Floats) -> bool:
    return bool(abs(first - second).max() < _CLOSE)
