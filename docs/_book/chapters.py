"""A run of a notebook as a page of the site, with its exhibits and their downloads."""

import ast
import json
from base64 import b64decode
from copy import deepcopy
from html import escape
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import nbformat
import pandas as pd
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from cdmirt.compendium import as_text, saved
from cdmirt.compendium.contents import parts
from cdmirt.compendium.exhibits import caption_html, table_html
from cdmirt.compendium.pairs import UNPAIRED, code_cells, tagged
from cdmirt.compendium.runs import Run, find_runs


class Chapter:
    """`files` holds the downloads and `captions` the exhibits, by names like `tables/fit.csv`."""

    def __init__(self, run: Run, notebook: NotebookNode, results: Path, root: Path) -> None:
        self.run = run
        self.notebook = notebook
        self.page = run.notebook.relative_to(root).with_suffix(".ipynb")
        if run.departures():
            self.page = self.page.with_stem(run.name)
            _mark_as_variant(notebook, run)
        self.shown = saved.shown(notebook.cells)
        self.captions = saved.captions(results) | _captions(notebook)
        self.files = saved.files(notebook, results)
        self.hidden = [file for file in self.files if file not in self.shown]
        for pdf in (root / "results" / "paper" / run.name).glob("figures/*.pdf"):
            self.files[f"figures/{pdf.name}"] = pdf.read_bytes()
        standalone = deepcopy(notebook)
        standalone.metadata.jupytext = UNPAIRED
        text = nbformat.writes(standalone)
        self.files[self.page.name] = text.encode()
        self.files[f"{self.page.name}.js"] = f"save({json.dumps([self.page.name, text])})".encode()
        self.up = "../" * len(self.page.parent.parts)  # from this page to the top of the site

    def write_downloads(self, site: Path) -> None:
        for file, content in self.files.items():
            path = site / "files" / self.run.name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def for_reading(self) -> NotebookNode:
        """The notebook with its downloads, without repeated prose, and with what it only saved."""
        notebook = deepcopy(self.notebook)
        for cell in code_cells(notebook):
            cell.outputs = self._outputs(cell)
        for cell in notebook.cells:
            _fold(cell)
        title, _, rest = notebook.cells[0].source.partition("\n")
        link = self._link(self.page.name, "Download this notebook", self.up)
        notebook.cells[0].source = f'{title}\n\n<p class="downloads">{link}</p>\n\n{rest}'
        if self.hidden:
            further = (self.exhibit(file, self.up, folded=True) for file in self.hidden)
            blocks = ["## Further results", "The notebook saves these too.", *further]
            notebook.cells.append(new_markdown_cell("\n\n".join(blocks)))
        return notebook

    def exhibit(self, file: str, up: str = "", folded: bool = False, prefix: str = "") -> str:
        """A table or figure with its caption and downloads, as one line of HTML."""
        caption = self.captions[file]
        if file.endswith(".png"):
            body = self._image(file, self.shown.get(file), up)
        elif file in self.shown:
            body = self.shown[file].data["text/html"].partition("</p>")[2]
        else:
            body = table_html(pd.read_csv(BytesIO(self.files[file])))
        links = " ".join(
            self._link(name, f"Download {Path(name).suffix[1:].upper()}", up)
            for name in (file, Path(file).with_suffix(".pdf").as_posix())
            if name in self.files
        )
        content = f'<div class="scrolls">{body}</div><p class="downloads">{links}</p>'
        attributes = f'class="exhibit" id="{escape(prefix + anchor(file))}"'
        if folded:
            html = f"<details {attributes}><summary>{escape(caption)}</summary>{content}</details>"
        else:
            html = f"<div {attributes}>{caption_html(caption)}{content}</div>"
        return " ".join(html.split())

    def _outputs(self, cell: NotebookNode) -> list[NotebookNode]:
        outputs = []
        for output in cell.outputs:
            if file := output.get("metadata", {}).get("exhibit"):
                if file.endswith(".png"):
                    outputs.pop()  # the figure, which its exhibit includes
                output.data = {"text/html": self.exhibit(file, self.up)}
            outputs.append(output)
        for output in outputs:
            if "image/png" in output.get("data", ()):  # a slider's, which has no name
                file = f"figures/unnamed_{len(self.files)}.png"
                self.files[file] = b64decode(output.data["image/png"])
                image = self._image(file, output, self.up)
                output.data = {"text/html": f'<div class="scrolls">{image}</div>'}
        return outputs

    def _image(self, file: str, output: NotebookNode | None, up: str) -> str:
        about = output.metadata.get("image/png", {}) if output else {}
        alt = output.data.get("text/plain", "") if output else self.captions[file]
        width = f' style="--width: {about["width"]}px"' if "width" in about else ""
        address = self._address(file, up)
        return f'<a href="{address}"><img src="{address}" alt="{escape(alt)}"{width}></a>'

    def _link(self, file: str, text: str, up: str) -> str:
        return f'<a download href="{self._address(file, up)}">{text}</a>'

    def _address(self, file: str, up: str) -> str:
        return quote(f"{up}files/{self.run.name}/{file}")


