"""What a Q-matrix and a design can determine in a logistic-normal model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import null_space

from cdmirt.data.errors import InputError, listing
from cdmirt.data.responses import Responses
from cdmirt.kernels.threads import chunks
from cdmirt.models.irt.parameters import Structure, mapping
from cdmirt.models.model import Floats


def nested_skills(q: NDArray[Any]) -> list[tuple[int, int]]:
    """Pairs (inner, outer) where every item of the inner skill needs the outer one too.

    Adding a multiple of the outer skill to the inner one then changes nothing observable.
    """
    inside = q.T.astype(int) @ (1 - q) == 0
    return [(int(k), int(m)) for k, m in np.argwhere(inside) if k != m]


def balance(q: NDArray[Any], inner: int, outer: int) -> Floats:
    """The contrast of slopes (items, skills) that is held at zero to fix that rotation."""
    contrast = np.zeros(q.shape)
    contrast[:, inner], contrast[:, outer] = q[:, inner], -q[:, inner]
    return contrast / np.sqrt(q[:, inner].sum())


def _generic_slopes(q: NDArray[Any], free_slopes: bool) -> Floats:
    """Slopes with no chance coincidences, so that a rank reflects the design alone."""
    return q * (np.random.default_rng(0).uniform(0.5, 2, q.shape) if free_slopes else 1.0)


def check_growth_design(data: Responses, structure: Structure, free_slopes: bool) -> None:
    """Refuse a design in which growth can be traded against the items' difficulty."""
    given = data.y.max(axis=0) >= 0  # (times, items)
    a = _generic_slopes(data.blueprint.q, free_slopes)
    skills = a.shape[1]
    by_time = mapping(data.blueprint, structure)
    # How each later mean moves each item's logit at each time, less what its intercept absorbs.
    shifts = a @ (by_time / np.abs(by_time).max(axis=(0, 1)))[..., skills:]
    usual = (shifts * given[..., None]).sum(axis=0) / given.sum(axis=0).clip(1)[:, None]
    moves = (shifts - usual)[given]
    loose = np.abs(null_space(moves.T @ moves, 1e-10)).sum(axis=1) > 1e-6
    if not loose.any():
        return
    by_skill = loose.reshape(-1, skills)
    names = listing(np.array(data.skills)[by_skill.any(axis=0)])
    later = listing(t for t, bad in zip(data.times[1:], by_skill.any(axis=1), strict=False) if bad)
    where = "the times" if structure == "linear" else f"time {later} to time {data.times[0]}"
    raise InputError(
        f"This design cannot identify growth in {names}: too few common items link {where}, so "
        "growth looks the same as easier items. Repeat some items of each skill, or give the "
        "forms in counterbalanced order."
    )


def _telling_items(data: Responses) -> tuple[NDArray[np.int8], Floats]:
    """The Q rows of enough items to show the rank, and which of their cells are seen together.

    Of items with the same skills and the same companions, a few tell as much as all.
    """
    q, (persons, times, items) = data.blueprint.q, data.y.shape
    together = np.zeros((times * items,) * 2, bool)
    for rows in chunks(persons, 8192):
        seen = (data.y[rows].reshape(-1, times * items) >= 0).astype("f")
        together |= seen.T @ seen > 0
    companions = together.reshape(times, items, -1).swapaxes(0, 1)
    kinds = pd.Series([q[j].tobytes() + companions[j].tobytes() for j in range(items)])
    kept = (kinds.groupby(kinds).cumcount() < 2 * q.shape[1] + 2).to_numpy() | ~companions.any(
        (1, 2)
    )
    np.fill_diagonal(together, False)
    cells = np.tile(kept, times)
    return q[kept], together[np.ix_(cells, cells)].astype(float)


def undetermined(data: Responses, structure: Structure, free_slopes: bool) -> tuple[int, list[str]]:
    """How many directions of the slopes and covariance change nothing, and the skills they move.

    The data speak through the covariances of the logits of items that are seen together. Random
    combinations of those covariances have the Jacobian's rank, without its size.
    """
    rng = np.random.default_rng(0)
    by_time = mapping(data.blueprint, structure)
    by_time = by_time / np.abs(by_time).max(axis=(0, 1))
    times, skills, dimensions = by_time.shape
    q, linked = _telling_items(data)

    root = np.eye(dimensions) + rng.uniform(0, 0.5, (dimensions, dimensions))
    loadings = (_generic_slopes(q, free_slopes) @ by_time).reshape(-1, dimensions)
    first, second = np.tril_indices(dimensions)
    free = (first != second) | (first >= skills * free_slopes)
    first, second = first[free], second[free]
    item, skill = np.nonzero(q * free_slopes)
    rows = []
    for _ in range(len(item) + len(first) + 10):
        u = rng.standard_normal((len(linked), 1))
        pull = u * (linked @ (u * loadings))
        by_slope = ((pull @ root @ root.T).reshape(times, -1, dimensions) @ by_time.mT).sum(axis=0)
        rows.append(np.r_[by_slope[item, skill], (loadings.T @ pull)[first, second]])
    jacobian = np.array(rows)
    flat = null_space(jacobian / np.linalg.norm(jacobian, axis=0).clip(1e-12), 1e-9)
    moved = np.abs(flat).sum(axis=1) > 1e-6
    affected = skill[moved[: len(item)]] if moved[: len(item)].any() else first[moved[len(item) :]]
    return flat.shape[1], [data.skills[k] for k in np.unique(affected % skills)]
