"""Standard errors from the observed information, carried to other scales by the delta method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdmirt.inference.mixture import STEP, Floats, nudged

FLAT = 1e-6  # an eigenvalue of the information, scaled to a unit diagonal, that counts as zero


class Errors(NamedTuple):
    """For each reported quantity."""

    se: Floats  # NaN where the likelihood is flat, or the quantity is held at a boundary
    boundary: NDArray[np.bool_]


def standard_errors(
    information: Floats,
    report: Callable[[Floats], Floats],
    estimates: Floats,
    held: NDArray[np.bool_],
) -> Errors:
    """Of `report(estimates)`, with the parameters on a boundary held there."""
    information = information[np.ix_(~held, ~held)]
    information = (information + information.T) / 2
    scale = np.sqrt(np.abs(np.diag(information)).clip(1e-12))
    sizes, directions = np.linalg.eigh(information / np.outer(scale, scale))

    at_estimates = report(estimates)
    jacobian = np.array([report(x) - at_estimates for x in nudged(estimates)]).T / STEP
    shares = (jacobian[:, ~held] / scale @ directions) ** 2 / sizes.clip(FLAT)
    variance, undetermined = shares @ (sizes > FLAT), shares @ (sizes <= FLAT)
    reach = np.abs(jacobian)
    boundary = reach @ ~held < 1e-5 * reach @ held
    return Errors(np.where((variance > undetermined) & ~boundary, variance**0.5, np.nan), boundary)


def by_differences(
    gradient: Callable[[Floats], Floats], estimates: Floats, rows: NDArray[np.intp], step: float
) -> Floats:
    """Those rows of the observed information, by central differences of the gradient."""
    moves = step * np.eye(len(estimates))[rows]
    falls = [gradient(estimates - move) - gradient(estimates + move) for move in moves]
    return np.reshape(falls, moves.shape) / (2 * step)
