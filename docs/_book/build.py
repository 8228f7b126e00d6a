"""Build the site: python docs/_book/build.py OUTPUT

The pages are laid out as in the repository, so that a relative link works in both.
"""

import ast
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from gallery import gallery
from nbformat import NotebookNode
from sphinx.cmd.build import build_main

import cdmirt
from cdmirt.compendium import as_text
from cdmirt.compendium.pairs import tagged, with_outputs
from cdmirt.compendium.runs import LEDGER, find_runs
from cdmirt.models.model import Model
from cdmirt.models.records import kinds
from cdmirt.models.result import Fit

BOOK = Path(__file__).resolve().parent
ROOT = BOOK.parents[1]
RESULTS = ROOT / "results" / "paper"

PARTS = {
    "primer": "Primer",
    "growth": "The growth study",
    "reading": "The reading study",
    LEDGER: "What replicates",
    "own_data": "Your own data",
}
# Pages that are not named here follow those that are.
ORDER = (
    "index", "own-data", "cdm", "irt", "evaluation", "verdict", "robustness", "regenerating",
    "teaching", "from-r", "performance", "architecture",
    "threshold_problem", "illustration_1", "illustration_2", "illustration_3", "spatial_rotation",
    "reading_comparison", "reading_simulation", "gallery", "api",
)  # fmt: skip


def build(output: Path) -> int:
    with TemporaryDirectory() as temporary:
        pages = Path(temporary, "pages")
        for folder in ("docs", "notebooks", "params", "data", "lib", "tests"):
            unwanted = shutil.ignore_patterns(".*", "__pycache__", BOOK.name)
            shutil.copytree(ROOT / folder, pages / folder, ignore=unwanted)
        for file in ROOT.glob("[!.]*"):
            if file.is_file():
                shutil.copyfile(file, pages / ("index.md" if file.stem == "README" else file.name))
        chapters = _chapters()
        for page, notebook in chapters.items():
            nbformat.write(_folded(notebook), pages / page)
        (pages / "gallery.md").write_text(gallery(chapters, RESULTS, pages), "utf-8")
        (pages / "api.rst").write_text(_reference(), "utf-8")
        with (pages / "index.md").open("a", encoding="utf-8") as home:
            home.write(_navigation(pages))
        site = Path(temporary, "site")
        options = ["--fail-on-warning", "--quiet", "-c", BOOK, "-d", Path(temporary, "trees")]
        if failed := build_main([*map(str, options), str(pages), str(site)]):
            return failed
        if (output / "searchindex.js").exists():
            shutil.rmtree(output)
        shutil.copytree(site, output)
    print(f"The site is at {output / 'index.html'}")
    return 0


def _reference() -> str:
    """`api.rst`, then the bases of models and the kinds of fit, which no module exports."""
    hidden = dict.fromkeys(
        parent
        for base in (Model, Fit)
        for kind in kinds(base).values()
        for parent in reversed(kind.__mro__)
        if issubclass(parent, base) and parent.__name__ not in cdmirt.__all__
    )
    entries = (f"\n.. autoclass:: {c.__module__}.{c.__name__}\n   :members:\n" for c in hidden)
    return (BOOK / "api.rst").read_text("utf-8") + "".join(entries)


def _chapters() -> dict[Path, NotebookNode]:
    """The committed notebooks, and any run in `results/paper` with other parameters than theirs."""
    chapters = {}
    for run in find_runs(ROOT):
        page = run.notebook.relative_to(ROOT).with_suffix(".ipynb")
        executed = RESULTS / run.name / f"{run.name}.ipynb"
        if not (changed := run.departures()):
            notebook = chapters[page] = with_outputs(run.notebook, ROOT / page)
        elif executed.exists():
            notebook = chapters[page.with_stem(run.name)] = with_outputs(run.notebook, executed)
            title, _, rest = notebook.cells[0].source.partition("\n")
            settings = as_text(", ".join(f"{name} = {changed[name]}" for name in changed))
            variant = as_text(run.name.removeprefix(f"{page.stem}-"))
            notebook.cells[0].source = f"{title} ({variant})\n\nThis run sets {settings}.\n{rest}"
        else:
            continue
        notebook.metadata.run = run.name
    return {page: chapters[page] for page in sorted(chapters, key=_rank)}


def _folded(notebook: NotebookNode) -> NotebookNode:
    for cell in notebook.cells:
        if tagged(cell, "solution") and cell.cell_type == "code":
            cell.metadata.tags.append("hide-cell")
        elif cell.get("outputs") and _only_prose(cell.source):
            cell.metadata.tags = ["remove-input"]
        elif tagged(cell, "solution"):
            cell.source = (
                f"<details><summary>Show the answer</summary>\n\n{cell.source}\n\n</details>"
            )
    return notebook


def _only_prose(code: str) -> bool:
    """A lone call of `say`, whose code would only repeat its output."""
    return code.startswith("say(") and len(ast.parse(code).body) == 1


def _rank(page: Path) -> tuple[int, int, str]:
    """A page's place in the book. A notebook's variants follow it."""
    stem = page.stem.partition("-")[0] if page.suffix == ".ipynb" else page.stem
    part = [i for i, name in enumerate(PARTS) if name in (page.parent.name, stem)]
    return (min(part, default=0), ORDER.index(stem) if stem in ORDER else len(ORDER), page.stem)


def _navigation(pages: Path) -> str:
    notebooks = list(pages.glob("notebooks/**/*.ipynb"))
    parts = {
        caption: [page for page in notebooks if part in (page.parent.name, page.stem)]
        for part, caption in PARTS.items()
    }
    parts["Manual"] = list(pages.glob("docs/*.md"))
    parts["Reference"] = [
        page
        for pattern in ("*.md", "*.rst", "data/**/*.md")
        for page in pages.glob(pattern)
        if page.stem != "index"
    ]
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n"
        + "".join(f"{page.relative_to(pages).as_posix()}\n" for page in sorted(members, key=_rank))
        + "```\n"
        for caption, members in parts.items()
        if members
    )


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1])))
