import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cdmirt.cli import main

SAVE = 'Path(output_dir, "saved").write_text(f"{seed} {size} {jobs}")'


def manifest(size="paper"):
    return json.loads(Path("results", size, "manifest.json").read_text())


def test_a_quick_run_on_this_interpreter_and_then_the_ledger(write, tmp_path, monkeypatch, capsys):
    decoy = tmp_path / "jupyter" / "kernels" / "python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text('{"argv": ["no-such-python"], "display_name": "Other"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    write("fit", f"import sys\nassert sys.prefix == {sys.prefix!r}\n{SAVE}", "seed: 7")
    Path("params/quick/fit.yaml").write_text("size: 2")
    gather = "seen = [p.read_text() for p in Path(output_dir).parent.glob('*/saved')]"
    write("replication", f"{gather}\nPath(output_dir, 'seen').write_text(str(seen))", folder="a")

    assert main(["regenerate", "--quick", "--jobs", "3"]) == 0

    assert "the current folder's notebooks" in capsys.readouterr().out
    assert Path("results/quick/replication/seen").read_text() == "['7 2 3']"
    assert Path("results/quick/fit/fit.ipynb").exists()
    assert not Path("results/paper").exists()
    entry = manifest("quick")["runs"]["fit"]
    assert (entry["seed"], entry["parameters"]["size"]) == (7, 2)
    assert entry["parameters"]["cuts"] == [0.1, 0.2]
    assert {"python", "numpy", "numba", "cdmirt"} <= set(entry["versions"])


def test_a_failure_names_its_cell_and_keeps_earlier_results_and_the_cache(write, capsys):
    write("fit", SAVE)
    assert main(["regenerate"]) == 0
    before = {path: path.read_bytes() for path in Path("results/paper/fit").iterdir()}
    cache = "Path(cache_dir).mkdir()\nPath(cache_dir, 'kept').touch()"
    write("fit", f"{SAVE}\n{cache}\n\n# %%\n1 / 0", "seed: 2")

    assert main(["regenerate"]) == 1

    printed = capsys.readouterr().out
    assert "fit.py, cell 5:\n    1 / 0\nZeroDivisionError" in printed
    assert {path: path.read_bytes() for path in Path("results/paper/fit").iterdir()} == before
    assert Path("results/cache/kept").exists()
    assert manifest()["runs"]["fit"]["seed"] == 1
    assert "ZeroDivisionError" in manifest()["failed"]["fit"]


def test_a_dead_kernel_is_a_failure_of_its_cell(write, capsys):
    write("fit", "import os\nos._exit(1)")
    assert main(["regenerate"]) == 1
    assert "fit.py, cell 4:" in capsys.readouterr().out


def test_unavailable_data_stop_one_run_and_fail_only_when_strict(write, capsys):
    write("absent", "class DataUnavailable(Exception): ...\nraise DataUnavailable('Fetch x.rda')")
    write("fit", SAVE)
    assert main(["regenerate"]) == 0
    assert "not run: Fetch x.rda" in capsys.readouterr().out
    assert Path("results/paper/fit/saved").exists()
    assert manifest()["not_run"] == {"absent": "Fetch x.rda"}
    assert main(["regenerate", "absent", "--strict"]) == 1


def test_a_misspelt_parameter_stops_everything_before_it_starts(write, capsys):
    write("early", SAVE)
    write("late", SAVE, "sead: 1")
    assert main(["regenerate"]) == 2
    assert "sead" in capsys.readouterr().err
    assert not Path("results").exists()


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_the_later_runs_too(write):
    write("early", "import time\nPath('started').touch()\ntime.sleep(600)")
    write("late", SAVE)
    with subprocess.Popen(
        [sys.executable, "-m", "cdmirt", "regenerate"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not list(Path("results/paper").iterdir())
