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


def test_continuous_accuracy_predicts_the_side_of_a_cut():
    sample = cm.M2PL().with_parameters(Q, a=1.5, d=0).simulate(3000)
    fit = cm.M2PL().fit(sample.data)
    found = sccr(fit.classify(cut=0.5), 1 * (sample.skills > 0.5))
    stated = classification_accuracy(fit, cut=0.5)["accuracy"]
    assert stated.tolist() == pytest.approx(list(found), abs=0.025)


@pytest.mark.parametrize("model", [cm.DINA, cm.GDINA, cm.Rasch, cm.M3PL])
def test_coin_flips_get_no_reliability_or_accuracy(model):
    fit = model().fit(cm.read(np.random.default_rng(0).integers(2, size=(30, len(Q))), Q))
    assert fit.reliability()["reliability"].isna().all()
    assert classification_accuracy(fit)["accuracy"].isna().all()
    assert any("withheld" in note and "cdmirt score" in note for note in fit.notes)


def test_a_class_is_not_scored_with_certainty_and_its_saved_model_scores_alike(tmp_path):
    data = cm.datasets.ecpe().take(np.arange(28))
    fit = cm.GDINA().fit(data)
    assert fit.model.plug_in().posterior(data).mean.max() > 1 - 1e-8
    # One of them got all 28 items right, and leaves little doubt under any calibration.
    doubt = 1 - cm.GDINA().fit(cm.datasets.ecpe()).model.posterior(data).mean.max()
    assert doubt / 10 < 1 - fit.posterior.mean.max() < doubt * 10
    cm.save(fit.model, tmp_path / "model")
    assert cm.load(tmp_path / "model").posterior(data).mean == pytest.approx(fit.posterior.mean)
