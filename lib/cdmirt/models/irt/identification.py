"""What a Q-matrix and a design can determine in a logistic-normal model.

The data speak through the items' logits: their means in each group at each time, and their
covariances where two items are seen together. A direction that moves neither is not identified.
"""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import block_diag, null_space

from cdmirt.arrays import Flags, Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.design import Design
from cdmirt.models.irt.item_model import Items
from cdmirt.models.irt.item_table import A, C, D, blocks
from cdmirt.models.irt.likelihood import LogisticLikelihood


def _generic_slopes(items: Items) -> Floats:
    """Slopes with no chance coincidences, so that a rank reflects the design alone."""
    random = np.random.default_rng(0).uniform(0.5, 2, items.q.shape)
    return np.where(items.estimated[:, A], random, items.held[items.openings, A])


def _loose_means(likelihood: LogisticLikelihood) -> Flags:
    """(groups, dimensions): the means whose effect on the logits the intercepts can absorb."""
    y, normals = likelihood.data.y, likelihood.normals
    given = np.array([(y[rows] >= 0).any(axis=0) for rows in likelihood.data.members])
    shifts = given[..., None] * (_generic_slopes(likelihood.items) @ normals[0].loadings)
    # The cross-products of the shifts (groups, times, items, dimensions), centred within items.
    raw = block_diag(*np.einsum("gtjm,gtjn->gmn", shifts, shifts))
    totals = np.hstack(list(shifts.sum(axis=1))) * likelihood.items.estimated[:, [D]]
    centred = raw - totals.T / given.sum(axis=(0, 1)).clip(1) @ totals
    free = np.concatenate([normal.estimated[:, 0] for normal in normals])
    sizes, directions = np.linalg.eigh(centred[np.ix_(free, free)])
    loose = np.zeros(len(free), bool)
    loose[free] = np.abs(directions[:, sizes <= 1e-11 * raw.max()]).sum(axis=1) > 1e-6
    return loose.reshape(len(normals), -1)


def check_growth(design: Design) -> None:
    """Refuse a design in which the growth of every skill looks like easier items."""
    data = design.data
    start, end = np.triu_indices(len(data.times), 1)
    if len(start) and not design.shows_growth[:, start, end].any():
        raise _no_growth(data.skills, data.times[1:], data)


def check_links(likelihood: LogisticLikelihood) -> None:
    """Refuse what no part of the design can show, and links that mix their skills beyond repair."""
    data, groups = likelihood.data, np.array(likelihood.data.blueprint.groups)
    if len(groups) == len(data.times) == 1 and not likelihood.items.anchored.any():
        return
    if len(empty := groups[[not (data.y[rows] >= 0).any() for rows in data.members]]):
        raise InputError(f"Nobody in the group(s) {listing(empty)} has a response.")
    loose = _loose_means(likelihood).reshape(len(groups), -1, len(data.skills))
    if loose[0, 0].any():
        mixed = listing(np.compress(loose[0, 0], data.skills))
        raise InputError(
            f"The anchors cannot identify the mean of {mixed}, since they measure these skills "
            "only together. Add anchors that tell them apart."
        )
    adrift = likelihood.design.origins.min(axis=(1, 2))
    loose[1:, 0] |= adrift[1:, None]
    skills = np.array(data.skills)[loose.any(axis=(0, 1))]
    if loose[:, 0].any():
        raise InputError(
            f"This design cannot identify the mean of {listing(skills)} in the group(s) "
            f"{listing(groups[loose[:, 0].any(axis=1)])}: too few common items link them to group "
            f"{groups[0]}, so an abler group looks the same as easier items. Give the groups some "
            "items of each skill in common or, if they were formed at random, fit without groups."
        )
    check_growth(likelihood.design)
    if loose.any():
        moved = np.abs(likelihood.normals[0].loadings) @ loose.any(axis=0).ravel()
        later = [time for time, row in zip(data.times, moved, strict=True) if row.any()]
        raise _no_growth(skills, later, data)


