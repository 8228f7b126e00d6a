"""How every kernel is compiled: once, with an announcement; cached on disk; free of the GIL."""

import hashlib
import shutil
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba import njit
from numba.core import event
from numba.extending import register_jitable

config: Any = numba.config  # numba sets its attributes at run time, unknown to mypy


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


@cache
def _cache_folder() -> Path | None:
    """A folder for these very sources, inside the one that numba chooses. Others are removed.

    Numba's own check sees only a function's file, and misses an edit to one that it calls.
    """
    try:
        chosen = njit(cache=True)(lambda: None).stats.cache_path
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return None
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = Path(str(chosen), f"cdmirt-{hashlib.sha256(sources).hexdigest()[:16]}")
    for stale in set(folder.parent.glob("cdmirt-*")) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    return folder


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit`, as `@kernel` or `@kernel(fastmath=True)`. Division by zero follows NumPy."""
    if function is None:
        return partial(kernel, **options)
    compiled = partial(njit, nogil=True, error_model="numpy", **options)
    if config.DISABLE_JIT or not _cache_folder():
        return compiled()(function)
    # This is NUMBA_CACHE_DIR, which numba reads on decorating. Other packages keep their own.
    before, config.CACHE_DIR = config.CACHE_DIR, str(_cache_folder())
    try:
        return compiled(cache=True)(function)
    finally:
        config.CACHE_DIR = before


# For a part of a kernel that allocates nothing, and so need not count references to its arrays.
subroutine = register_jitable(error_model="numpy", _nrt=False)
