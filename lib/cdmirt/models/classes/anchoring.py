"""The chances of success of the items that are held at known values."""

from typing import Any

import numpy as np
import pandas as pd

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.kernels.class_items import BOUND
from cdmirt.models.anchors import Anchors
from cdmirt.models.classes.fit import ClassFit
from cdmirt.models.components.items import ItemModel, Items

_COLUMN = "column of "  # of a skill in an earlier fit's Q-matrix, for the items that require it


def anchors_of(source: Any) -> Anchors:
    """A fit's anchors also keep their skills, so that a different Q-matrix cannot mislead."""
    if isinstance(source, ClassFit):
        steps = source.data.steps
        q = steps.q_matrix.add_prefix(_COLUMN) * np.arange(1, len(steps.skills) + 1)
        source = source.items.join(q.where(q > 0))[steps.observed.any(axis=(0, 1))]
    return Anchors.of(source)


def known_chances(anchors: Anchors, items: Items) -> Floats:
    """(reduced patterns,) and NaN for the items that are estimated."""
    table, known = anchors.on(items.blueprint), np.full(items.size, np.nan)
    for model, own in items.models:
        for j in own[np.isin(own, table.index)]:
            at = slice(items.first[j], items.first[j + 1])
            known[at] = np.where(items.possible[at], _chances(model, items, j, table.loc[j]), 0.5)
            if not (abs(known[at] - 0.5) < 0.5 + 1e-9).all():
                raise InputError(
                    f"The anchor {items.blueprint.items[j]} lacks a parameter of its model, or has "
                    "a chance outside 0 to 1. Give rows of `fit.items`, from a fit with the same "
                    "item model and Q-matrix."
                )
    return known.clip(BOUND, 1 - BOUND)


def _chances(model: ItemModel, items: Items, j: int, row: pd.Series) -> Floats:
    skills = earlier = np.compress(items.blueprint.q[j], items.blueprint.skills).tolist()
    if len(columns := row.filter(regex=f"^{_COLUMN}").dropna().sort_values()):
        earlier = [name.removeprefix(_COLUMN) for name in columns.index]
    if set(earlier) != set(skills):
        raise InputError(
            f"The anchor {items.blueprint.items[j]} required {listing(earlier)}, and now requires "
            f"{listing(skills)}. Correct the Q-matrix, or leave it out of the anchors."
        )
    if items.bits[j] == 1 and {"guess", "slip"} <= set(row.dropna().index):
        return np.array([row["guess"], 1 - row["slip"]])
    chances = model.from_row(row, earlier)
    if len(chances) != 2 ** items.bits[j]:
        return np.full(1, np.nan)
    return chances.reshape((2,) * len(skills)).transpose([*map(earlier.index, skills)]).ravel()
