import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.cli import main


@pytest.mark.parametrize("model", [cm.DINA, cm.Rasch])
def test_a_class_is_scored_against_a_saved_calibration(model, tmp_path):
    data = cm.datasets.ecpe()
    fit = model().fit(data.take(range(200)))
    cm.save(fit.model, tmp_path / "calibration")
    answers = pd.DataFrame(data.y[:4, 0], ["=1+1", "b", "c", "absent"], list(data.items))
    answers.loc["absent"] = 9
    answers.iloc[:, ::-1].to_csv(tmp_path / "class.csv", index_label="pupil")
    output = tmp_path / "scores.csv"
    command = ["score", f"{tmp_path}/calibration", f"{tmp_path}/class.csv", "-o", str(output)]
    command += ["--person", "pupil", "--missing", "9"]
    assert main(command) == 0
    scores = pd.read_csv(output)
    assert scores["person"][0] == "'=1+1"
    assert scores["score"][:9].tolist() == pytest.approx(fit.scores()["score"][:9], abs=1e-4)
    assert scores["score"][9:].isna().all()
    output.write_text("mine")
    assert main(command) == 2
    assert output.read_text() == "mine"