def read_chapters(root: Path) -> list[Chapter]:
    """Every run that has outputs, in order. A variant in `results/paper` replaces a saved one."""
    chapters = {}
    for run in find_runs(root):
        latest = root / "results" / "paper" / run.name
        results = latest if run.departures() and latest.exists() else saved.folder(run)
        if notebook := saved.executed(run, results):
            chapter = Chapter(run, notebook, results, root)
            chapters[chapter.page] = chapter
    return [chapters[page] for pages in parts(chapters).values() for page in pages]


def anchor(file: str) -> str:
    return f"{Path(file).parent.name}-{Path(file).stem}"


def _captions(notebook: NotebookNode) -> dict[str, str]:
    return {
        output.metadata.exhibit: output.data["text/plain"]
        for cell in code_cells(notebook)
        for output in cell.outputs
        if "exhibit" in output.get("metadata", ())
    }


def _mark_as_variant(notebook: NotebookNode, run: Run) -> None:
    """Name the variant in the title, and set its parameters, so that its download repeats it."""
    title, _, rest = notebook.cells[0].source.partition("\n")
    variant = as_text(run.name.removeprefix(f"{run.notebook.stem}-"))
    notebook.cells[0].source = f"{title} ({variant})\n{rest}"
    settings = (f"{name} = {value!r}" for name, value in run.departures().items())
    position = [tagged(cell, "parameters") for cell in notebook.cells].index(True)
    notebook.cells.insert(position + 1, new_code_cell("\n".join(["# This run sets:", *settings])))


def _fold(cell: NotebookNode) -> None:
    if cell.cell_type != "code":
        if tagged(cell, "solution"):
            summary = "<summary>Show the answer</summary>"
            cell.source = f"<details>{summary}\n\n{cell.source}\n\n</details>"
        return
    if cell.outputs:
        cell.source = _without_prose(cell.source)
    if tagged(cell, "solution"):
        cell.metadata.tags.append("hide-cell")
        cell.metadata.mystnb = {
            "code_prompt_show": "Show the solution",
            "code_prompt_hide": "Hide the solution",
        }
    elif not cell.source:
        cell.metadata.tags = ["remove-input"]


def _without_prose(code: str) -> str:
    """The code less the sentences that it passes to `say`, which stand below it as text."""
    try:
        tree = ast.parse(code)
    except SyntaxError:  # IPython's own syntax
        return code
    lines = code.splitlines()
    statements = [node for node in ast.walk(tree) if _says_sentences(node)]
    for node in sorted(statements, key=lambda node: node.lineno, reverse=True):
        stub = [] if node in tree.body else [" " * node.col_offset + "say(...)"]
        lines[node.lineno - 1 : node.end_lineno] = stub
    return "\n".join(lines).strip()


def _says_sentences(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("say"))):
            constants = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
            return any(" " in value for value in constants if isinstance(value, str))
    return False
