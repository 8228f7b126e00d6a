from pathlib import Path

import pytest

from cdmirt import InputError
from cdmirt.compendium.runs import find_root, find_runs
from cdmirt.data.bundled import ROOT


def names(*chosen):
    return [run.name for run in find_runs(Path(), chosen)]


def test_runs_are_chosen_by_name_notebook_or_folder_and_the_ledger_is_last(write):
    write("replication", folder="a")
    write("fit")
    write("fit-check", folder="other")
    Path("params/fit-ecpe.yaml").write_text("size: 3")
    assert names() == ["fit-check", "fit", "fit-ecpe", "replication"]
    assert names("fit") == names("study") == ["fit", "fit-ecpe"]
    assert names("replication", "fit-ecpe") == ["fit-ecpe", "replication"]
    with pytest.raises(InputError, match=r"'fitt'\. Did you mean 'fit'"):
        names("fitt")


def test_quick_values_override_full_ones(write):
    write("fit", parameters="\ufeffseed: 5\r\nsize: 100\r\ncuts: [0.1, 0.2]\r\n")
    Path("params/quick/fit.yaml").write_text("size: 2")
    (run,) = find_runs(Path())
    assert run.parameters()["size"] == 100
    assert run.parameters(quick=True) == {"seed": 5, "size": 2, "cuts": [0.1, 0.2]}
    assert run.departures() == {"seed": 5}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("fit.yaml", "sead: 1", "unknown parameter, 'sead'. Did you mean 'seed'"),
        ("quick/fit.yaml", "sise: 1", "quick.fit.yaml sets an unknown parameter"),
        ("fit.yaml", "seed: [1", "not valid YAML"),
        ("fit.yaml", "size: 3,000", "size to the text '3,000'"),
        ("fit.yaml", "seed = 1", "name: value"),
        ("fits.yaml", "", "names no notebook"),
        ("quick/fits.yaml", "", "overrides nothing"),
    ],
)
def test_a_faulty_parameter_file_is_named(write, file, text, message):
    write("fit")
    Path("params", file).write_text(text)
    with pytest.raises(InputError, match=message):
        find_runs(Path())[0].parameters(quick=True)


def test_the_packaged_notebooks_serve_where_the_folder_has_none(write):
    assert find_root() == ROOT
    write("fit")
    assert find_root() == Path()
