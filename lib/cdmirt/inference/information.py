"""The covariance of estimates, carried to other scales by the delta method.

With H the observed information, it is inverse(H) in a simple random sample. Under weights it is the
sandwich inverse(H) V inverse(H), where V is the covariance of the total score (Binder, 1983).
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Flags, Floats
from cdmirt.inference.mixture import STEP, nudged
from cdmirt.inference.survey import Products
from cdmirt.kernels.threads import side_by_side

FLAT = 1e-6  # an eigenvalue of the information, scaled to a unit diagonal, that counts as zero


class Errors(NamedTuple):
    """For each reported quantity."""

    se: Floats  # NaN where the likelihood is flat, or the quantity is held at a boundary
    boundary: Flags


class Covariance:
    """Of the free parameters, with those on a boundary `held` there."""

    def __init__(self, information: Floats, held: Flags, products: Products | None = None) -> None:
        self._held, self._products = held, products
        information = information[np.ix_(~held, ~held)]
        information = (information + information.T) / 2
        scale = np.sqrt(np.abs(np.diag(information)).clip(1e-12))
        sizes, directions = np.linalg.eigh(information / np.outer(scale, scale))
        root = np.zeros((len(held), len(sizes)))
        root[~held] = directions / np.sqrt(sizes.clip(FLAT)) / scale[:, None]
        self._root, self._flat = root[:, sizes > FLAT], root[:, sizes <= FLAT]

    @cached_property
    def inverse(self) -> Floats:
        """Of the information. It is 0 on a boundary, and where the likelihood is flat."""
        return self._root @ self._root.T

    @cached_property
    def matrix(self) -> Floats:
        """The covariance itself: under weights, the sandwich."""
        if self._products is None:
            return self.inverse
        return self.inverse @ self._products.design @ self.inverse

    def errors(self, report: Callable[[Floats], Floats], estimates: Floats) -> Errors:
        """Of `report(estimates)`."""
        at_estimates = report(estimates)
        jacobian = np.array([report(x) - at_estimates for x in nudged(estimates)]).T / STEP
        variance, undetermined = (
            ((jacobian @ root) ** 2).sum(axis=1) for root in (self._root, self._flat)
        )
        reach = np.abs(jacobian)
        boundary = reach @ ~self._held < 1e-5 * reach @ self._held
        known = (variance > undetermined) & ~boundary
        if self._products is not None:
            influence = jacobian @ self.inverse
            design, simple = (np.vecdot(influence @ own, influence) for own in self._products[:2])
            # What a prior decides hardly varies between samples, but is no better known for that.
            variance = design.clip(0) + (variance - 2 * simple).clip(0)
        return Errors(np.where(known, variance**0.5, np.nan), boundary)


def by_differences(
    gradient: Callable[[Floats], Floats], estimates: Floats, rows: NDArray[np.intp], step: float
) -> Floats:
    """Those rows of the observed information, by central differences of the gradient."""

    def row(parameter: int) -> Floats:
        move = step * (np.arange(len(estimates)) == parameter)
        return (gradient(estimates - move) - gradient(estimates + move)) / (2 * step)

    found = side_by_side(row, rows.tolist(), "Computing standard errors")
    return np.reshape(found, (len(rows), len(estimates)))
