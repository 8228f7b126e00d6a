"""The parameters of binary skills, from the values that a user gives by hand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.models.by_hand import in_order, shaped
from cdmirt.models.classes.assembly import Assembly
from cdmirt.models.components.items import Items
from cdmirt.models.components.latent import Latent
from cdmirt.models.components.states import StateSpace
from cdmirt.models.components.testlets import LARGEST


def _probabilities(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    p = shaped(name, values, shape)
    if not ((p >= 0) & (p <= 1)).all():
        raise InputError(f"`{name}` must be probabilities, from 0 to 1.")
    return p


def test_of(q_matrix: Any, times: int, maxima: ArrayLike, testlets: Sequence[str]) -> Blueprint:
    """With these highest scores and passages."""
    blueprint = Blueprint.of(q_matrix, times)
    labels = tuple(map(str, in_order(testlets, blueprint.items)))
    blueprint = replace(blueprint, testlets=labels)
    top = shaped("maxima", in_order(maxima, blueprint.items), blueprint.top.shape)
    if (top % 1 != 0).any():
        raise InputError("`maxima` must be whole numbers.")
    return replace(blueprint, maxima=tuple(map(int, top)) if (top != 1).any() else ())


def over_states(name: str, values: ArrayLike | None, states: StateSpace, *rows: int) -> Floats:
    """Probabilities (*rows, states) that add up to 1, rounding apart; equal ones for None."""
    values = 1 / len(states) if values is None else in_order(values, states.labels)
    p = _probabilities(name, values, (*rows, len(states)))
    total = p.sum(axis=-1, keepdims=True)
    if (abs(total - 1) > 0.01).any():
        raise InputError(f"`{name}` must add up to 1{' in each row' * bool(rows)}.")
    return p / total


def parameters_of(name: str, part: Latent, probabilities: Floats) -> Floats:
    """The parameters at which a distribution or a kind of transitions has these probabilities."""
    parameters = part.closest(probabilities)
    if abs(part.probabilities(parameters) - probabilities).max() > 1e-3:
        raise InputError(f"`{name}` does not have the {part.kind} form that this model needs.")
    return parameters


def answers(model_name: str, parts: Assembly, given: dict[str, Any], sd: ArrayLike) -> Floats:
    """The parameters of the items, then the SDs of the passages."""
    passages = list(parts.blueprint.passages)
    if np.any(sd) and not passages:
        raise InputError("`testlet_sd` needs `testlets`, with two or more items in a passage.")
    sds = shaped("testlet_sd", in_order(sd, passages), (len(passages),))
    if not ((sds >= 0) & (sds <= LARGEST)).all():
        raise InputError(f"`testlet_sd` must be from 0 to {LARGEST:g}.")
    return np.concatenate([success(model_name, parts.items, given), sds])


def success(model_name: str, items: Items, given: dict[str, Any]) -> Floats:
    """Chances of success by reduced pattern, from customary item parameters."""
    for labels in items.blueprint.items, items.blueprint.skills:
        given = {name: in_order(values, labels) for name, values in given.items()}
    if given.keys() == {"guess", "slip"}:
        guess, slip = (_probabilities(n, given[n], items.bits.shape) for n in ("guess", "slip"))
        ends = np.array([guess, 1 - slip])[:, items.item_of]
        low, high = (items.on_each("link", end.clip(1e-15, 1 - 1e-15)) for end in ends)
        between = items.on_each("inverse_link", low + (high - low) * items.level)
        return np.select([items.level == 0, items.level == 1], list(ends), between)
    model = items.models[0][0]
    own = model.keywords if len(items.models) == 1 else ()
    if not own or given.keys() != set(own):
        raise InputError(
            f"{model_name} takes guess and slip{', or ' * bool(own)}{' and '.join(own)}; "
            f"got {listing(given) or 'nothing'}."
        )
    chances = model.given(items, *(given[name] for name in own))
    if (bad := ~((chances > -1e-12) & (chances < 1 + 1e-12))).any():
        names = np.array(items.blueprint.items)[np.unique(items.item_of[bad])]
        raise InputError(f"The chance of success on {listing(names)} is not within 0 to 1.")
    return chances.clip(0, 1)
