from dataclasses import replace

import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate.dependence import dependent_clusters, thinned

Q = np.array([[1, 0], [0, 1], [1, 1]] * 6)
TRUTHS = [
    cm.DINA().with_parameters(Q, guess=0.2, slip=0.15),
    cm.M2PL().with_parameters(Q, a=1.2, d=np.linspace(-2, 2, len(Q))),
]


def with_gaps(data, share, rng):
    return replace(data, y=np.where(rng.random(data.y.shape) < share, -1, data.y).astype(np.int8))


@pytest.mark.parametrize("truth", TRUTHS, ids=lambda truth: truth.name)
@pytest.mark.parametrize(("persons", "missing"), [(40, 0), (400, 0), (400, 0.3)])
def test_a_true_model_seldom_has_clusters(truth, persons, missing):
    rng = np.random.default_rng(0)
    samples = [with_gaps(truth.simulate(persons, rng).data, missing, rng) for _ in range(20)]
    assert sum(bool(dependent_clusters(truth.fit(data), rng)) for data in samples) <= 4


def test_an_answer_remembered_from_the_first_time_is_found():
    data = cm.JointCalibration().with_parameters(Q, d=0).simulate(500).data
    y = data.y.copy()
    y[::2, 1, 4] = y[::2, 0, 4]
    fit = cm.JointCalibration().fit(replace(data, y=y))
    assert dependent_clusters(fit, np.random.default_rng(0))[0].tolist() == [4, len(Q) + 4]


def test_thinning_keeps_one_given_answer_in_each_cluster_and_all_the_others():
    rng = np.random.default_rng(0)
    data = with_gaps(TRUTHS[0].simulate(3000).data, 0.4, rng)
    cluster = np.array([2, 5, 11])
    thin = thinned(data, [cluster], rng)
    kept, given = thin.observed[:, 0, cluster], data.observed[:, 0, cluster]
    assert (kept.sum(axis=1) == given.any(axis=1)).all()
    assert kept.mean(axis=0) == pytest.approx((1 - 0.4**3) / 3, abs=0.03)
    assert (thin.y == data.y)[thin.observed].all()
    assert (np.delete(thin.y, cluster, axis=2) == np.delete(data.y, cluster, axis=2)).all()
