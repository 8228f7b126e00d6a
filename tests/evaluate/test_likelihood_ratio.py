import numpy as np
import pytest
from scipy.special import chdtrc

import cdmirt as cm
from cdmirt.evaluate import likelihood_ratio, one_skill

Q = [[1, 0], [0, 1], [1, 1]] * 4
ORDER = cm.Hierarchy({"skill2": ["skill1"]})
BINARY = cm.LLM().with_parameters(Q, guess=0.1, slip=0.1).simulate(400).data
SLOPES = np.resize([0.3, 2.5], 12)
CONTINUOUS = cm.M2PL().with_parameters(Q, a=SLOPES, d=0).simulate(400).data


def chain(loss):
    step = np.array([[0.6, 0.4], [loss, 1 - loss]])
    truth = cm.FOHM().with_parameters(Q, guess=0.1, slip=0.1, transition=np.kron(step, step))
    return truth.simulate(300).data


@pytest.mark.parametrize(
    ("smaller", "larger", "data"),
    [
        (cm.DINA(), cm.GDINA(), BINARY),
        (cm.LLM(structure=ORDER), cm.LLM(), BINARY),
        (cm.FOHM(method="em", forgetting=False), cm.FOHM(method="em", forgetting=True), chain(0.2)),
        (cm.Rasch(), cm.M2PL(), CONTINUOUS),
    ],
)
def test_a_false_restriction_is_rejected(smaller, larger, data):
    fits = smaller.fit(data), larger.fit(data)
    test = likelihood_ratio(*fits, replications=19)
    assert test.statistic == pytest.approx(2 * (fits[1].llf - fits[0].llf))
    assert (test.pvalue, test.replications) == (0.05, 19)


@pytest.mark.parametrize(("model", "data"), [(cm.LLM(), BINARY), (cm.M2PL(), CONTINUOUS)])
def test_one_skill_against_several(model, data):
    assert likelihood_ratio(model.fit(one_skill(data)), model.fit(data), replications=9)[2] == 0.1


def test_off_the_boundary_the_reference_is_chi_square():
    pvalues = []
    for seed in range(12):
        data = cm.DINA().with_parameters(Q, guess=0.1, slip=0.1).simulate(400, seed).data
        fits = (cm.DINA(starts=1).fit(d) for d in (data, data.with_groups(np.arange(400) % 2)))
        test = likelihood_ratio(*fits, replications=99, seed=seed)
        pvalues.append((test.pvalue, chdtrc(3, test.statistic)))
    assert np.abs(np.diff(pvalues)).mean() < 0.12  # a stop at ten leaves errors of about 0.1


def test_priors_may_leave_the_larger_model_lower():
    test = likelihood_ratio(cm.M2PL().fit(CONTINUOUS), cm.M3PL().fit(CONTINUOUS))
    assert test.statistic < 0
    assert test.pvalue > 0.05
    assert test.replications < 199


@pytest.mark.filterwarnings("ignore::cdmirt.models.result.ConvergenceWarning")
def test_gibbs_fits_are_maximised_first():
    def test(**settings):
        fits = (cm.FOHM(forgetting=f, **settings).fit(chain(0)) for f in (False, True))
        return likelihood_ratio(*fits, replications=5)

    assert test(chains=2, draws=20, burn_in=20) == pytest.approx(test(method="em"), abs=0.01)


@pytest.mark.parametrize(
    ("smaller", "larger", "reason"),
    [
        (cm.GDINA(), cm.DINA(), "parameters against"),
        (cm.DINA(), cm.M3PL(), "continuous"),
        (cm.DINA(), cm.ACDM(), "items cannot"),
        (cm.DINA(), cm.GDINA(structure=ORDER), "rules out"),
    ],
)
def test_models_that_are_not_nested_are_refused(smaller, larger, reason):
    with pytest.raises(cm.InputError, match=reason):
        likelihood_ratio(smaller.fit(BINARY), larger.fit(BINARY))


def test_loss_is_not_nested_in_a_larger_model_without_it():
    smaller = cm.FOHM(method="em", forgetting=True, transitions="by-skill").fit(chain(0.2))
    larger = cm.FOHM(cm.GDINA(), method="em", forgetting=False).fit(chain(0.2))
    with pytest.raises(cm.InputError, match="transitions cannot"):
        likelihood_ratio(smaller, larger)


def test_other_responses_are_refused():
    with pytest.raises(cm.InputError, match="same responses"):
        likelihood_ratio(cm.DINA().fit(BINARY), cm.GDINA().fit(CONTINUOUS))
