"""Every item model, time map and number of groups against the slow evaluator, in 4 dimensions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.inference.information import by_differences
from cdmirt.models.estimation import rules
from cdmirt.models.irt.fitted import FittedLikelihood
from cdmirt.models.irt.item_model import item_table
from cdmirt.models.irt.items import LogisticItems
from cdmirt.models.irt.likelihood import LogisticLikelihood

GRID = {"steps": 13, "edge": 4.8}


class Mixed(LogisticItems):
    """A mask that no preset has: the first item is held whole, and every other one has guessing."""

    def estimated(self, q):
        mask = item_table(q, 1, np.arange(len(q)) % 2) > 0
        mask[0] = False
        return mask


CASES = list(
    product(
        [cm.Rasch, cm.M2PL, cm.M3PL, Mixed], [None, cm.JointCalibration, cm.LinearGrowth], [1, 2]
    )
)


@pytest.fixture(
    params=CASES, ids=lambda case: "-".join(getattr(c, "__name__", str(c)) for c in case)
)
def case(request):
    """A likelihood on random answers, a random point, and the model at any point."""
    items, growth, groups = request.param
    model = growth(items()) if growth else items()
    times = {None: (1,), cm.JointCalibration: (1, 2), cm.LinearGrowth: (1, 2, 5)}[growth]
    rng, skills = np.random.default_rng(0), 2 if growth else 4
    q = np.eye(skills, dtype=int)[np.arange(9 // len(times)) % skills]
    q[-1, :2] = 1
    blueprint = cm.M2PL().with_parameters(q, d=0).blueprint
    y = rng.choice([-1, 0, 1], (40, len(times), len(q)), p=[0.1, 0.4, 0.5])
    data = cm.Responses(y, replace(blueprint, times=times, time_values=times), np.arange(40))
    data = data.with_groups(rng.integers(groups, size=40))
    likelihood = LogisticLikelihood(model.item_model, model.time_map, data)
    x = likelihood.start() + rng.normal(0, 0.05, likelihood.size)
    return likelihood, x, lambda x: replace(model, parameters=likelihood.unpack(x))


def test_likelihood_scores_and_margins(case, on_a_grid):
    likelihood, x, model_at = case
    data, model = likelihood.data, model_at(x)
    loglik, weights, skills = on_a_grid(model, data, **GRID)
    assert likelihood.evaluate(x, likelihood.fine).loglik == pytest.approx(loglik.sum(), abs=0.05)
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
    y = data.y[last].reshape(len(last), -1)
    given_node = np.exp((y == 1) @ np.log(success).T + (y == 0) @ np.log1p(-success).T)
    np.testing.assert_allclose(np.log(given_node @ weights), loglik[last], atol=0.02)


def test_gradient(case, on_a_grid):
    likelihood, x, model_at = case

    def objective(x):
        priors = zip(likelihood.components, likelihood.split(x), strict=True)
        loglik = on_a_grid(model_at(x), likelihood.data, **GRID)[0].sum()
        return loglik + sum(component.log_prior(own).value for component, own in priors)

    gradient = likelihood.evaluate(x, rules.for_results(4, skewed=True)).gradient
    here, rng = objective(x), np.random.default_rng(1)
    for part in likelihood.parts:
        direction = np.zeros(len(x))
        direction[part] = rng.choice([-1, 1], len(x))[part]
        slope = (objective(x + 1e-7 * direction) - here) / 1e-7
        assert gradient @ direction == pytest.approx(slope, abs=0.1)


def test_information(case):
    likelihood, x, model_at = case
    expected = by_differences(
        lambda at: likelihood.evaluate(at, likelihood.fine).gradient, x, np.arange(len(x)), 0.005
    )
    likelihood.coarse = likelihood.fine  # few persons leave the coarse rule's errors uncancelled
    found = FittedLikelihood(likelihood, model_at(x).values).information()
    np.testing.assert_allclose(found, expected, atol=0.15, rtol=0.01)
