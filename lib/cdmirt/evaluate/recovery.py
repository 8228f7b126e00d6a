"""How well classifications recover a known truth."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError

Masteries: TypeAlias = pd.DataFrame | ArrayLike


def sccr(estimated: Masteries, true: Masteries) -> Floats:
    """The subskill correct classification rate: the share of right classifications, by skill.

    Parameters
    ----------
    estimated, true : array of 0 and 1, or DataFrame
        (persons, skills) or (persons, times, skills), or a table from ``fit.classify()`` whose
        persons are in the order of the other argument. A NaN, for someone who was not measured, is
        left out.

    Returns
    -------
    ndarray, (skills,)
        Their mean is the overall SCCR.

    Examples
    --------
    >>> cm.evaluate.sccr([[1, 0], [1, 1]], [[1, 0], [1, 0]])
    array([1. , 0.5])
    """
    agree = _agreement(estimated, true)
    return pd.DataFrame(agree.reshape(-1, agree.shape[-1])).mean().to_numpy()


def pccr(estimated: Masteries, true: Masteries) -> float:
    """The pattern correct classification rate: how often all skills are right at once.

    Parameters
    ----------
    estimated, true : array of 0 and 1, or DataFrame
        As for `sccr`. Only patterns with every skill measured count.

    Returns
    -------
    float

    Examples
    --------
    >>> cm.evaluate.pccr([[1, 0], [1, 1]], [[1, 0], [1, 0]])
    0.5
    """
    return float(pd.Series(_agreement(estimated, true).min(axis=-1).ravel()).mean())


def _agreement(estimated: Masteries, true: Masteries) -> Floats:
    """1 or 0, and NaN where either is unknown."""
    first, second = _as_array(estimated), _as_array(true)
    if first.shape != second.shape or first.ndim < 2 or not first.size:
        raise InputError(
            "Estimated and true masteries must both be persons by skills, "
            f"but their shapes are {first.shape} and {second.shape}."
        )
    return 1 - np.abs(first - second)


def _as_array(masteries: Masteries) -> NDArray[Any]:
    values: NDArray[Any] = np.asarray(masteries)
    if isinstance(masteries, pd.DataFrame) and {"person", "skill", "mastery"} <= {*masteries}:
        keys = [
            masteries[key].factorize() for key in ("person", "time", "skill") if key in masteries
        ]
        values = np.full([len(labels) for _, labels in keys], np.nan)
        values[tuple(codes for codes, _ in keys)] = masteries["mastery"]
    if not ((values == 0) | (values == 1) | pd.isna(values)).all():
        raise InputError("Every mastery must be 0 or 1. Cut continuous skills first: `theta > 0`.")
    return values.astype(float)
