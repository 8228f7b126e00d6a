"""The built site, opened from its files as a reader without a network would."""

import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import nbformat
import pandas as pd
import pytest

pytestmark = pytest.mark.browser
ROOT = Path(__file__).parents[2]
SITE = ROOT / "results" / "site"
LESSON = "notebooks/primer/primer_2_binary.html"
LEDGER = "notebooks/replication.html"
saved_runs = pytest.mark.skipif(
    not (ROOT / "exhibits").exists(), reason="`make notebooks` saves the runs' tables"
)


@pytest.fixture
def visit(page):
    """Open a page of the site. An error in one of its scripts fails the test."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield lambda name: page.goto((SITE / name).as_uri())
    assert not errors


def addresses(page, selector):
    return page.eval_on_selector_all(selector, "links => links.map(a => a.href)")


def path_of(address):
    return Path(url2pathname(urlparse(address).path))


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value


def test_every_page_is_whole_on_a_laptop_and_on_a_phone(page, visit):
    visit("index.html")
    links = addresses(page, ".sidebar-tree a")
    assert {"api.html", "gallery.html", "primer_5_growth.html"} <= {Path(a).name for a in links}
    for link in [page.url, *links]:
        page.goto(link)
        page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
        typeset = page.locator("article mjx-container").count()
        assert typeset == page.locator("article .math").count(), link
        assert not page.locator("[data-mjx-error]").count(), link

        images = page.eval_on_selector_all("img", "all => all.map(i => [i.naturalWidth, i.alt])")
        assert all(width and " " in alt for width, alt in images), link
        tables = page.locator("article table").count()
        assert page.locator("a[download]:text-is('Download CSV')").count() == tables, link
        assert all(path_of(a).exists() for a in addresses(page, "a[download]:not([href^=blob])"))

        for width in (1366, 390):
            page.set_viewport_size({"width": width, "height": 800})
            overflow = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
            assert page.eval_on_selector_all("html, .content", overflow) == [0, 0], (link, width)


def test_a_figure_stays_legible_on_a_phone(page, visit):
    page.set_viewport_size({"width": 390, "height": 800})
    visit("gallery.html")
    scales = page.eval_on_selector_all(
        ".exhibit img", "all => all.map(i => i.width / i.naturalWidth)"
    )
    pixels_of_ten_points = 10 / 72 * 150  # in the saved figure
    assert min(scales) * pixels_of_ten_points >= 10


def test_a_table_downloads_with_the_numbers_that_it_shows(page, visit):
    visit(LESSON)
    exhibit = page.locator("#tables-toy_posterior")
    file = download(page, exhibit.get_by_text("Download CSV"))
    assert file.suggested_filename == "toy_posterior.csv"
    shown = [float(text) for text in exhibit.locator("td:last-child").all_inner_texts()]
    assert list(pd.read_csv(file.path()).iloc[:, -1].dropna()) == pytest.approx(shown, abs=1e-3)


def test_a_table_in_the_prose_downloads_too(page, visit):
    visit("docs/index.html")
    table = pd.read_csv(download(page, page.get_by_text("Download CSV").first).path())
    assert list(table.columns) == ["to", "read"]
    assert "Teaching" in set(table["read"])


def test_a_notebook_downloads_whole_and_unpaired(page, visit):
    visit(LESSON)
    file = download(page, page.get_by_text("Download this notebook"))
    assert file.suggested_filename == "primer_2_binary.ipynb"
    notebook = nbformat.read(file.path(), 4)
    committed = nbformat.read((ROOT / LESSON).with_suffix(".ipynb"), 4)
    assert [cell.source for cell in notebook.cells] == [cell.source for cell in committed.cells]
    assert notebook.metadata.jupytext.formats == "ipynb"


def test_code_is_copied_by_its_button(page, visit):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(LESSON)
    cell = page.locator(".cell_input .highlight").first
    cell.hover()
    cell.locator(".copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("output_dir = ")


def test_prose_is_not_repeated_as_code(page, visit):
    visit(LESSON)
    assert 'say(f"' in (ROOT / LESSON).with_suffix(".py").read_text("utf-8")
    code = "".join(page.locator(".cell:has(.cell_output) .cell_input").all_text_contents())
    assert code
    assert not re.search(r'say\(\s*f?"', code)


def test_the_ledger_and_an_exhibit_link_to_each_other(page, visit):
    visit(LEDGER)
    page.locator("a[href$='spatial_rotation.html#tables-table_8']:visible").first.click()
    assert "Table 8" in page.locator(":target").inner_text()
    page.locator(":target").get_by_text("See it in the ledger").click()
    assert page.locator(":target").get_attribute("href").endswith("#tables-table_8")


@saved_runs
def test_every_exhibit_that_the_ledger_cites_is_shown(page, visit):
    visit(LEDGER)
    cited = set(addresses(page, "article a[href*='#tables-'], article a[href*='#figures-']"))
    assert any(address.endswith("#tables-table_1a") for address in cited)
    assert any("ecpe" in address for address in cited)
    for address in sorted(cited):
        page.goto(address)
        assert page.locator(":target table, :target img").is_visible(), address


def test_the_home_page_names_the_papers_and_shows_the_findings_before_any_command(page, visit):
    visit("index.html")
    opening = page.locator("article").inner_html().partition("<pre")[0]
    assert all(part in opening for part in ("Relative robustness", "Model selection", "<img"))


def test_the_reference_has_no_stray_signature(page, visit):
    visit("api.html")
    text = page.locator("article").inner_text()
    assert "M2PL(prior=Prior()" in re.sub(r"\s", "", text)
    assert not re.findall(r"<factory>|\b_[A-Z]\w+|\w: cdmirt\.", text)


def test_a_solution_is_folded_until_it_is_asked_for(page, visit):
    visit(LESSON)
    solution = page.get_by_text("# Solution").first
    assert not solution.is_visible()
    page.get_by_text("Show the solution").first.click()
    assert solution.is_visible()


@pytest.mark.parametrize(
    ("query", "lesson"),
    [("quadrature", "primer_3"), ("G-DINA", "primer_2"), ("mode", "html")],  # as in an icon's title
)
def test_search_finds_a_lesson_and_marks_the_words(page, visit, query, lesson):
    visit("index.html")
    page.fill(".sidebar-search", query)
    page.press(".sidebar-search", "Enter")
    page.locator(f"#search-results a[href*={lesson}]").first.click()
    page.wait_for_selector("article .highlighted", state="attached")
    assert all(len(word) > 1 for word in page.locator(".highlighted").all_text_contents())
