import numpy as np
import pytest

import cdmirt as cm
from cdmirt.evaluate import classification_accuracy, pccr, sccr

Q = np.array([*np.eye(3), *np.eye(3), *(1 - np.eye(3))] * 2, int)
TRUTH = cm.DINA().with_parameters(Q, guess=0.2, slip=0.2)


@pytest.mark.parametrize("method", ["MAP", "EAP", "MLE"])
def test_accuracy_predicts_agreement_with_the_truth(method):
    sample = TRUTH.simulate(10_000)
    fit = cm.DINA().fit(sample.data)
    verdicts = fit.classify(method)
    found = [*sccr(verdicts, sample.skills), pccr(verdicts, sample.skills)]
    assert classification_accuracy(fit, method)["accuracy"].tolist() == pytest.approx(
        found, abs=0.012
    )


def test_ecpe_accuracy_agrees_with_gdina():
    # R's GDINA 2.11, whose default stops 0.04 short of the maximum, on a ridge.
    table = classification_accuracy(cm.GDINA(monotone=False).fit(cm.datasets.ecpe()))
    assert table["accuracy"].tolist() == pytest.approx([0.898, 0.856, 0.917, 0.752], abs=0.005)


def test_several_times_are_reported_apart():
    moves = np.eye(8) * 0.7
    moves[:, -1] += 0.3
    sample = cm.FOHM().with_parameters(Q, guess=0.2, slip=0.2, transition=moves).simulate(3000)
    fit = cm.FOHM(method="em").fit(sample.data)
    table = classification_accuracy(fit).query("skill == 'whole pattern'")
    assert table["time"].tolist() == [1, 2]
    assert table["accuracy"].mean() == pytest.approx(
        pccr(fit.classify("MAP"), sample.skills), abs=0.02
    )
