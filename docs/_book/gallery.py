"""The page of all tables and figures."""

import json
import shutil
from base64 import b64decode
from collections.abc import Iterator
from html import escape
from pathlib import Path

from nbformat import NotebookNode

from cdmirt.compendium import as_text
from cdmirt.compendium.exhibits import CAPTIONS
from cdmirt.compendium.pairs import code_cells, tagged


def gallery(chapters: dict[Path, NotebookNode], results: Path, pages: Path) -> str:
    """Markdown for what the notebooks show, and links to their runs' files where those exist."""
    blocks = ["# Gallery", "The tables and figures of every notebook. Click a table to open it."]
    for page, notebook in chapters.items():
        run = notebook.metadata.run
        files = pages / "gallery" / run
        files.mkdir(parents=True)
        entries = [*_shown(notebook, files, pages), *_saved(results / run, files, pages)]
        if entries:
            title = notebook.cells[0].source.partition("\n")[0].lstrip("# ")
            blocks += [f"## {title}", f"[Read the notebook]({page.as_posix()})", *entries]
    return "\n\n".join(blocks) + "\n"


def _shown(notebook: NotebookNode, files: Path, pages: Path) -> Iterator[str]:
    for cell in code_cells(notebook):
        for position, output in enumerate([] if tagged(cell, "solution") else cell.outputs):
            if not (file := output.get("metadata", {}).get("exhibit")):
                continue
            caption = output.data["text/plain"]
            if file.endswith(".png"):  # a figure stands just above its caption
                image = files / Path(file).name
                figure = cell.outputs[position - 1]
                image.write_bytes(b64decode(figure.data["image/png"]))
                width = f"{{width={figure.metadata['image/png']['width']}px}}"
                yield f"![{as_text(caption)}]({image.relative_to(pages).as_posix()}){width}"
                yield output.data["text/html"]
            else:
                table = " ".join(output.data["text/html"].partition("</p>")[2].split())
                yield (
                    f'<details class="gallery"><summary>{escape(caption)}</summary>'
                    f'<div class="gallery-table">{table}</div></details>'
                )


def _saved(run: Path, files: Path, pages: Path) -> Iterator[str]:
    if not (run / CAPTIONS).exists():
        return
    links = []
    for file in json.loads((run / CAPTIONS).read_text("utf-8")):
        original = run / file.replace(".png", ".pdf")
        copy = shutil.copyfile(original, files / original.name)
        links.append(f"[{as_text(copy.name)}]({copy.relative_to(pages).as_posix()})")
    yield f"Files: {', '.join(links)}"
