"""Each group's means less those of a reference group, wherever the design can compare them."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError, listing
from cdmirt.models.design import MAX_LINK_SE, Design
from cdmirt.models.diagnostics import survey_of

# From a function of the means (groups, times, skills) to its estimate and standard error.
OfMeans = Callable[[Callable[[Floats], Floats]], tuple[Floats, Floats]]


def reference_group(groups: Sequence[str], label: Hashable | None = None) -> int:
    """The position of this group; by default of the one called control, or else of the first."""
    if label is None:
        return next((g for g, name in enumerate(groups) if name.lower() == "control"), 0)
    if str(label) not in groups:
        raise InputError(f"There is no group {label!r}. The groups are {listing(groups)}.")
    return groups.index(str(label))


class Contrasts:
    """Differences from the `reference` group, as arrays of (estimate or error, groups, ...).

    `shares` says that the means are shares of masters.
    """

    def __init__(self, of_means: OfMeans, design: Design, reference: int, shares: bool) -> None:
        self._of_means, self._design, self._reference = of_means, design, reference
        data, link = design.data, np.einsum("gttk->gtk", design.link_se[:, :, reference])
        weights = survey_of(data).weights * data.observed.any(axis=(1, 2))
        totals = np.array([[(weights[rows] ** k).sum() for rows in data.members] for k in (1, 2)])
        persons = totals[0] ** 2 / totals[1].clip(1e-300)  # the effective number
        counted = (persons > 0) & (persons[reference] > 0)
        self._comparable = (link <= MAX_LINK_SE) & counted[:, None, None]
        # The information gives a share on its boundary no variance, however small its group. It
        # gets that of Agresti and Coull (1998), who add two persons of each kind.
        self._at_boundary = shares * 2 * (persons + 2) / (persons + 4) ** 3

    def levels(self) -> Floats:
        """(2, groups, times, skills)"""
        return np.where(self._comparable, self._of(lambda means: means), np.nan)

    def growth(self, start: int, end: int) -> Floats:
        """(2, groups, skills)"""
        grows = self._design.shows_growth[:, start, end]
        known = grows & grows[self._reference] & self._comparable[:, [start, end]].any(axis=1)
        return np.where(known, self._of(lambda means: means[:, end] - means[:, start]), np.nan)

    def _of(self, figure: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        def both(means: Floats) -> Floats:
            own = figure(means)
            return np.array([own, own - own[self._reference]])

        (_, difference), (own_se, se) = self._of_means(both)
        added = (np.isnan(own_se).T * self._at_boundary).T
        return difference, np.sqrt(se**2 + added + added[self._reference])
