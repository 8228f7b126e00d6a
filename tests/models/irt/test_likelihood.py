"""Every combination of item model, time map, groups and features against the slow evaluator."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.inference.information import by_differences
from cdmirt.models.estimation import rules
from cdmirt.models.irt.fitted import FittedLikelihood
from cdmirt.models.irt.item_table import item_table
from cdmirt.models.irt.items import LogisticItems
from cdmirt.models.irt.likelihood import LogisticLikelihood


def grid(likelihood):
    return {"steps": 13, "edge": 4.8} if likelihood.dimensions > 2 else {"steps": 41, "edge": 6}


def weighted(data, by_person):
    return by_person.sum(axis=0) if data.weights is None else data.weights @ by_person


class Mixed(LogisticItems):
    """A mask that no preset has: the first item is held whole, and every other one has guessing."""

    def estimated(self, q):
        mask = item_table(q, 1, np.arange(len(q)) % 2) > 0
        mask[0] = False
        return mask


ALL = "credit passages weights anchors"
GROWTH = [None, cm.JointCalibration, cm.LinearGrowth]
ITEMS = [cm.Rasch, cm.M2PL, cm.M3PL]
CASES = [  # the last entry is the number of dimensions
    *product([*ITEMS, Mixed], GROWTH, [1, 2], ["plain"], [4]),
    *product(ITEMS, GROWTH, [2], ["credit weights", "passages", ALL], [2]),
    *product(ITEMS, [None], [1], ["credit anchors", ALL], [2]),
    (cm.M3PL, None, 1, ALL, 4),
]


@pytest.fixture(
    params=CASES, ids=lambda case: "-".join(getattr(c, "__name__", str(c)) for c in case)
)
def case(request):
    """A likelihood on random answers, a random point, and the model at any point."""
    items, growth, groups, features, dimensions = request.param
    anchors = None
    if "anchors" in features:
        known = {"a_skill1": 1, "d": 0.3, "d_2": -0.4, "g": 0}
        known["passage_slope"] = 0.6 * ("passages" in features)
        anchors = pd.DataFrame(known, ["item1"])
    model = growth(items(anchors=anchors)) if growth else items(anchors=anchors)
    times = {None: (1,), cm.JointCalibration: (1, 2), cm.LinearGrowth: (1, 2, 5)}[growth]
    rng, skills = np.random.default_rng(0), dimensions // 2 if growth else dimensions
    q = np.eye(skills, dtype=int)[np.arange(9 // len(times) if features == "plain" else 7) % skills]
    q[-1, :2] = 1
    blueprint = replace(
        cm.M2PL().with_parameters(q, d=0).blueprint,
        times=times,
        time_values=times,
        maxima=(2, 1, 1, 3, 1, 1, 2) if "credit" in features else (),
        testlets=("p", "q", "p", "", "p", "", "q") if "passages" in features else (),
    )
    y = rng.choice([-1, 0, 1], (40, len(times), len(q)), p=[0.1, 0.4, 0.5])
    y = np.where(y > 0, rng.integers(1, blueprint.top + 1, y.shape), y)
    weights = rng.uniform(0, 2, 40) if "weights" in features else None
    data = cm.Responses(y, blueprint, np.arange(40), weights=weights)
    data = data.with_groups(np.arange(40) % groups)
    likelihood = LogisticLikelihood(model.item_model, model.time_map, data)
    x = likelihood.start() + rng.normal(0, 0.05, likelihood.size)
    return likelihood, x, lambda x: replace(model, parameters=likelihood.unpack(x))


def test_likelihood_scores_and_margins(case, on_a_grid):
    likelihood, x, model_at = case
    data, model = likelihood.data, model_at(x)
    loglik, weights, skills = on_a_grid(model, data, **grid(likelihood))
    assert likelihood.evaluate(x, likelihood.fine).loglik == pytest.approx(
        weighted(data, loglik), abs=0.05
    )
    np.testing.assert_allclose(likelihood.pack(model.values), x, atol=1e-7)

    posterior, group = model.posterior(data), 0 if data.group is None else data.group
    mean = np.tensordot(weights, skills, (1, 1))[np.arange(40), group]
    square = np.tensordot(weights, skills**2, (1, 1))[np.arange(40), group]
    np.testing.assert_allclose(posterior.loglik, loglik, atol=0.01)
    np.testing.assert_allclose(posterior.mean, mean, atol=0.02)
    np.testing.assert_allclose(posterior.sd, np.sqrt(square - mean**2), atol=0.02)

    fitted = FittedLikelihood(likelihood, model.values)
    np.testing.assert_allclose(fitted.means(x), skills.mean(axis=1), atol=1e-9)
    success, weights = fitted.nodes(x, group=len(skills) - 1)
    last = np.flatnonzero(np.broadcast_to(group, 40) == len(skills) - 1)
    y = data.steps.y[last].reshape(len(last), -1)
    given_node = np.exp((y == 1) @ np.log(success).T + (y == 0) @ np.log1p(-success).T)
    np.testing.assert_allclose(
        np.log(given_node @ weights), loglik[last], atol=0.25 if data.blueprint.passages else 0.02
    )


def test_gradient(case, on_a_grid):
    likelihood, x, model_at = case

    likelihood.fine = rules.for_results(likelihood.dimensions, skewed=True)
    gradient, data = likelihood.evaluate(x, likelihood.fine).gradient, likelihood.data
    scores = np.full((40, len(x)), np.nan)
    for rows, block in FittedLikelihood(likelihood, model_at(x).values).person_scores():
        scores[rows] = block

    def terms(x):
        """The persons' log-likelihoods, then the log prior."""
        priors = zip(likelihood.components, likelihood.split(x), strict=True)
        prior = sum(component.log_prior(own).value for component, own in priors)
        return np.append(on_a_grid(model_at(x), data, **grid(likelihood))[0], prior)

    here, rng = terms(x), np.random.default_rng(1)
    for part in likelihood.parts:
        direction = np.zeros(len(x))
        direction[part] = rng.choice([-1, 1], len(x))[part]
        slopes = (terms(x + 1e-7 * direction) - here) / 1e-7
        assert gradient @ direction == pytest.approx(
            weighted(data, slopes[:-1]) + slopes[-1], abs=0.1
        )
        np.testing.assert_allclose(scores @ direction, slopes[:-1], atol=0.05)


def test_information(case):
    likelihood, x, model_at = case
    expected = by_differences(
        lambda at: likelihood.evaluate(at, likelihood.fine).gradient, x, np.arange(len(x)), 0.005
    )
    likelihood.coarse = likelihood.fine  # few persons leave the coarse rule's errors uncancelled
    found = FittedLikelihood(likelihood, model_at(x).values).information()
    np.testing.assert_allclose(found, expected, atol=0.15, rtol=0.01)
