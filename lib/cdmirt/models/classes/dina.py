"""Item models in which the skills open a gate, so that there are two chances of success."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.arrays import Integers
from cdmirt.models.classes.cdm import UniformCDM


class _Gate(UniformCDM):
    def bits(self, required: Integers) -> Integers:
        return np.ones_like(required)


class DINA(_Gate, kind="DINA"):
    """Conjunctive items: only those with all the required skills do better than guess.

    P(right) = 1 - slip with all the required skills, and guess otherwise.

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    Junker, B. W. & Sijtsma, K. (2001). Cognitive assessment models with few assumptions, and
    connections with nonparametric item response theory. *Applied Psychological Measurement, 25*,
    258-272.

    Examples
    --------
    >>> list(cm.DINA().fit(cm.datasets.ecpe()).items)
    ['guess', 'slip']
    """

    def reduce(self, mastered: NDArray[Any]) -> NDArray[Any]:
        return mastered == mastered[:, -1:]  # the last state has every skill


class DINO(_Gate, kind="DINO"):
    """Disjunctive items: any one of the required skills is enough.

    P(right) = 1 - slip with any of the required skills, and guess otherwise.

    Parameters
    ----------
    monotone, starts, tolerance, max_iterations, structure, anchors
        As for `GDINA`.

    References
    ----------
    Templin, J. L. & Henson, R. A. (2006). Measurement of psychological disorders using cognitive
    diagnosis models. *Psychological Methods, 11*, 287-305.

    Examples
    --------
    >>> cm.DINO().with_parameters([[1, 1]], guess=0.2, slip=0.1).success([0, 1])
    array([0.9])
    """

    def reduce(self, mastered: NDArray[Any]) -> NDArray[Any]:
        return mastered > 0
