"""What release 0.1.0 saved opens whole, and no fit falls below that release's."""

import json
import runpy
from pathlib import Path

import pytest

import cdmirt as cm

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "version1.json").read_text())
LOG_LIKELIHOODS = json.loads((HERE / "log_likelihoods.json").read_text())
figures = runpy.run_path(str(HERE / "freeze.py"))["figures"]


def assert_holds(found, expected, tolerance, where=""):
    """Later releases may report more, but not less."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where}/{key} is missing"
            assert_holds(found[key], value, tolerance, f"{where}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for position, value in enumerate(expected):
            assert_holds(found[position], value, tolerance, f"{where}/{position}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, tolerance, tolerance, nan_ok=True), where
    else:
        assert found == expected, where


@pytest.mark.parametrize("name", EXPECTED)
def test_a_version_1_file_opens_whole_and_can_be_saved_again(name, tmp_path):
    scored_on, expected = EXPECTED[name]["scored_on"], EXPECTED[name]["figures"]
    # Continuous scores are integrals in single precision, which varies with the processor.
    tolerance = 1e-5 if expected.get("model", expected)["family"] == "binary" else 1e-3
    path = HERE / "version1" / f"{name}.cdmirt"
    assert_holds(figures(path, scored_on), expected, tolerance)

    for stem in filter(None, (name, scored_on)):
        cm.save(cm.load(path.with_stem(stem)), tmp_path / f"{stem}.cdmirt")
    assert_holds(figures(tmp_path / path.name, scored_on), expected, tolerance)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("fit")])
def test_a_version_1_fit_has_a_summary(name):
    fit = cm.load(HERE / "version1" / f"{name}.cdmirt")
    assert f"{EXPECTED[name]['figures']['llf']:,.2f}" in str(fit.summary())


@pytest.mark.parametrize(
    ("data", "model"), [(data, model) for data, row in LOG_LIKELIHOODS.items() for model in row]
)
def test_no_fit_of_the_bundled_data_is_lower_than_it_was(data, model):
    fit = getattr(cm, model)().fit(getattr(cm.datasets, data)())
    assert fit.llf > LOG_LIKELIHOODS[data][model] - 0.1
