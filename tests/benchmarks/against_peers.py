"""Warm calls beside the peers, on the same data in the same run."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import cdmirt as cm

HERE = Path(__file__).parent
WORKLOADS = Path(os.environ.get("CDMIRT_BENCHMARKS", HERE.parents[2] / "shared" / "benchmarks"))
PEERS = Path(os.environ.get("CDMIRT_PEERS", HERE.parents[1] / ".peers"))  # `make peers` builds it

# GDINA 2.11 and hmcdm 2.1.2 are not on conda-forge. Their recorded times are scaled by R mirt's
# time for the reading3 M2PL, which was this on the machine that recorded them.
YARDSTICK = 12.0
HMCDM_ESS_PER_SECOND = 497 / 30  # the better of two runs


def timed(run, budget=2.0):
    """The median seconds of at least three warm calls, and the result."""
    result, seconds = run(), []
    while len(seconds) < 3 or (sum(seconds) < budget and len(seconds) < 25):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def data_sets(folder):
    """Every workload that is at hand, also written to `folder` for the peers."""
    sets = {"ecpe": cm.datasets.ecpe(), "pisa": cm.datasets.pisa_reading()}
    sets["fraction"] = cm.datasets.fraction_subtraction()
    sets["pisa300"] = sets["pisa"].take(np.arange(300))
    sets["ecpe5000"] = cm.GDINA().fit(sets["ecpe"]).model.simulate(5000, seed=0).data
    if WORKLOADS.is_dir():
        for name in "rasch", "reading3", "form4", "prepost4":
            sets[name] = cm.read(WORKLOADS / f"{name}.csv", WORKLOADS / f"{name}_q.csv")
    for name, data in sets.items():
        wide = pd.DataFrame(data.y.reshape(len(data.y), -1), dtype="Int8").add_prefix("item")
        wide.mask(wide < 0).to_csv(folder / f"{name}.csv", index=False)
        data.q_matrix.to_csv(folder / f"{name}_q.csv", index=False)
    return sets


def output(command):
    return io.StringIO(
        subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def peer_times(commands, folder):
    columns = ["work", "peer", "seconds", "result"]
    runs = [pd.read_csv(output([*command, folder]), names=columns) for command in commands]
    peers = pd.concat(runs, ignore_index=True) if runs else pd.DataFrame(columns=columns)
    yardstick = peers.query("work == 'reading3 M2PL' and peer == 'R mirt'")["seconds"]
    if yardstick.empty:
        return peers
    scale = yardstick.item() / YARDSTICK
    gdina = pd.read_csv(WORKLOADS / "gdina_2.11_results.csv")
    recorded = [
        (f"{row.data} {row.model}", "GDINA (scaled)", scale * row.seconds, row.loglik_default)
        for row in gdina.itertuples()
    ]
    recorded.append(
        ("FOHM, 1,000 effective draws", "hmcdm (scaled)", scale * 1000 / HMCDM_ESS_PER_SECOND, None)
    )
    return pd.concat([peers, pd.DataFrame(recorded, columns=columns)], ignore_index=True)


def our_times(sets):
    """Rows of work, target, seconds with the peers' settings, result and seconds by default."""

    def fits(work, target, plain, default, data):
        seconds, fit = timed(lambda: plain.fit(data))
        return work, target, seconds, fit.llf, timed(lambda: default.fit(data))[0]

    usual = [cm.DINA, cm.DINO, cm.RRUM, cm.GDINA]
    cdms = {"ecpe": [*usual, cm.ACDM], "pisa": usual, "reading3": usual, "fraction": [cm.DINA]}
    cdms |= {"pisa300": [cm.GDINA], "ecpe5000": [cm.GDINA]}
    for name in (name for name in cdms if name in sets):
        for model in cdms[name]:
            plain = model(monotone=False, starts=1)
            yield fits(f"{name} {model.__name__}", 20, plain, model(), sets[name])
    for name, model in (
        ("ecpe", cm.M2PL),
        ("reading3", cm.M2PL),
        ("reading3", cm.M3PL),
        ("form4", cm.M2PL),
    ):
        if name in sets:
            yield fits(f"{name} {model.__name__}", 30, model(prior=None), model(), sets[name])
    if "reading3" in sets:
        yield fits("rasch", 10, cm.Rasch(prior=None), cm.Rasch(), sets["rasch"])
        joint = cm.JointCalibration(cm.M2PL(prior=None))
        yield fits("prepost4 joint M2PL", 30, joint, cm.JointCalibration(), sets["prepost4"])
        data = sets["reading3"]
        fit = cm.M2PL(prior=None).fit(data)
        new = cm.read(data.y[:, 0], data.q_matrix)
        yield "reading3 EAP scores", 100, timed(lambda: fit.scores(new))[0], None, None
        seconds, m2 = timed(lambda: replace(fit).m2())  # a copy has nothing cached
        yield "reading3 M2", 30, seconds, m2.statistic, None
    try:
        spatial = cm.datasets.spatial_rotation()
    except cm.DataUnavailable:
        return
    seconds, fit = timed(lambda: cm.FOHM(forgetting=False).fit(spatial))
    ess = fit.diagnostics.drop("transition", level="term")["ess"].median()
    yield "FOHM, 1,000 effective draws", 100, 1000 * seconds / ess, None, None


def table():
    """Each work against its fastest peer."""
    rscript, python = (
        shutil.which(PEERS / "r/bin/Rscript"),
        shutil.which(PEERS / "python/bin/python"),
    )
    commands = [[rscript, HERE / "peers.R"], [python, HERE / "peers.py"]]
    if not (rscript and python and WORKLOADS.is_dir()):
        print("Some peers or workloads are absent: see docs/performance.md.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        sets = data_sets(Path(folder))
        ours = pd.DataFrame(
            our_times(sets), columns=["work", "target", "ours s", "our result", "default s"]
        )
        peers = peer_times([command for command in commands if command[0]], folder)
    print(f"\nevery peer\n\n{peers.to_string(index=False)}")
    fastest = peers.sort_values("seconds").drop_duplicates("work")
    rows = ours.merge(
        fastest.rename(columns={"seconds": "peer s", "result": "peer result"}), "left"
    )
    rows["ratio"] = (rows["peer s"].astype(float) / rows["ours s"]).round(1)
    rows["default ratio"] = (rows["peer s"].astype(float) / rows["default s"]).round(1)
    order = [
        "work",
        "peer",
        "peer s",
        "ours s",
        "ratio",
        "target",
        "our result",
        "peer result",
        "default s",
        "default ratio",
    ]
    return rows[order].round(
        {"ours s": 4, "default s": 4, "peer s": 3, "our result": 2, "peer result": 2}
    )
