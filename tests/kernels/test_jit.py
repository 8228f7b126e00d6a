"""Compiled kernels are reused until any file beside them changes."""

import os
import shutil
import subprocess
import sys

import pytest

from cdmirt.kernels import jit

INNER = "from .jit import kernel\n@kernel\ndef inner():\n    return {}\n"
OUTER = "from .inner import inner, kernel\n@kernel\ndef outer():\n    return inner()\n"
RUN = """
import numba
before = numba.config.CACHE_DIR
from copied.outer import outer
assert numba.config.CACHE_DIR == before
print(outer(), "reused" if outer.stats.cache_hits else "compiled")
"""


@pytest.mark.parametrize("cache", ["", "elsewhere"])
def test_an_edit_to_a_called_kernel_recompiles_and_leaves_no_stale_files(tmp_path, cache):
    package = tmp_path / "copied"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "outer.py").write_text(OUTER)

    def run(source):
        (package / "inner.py").write_text(source)
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).strip()

    assert run(INNER.format(1)) == "1 compiled"
    assert run(INNER.format(1)) == "1 reused"
    assert run("\n" + INNER.format(2)) == "2 compiled"  # numba names its files by line number
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
    assert len(list((tmp_path / (cache or "copied")).rglob("*.nbc"))) == 2
