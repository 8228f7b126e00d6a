"""What users wait for: the report, `compare`, the verdict, many skills and ordered levels."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from shapes import seconds, simulated

import cdmirt as cm
from cdmirt.studies.growth_designs import FourSkills
from cdmirt.studies.spatial_calibration import SpatialCalibration


def report(data):
    """The whole command, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        responses, q, out = (Path(folder, name) for name in ("y.csv", "q.csv", "out"))
        data.to_frame().to_csv(responses, index=False)
        data.q_matrix.to_csv(q)
        command = [sys.executable, "-m", "cdmirt", "report", responses, q, "-o", out]
        subprocess.run(command, check=True, capture_output=True)


def works():
    tests = {"ECPE": cm.datasets.ecpe(), "PISA": cm.datasets.pisa_reading()}
    growth = cm.FOHM(cm.GDM(), method="em")
    calibration = SpatialCalibration.load()
    four = FourSkills(calibration).simulate
    illustration = four("continuous", calibration.q_matrix, np.random.default_rng(0)).data
    yield "GDM, ECPE", partial(cm.GDM().fit, tests["ECPE"])
    yield "GDM and its shapes, ECPE", lambda: cm.GDM().fit(tests["ECPE"]).shape()
    yield "FOHM (GDM), Illustration 2", partial(growth.fit, illustration)
    yield "G-DINA, 12 skills, 1,000 x 48", partial(cm.GDINA().fit, simulated(1000, 48, 12))
    try:
        tests["spatial"] = cm.datasets.spatial_rotation()
        yield "FOHM (GDM), spatial", partial(growth.fit, tests["spatial"])
    except cm.DataUnavailable:
        pass
    for name, data in tests.items():
        yield f"compare, {name}", partial(cm.compare, data)
        yield f"verdict, {name}", partial(cm.verdict, data)
        yield f"cdmirt report, {name}", partial(report, data)


def large_reports():
    """1,000 students, with many skills or many times, under each family's truth."""
    rows = []
    for shape, design, model in (
        ("12 skills", {"items": 48, "skills": 12}, cm.GDINA()),
        ("15 skills", {"items": 60, "skills": 15}, cm.GDINA()),
        ("ten times", {"times": 10}, cm.FOHM(method="em")),
    ):
        continuous = simulated(1000, **design)
        binary = model.fit(continuous).model.simulate(1000, seed=0).data
        rows.append((shape, *(seconds(partial(report, own)) for own in (binary, continuous))))
    return pd.DataFrame(rows, columns=["shape", "binary truth", "continuous truth"])


def table():
    cm.compare(simulated(200))  # loads the kernels
    rows = [(name, seconds(work)) for name, work in works()]
    return pd.DataFrame(rows, columns=["work", "seconds"])
