import importlib
import os
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cdmirt import InputError
from cdmirt.models.result import ConvergenceWarning
from cdmirt.studies import replicate, replication, workers

DESIGN = pd.DataFrame({"n": [10, 40], "shape": ["a", "b"]})


def normal(condition, rng):
    return rng.normal(size=int(condition["n"]))


def mean(condition, sample, rng):
    return pd.DataFrame({"estimate": [sample.mean()], "noise": rng.random()})


def moody(condition, sample, rng):
    if sample[0] > 0.5:
        raise ZeroDivisionError("too large")
    if sample[0] < -0.5:
        warnings.warn("slow", ConvergenceWarning, stacklevel=1)
    return pd.DataFrame({"estimate": [sample[0]]})


def run(design=DESIGN, generate=normal, analyses=None, **options):
    options = {"replications": 4, "seed": 1, "jobs": 1, "progress": False} | options
    return replicate(design, generate, {"mean": mean} if analyses is None else analyses, **options)


def counted(path):
    def generate(condition, rng):
        with open(path, "a") as calls:
            calls.write("x")
        return normal(condition, rng)

    return generate


def test_a_result_depends_only_on_its_seed_condition_and_number():
    alone = run(DESIGN[1:], replications=2).results
    others = pd.DataFrame({"shape": ["b", "c"], "n": [40, 7.5]})
    among = run(others, analyses={"first": mean, "mean": mean}).results
    same = among.query("shape == 'b' and analysis == 'mean' and replication <= 2")
    assert np.array_equal(same[["estimate", "noise"]], alone[["estimate", "noise"]])
    assert among["noise"].is_unique
    assert not run(DESIGN[1:], seed=2).results["estimate"].isin(alone["estimate"]).any()


def test_workers_agree_have_one_thread_and_are_reused():
    def where(condition, sample, rng):
        import os

        return pd.DataFrame({"pid": [os.getpid()], "threads": os.environ["NUMBA_NUM_THREADS"]})

    assert_frame_equal(run(jobs=2).results, run().results)
    seen = pd.concat(run(analyses={"where": where}, jobs=2).results for _ in range(3))
    assert seen["pid"].nunique() <= 2
    assert set(seen["threads"]) == {"1"}


def test_a_threaded_cluster_gives_the_same_results_and_verdicts():
    distributed = pytest.importorskip("distributed")
    options = {"analyses": {"mean": mean, "moody": moody}, "replications": 10}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=3, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = run(cluster=cluster.scheduler_address, **options)
        assert cluster.scheduler.n_tasks >= 20
    assert_frame_equal(remote.results, run(**options).results)
    assert_frame_equal(remote.log, run(**options).log)


def local_cluster(workers):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def test_a_cluster_of_one_thread_does_the_work():
    def where(condition, sample, rng):
        return pd.DataFrame({"process": [os.getpid()]})

    with local_cluster(1) as cluster:
        study = run(analyses={"where": where}, cluster=cluster.scheduler_address)
        assert set(study.results["process"]) == {cluster.workers[0].pid}


