"""The examples in docstrings run, in an empty folder, with `cm`, `np` and `pd` imported."""

import doctest
import pkgutil
from importlib import import_module

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import cdmirt as cm

EXAMPLES = [
    found
    for module in pkgutil.walk_packages(cm.__path__, "cdmirt.")
    if module.name != "cdmirt.__main__"
    for found in doctest.DocTestFinder().find(
        import_module(module.name), extraglobs={"cm": cm, "np": np, "pd": pd}
    )
    if found.examples
]


@pytest.mark.parametrize("examples", EXAMPLES, ids=lambda examples: examples.name)
def test_the_examples_print_what_they_show(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    try:
        with plt.rc_context():
            assert not doctest.DocTestRunner(verbose=False, optionflags=flags).run(examples).failed
    finally:
        plt.close("all")
