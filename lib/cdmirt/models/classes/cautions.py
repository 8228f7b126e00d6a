"""What a reader should know before trusting a latent-class fit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cdmirt.data.errors import listing
from cdmirt.data.responses import Responses
from cdmirt.models.classes.layout import Layout, Parameters, allowed_moves, pattern_labels, patterns
from cdmirt.models.classes.likelihood import EMPTY, at_bound


def on_design(layout: Layout, data: Responses) -> Iterator[str]:
    """What the Q-matrix and the pattern of responses cannot determine."""
    skills, bits = np.array(data.skills), patterns(layout.skills)
    labels, alike = np.array(pattern_labels(layout.skills)), layout.alike
    sizes = np.bincount(alike)
    if len(sizes) < len(alike):
        shared = np.flatnonzero(sizes > 1)
        sets = [f"{{{listing(labels[alike == c], 4)}}}" for c in shared[:4]]
        rest = f" and {len(shared) - 4:,} more sets" if len(shared) > 4 else ""
        unsure = [(np.bincount(alike, bit) % sizes).any() for bit in bits.T]
        yield (
            f"With this Q-matrix the model cannot tell apart the mastery patterns {', '.join(sets)}"
            f"{rest}: {len(sizes):,} of {len(alike):,} are distinct. For persons in those sets the "
            f"responses do not decide mastery of {listing(skills[unsure], 16)}."
        )
    if len(sizes) > len(data.y):
        yield (
            f"There are more patterns ({len(sizes):,}) than persons, so their probabilities are "
            "overfitted, and scores look surer than they are."
        )
    q = layout.blueprint.q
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
    if layout.times > 1 and given.sum(axis=0).max() < 2:
        yield (
            "No item was given at more than one time. Growth rests on the assumption that mastery "
            "means the same on each time's items, which these data cannot check."
        )


def on_estimates(
    layout: Layout, values: Parameters, data: Responses, monotone: bool, persons: int
) -> Iterator[str]:
    """Items without variation, and estimates on a boundary."""
    items, success = np.array(data.items), values.success
    right, wrong = (data.y == 1).any(axis=(0, 1)), (data.y == 0).any(axis=(0, 1))
    for found, who in (
        (right & ~wrong, "Everyone answered {} rightly"),
        (wrong & ~right, "Everyone answered {} wrongly"),
        (~right & ~wrong, "Nobody answered {}"),
    ):
        if found.any():
            yield f"{who.format(listing(items[found]))}, which says nothing about the skills."

    def varied(groups: NDArray[np.bool_]) -> list[str]:
        return list(items[(np.bincount(layout.item_of, groups) > 0) & right & wrong])

    if found_items := varied(at_bound(success)):
        yield f"A chance of success is on the boundary, 0 or 1, for {listing(found_items)}."
    if monotone and (found_items := varied(layout.tied(success))):
        yield (
            f"Monotonicity binds for {listing(found_items)}: on this boundary, a required skill "
            "adds nothing to some chance of success."
        )
    ends = success[layout.first[:-1]], success[layout.first[1:] - 1]
    if found_items := varied((ends[0] > ends[1] + 1e-6)[layout.item_of]):
        yield f"Masters do worse than non-masters on {listing(found_items)}."
    if (empty := np.bincount(layout.alike, values.initial)[layout.alike] * persons < EMPTY).any():
        labels = np.array(pattern_labels(layout.skills))[empty]
        yield (
            f"The {'initial ' * (layout.times > 1)}probability of the patterns {listing(labels)} "
            "is on the boundary, 0."
        )
    if layout.times > 1:
        moves = allowed_moves(layout.skills)
        shares = values.initial
        at_risk = np.zeros_like(shares)
        for _ in range(layout.times - 1):
            at_risk, shares = at_risk + persons * shares, shares @ values.transition
        unused = moves & (at_risk[:, None] * values.transition < EMPTY)
        if unused.any() and not values.sample:
            yield (
                f"{unused.sum():,} of the {moves.sum():,} possible transitions are made by nobody: "
                "their probabilities are on the boundary, or not determined."
            )
