from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import cdmirt as cm
from cdmirt.cli import main
from cdmirt.compendium.reporting.scores import Scores, anonymous


def score(folder, calibration, frame, *flags):
    cm.save(calibration, folder / "calibration")
    frame.to_csv(folder / "class.csv", index=False)
    return main(
        ["score", f"{folder}/calibration", f"{folder}/class.csv", "-o", f"{folder}/out", *flags]
    )


@pytest.mark.parametrize(("model", "column"), [(cm.DINA, "chance of mastery"), (cm.Rasch, "score")])
@pytest.mark.parametrize("bare", [False, True])
def test_a_class_is_scored_against_a_saved_calibration(model, column, bare, tmp_path):
    data = cm.datasets.ecpe()
    fit = model().fit(data.take(range(600)))
    answers = pd.DataFrame(data.y[:4, 0], columns=list(data.items)).iloc[:, ::-1]
    answers.loc[3] = 9
    answers["pupil"] = ["=1+1", "b", "c", "absent"]
    arguments = (
        fit.model if bare else anonymous(fit),
        answers,
        "--person",
        "pupil",
        "--missing",
        "9",
    )
    assert score(tmp_path, *arguments) == 0
    output = tmp_path / "out" / "scores.csv"
    table = pd.read_csv(output)
    assert table["person"][0] == "'=1+1"
    figures = table.filter(like=f": {column}").to_numpy()
    assert figures[:3].ravel() == pytest.approx(fit.scores()["score"][:9], abs=0.0101)
    assert table.filter(regex="status|chance|score|sd").loc[3].isna().all()
    assert not table.filter(like="responses").loc[3].any()
    output.write_text("mine")
    assert (score(tmp_path, *arguments), output.read_text()) == (2, "mine")


def test_partial_credit_groups_and_some_of_the_items(tmp_path, capsys):
    truth = cm.DINA().with_parameters([[1]] * 10, guess=0.2, slip=0.1, maxima=[2] * 10)
    data = truth.simulate(300).data.with_groups(["a", "b"] * 150)
    fit, frame = cm.DINA().fit(data), data.to_frame().head(8)
    assert score(tmp_path, fit, frame.drop(columns="group")) == 2
    assert "--group" in capsys.readouterr().err
    assert score(tmp_path, fit, frame, "--group", "group") == 0
    expected = Scores(fit, data).table().head(8)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out" / "scores.csv"), expected, check_dtype=False
    )
    data.q_matrix.assign(max=2).head(4).to_csv(tmp_path / "q.csv")
    shorter = frame.drop(columns=list(data.items[4:]))
    assert score(tmp_path, fit, shorter, "--group", "group", "--q-matrix", f"{tmp_path}/q.csv") == 0
    assert set(pd.read_csv(tmp_path / "out" / "scores.csv")["skill1: responses"]) == {4}


def test_the_cut_of_a_continuous_skill_meets_the_standard():
    model = cm.Rasch().with_parameters([[1, 0], [0, 1]] * 15, d=[0.5, -1] * 15)
    sample = model.simulate(4000)
    scores = Scores(model, sample.data, standard=0.6)
    assert scores.cuts == pytest.approx(logit(0.6) - np.array([0.5, -1]), abs=0.011)
    truly = sample.skills[:, None] > scores.cuts
    assert truly[scores.status == 3].mean() > 0.8 and truly[scores.status == 1].mean() < 0.2
    assert scores.measures["chance of mastery"].mean() == pytest.approx(truly.mean(), abs=0.02)


@pytest.mark.parametrize("model", [cm.GDINA, cm.M2PL, None])
def test_noise_classifies_nobody(model):
    data = cm.read(np.random.default_rng(0).integers(2, size=(30, 12)), [[1, 0], [0, 1]] * 6)
    table = Scores(model and model().fit(data), data).table()
    assert set(table.filter(like="status").to_numpy().ravel()) == {"not enough evidence"}
    assert table["skill1: share of points"].tolist() == pytest.approx(
        data.y[:, 0, ::2].mean(axis=1), abs=0.0051
    )


def test_a_calibration_keeps_no_id_or_order():
    data = cm.datasets.ecpe().take(range(100))
    data = replace(data, persons=np.array([f"P{i}" for i in range(100)]), notes=("P3 is odd.",))
    backwards = data.take(np.arange(100)[::-1])
    first, second = (anonymous(cm.DINA().fit(own)).data for own in (data, backwards))
    assert np.array_equal(first.y, second.y)
    assert (first.persons.tolist(), first.notes) == (list(range(1, 101)), ())


@pytest.mark.parametrize("truth", ["binary", "continuous"])
def test_ordered_levels_classify_as_the_true_family_does(truth):
    model = cm.Rasch().with_parameters([[1]] * 16, d=1.5)  # an easy test: most meet the standard
    if truth == "binary":
        model = cm.DINA().with_parameters([[1]] * 16, guess=0.2, slip=0.1)
    data = model.simulate(1500).data
    right, ordered = (Scores(own, data) for own in (model, cm.GDM().fit(data)))
    assert abs(right.status - ordered.status).max() < 2
    chances = [own.measures["chance of mastery"].mean() for own in (right, ordered)]
    assert chances[1] == pytest.approx(chances[0], abs=0.08)
