"""Models of one name stay apart."""

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.evaluate.names import distinct
from cdmirt.studies import contest, loss

OPTIONS = {"replications": 2, "seed": 0, "jobs": 1, "progress": False}
TRUTH = cm.M2PL().with_parameters(np.ones((8, 1)), a=np.linspace(0.3, 3, 8), d=0.0)
LOOSE, TIGHT = cm.M2PL(), cm.M2PL(cm.Prior(slope_sd=0.01))


def run(models):
    design = pd.DataFrame({"truth": ["first", "second"]})
    return contest(design, lambda _, rng: TRUTH.simulate(400, rng), models, **OPTIONS)


def test_repeats_are_numbered_past_names_that_are_taken():
    assert distinct(["A", "B", "A (2)", "A", "A"]) == ["A", "B", "A (2)", "A (3)", "A (4)"]


def test_two_models_of_one_name_are_both_fitted_and_compared():
    listed, named = run([LOOSE, TIGHT]), run({"loose": LOOSE, "tight": TIGHT})
    lost = loss(listed, "graded", {"first": "M2PL", "second": "M2PL (2)"}, [])
    assert lost["wrong_model"].tolist() == ["M2PL (2)", "M2PL"]
    assert lost["mean"][0] > 0 > lost["mean"][1]
    same = loss(named, "graded", {"first": "loose", "second": "tight"}, [])
    np.testing.assert_allclose(same["mean"], lost["mean"], atol=1e-3)
    with pytest.raises(cm.InputError, match=r"from M2PL, M2PL \(2\)"):
        loss(listed, "graded", {"first": LOOSE.name, "second": TIGHT.name}, [])
