"""Each group's means less those of a reference group, wherever the design can compare them."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cdmirt.data.errors import InputError, listing
from cdmirt.models.design import MAX_LINK_SE, Design
from cdmirt.models.model import Floats

# From a function of the means (groups, times, skills) to its estimate and standard error.
OfMeans = Callable[[Callable[[Floats], Floats]], tuple[Floats, Floats]]


def reference_group(groups: Sequence[str], label: Hashable | None = None) -> int:
    """The position of this group; by default of the one called control, or else of the first."""
    if label is None:
        return next((g for g, name in enumerate(groups) if name.lower() == "control"), 0)
    if str(label) not in groups:
        raise InputError(f"There is no group {label!r}. The groups are {listing(groups)}.")
    return groups.index(str(label))


def differences(of_means: OfMeans, design: Design, reference: int) -> Floats:
    """(estimate or error, groups, times, skills): a group's mean less the reference's."""
    found = of_means(lambda means: means - means[reference])
    return np.where(_comparable(design, reference), found, np.nan)


def growth_differences(
    of_means: OfMeans, design: Design, reference: int, start: int, end: int
) -> Floats:
    """(estimate or error, groups, skills): a group's mean growth less the reference's."""

    def contrast(means: Floats) -> Floats:
        growth = means[:, end] - means[:, start]
        return growth - growth[reference]

    grows = design.shows_growth[:, start, end]
    one_scale = _comparable(design, reference)[:, [start, end]].any(axis=1)
    return np.where(grows & grows[reference] & one_scale, of_means(contrast), np.nan)


def _comparable(design: Design, reference: int) -> np.ndarray:
    """(groups, times, skills): linked to the reference group at the same time."""
    return np.einsum("gttk->gtk", design.link_se[:, :, reference]) <= MAX_LINK_SE
