"""Build the site: python docs/_book/build.py OUTPUT

The pages are laid out as in the repository, so that a relative link works in both.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from chapters import Chapter, read_chapters
from citations import link_ledger
from gallery import gallery
from home import home
from reference import reference
from sphinx.cmd.build import build_main

from cdmirt.compendium.contents import parts

BOOK = Path(__file__).resolve().parent
ROOT = BOOK.parents[1]

# Pages that are not named here stand at the `None`.
ORDER = (
    "index", "installing", "own-data", "report", "support", "cdm", "irt", "levels", "evaluation",
    "verdict", "robustness", None,
    "regenerating", "teaching", "from-r", "performance", "architecture", "bibliography",
)  # fmt: skip


def build(output: Path) -> int:
    chapters = read_chapters(ROOT)
    with TemporaryDirectory() as temporary:
        pages, site = Path(temporary, "pages"), Path(temporary, "site")
        _lay_out(pages, chapters)
        options = ["--fail-on-warning", "--quiet", "-c", BOOK, "-d", Path(temporary, "trees")]
        if failed := build_main([*map(str, options), str(pages), str(site)]):
            return failed
        for chapter in chapters:
            chapter.write_downloads(site)
        link_ledger(site, chapters)
        if (output / "searchindex.js").exists():
            shutil.rmtree(output)
        shutil.copytree(site, output)
    print(f"The site is at {output / 'index.html'}")
    return 0


def _lay_out(pages: Path, chapters: list[Chapter]) -> None:
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "results", BOOK.name)
    for folder in ("docs", "notebooks", "params", "data", "lib", "tests"):
        shutil.copytree(ROOT / folder, pages / folder, ignore=unwanted)
    for file in ROOT.glob("[!.]*"):
        if file.is_file() and file.stem != "README":
            shutil.copyfile(file, pages / file.name)
    for chapter in chapters:
        nbformat.write(chapter.for_reading(), pages / chapter.page)
    (pages / "gallery.md").write_text(gallery(chapters), "utf-8")
    (pages / "api.rst").write_text(reference(), "utf-8")
    (pages / "index.md").write_text(home(ROOT) + _navigation(pages), "utf-8")


def _navigation(pages: Path) -> str:
    contents = parts(pages.glob("notebooks/**/*.ipynb"))
    contents["Manual"] = sorted(
        pages.glob("docs/*.md"),
        key=lambda page: (ORDER.index(page.stem if page.stem in ORDER else None), page.stem),
    )
    others = sorted([*pages.glob("*.md"), *pages.glob("data/**/*.md")])
    contents["Reference"] = dict.fromkeys([pages / "gallery.md", pages / "api.rst", *others])
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n"
        + "".join(f"{page.relative_to(pages).as_posix()}\n" for page in members)
        + "```\n"
        for caption, members in contents.items()
    )


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1])))
