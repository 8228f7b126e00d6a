"""Keys by which equal response patterns are found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdmirt.kernels.jit import kernel


@kernel
def hash_rows(y: NDArray[Any], codes: NDArray[Any], out: NDArray[Any]) -> None:
    """Hash each row of y (persons, cells): the sum of codes[cell, response] where observed."""
    for i in range(y.shape[0]):
        total = np.uint64(0)
        for cell in range(y.shape[1]):
            if y[i, cell] >= 0:
                total += codes[cell, y[i, cell]]
        out[i] = total
