"""Item models: which entries of the table in `item_table.py` are estimated, and their priors.

The rest are held: anchors at their known values, and others at [Q | 0 | 0 | 0]. The free vector has
the estimated entries row by row, with g as its logit. Entries that are equal share a place in it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from cdmirt.arrays import Flags, Floats
from cdmirt.data.blueprint import Blueprint
from cdmirt.data.errors import InputError, listing
from cdmirt.data.limits import check_count
from cdmirt.models.anchors import Anchors
from cdmirt.models.components.testlets import NO_EFFECT
from cdmirt.models.estimation.ascent import Point
from cdmirt.models.irt import item_table as tables
from cdmirt.models.irt.item_table import A, C, D, G, item_table
from cdmirt.models.irt.prior import Prior

NO_GUESSING = 0.002  # a smaller g counts as 0, which its logit can only approach
STIFFNESS = 1e4  # of the penalty that holds a free rotation at its constraint


@dataclass(frozen=True)
class ItemModel(ABC):
    """Which entries of the table are estimated, and how."""

    prior: Prior | None = field(default_factory=Prior)
    starts: int | None = None
    anchors: Any = field(default=None, kw_only=True)  # a fit or a table, kept as `Anchors`

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"`prior` must be a cdmirt.Prior or None, not {self.prior!r}.")
        if self.starts is not None:
            check_count("starts", self.starts, 1)
        if self.anchors is not None:
            object.__setattr__(self, "anchors", Anchors.of(self.anchors))

    @abstractmethod
    def estimated(self, q: NDArray[np.int8]) -> Flags:
        """A mask over a table of right-or-wrong items that stand alone."""


class Items:
    """An item model's parameters on one test."""

    def __init__(self, model: ItemModel, blueprint: Blueprint) -> None:
        self.prior, self.blueprint, self.q = model.prior, blueprint, blueprint.q
        self.layout = tables.Layout(blueprint)
        self.item_of_step, self.step = blueprint.step_of
        self.openings = tables.openings(blueprint)
        # (items, columns): what the model would estimate, were there no anchors
        self.allowed = model.estimated(self.q)
        self.allowed[:, G] &= blueprint.top == 1
        self.allowed[:, C] = self.allowed[:, D] & (tables.blocks(blueprint) > 0)
        self.anchored = np.zeros(len(self.q), bool)
        self.held = item_table(self.q[self.item_of_step], 0, 0)
        if model.anchors is not None:
            self._hold(model.anchors)
        self.estimated = self.allowed & ~self.anchored[:, None]
        self.slots = self._slots()  # (steps, columns): places in the free vector, or -1
        places, first = np.unique(self.slots, return_index=True)
        self.row, self.column = np.divmod(first[places >= 0], self.held.shape[1])  # of each place
        self.size = len(self.row)
        self.is_guess = self.column == self.held.shape[1] + G
        # A held slope gives its skill a unit. Without one, the distribution must.
        self.sets_unit = (self.q > self.allowed[:, A]).any(axis=0)
        # Where only intercepts can differ, each skill's sum score is sufficient.
        self.scoring = None if np.delete(self.allowed, D, axis=1).any() else self.q

    def _hold(self, anchors: Anchors) -> None:
        given = anchors.on(self.blueprint)
        self.anchored[given.index] = True
        rows = self.anchored[self.item_of_step]
        known = tables.unlabelled(self.blueprint, given.reindex(range(len(self.q))))
        lacking = np.isnan(known) & rows[:, None]
        needed = self.allowed[self.item_of_step] & item_table(self.held[:, A], 1, 1).astype(bool)
        self._refuse(
            (lacking & needed).any(axis=1),
            "The anchors lack a number for {}. They need the columns of `fit.items` that this "
            "model estimates: a_<skill> for each of an item's skills, d for each step, and g.",
        )
        self.held = np.where(np.isnan(known), self.held, known)
        # A further step or skill would be dropped without a word.
        ours = pd.DataFrame(tables.labelled(self.blueprint, self.held)).loc[given.index]
        theirs = given.filter(regex=r"^(a_.*|d_\d+)$").fillna(0) != 0
        further = (theirs & ours.reindex(columns=theirs.columns).isna()).any(axis=1)
        self._refuse(
            np.isin(self.item_of_step, given.index[further]),
            "The anchors have more steps, or other skills, than the data have for {}.",
        )
        self.check(self.held)

    def check(self, table: Floats) -> None:
        """Refuse values that this model cannot have."""
        if table[:, G].min() < 0 or table[:, G].max() >= 1:
            raise InputError("`g` must be at least 0 and below 1.")
        q = self.q[self.item_of_step]
        moved = (table != item_table(q, 0, 0)) & ~self.allowed[self.item_of_step]
        self._refuse(
            moved[:, G],
            "There is no guessing on {}: only the M3PL has it, and on right-or-wrong items.",
        )
        self._refuse((moved[:, A] > q).any(axis=1), "A slope of {} lies outside the Q-matrix.")
        self._refuse(
            moved[:, A].any(axis=1),
            "The slopes of Rasch are all 1, unlike those of {}; those of M2PL are free.",
        )
        self._refuse(
            moved[:, C],
            "There is a passage slope for {}, but no passage of two or more items. Declare the "
            "passage, or leave these items out of the anchors.",
        )

    def _refuse(self, steps: Flags, message: str) -> None:
        if steps.any():
            items = np.array(self.blueprint.items)[np.unique(self.item_of_step[steps])]
            raise InputError(message.format(listing(items)))

    def _slots(self) -> NDArray[np.intp]:
        """Number the entries by the first row that shares their value."""
        estimated, width = self.estimated[self.item_of_step], self.held.shape[1]
        owner = self.openings[self.item_of_step, None].repeat(width, axis=1)
        owner[:, D] = np.arange(len(owner))
        for block, members in enumerate(self.blueprint.passages.values(), 1):
            # Without free slopes, a passage has one SD. Two items show only their slopes' product.
            if len(members) == 2 or not self.allowed[members, A].any():
                rows = (self.layout.block_of_step == block) & estimated[:, C]
                owner[rows, C] = rows.argmax()
        slots = np.full(estimated.shape, -1)
        entries = (owner * width + np.arange(width))[estimated]
        slots[estimated] = np.unique(entries, return_inverse=True)[1]
        return slots

    def unpack(self, x: Floats) -> Floats:
        values = np.append(np.where(self.is_guess, expit(x), x), 0)
        return np.where(self.slots < 0, self.held, values[self.slots])

    def pack(self, table: Floats) -> Floats:
        entries = table[self.row, self.column]
        return np.where(self.is_guess, logit(entries.clip(1e-12, 1 - 1e-12)), entries)

    def passed(self, y: NDArray[np.int8]) -> Flags:
        """Scores (..., items) as the steps that they pass, (..., steps)."""
        return y[..., self.item_of_step] >= self.step if self.blueprint.maxima else y > 0

    def reported(self, x: Floats) -> Floats:
        """The estimated entries of `fit.items`, row by row."""
        columns = tables.labelled(self.blueprint, self.unpack(x))
        return np.column_stack(list(columns.values()))[self._shown.to_numpy()]

    def names(self) -> list[tuple[str, str]]:
        shown = self._shown
        return [(shown.index[j], shown.columns[c]) for j, c in np.argwhere(shown)]

    @cached_property
    def _shown(self) -> pd.DataFrame:
        """The entries of `fit.items` that move with the free vector."""
        first, second = (
            pd.DataFrame(
                tables.labelled(self.blueprint, self.unpack(x)), list(self.blueprint.items)
            )
            for x in np.random.default_rng(0).random((2, self.size))
        )
        return (first - second).abs() > 0

    def on_boundary(self, x: Floats) -> Flags:
        """Guessing at 0, and the slopes on a passage's effect whose SD is 0."""
        absent = np.append(False, tables.passage_sds(self.blueprint, self.unpack(x)) < NO_EFFECT)
        is_c = self.column == self.held.shape[1] + C
        no_effect = is_c & absent[self.layout.block_of_step[self.row]]
        return no_effect | self.is_guess & (x < logit(NO_GUESSING))

    def start(self, counts: Floats, rng: np.random.Generator | None) -> Floats:
        """Moderate slopes, random given `rng`, and intercepts that suit the data.

        `counts` (2, steps) are those of the scores before and after each step.
        """
        a = self.q / self.q.sum(axis=1, keepdims=True) ** 0.75
        a *= 1 + 0.02 * np.cos(np.arange(a.size)).reshape(a.shape)  # off any symmetric saddle
        if rng is not None:
            a *= rng.lognormal(0, 0.5, a.shape)
        item, top = self.item_of_step, self.blueprint.top
        guessed = self.estimated[item, G]
        g, right = 0.15 * guessed, (counts[1] + 0.5) / (counts.sum(axis=0) + 1)
        solved = ((right - g) / (1 - g)).clip(0.1 * guessed)
        # Averaging over N(0, 1) shrinks a logit by about 1.2. Later steps are met by abler persons.
        d = 1.2 * logit(solved) - 0.6 * (self.step - (top[item] + 1) / 2) / np.sqrt(top[item] / 2)
        return self.pack(item_table(a[item], d, g, c=0.7))

    def log_prior(self, x: Floats) -> Point:
        location, precision = self._normal_prior
        gradient = precision @ (location - x)
        return Point(x, 0.5 * float((x - location) @ gradient), gradient, precision)

    @cached_property
    def nested_skills(self) -> list[tuple[int, int]]:
        """Pairs (inner, outer) where every item of the inner skill has a free slope on the outer.

        Adding a multiple of the outer skill to the inner one then changes nothing observable.
        """
        inside = self.q.T.astype(int) @ ~self.estimated[:, A] == 0
        return [(int(k), int(m)) for k, m in np.argwhere(inside) if k != m]

    @cached_property
    def _normal_prior(self) -> tuple[Floats, Floats]:
        """Its location and precision, with the constraints that identify nested skills."""
        location, precision = np.zeros(self.size), np.zeros((self.size, self.size))
        if prior := self.prior:
            kind = (self.column - self.q.shape[1] + 1).clip(0)  # a, c, d or g
            means = prior.slope_mean, prior.passage_mean, 0, logit(prior.guess_mode)
            sds = prior.slope_sd, prior.passage_sd, prior.intercept_sd, prior.guess_sd
            location = np.array(means)[kind]
            np.fill_diagonal(precision, np.array(sds)[kind] ** -2.0)
            slots = self.slots[self.openings]
            by_passage = (slots[members, C] for members in self.blueprint.passages.values())
            for slopes in *slots[self.estimated[:, A].sum(axis=1) > 1, A], *by_passage:
                free = np.unique(slopes[slopes >= 0])
                centring = np.eye(len(free)) - 1 / max(len(free), 1)
                precision[free[:, None], free] += centring / prior.split_sd**2
        for inner, outer in self.nested_skills:
            difference = 1.0 * (self.column == inner) - (self.column == outer)
            contrast = difference * self.q[self.item_of_step[self.row], inner]
            precision += STIFFNESS * np.outer(contrast, contrast) / self.q[:, inner].sum()
        return location, precision