def _no_growth(skills: Iterable[str], later: Iterable[Hashable], data: Responses) -> InputError:
    where = " within a group" * (len(data.blueprint.groups) > 1)
    return InputError(
        f"This design cannot identify growth in {listing(skills)}: too few responses to common "
        f"items link time {listing(later)} to time {data.times[0]}{where}, so growth looks the "
        "same as easier items. Repeat some items of each skill, or give the forms in "
        "counterbalanced order. `cdmirt.evaluate.design(data)` shows the links."
    )


def _seen_together(y: NDArray[np.int8]) -> Flags:
    """(cells, cells), where a cell is an item at a time."""
    cells = y.shape[1] * y.shape[2]
    together = np.zeros((cells, cells), bool)
    for rows in chunks(len(y), 8192):
        seen = (y[rows].reshape(-1, cells) >= 0).astype("f")
        together |= seen.T @ seen > 0
    return together


def _telling_items(data: Responses, items: Items) -> tuple[Flags, Floats]:
    """Enough items to show the rank, and which pairs of their cells each group sees together.

    Of items with the same skills and the same companions, a few tell as much as all.
    """
    together = np.array([_seen_together(data.y[rows]) for rows in data.members])
    companions = together.reshape(-1, len(items.q), together.shape[2]).swapaxes(0, 1)
    traits = zip(items.q, items.estimated, blocks(data.blueprint), companions, strict=True)
    kinds = pd.Series([b"".join(part.tobytes() for part in item) for item in traits])
    among_first = kinds.groupby(kinds).cumcount().to_numpy() < 2 * len(data.skills) + 2
    kept = among_first | ~companions.any(axis=(1, 2))
    cells = np.flatnonzero(np.tile(kept, len(data.times)))
    return kept, together[:, cells[:, None], cells] * (1 - np.eye(len(cells)))


def undetermined(likelihood: LogisticLikelihood) -> tuple[int, list[str]]:
    """How many directions of the slopes and covariances change nothing, and the skills they move.

    Random combinations of the logits' covariances have the Jacobian's rank, without its size.
    """
    rng, data, normals = np.random.default_rng(0), likelihood.data, likelihood.normals
    times, skills, size = normals[0].loadings.shape
    kept, linked = _telling_items(data, likelihood.items)
    free_a = likelihood.items.estimated[kept, A]
    free_cov = np.array([normal.estimated[:, 1:] for normal in normals])
    loadings = (_generic_slopes(likelihood.items)[kept] @ normals[0].loadings).reshape(-1, size)
    root = np.eye(size) + rng.uniform(0, 0.5, free_cov.shape)
    block, slots = blocks(data.blueprint)[kept], likelihood.items.slots[likelihood.items.openings]
    places = np.unique(slots[kept, C])
    free_c = slots[kept, C, None] == places[places >= 0]  # (items, parameters)
    c = np.tile(rng.uniform(0.5, 2, len(block)) * (block > 0), times)[:, None]
    in_passage = linked * np.kron(np.eye(times), block[:, None] == block) if block.any() else None
    rows = []
    for _ in range(free_a.sum() + free_cov.sum() + free_c.shape[1] + 10):
        u = rng.standard_normal((*linked.shape[:2], 1))
        combined = u * (linked @ (u * loadings))  # (groups, cells, dimensions)
        by_loading = (combined @ root @ root.mT).sum(axis=0).reshape(times, -1, size)
        by_slope = (by_loading @ normals[0].loadings.mT).sum(axis=0)
        rows.append([*by_slope[free_a], *(loadings.T @ combined)[free_cov]])
        if in_passage is not None:
            rows[-1] += list(
                (u * (in_passage @ (u * c))).reshape(-1, len(block)).sum(axis=0) @ free_c
            )
    jacobian = np.array(rows)
    flat = null_space(jacobian / np.linalg.norm(jacobian, axis=0).clip(1e-12), 1e-9)
    ends = np.cumsum([free_a.sum(), free_cov.sum()])
    slopes, covariances, _ = np.split(np.abs(flat).sum(axis=1) > 1e-6, ends)
    moved = free_a.nonzero()[1][slopes] if slopes.any() else free_cov.nonzero()[1][covariances]
    return flat.shape[1], [data.skills[k] for k in np.unique(moved % skills)]
