"""The built site, opened from its files as a reader without a network would."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.browser
SITE = Path(__file__).parents[2] / "results" / "site"


def test_every_page_has_its_images_and_its_maths(page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((SITE / "index.html").as_uri())
    links = page.eval_on_selector_all(".sidebar-tree a", "links => links.map(a => a.href)")
    assert {"api.html", "gallery.html", "primer_5_growth.html"} <= {Path(a).name for a in links}
    for link in links:
        page.goto(link)
        page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
        typeset = page.locator("article mjx-container").count()
        assert typeset == page.locator("article .math").count(), link
        assert not page.locator("[data-mjx-error]").count(), link
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), link
    assert not errors


def test_a_solution_is_folded_until_it_is_asked_for(page):
    page.goto((SITE / "notebooks/primer/primer_2_binary.html").as_uri())
    solution = page.get_by_text("# Solution").first
    assert not solution.is_visible()
    page.get_by_text("Show the solution").first.click()
    assert solution.is_visible()


def test_search_finds_a_lesson(page):
    page.goto((SITE / "index.html").as_uri())
    page.fill(".sidebar-search", "quadrature")
    page.press(".sidebar-search", "Enter")
    page.wait_for_selector("#search-results a[href*=primer_3_estimation]")
