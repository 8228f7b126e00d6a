import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import rdata

import cdmirt as cm
from cdmirt.data import datasets


def test_bundled_data():
    ecpe, pisa = datasets.ecpe(), datasets.pisa_reading()
    assert (ecpe.y.shape, ecpe.blueprint.q.sum(axis=0).tolist()) == ((2922, 1, 28), [13, 6, 18])
    assert (pisa.y.shape, len(pisa.skills), int(pisa.y.sum())) == ((1095, 1, 20), 5, 12728)
    assert ecpe.notes == pisa.notes == ()
    figures = datasets.published_figures()
    assert {"", "1"} <= set(figures["skill"])
    assert not figures.drop(columns="value").duplicated().any()


def test_five_groups_go_round_the_spatial_forms(spatial):
    forms = spatial.forms.astype(int)
    assert np.bincount(forms[:, 0]).tolist() == [0, 74, 74, 75, 65, 62]
    assert (np.diff(forms) % 5 == 1).all()
    assert (spatial.observed.sum(axis=2) == 10).all()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server with made-up files in place of the real ones, and an empty cache."""
    folder = tmp_path / "served"
    folder.mkdir()
    y = np.random.default_rng(0).integers(0, 2, (6, 50, 5)).astype(float)
    for name, array in zip(datasets.SPATIAL_SHA256, (y, np.ones((50, 4))), strict=True):
        rdata.write_rda(folder / name, {"x": array})
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        monkeypatch.setitem(datasets.SPATIAL_SHA256, name, digest)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setattr(datasets, "SPATIAL_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("CDMIRT_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CDMIRT_OFFLINE")
    yield folder, y
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once_and_a_damaged_copy_is_replaced(served, tmp_path):
    folder, y = served
    assert np.array_equal(datasets.spatial_rotation().y, y.transpose(0, 2, 1))
    (folder / "Y_real_array.rda").unlink()
    (tmp_path / "cache/spatial-rotation/Q_matrix.rda").write_text("damaged")
    assert np.array_equal(datasets.spatial_rotation().y, y.transpose(0, 2, 1))


@pytest.mark.parametrize("cause", ["checksum", "download failed", "CDMIRT_OFFLINE"])
def test_unavailable_data_say_what_to_fetch_and_where(served, tmp_path, monkeypatch, cause):
    file = served[0] / "Y_real_array.rda"
    if cause == "checksum":
        file.write_text("something else")
    elif cause == "download failed":
        file.unlink()
    else:
        monkeypatch.setenv("CDMIRT_OFFLINE", "1")
    with pytest.raises(cm.DataUnavailable, match=cause + r".*Q_matrix\.rda.*spatial-rotation"):
        datasets.spatial_rotation()
    assert not list(tmp_path.glob("cache/*/*"))
