"""Fixtures for data that the repository does not hold. Tests that need them skip without."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

import cdmirt as cm
from cdmirt.data.errors import DataUnavailable

os.environ["CDMIRT_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "agg"

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def spatial():
    """The spatial rotation data, if the cache has them."""
    try:
        return cm.datasets.spatial_rotation()
    except DataUnavailable:
        pytest.skip("the spatial rotation data are not in the cache")


@pytest.fixture(scope="session")
def benchmark_dir():
    """The folder of benchmark data sets: $CDMIRT_BENCHMARKS, or ../shared/benchmarks."""
    beside = Path(__file__).parents[2] / "shared" / "benchmarks"
    folder = Path(os.environ.get("CDMIRT_BENCHMARKS", beside))
    if not folder.is_dir():
        pytest.skip("the benchmark data sets are not here")
    return folder
