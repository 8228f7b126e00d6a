"""Arithmetic in single precision. NumPy's own, in numba, allocates or does not vectorise."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
f32 = np.float32
FAST = {"nnan", "ninf", "nsz", "contract", "reassoc"}  # but true division, which is no slower
# These allocate nothing, so need no counting of references to arrays, which doubles the time.
inlined = register_jitable(fastmath=FAST, forceinline=True, error_model="numpy", _nrt=False)


@intrinsic
def _from_bits(_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), build


@inlined
def exp(x: Any) -> Any:
    """exp(x) to 2e-7 for |x| < 87, as 2^n * 2^r. The C library's does not vectorise."""
    power = x * f32(1.4426950408889634)
    n = np.rint(power)
    r = power - n
    series = f32(0.00133908634) * r + f32(0.00967603192)
    series = (series * r + f32(0.0555035711)) * r + f32(0.240221075)
    series = (series * r + f32(0.693147188)) * r + f32(1.00000008)
    return series * _from_bits(np.int32((np.int32(n) + 127) << 23))  # type: ignore[call-arg]


@inlined
def logistic(x: Any) -> Any:
    """Never below 2e-9, so that a product of four stays in single precision's range."""
    return f32(1) / (f32(1) + exp(-min(max(x, f32(-20)), f32(20))))


@inlined
def add(target: Array, factor: Any, source: Array) -> None:
    for p in range(len(target)):
        target[p] += factor * source[p]


@inlined
def dot(left: Array, right: Array) -> Any:
    total = f32(0)
    for p in range(len(left)):
        total += left[p] * right[p]
    return total


@inlined
def cholesky(lower: Array) -> None:
    """Factor in place. The prior's curvature is 1, so a smaller pivot is rounding error."""
    for m in range(len(lower)):
        for n in range(m + 1):
            rest = lower[m, n]
            for r in range(n):
                rest -= lower[m, r] * lower[n, r]
            lower[m, n] = np.sqrt(max(rest, 1.0)) if m == n else rest / lower[n, n]


@inlined
def solve_transposed(lower: Array, x: Array) -> None:
    """Replace x by the solution of lower.T @ solution = x."""
    for m in range(len(x) - 1, -1, -1):
        for n in range(m + 1, len(x)):
            x[m] -= lower[n, m] * x[n]
        x[m] /= lower[m, m]
