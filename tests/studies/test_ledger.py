"""The ledger's rules, which must be able to fail, and its refusal to overlook anything."""

import json

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.studies.ledger import KEYS, Reason, Results, beside_published, entries, explain


@pytest.fixture
def ours():
    return cm.datasets.published_figures().rename(columns={"value": "ours"})


@pytest.mark.parametrize(
    ("exhibit", "inside", "outside"),
    [("table 4", 0.04, 0.06), ("table 8", 17, 18), ("text: skill 1 SCCR", 0.01, 0.03)],
)
def test_each_kind_of_figure_has_its_tolerance(ours, exhibit, inside, outside):
    rows = ours["exhibit"].str.startswith(exhibit)
    for shift, verdict in (inside, "within tolerance"), (-outside, "outside tolerance"):
        ledger = entries(ours.assign(ours=ours["ours"] + shift * rows), 0.05, 0.02)
        assert set(ledger.loc[rows, "verdict"]) == {verdict}


def test_the_fit_of_other_responses_is_never_counted_as_agreement(ours):
    ledger = entries(ours, 0.05, 0.02)
    assert set(ledger.loc[ledger["exhibit"].str.contains("M2"), "verdict"]) == {"not comparable"}


def test_only_the_real_data_may_go_unanswered(ours):
    simulated = ours[~ours["exhibit"].str.match("table [89]")]
    assert (entries(simulated, 0.05, 0.02, real_data=False)["verdict"] == "not run").sum() == 28
    with pytest.raises(cm.InputError, match="table 8"):
        entries(simulated, 0.05, 0.02)
    with pytest.raises(cm.InputError, match="table 4"):
        entries(simulated.iloc[1:], 0.05, 0.02, real_data=False)


def explained(settings):
    """Four misses, a figure that one sample explains, and one that agrees. All are printed as 0."""
    keys = pd.DataFrame(dict.fromkeys(KEYS, "x") | {"skill": list("123456")})
    ledger = keys.assign(
        published=0.0,
        ours=[0.3, 0.3, 0.3, 0.3, 0.1, 0.0],
        sd=[0.01, 0.01, 0.01, np.nan, 0.06, 0.01],
        tolerance=0.05,
        verdict=["outside tolerance"] * 5 + ["within tolerance"],
    )
    varied = pd.concat(
        keys.assign(experiment="items", setting=name, ours=values).dropna()
        for name, values in settings.items()
    )
    return explain(ledger, varied, [Reason("items", "x", "")])


@pytest.mark.parametrize(
    ("settings", "left", "status"),
    [
        ({"a": [0, 0, 0, 0.3, 0, 0], "b": [1] * 6}, 1, "shown"),
        ({"a": [0, 0, 1, 1, 0, 0], "b": [1, 1, 0, 0, 0, 0]}, 2, "conjectured"),  # no one setting
        ({"a": [0, 0, 0, 0, 1, 1]}, 2, "conjectured"),  # it spoils what agreed
        ({"a": [0, 0, *[np.nan] * 4]}, 2, "conjectured"),  # untried figures stay missed
        ({"a": [np.nan] * 6}, 4, "conjectured"),
    ],
)
def test_a_reason_is_shown_only_if_one_setting_removes_most_misses(settings, left, status):
    ledger, trials = explained(settings)
    assert trials.loc["items", ["misses", "misses with it", "status"]].tolist() == [4, left, status]
    assert ledger["reason"].tolist() == ["items"] * 4 + ["one sample", ""]
    assert ledger["status"].tolist() == [status] * 3 + ["conjectured", "shown", ""]


def test_only_unavailable_data_excuse_a_missing_file(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"not_run": {"real": "no download"}}))
    results = Results(tmp_path)
    assert results.table("real", "table_8").empty
    assert results.coverage({"paper": {"real": ["table_8"]}})["status"].tolist() == ["not run"]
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
