import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.models import records

pytestmark = pytest.mark.filterwarnings("ignore::cdmirt.models.result.ConvergenceWarning")

ONE_TIME = [cm.DINA(), cm.DINO(), cm.ACDM(), cm.LLM(), cm.RRUM(), cm.GDINA(monotone=False)]
ONE_TIME += [cm.Rasch(prior=None), cm.M2PL(), cm.M3PL(cm.Prior(guess_mode=0.25))]
GROWTH = [cm.FOHM(draws=50, burn_in=20), cm.FOHM(cm.LLM(), method="em")]
GROWTH += [cm.JointCalibration(cm.Rasch()), cm.LinearGrowth(cm.Rasch()), cm.SeparateCalibration()]


@pytest.fixture(scope="module")
def data():
    """ECPE examinees paired up, as if each pair were one person on two counterbalanced forms."""
    ecpe = cm.datasets.ecpe()
    frame = ecpe.to_frame()[:400].assign(
        person=[f"{i // 2:03}é" for i in range(400)],
        time=["pre", "post"] * 200,
        form=["A", "B", "B", "A"] * 100,
    )
    q = ecpe.q_matrix[["cohesive"]].assign(other=lambda q: 1 - q["cohesive"])
    return cm.read(frame, q, form="form")


@pytest.fixture(scope="module")
def fit(data):
    return cm.DINA().fit(data.at_times(["pre"]))


@pytest.mark.parametrize("model", ONE_TIME + GROWTH, ids=lambda model: model.name)
def test_a_loaded_fit_reports_and_scores_like_the_original(model, data, tmp_path):
    data = data if model.longitudinal else data.at_times(["pre"])
    fit = model.fit(data)
    cm.save(fit, tmp_path / "fit")
    loaded = cm.load(tmp_path / "fit")
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.scores(), fit.scores())
    new = data.take(np.arange(3)).to_frame().iloc[:, ::-1].rename(columns=str.lower)
    new = cm.read(new, loaded.data.q_matrix, form="form")
    expected = fit.scores()[: 3 * data.y.shape[1] * 2]
    pd.testing.assert_frame_equal(loaded.scores(new), expected, atol=0.02)
    if model.longitudinal:
        pd.testing.assert_frame_equal(loaded.growth(), fit.growth())


def test_a_saved_model_holds_no_persons(fit, tmp_path):
    cm.save(fit.model, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert "persons" not in archive.read(records.DOCUMENT).decode()
    assert np.array_equal(cm.load(tmp_path / "model").posterior(fit.data).mean, fit.posterior.mean)


def test_a_failed_save_leaves_the_earlier_one_whole(fit, tmp_path, monkeypatch):
    cm.save(fit, tmp_path / "fit")

    def full(*_, **__):
        raise OSError("no space left")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match="no space"):
        cm.save(fit, tmp_path / "fit")
    assert cm.load(tmp_path / "fit").llf == fit.llf
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


def test_other_files_are_neither_overwritten_nor_loaded(fit, tmp_path):
    path = tmp_path / "responses.csv"
    path.write_text("precious")
    with pytest.raises(cm.InputError, match="not a saved fit"):
        cm.save(fit, path)
    with pytest.raises(cm.InputError, match="not a whole file"):
        cm.load(path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"version": 99, "content": None}, "format version 99"),
        ({"version": 1, "content": {"class": "Path", "fields": {}}}, "damaged"),
        ({"version": 2, "content": {"kind": "Path", "keys": {}}}, "later cdmirt.*Path"),
        ({"version": 2, "content": {"kind": "DINA", "keys": {"new": 1}}}, "later cdmirt.*new"),
        ({"version": 1, "content": {"array": "objects.npy"}}, "damaged.*allow_pickle"),
    ],
)
def test_only_known_versions_classes_and_plain_arrays_load(tmp_path, document, message):
    with zipfile.ZipFile(tmp_path / "fit", "w") as archive:
        archive.writestr(records.DOCUMENT, json.dumps(document))
        with archive.open("objects.npy", "w") as member:
            np.save(member, np.array([{}], object))
    with pytest.raises(cm.InputError, match=message):
        cm.load(tmp_path / "fit")


def test_the_schema_is_the_one_in_schema_json():
    """Add a new kind or key there. To change a released one, add a version and its migration."""
    found = {kind: sorted(schema.keys) for kind, schema in records.schemas().items()}
    assert found == json.loads(Path(__file__).with_name("schema.json").read_text())


@pytest.mark.parametrize("name", ["GDINA", "FOHM-gibbs", "FOHM-em-LLM", "linear-M3PL", "separate"])
def test_a_file_with_any_array_cut_short_is_refused(name, tmp_path):
    fit = cm.load(Path(__file__).parents[1] / f"released/version1/fit-{name}.cdmirt")
    # The chains of a Gibbs fit never reach a kernel, so only its model is checked.
    for content in [fit.model] if getattr(fit, "draws", None) else [fit.model, fit]:
        cm.save(content, tmp_path / "whole")
        with zipfile.ZipFile(tmp_path / "whole") as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        arrays = {m: np.load(io.BytesIO(v)) for m, v in members.items() if m.endswith(".npy")}
        for member in (member for member, array in arrays.items() if array.size):
            cut = io.BytesIO()
            np.save(cut, arrays[member][..., :-1])
            with zipfile.ZipFile(tmp_path / "cut", "w") as archive:
                for other, value in (members | {member: cut.getvalue()}).items():
                    archive.writestr(other, value)
            with pytest.raises(cm.InputError, match="damaged"):
                cm.load(tmp_path / "cut")


@pytest.fixture
def scratch_kinds(monkeypatch):
    """Forget the kinds that a test defines."""
    monkeypatch.setattr(records, "_CLASSES", records.kinds(object))


def test_a_file_outlives_the_names_of_its_class_and_fields(scratch_kinds, tmp_path):
    @dataclass(frozen=True)
    class Old(records.Stored, kind="example", keys={"rates": "p"}):
        p: tuple

    records.write(Old((0.25, 0.5)), tmp_path / "file")
    del records._CLASSES["example"]

    @dataclass(frozen=True)
    class Base(records.Stored, keys={"rates": "shares"}):
        shares: tuple

    @dataclass(frozen=True)
    class New(Base, kind="example", keys={"added": "added"}):
        added: int = 3

    assert cm.load(tmp_path / "file") == New((0.25, 0.5), 3)
    assert records.class_of_kind(Base, "example") is New
    with pytest.raises(cm.InputError, match="`structure` must be one of 'example'; got 'DINA'"):
        records.class_of_kind(Base, "DINA", "structure")


def test_nothing_is_saved_in_part_or_as_another_kind(scratch_kinds, tmp_path):
    class Mine(cm.DINA):
        pass

    @dataclass(frozen=True)
    class Forgetful(records.Stored, kind="forgetful"):
        lost: int = 0

    with pytest.raises(cm.InputError, match="A Mine cannot be saved"):
        cm.save(Mine(), tmp_path / "file")
    with pytest.raises(TypeError, match="no key for the field 'lost'"):
        records.write(Forgetful(), tmp_path / "file")
    with pytest.raises(TypeError, match="already has the kind"):
        type("Twin", (records.Stored,), {}, kind="DINA")
