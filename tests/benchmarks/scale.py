"""Time and memory from ten thousand students to a million, and the cost of starting up."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from shapes import seconds, simulated

import cdmirt as cm

SIZES = 10_000, 100_000, 1_000_000
PASSAGES = tuple(f"passage {j // 5}" for j in range(30))


def surveyed(data):
    """In two groups, with sampling weights."""
    persons = len(data.y)
    data = replace(data, weights=np.random.default_rng(1).uniform(0.5, 2, persons))
    return data.with_groups(np.arange(persons) % 2)


def as_given(persons):
    q, cov = simulated(200).q_matrix, 0.6 + 0.4 * np.eye(3)
    items = {"a": np.full(q.shape, 1.2), "d": np.linspace(-1.5, 1.5, 30), "passage_slope": 0.7}
    model = cm.M2PL().with_parameters(q, cov=cov, testlets=PASSAGES, **items)
    return surveyed(model.simulate(persons, 0).data)


def idle_passages(persons):
    """The hardest case for the search: declared passages that have no effect."""
    data = simulated(persons)
    return surveyed(replace(data, blueprint=replace(data.blueprint, testlets=PASSAGES)))


def partial_credit(persons):
    """Thirty items, each the sum of two."""
    data = simulated(persons, items=60)
    scores = data.y[:, 0, :30] + data.y[:, 0, 30:]
    return cm.read(scores, data.q_matrix.to_numpy()[:30], partial_credit=True)


def two_times(persons):
    return simulated(persons, times=2)


WORKS = {
    "G-DINA": (cm.GDINA(), simulated),
    "M2PL": (cm.M2PL(), simulated),
    "G-DINA, higher-order": (cm.GDINA(structure="higher-order"), simulated),
    "GDM": (cm.GDM(), simulated),
    "G-DINA, partial credit": (cm.GDINA(), partial_credit),
    "M2PL, partial credit": (cm.M2PL(), partial_credit),
    "G-DINA, passages, groups and weights": (cm.GDINA(), as_given),
    "M2PL, passages, groups and weights": (cm.M2PL(), as_given),
    "FOHM by EM, two times": (cm.FOHM(method="em"), two_times),
}


def fit_alone(work):
    """Seconds at each size, and the peak of memory, which includes making the data."""
    model, sample = WORKS[work]
    model.fit(sample(200))
    taken = [seconds(lambda d=data: model.fit(d)) for data in map(sample, SIZES)]
    # Linux's own peak for this process: getrusage would count the parent's too.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return work, *taken, int(peak[1]) // 1024 if peak else None


def table():
    """Each model in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return pd.DataFrame(pool.map(fit_alone, WORKS), columns=["work", *SIZES, "peak MB"])


def start_up():
    """A new process, reading a large file and the robustness check."""
    rows = []
    first = "import cdmirt as cm; cm.{}().fit(cm.datasets.ecpe())"
    scripts = {script: script for script in ("import cdmirt", "from cdmirt import *")}
    scripts |= {
        f"new process to a first {name} fit": first.format(name) for name in ("GDINA", "M2PL")
    }
    for name, script in scripts.items():
        command = [sys.executable, "-c", script]
        rows.append(
            (name, min(seconds(lambda c=command: subprocess.check_call(c)) for _ in range(3)))
        )
    ecpe, big = cm.datasets.ecpe(), simulated(1_000_000)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, big.y[:, 0], "%d", ",", header=",".join(big.items), comments="")
        rows.append(("read 1,000,000 x 30, CSV", seconds(lambda: cm.read(file.name, big.q_matrix))))
    rows.append(("robustness, ECPE", seconds(lambda: cm.robustness(ecpe, progress=False))))
    return pd.DataFrame(rows, columns=["work", "seconds"])
