"""Links from the ledger to the exhibits that it cites, and back, added to the built pages.

The ledger cites an exhibit as `run/tables/name.csv` or as `run: name, name`. A row that holds a
published figure cites the run whose table `replicated` has that exhibit and condition.
"""

import re
from collections.abc import Iterator
from html import escape
from io import BytesIO
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup, Tag
from chapters import Chapter, anchor

from cdmirt.compendium.runs import LEDGER

_KEYED = "tables/replicated.csv"
_CITATION = re.compile(r"([\w-]+)(?:/(\w+/[\w-]+\.\w+)|:\s+([\w-]+(?:(?:,|\sand)\s+[\w-]+)*))")


def link_ledger(site: Path, chapters: list[Chapter]) -> None:
    by_name = {name: c for c in chapters for name in (c.page.stem, c.run.name)}
    ledger = by_name[LEDGER]
    page = _read(site, ledger)
    _link_rows(page.article, ledger, chapters)
    _link_text(page.article, ledger, by_name)
    for chapter in chapters:
        if chapter is not ledger:
            _link_back(site, chapter, ledger, page.article)
    _write(site, ledger, page)


def _link_rows(article: Tag, ledger: Chapter, chapters: list[Chapter]) -> None:
    addresses = {
        key: _address(ledger, chapter, file)
        for chapter in chapters
        for key, file in _published(chapter)
    }
    for row in article.find_all("tr"):
        cells = {cell.get_text().strip(): cell for cell in row.find_all(["td", "th"])}
        for (exhibit, condition), address in addresses.items():
            if exhibit in cells and condition in cells:
                cells[exhibit].clear()
                cells[exhibit].append(_parsed(f'<a href="{address}">{escape(exhibit)}</a>'))


def _published(chapter: Chapter) -> Iterator[tuple[tuple[str, str], str]]:
    """Each exhibit and condition of a paper that a run answers, with the file that does."""
    if _KEYED in chapter.files:
        keyed = pd.read_csv(BytesIO(chapter.files[_KEYED]), dtype=str, keep_default_na=False)
        for exhibit, condition in zip(keyed["exhibit"], keyed["condition"], strict=True):
            name = exhibit.partition(":")[0].replace(" ", "_")
            yield (exhibit, condition), _named(chapter, name) or _KEYED


def _link_text(article: Tag, ledger: Chapter, by_name: dict[str, Chapter]) -> None:
    def link(chapter: Chapter, file: str | None, text: str) -> str:
        known = file in chapter.captions
        return f'<a href="{_address(ledger, chapter, file)}">{text}</a>' if known else text

    def cite(citation: re.Match[str]) -> str:
        run, file, names = citation.groups()
        if not (chapter := by_name.get(run)):
            return citation[0]
        if file:
            return link(chapter, file, citation[0])
        linked = re.sub(r"[\w-]+", lambda n: link(chapter, _named(chapter, n[0]), n[0]), names)
        return f"{run}: {linked}"

    for text in article.find_all(string=_CITATION):
        if not text.find_parent(["a", "pre"]):
            text.replace_with(_parsed(_CITATION.sub(cite, escape(text, quote=False))))


def _link_back(site: Path, chapter: Chapter, ledger: Chapter, article: Tag) -> None:
    """Point each cited exhibit at its first citation, and unfold it."""
    page = _read(site, chapter)
    for file in chapter.captions:
        citation = article.find("a", href=_address(ledger, chapter, file))
        exhibit = page.find(id=anchor(file))
        if citation and exhibit:
            citation["id"] = f"{chapter.run.name}-{anchor(file)}"
            address = f"{chapter.up}{_html(ledger)}#{citation['id']}"
            link = _parsed(f' <a href="{address}">See it in the ledger</a>')
            exhibit.find(class_="downloads").append(link)
            if exhibit.name == "details":
                exhibit["open"] = ""
    _write(site, chapter, page)


def _named(chapter: Chapter, name: str) -> str | None:
    """The file of an exhibit. A figure goes before the table of its data."""
    files = (f"figures/{name}.png", f"tables/{name}.csv")
    return next((file for file in files if file in chapter.captions), None)


def _address(ledger: Chapter, chapter: Chapter, file: str) -> str:
    return f"{ledger.up}{_html(chapter)}#{anchor(file)}"


def _html(chapter: Chapter) -> str:
    return chapter.page.with_suffix(".html").as_posix()


def _parsed(html: str) -> BeautifulSoup:
    return BeautifulSoup(html, "html.parser")


def _read(site: Path, chapter: Chapter) -> BeautifulSoup:
    return _parsed((site / _html(chapter)).read_text("utf-8"))


def _write(site: Path, chapter: Chapter, page: BeautifulSoup) -> None:
    (site / _html(chapter)).write_text(str(page), "utf-8")
