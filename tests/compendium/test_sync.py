import os
from pathlib import Path

import nbformat

from cdmirt.cli import main
from cdmirt.compendium.pairs import agree

NOISY = """
import sys, warnings
print("  50%|#####     | 1/2", end="\\r", file=sys.stderr)
warnings.warn("mind this")
size

# %% tags=["solution"]
print("the answer")
"""


def test_outputs_come_from_the_full_run_clean_and_last_while_their_cell_does(write, capsys):
    source = write("fit", NOISY)
    paired = source.with_suffix(".ipynb")
    assert main(["sync", "--outputs"]) == 2
    assert "cdmirt regenerate fit" in capsys.readouterr().err

    assert main(["regenerate"]) == main(["sync", "--outputs"]) == 0
    text = paired.read_text()
    assert agree(source)
    assert not any(word in text for word in ("papermill", "injected", "ipykernel_", "iopub"))
    *_, noisy, solution = nbformat.read(paired, 4).cells
    assert [o.get("text") or o.data["text/plain"] for o in noisy.outputs] == [
        "UserWarning: mind this\n",
        "100",
    ]
    assert solution.metadata.jupyter.source_hidden
    assert main(["sync"]) == 0
    assert paired.read_text() == text

    source.write_text(source.read_text().replace("the answer", "another"))
    assert not agree(source)
    assert main(["sync", "--outputs"]) == 2
    assert main(["sync"]) == 0
    *_, noisy, solution = nbformat.read(paired, 4).cells
    assert noisy.outputs
    assert not solution.outputs


def test_outputs_of_other_parameters_than_the_defaults_are_refused(write, capsys):
    write("fit", parameters="size: 5")
    assert main(["sync", "--outputs"]) == 2
    assert "defaults" in capsys.readouterr().err


def test_edits_made_in_the_ipynb_alone_are_not_overwritten(write):
    source = write("fit", "size")
    assert main(["sync"]) == 0
    paired = Path("notebooks/study/fit.ipynb")
    paired.write_text(paired.read_text().replace("A title", "My work"))
    os.utime(source, (0, 0))
    assert main(["sync"]) == 2
    assert "My work" in paired.read_text()


def test_a_run_on_somebodys_own_data_is_not_saved(write):
    write("own_data")
    Path("params/own_data-class.yaml").write_text("size: 30")
    assert main(["regenerate"]) == main(["sync", "--outputs"]) == 0
    assert not Path("exhibits/own_data-class").exists()
