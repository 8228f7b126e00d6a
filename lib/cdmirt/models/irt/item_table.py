"""The table of logistic items, [a | c | d | g], with a row for each step up a score.

    log P(score k) / P(score k - 1) = a @ theta + c * (the passage's effect) + d[k]

The steps of an item share its slopes. A right-or-wrong item has one step, and may be guessed:
P(right) = g + (1 - g) * logistic(that logit).
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.arrays import Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.kernels.logistic_items import MAX_LOGIT, Terms
from cdmirt.models.model import ALL, Steps

A, C, D, G = slice(-3), -3, -2, -1  # the table's columns
PASSAGE_SLOPE = "passage_slope"  # the label of c


def item_table(a: NDArray[Any], d: ArrayLike, g: ArrayLike, c: ArrayLike = 0) -> Floats:
    """[a | c | d | g], where all but `a` may be one number for all rows."""
    table = np.empty((len(a), a.shape[1] + 3))
    table[:, A], table[:, C], table[:, D], table[:, G] = a, c, d, g
    return table


def openings(blueprint: Blueprint) -> NDArray[np.intp]:
    """(items,) the row of each item's first step."""
    return blueprint.top.cumsum() - blueprint.top


def blocks(blueprint: Blueprint) -> NDArray[np.intp]:
    """(items,) 0 for an item that stands alone, or else the number of its passage, from 1."""
    block = np.zeros(len(blueprint.items), np.intp)
    for number, members in enumerate(blueprint.passages.values(), 1):
        block[members] = number
    return block


def success(
    blueprint: Blueprint, table: Floats, skills: Floats, effects: Any = None, steps: Steps = ALL
) -> Floats:
    """The chance of passing each step, once it is reached: (..., skills) to (..., steps).

    `effects` are those of the passages, (..., passages), or else 0. `steps` are whole items.
    """
    item, step = (own[steps] for own in blueprint.step_of)
    table = table[steps]
    logits = skills @ table[:, A].T + table[:, D]
    if effects is not None and blueprint.passages:
        logits += table[:, C] * effects[..., blocks(blueprint)[item] - 1]
    return table[:, G] + (1 - table[:, G]) * unguessed(logits.T, step).T


def unguessed(logits: NDArray[Any], step: NDArray[np.intp]) -> NDArray[Any]:
    """The steps' logits, on the first axis, as the chances of passing them. It overwrites them."""
    for k in range(step.max(initial=1), 1, -1):  # to pass a step is to stop there or go further
        later = np.flatnonzero(step == k)
        logits[later - 1] += np.logaddexp(0, logits[later])
    with np.errstate(over="ignore"):  # SciPy's expit does not vectorise
        odds_against = np.exp(np.negative(logits, out=logits), out=logits)
    odds_against += 1
    return np.reciprocal(odds_against, out=logits)


def passage_sds(blueprint: Blueprint, table: Floats) -> Floats:
    """(passages,) the SD of each one's effect on a logit: the root mean square of its slopes."""
    c = table[openings(blueprint), C]
    return np.sqrt([np.mean(c[members] ** 2) for members in blueprint.passages.values()])


def step_label(name: str, step: int) -> str:
    return name if step == 1 else f"{name}_{step}"


def labelled(blueprint: Blueprint, table: Floats) -> dict[str, Floats]:
    """The columns of `fit.items`, each (items,). A step or a passage that an item lacks is NaN."""
    item, step = blueprint.step_of
    rows = table[openings(blueprint)]
    d = np.full((step.max(), len(rows)), np.nan)
    d[step - 1, item] = table[:, D]
    a = rows[:, A]
    discrimination = np.where(blueprint.q.sum(axis=1) > 1, np.linalg.norm(a, axis=1), a.sum(axis=1))
    b = -d / np.where(discrimination == 0, np.nan, discrimination) + 0.0  # adding 0 clears a -0
    columns = {f"a_{skill}": slopes for skill, slopes in zip(blueprint.skills, a.T, strict=True)}
    columns |= {step_label("d", k): values for k, values in enumerate(d, 1)}
    columns["g"] = rows[:, G]
    columns |= {step_label("b", k): values for k, values in enumerate(b, 1)}
    if blueprint.passages:
        columns[PASSAGE_SLOPE] = np.where(blocks(blueprint) > 0, rows[:, C], np.nan)
    return columns


def unlabelled(blueprint: Blueprint, items: pd.DataFrame) -> Floats:
    """The table of some `fit.items` in the blueprint's order, with NaN for what they lack."""
    item, step = blueprint.step_of
    slopes = [f"a_{skill}" for skill in blueprint.skills]
    intercepts = [step_label("d", k) for k in range(1, step.max() + 1)]
    rows = items.reindex(columns=[*slopes, *intercepts, "g", PASSAGE_SLOPE]).to_numpy(float)[item]
    d = rows[np.arange(len(item)), len(slopes) + step - 1]
    return item_table(rows[:, : len(slopes)], d, rows[:, -2], rows[:, -1])


class Layout:
    """Where the kernel finds each item's steps, slopes and passage."""

    def __init__(self, blueprint: Blueprint) -> None:
        item, block = blueprint.step_of[0], blocks(blueprint)
        skills = len(blueprint.skills)
        self.block_of_step, self.passages = block[item], int(block.max())
        self._step, self._column = np.nonzero(np.column_stack([blueprint.q, block])[item])
        skill = np.where(self._column < skills, self._column, skills - 1 + block[item][self._step])
        self._slopes = _offsets(item, len(block)), _offsets(self._step, len(item)), skill
        self._blocks = block.argsort(kind="stable"), _offsets(block, self.passages + 1)

    def terms(self, table: Floats, affine: Floats) -> Terms:
        """The kernel's form of a table, and of skills that are `affine` times (1, z)."""
        slopes = table[self._step, self._column]
        odds = np.exp(table[:, D].clip(-MAX_LOGIT, MAX_LOGIT))
        values = slopes, table[:, D], table[:, G], odds, affine[..., 0], affine[..., 1:]
        *of_items, centre, spread = (value.astype("f", "C") for value in values)
        return Terms._make([*self._slopes, *of_items, *self._blocks, centre, spread])

    def modes(self, persons: int, loadings: Floats) -> NDArray[Any]:
        """Starting values for the kernel's search: z, then each time's passage effects."""
        times, _, dimensions = loadings.shape
        return np.zeros((persons, dimensions + times * self.passages), "f")


def _offsets(owners: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    return np.append(0, np.bincount(owners, minlength=count).cumsum())