def test_a_cluster_without_workers_is_named(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    with local_cluster(0) as cluster, pytest.raises(InputError, match="has no workers"):
        run(cluster=cluster.scheduler_address)


def test_failures_are_counted_shown_and_not_redrawn(caplog):
    def first(condition, sample, rng):
        return pd.DataFrame({"estimate": sample[:1]})

    study = run(analyses={"moody": moody, "first": first}, replications=30)
    drawn = study.results.query("analysis == 'first'")["estimate"]
    tally = study.tally("analysis").set_index("analysis").loc["moody"]
    assert tally.tolist() == [(drawn.abs() <= 0.5).sum(), (drawn < -0.5).sum(), (drawn > 0.5).sum()]
    assert "ZeroDivisionError: too large" in caplog.text
    kept = study.summarise("estimate", converged_only=True).query("analysis == 'moody'")
    assert kept["n_replications"].sum() == tally["done"]
    with pytest.raises(InputError, match=r"Every analysis failed.*KeyError"):
        run(generate=lambda condition, rng: condition["absent"]).summarise("estimate")


def test_monte_carlo_error_counts_replications_and_not_rows():
    def twice(condition, sample, rng):
        return pd.DataFrame({"estimate": [sample.mean()] * 2})

    summary = run(analyses={"twice": twice}, replications=300).summarise("estimate", ["shape"])
    assert summary["n"].tolist() == [300, 300]
    np.testing.assert_allclose(summary["mc_se"], 1 / np.sqrt(DESIGN["n"] * 300), rtol=0.12)


def test_a_query_can_use_the_caller_s_variables():
    size = 40
    assert run().where("n == @size").summarise("estimate", "n")["n"].tolist() == [size]


def test_a_lead_is_paired_within_samples():
    def behind(condition, sample, rng):
        if sample[0] > 1:
            raise ValueError
        return pd.DataFrame({"estimate": [sample.mean() - 2]})

    lead = run(analyses={"mean": mean, "behind": behind}, replications=20).lead("mean", "estimate")
    assert lead["analysis"].tolist() == ["behind"] * 2
    np.testing.assert_allclose(lead[["mean", "mc_se"]], [[2, 0]] * 2, atol=1e-12)


def test_the_cache_serves_only_the_same_code_and_values(tmp_path):
    calls = tmp_path / "calls"

    def shifted(by):
        return lambda condition, sample, rng: pd.DataFrame({"estimate": sample[:1] + by.sum()})

    def scaled(condition, sample, rng, by):
        return pd.DataFrame({"estimate": sample[:1] * by["x"].sum()})

    def new_calls(analyse, **options):
        calls.write_text("")
        run(generate=counted(calls), analyses={"a": analyse}, cache=tmp_path, **options)
        return len(calls.read_text())

    assert new_calls(shifted(np.zeros(3))) == 8
    assert new_calls(shifted(np.zeros(3))) == 0
    assert new_calls(shifted(np.zeros(3)), replications=5) == 2
    assert new_calls(shifted(np.zeros(3)), seed=2) == 8
    assert new_calls(shifted(np.eye(3)[0])) == 8
    assert [new_calls(partial(scaled, by=pd.DataFrame({"x": [x]}))) for x in (1, 1, 2)] == [8, 0, 8]
    for file in tmp_path.glob("*/*"):
        file.write_bytes(file.read_bytes()[:50])
    assert new_calls(shifted(np.zeros(3))) == 8


def test_a_changed_library_is_not_served_from_the_cache(tmp_path, monkeypatch):
    generate = counted(tmp_path / "calls")
    run(generate=generate, cache=tmp_path)
    edited = replication.library() | {"cdmirt": "edited"}
    monkeypatch.setattr(replication, "library", lambda: edited)
    run(generate=generate, cache=tmp_path)
    assert len((tmp_path / "calls").read_text()) == 16
    with pytest.raises(RuntimeError, match="another version of cdmirt"):
        run(jobs=2)


def test_an_edited_module_reaches_the_cache_and_the_workers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "class Level:\n    @property\n    def value(self):\n        return {}\n"
    for level in (1, 200):
        (tmp_path / "levels.py").write_text(source.format(level))
        levels = importlib.reload(importlib.import_module("levels"))

        def generate(condition, rng, levels=levels):
            return np.full(2, levels.Level().value)

        assert set(run(generate=generate, cache=tmp_path, jobs=2).results["estimate"]) == {level}


SCRIPT = """
import os, sys, time
import pandas as pd
from cdmirt.studies import replicate

SHIFT = float(sys.argv[1])
def helper(rng):
    return rng.random() + SHIFT * ("a" in {"a", "b", "c"})
def generate(condition, rng):
    with open("calls", "a") as calls:
        calls.write("x")
    if os.path.getsize("calls") == 4:
        time.sleep(600)
    return helper(rng)
study = replicate(pd.DataFrame({"n": [1]}), generate,
    {"a": lambda condition, x, rng: pd.DataFrame({"x": [x]})},
    replications=6, seed=0, jobs=1, cache="cache")
print(study.results.x.sum())
"""


def test_a_killed_run_resumes(tmp_path):
    calls = tmp_path / "calls"
    calls.touch()
    with subprocess.Popen([sys.executable, "-c", SCRIPT, "0"], cwd=tmp_path) as killed:
        while len(calls.read_text()) < 4 and killed.poll() is None:
            time.sleep(0.05)
        killed.kill()

    def finish(shift):
        command = [sys.executable, "-c", "\n\n" + SCRIPT, shift]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    resumed = finish("0")
    assert len(calls.read_text()) == 4 + 3
    assert float(finish("1").stdout) == pytest.approx(float(resumed.stdout) + 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": pd.concat([DESIGN, DESIGN])}, "repeats a condition"),
        ({"design": DESIGN[:0]}, "a row for each"),
        ({"design": DESIGN.assign(analysis=1)}, "Rename"),
        ({"replications": 0}, "replications"),
        ({"seed": None}, "seed"),
        ({"jobs": 0}, "jobs"),
        ({"analyses": {}}, "one or more"),
        ({"analyses": {"a": lambda *_: 1.0}}, "must return a DataFrame"),
        ({"analyses": {"a": lambda *_: DESIGN}}, "returns n, shape"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_streams_are_those_of_release_0_1_0():
    def draw(condition, sample, rng):
        return pd.DataFrame({"total": [sample + rng.integers(10**6)]})

    cells = [1, 2.5, "é", None, (1, "a"), [1.5, [2]], {"b": 1, "a": 2}, {3, "x"}]
    design = pd.DataFrame({"cell": pd.Series([*cells, np.arange(3.0)], dtype=object), "n": 5})
    study = run(design, lambda _, rng: rng.integers(10**6), {"a": draw}, replications=1, seed=7)
    assert study.results["total"].tolist() == [
        1889214,
        662050,
        1337823,
        1447907,
        942609,
        312287,
        1390166,
        902647,
        1265501,
    ]
