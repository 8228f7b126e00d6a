import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from cdmirt.compendium.drafts import draft_in

BUSY = """
import os, time
import pandas as pd
from cdmirt.studies import replicate

def wait(condition, rng):
    Path(f"worker{os.getpid()}").touch()
    time.sleep(120)

Path(output_dir, "scores.csv").write_text("private")
replicate(pd.DataFrame({"n": [1]}), wait, {"none": print}, replications=2, seed=1, jobs=2)
"""
REPORT = """
import sys, pathlib, cdmirt.cli, cdmirt.compendium.report
sys.modules["cdmirt.compendium.report"].NOTEBOOK = pathlib.Path(sys.argv[1])
cdmirt.cli.main(["report", "y.csv", "q.csv", "-o", "out"])
"""


def soon(condition, seconds):
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.1)
    return condition()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_killed_report_leaves_no_process_and_its_draft_is_cleared(write, name):
    y = np.random.default_rng(0).integers(2, size=(30, 3))
    np.savetxt("y.csv", y, "%d", ",", header="a,b,c", comments="")
    Path("q.csv").write_text("item,skill\na,1\nb,1\nc,1\n")
    out, started = Path("out"), []
    with subprocess.Popen([sys.executable, "-c", REPORT, write("busy", BUSY)]) as report:
        try:
            assert soon(lambda: len(list(Path().glob("worker*"))) == 2, 120)
            started = psutil.Process(report.pid).children(recursive=True)
            assert len(started) >= 3  # the kernel and its workers
            with draft_in(out):
                assert list(out.glob("*/scores.csv"))  # a live run's draft is left alone
            report.send_signal(getattr(signal, name))
            assert soon(lambda: not any(map(alive, started)), 20)
        finally:
            report.kill()
            for process in filter(alive, started):
                process.kill()
    assert list(out.glob("*/scores.csv"))
    with draft_in(out):
        assert not list(out.glob("*/scores.csv"))
    assert not list(out.iterdir())


def test_the_users_own_folders_are_left_alone(tmp_path):
    mine = [tmp_path / ".cdmirt-notes" / "scores.csv", tmp_path / "kept" / "cdmirt-draft"]
    for file in mine:
        file.parent.mkdir()
        file.write_text("mine")
    (tmp_path / ".cdmirt-link").symlink_to(tmp_path / "kept")
    before = set(tmp_path.rglob("*"))
    with draft_in(tmp_path):
        pass
    assert set(tmp_path.rglob("*")) == before
