"""Execute one notebook with papermill, on the interpreter that is running."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from cdmirt import progress
from cdmirt.compendium.pairs import read_source, tagged


class NotebookFailed(RuntimeError):
    """A cell raised an error, or its kernel died. The message names the notebook and the cell."""

    def __init__(self, message: str, cause: str = "", cause_message: str = "") -> None:
        super().__init__(message)
        self.cause, self.cause_message = cause, cause_message  # the cell's own exception


class _ThisInterpreter(AsyncKernelManager):
    """With no folder of kernelspecs to search, "python3" is ipykernel on `sys.executable`."""

    def __init__(self, **options: Any) -> None:
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, transport_encryption="auto", **options)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """The kernel's progress is relayed to our standard error, so it takes our style."""
        await super().start_kernel(
            **options, env=os.environ | {progress.VARIABLE: progress.style()}
        )


class _Hasty(_ThisInterpreter):
    """A kernel that has had workers never ends by itself: it waits for joblib's tracker of them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(shutdown_wait_time=0.2, **options)


def execute(
    source: Path, parameters: dict[str, Any], output: Path, closes_files: bool = False
) -> NotebookNode:
    """Run a percent notebook in the current folder, showing progress, and return it.

    It is also written to `output`, even if a cell fails. A notebook that `closes_files` of its own
    gets no time to tidy up.
    """
    started: list[NotebookNode] = []
    try:
        return papermill.execute_notebook(
            read_source(source),
            str(output).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
            parameters,
            request_save_on_cell_execute=False,
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_manager_class=_Hasty if closes_files else _ThisInterpreter,
            extra_arguments=["--log-level=CRITICAL"],  # else the kernel answers Ctrl-C with a trace
            on_cell_start=lambda cell, cell_index: started.append(cell),
        )
    except papermill.PapermillExecutionError as error:
        message = f"{_place(source, started)}\n{error.ename}: {error.evalue}"
        raise NotebookFailed(message, error.ename, error.evalue) from None
    except DeadKernelError:
        message = f"{_place(source, started)}\nThe kernel died, perhaps for want of memory."
        raise NotebookFailed(message) from None


def _place(source: Path, started: list[NotebookNode]) -> str:
    """The last cell to start, numbered as in the source."""
    number = sum(not tagged(cell, "injected-parameters") for cell in started)
    code = "".join(f"\n    {line}" for line in started[-1].source.splitlines()[:12])
    return f"{source}, cell {number}:{code}"
