"""How every kernel is compiled: once, with an announcement; cached on disk; free of the GIL."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numba import njit
from numba.core import event


@cache
def _announce() -> None:
    print("cdmirt: compiling estimators for this machine (first use only) ...", file=sys.stderr)


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("cdmirt."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, as `@kernel` or `@kernel(fastmath=True)`. Division by zero follows NumPy."""
    if function is None:
        return partial(kernel, **options)
    compiled = partial(njit, nogil=True, error_model="numpy", **options)
    try:
        return compiled(cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return compiled()(function)
