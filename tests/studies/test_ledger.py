"""The ledger's rule, and its refusal to overlook a missing exhibit."""

import json

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.studies.ledger import Results, beside_published, verdicts


def test_each_verdict():
    rows = [
        ("r", "a", "fohm", 0.25, 0.28, True, "reproduced"),
        ("r", "a", "joint", 0.63, 0.75, True, "same conclusion"),
        ("r", "b", "fohm", 0.40, 0.20, True, "differs"),
        ("r", "b", "joint", 0.30, 0.31, True, "reproduced"),
        ("mean", "a", "joint", 0.16, 0.70, True, "differs"),
        ("MIRT minus this", "a", "rrum", 0.04, 0.2, True, "same conclusion"),
        ("MIRT minus this", "b", "rrum", 0.04, -0.2, True, "differs"),
        ("M2", "a", "mirt", 366, 366, False, "not comparable"),
        ("count", "a", "fohm", 42, np.nan, True, "not run"),
    ]
    columns = ["exhibit", "condition", "model", "published", "ours", "comparable", "expected"]
    ledger = pd.DataFrame(rows, columns=columns).assign(skill="", tolerance=0.05)
    assert verdicts(ledger).tolist() == ledger["expected"].tolist()


def test_only_unavailable_data_excuse_a_missing_file(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"not_run": {"real": "no download"}}))
    results = Results(tmp_path)
    assert results.table("real", "table_8").empty
    with pytest.raises(cm.InputError, match="regenerate simulated"):
        results.table("simulated", "table_4")


def test_published_values_are_joined_by_key():
    keys = {"paper": "huang-bolt", "exhibit": "table 4: growth correlation", "skill": ""}
    ours = pd.DataFrame({**keys, "condition": ["continuous", "binary"], "model": "fohm", "ours": 0})
    assert beside_published(ours)["published"].tolist() == [0.25, 0.68]


def test_a_saved_table_keeps_its_keys_as_text(tmp_path):
    (tmp_path / "run/tables").mkdir(parents=True)
    (tmp_path / "run/tables/replicated.csv").write_text("skill,ours\n,0.5\n1,0.25\n")
    assert Results(tmp_path).table("run", "replicated")["skill"].tolist() == ["", "1"]
