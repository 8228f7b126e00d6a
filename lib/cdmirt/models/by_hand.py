"""Parameter values that a user gives by hand, for either family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cdmirt.arrays import Floats
from cdmirt.data.errors import InputError


def in_order(values: Any, labels: Sequence[str]) -> Any:
    """A pandas object whose rows or columns carry these labels, put in their order."""
    if isinstance(values, pd.Series | pd.DataFrame):
        for axis, names in enumerate(values.axes):
            if sorted(map(str, names)) == sorted(labels):
                values = values.take(names.astype(str).get_indexer(pd.Index(labels)), axis=axis)
    return values


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A user's numbers, or one number repeated, in this shape."""
    try:
        return np.broadcast_to(np.asarray(values, float), shape).copy()
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be numbers of shape {shape}, or one number.") from None
