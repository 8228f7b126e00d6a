"""What a reader should know before trusting a fit of binary skills."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cdmirt.arrays import Flags
from cdmirt.data.errors import listing
from cdmirt.data.responses import Responses
from cdmirt.models.classes.assembly import Assembly, Parameters
from cdmirt.models.components.items import at_bound
from cdmirt.models.components.multinomials import EMPTY, Multinomials
from cdmirt.models.components.testlets import LARGEST, NO_EFFECT


def on_design(parts: Assembly, data: Responses) -> Iterator[str]:
    """What the Q-matrix and the pattern of responses cannot determine."""
    skills, labels, alike = np.array(data.skills), np.array(parts.states.labels), parts.items.alike
    sizes = np.bincount(alike)
    if len(sizes) < len(alike):
        shared = np.flatnonzero(sizes > 1)
        sets = [f"{{{listing(labels[alike == c], 4)}}}" for c in shared[:4]]
        rest = f" and {len(shared) - 4:,} more sets" if len(shared) > 4 else ""
        unsure = [(np.bincount(alike, has) % sizes).any() for has in parts.states.table.T]
        yield (
            f"With this Q-matrix the model cannot tell apart the mastery patterns {', '.join(sets)}"
            f"{rest}: {len(sizes):,} of {len(alike):,} are distinct. For persons in those sets the "
            f"responses do not decide mastery of {listing(skills[unsure], 16)}."
        )
    if parts.distribution.n_identified >= len(data.y):
        yield (
            f"There are more patterns ({len(sizes):,}) than persons, so their probabilities are "
            "overfitted. The default `structure` suits the sample."
        )
    yield from on_q_matrix(data)


def on_q_matrix(data: Responses) -> Iterator[str]:
    skills, q = np.array(data.skills), data.blueprint.q
    twins = (q[:, :, None] == q[:, None, :]).all(axis=0)
    for k in np.flatnonzero(twins.sum(axis=1) > 1):
        if twins[k].argmax() == k:
            yield (
                f"The skills {listing(skills[twins[k]])} are required by the same items, so Q "
                "cannot tell them apart."
            )
    given = data.observed.any(axis=0)
    if (few := q[given.any(axis=0)].sum(axis=0) < 3).any():
        yield (
            f"Fewer than three items measure {listing(skills[few])}: too few to identify the "
            "item parameters."
        )


def on_items(parts: Assembly, success: np.ndarray, data: Responses) -> Iterator[str]:
    """Estimates on a boundary, for the items whose answers vary."""
    items = parts.items
    varies = (data.y == 1).any(axis=(0, 1)) & (data.y == 0).any(axis=(0, 1))

    def with_any(reduced: Flags) -> list[str]:
        flagged = np.bincount(items.item_of, reduced & items.possible) > 0
        return list(np.array(data.items)[flagged & varies & ~items.anchored])

    if found := with_any(at_bound(success)):
        yield f"A chance of success is on the boundary, 0 or 1, for {listing(found)}."
    if items.monotone and (found := with_any(items.tied(success))):
        yield (
            f"Monotonicity binds for {listing(found)}: on this boundary, a required skill "
            "adds nothing to some chance of success."
        )
    with_none, with_all = success[items.first[:-1]], success[items.first[1:] - 1]
    if found := with_any((with_none > with_all + 1e-6)[items.item_of]):
        yield f"Masters do worse than non-masters on {listing(found)}."


def on_passages(values: Parameters) -> Iterator[str]:
    names, sd = list(values.blueprint.passages), values.testlet_sd
    for bound, there in {0: sd < NO_EFFECT, LARGEST: sd >= LARGEST}.items():
        if there.any():
            found = listing(np.compress(there, names))
            yield f"The SD of the passage effect is on the boundary, {bound:g}, for {found}."


def on_states(
    parts: Assembly, values: Parameters, data: Responses, maximised: bool
) -> Iterator[str]:
    """Free probabilities of states or moves that nobody is expected to use."""
    sizes = np.array([len(rows) for rows in data.members])
    persons, alike = sizes[:, None, None] * parts.shares(values), parts.items.alike
    empty = np.bincount(alike, persons[:, 0].sum(axis=0))[alike] < EMPTY
    if isinstance(parts.distribution, Multinomials) and empty.any():
        yield (
            f"The {'initial ' * (parts.times > 1)}probability of the patterns "
            f"{listing(np.array(parts.states.labels)[empty])} is on the boundary, 0."
        )
    if parts.transitions and maximised:
        moved = persons[:, :-1, parts.moves[:, 0]] * parts.steps(values)
        part = parts.transitions[0]
        unused = part.coordinates(moved.sum(axis=(0, 1)), values.transition[0, 0]).on_boundary
        if unused.any():
            yield (
                f"{unused.sum():,} of the {len(unused):,} free transitions are made by nobody: "
                "their probabilities are on the boundary, or not determined."
            )
