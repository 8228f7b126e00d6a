"""The report's two pages: on a phone, on A4, and with 100,000 students."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdmirt as cm
from cdmirt.compendium.report import report
from cdmirt.compendium.reporting.scores import Scores
from cdmirt.compendium.reporting.students import write_students

pytestmark = pytest.mark.browser

PHONE = {"width": 390, "height": 844}
A4_TEXT = {"width": 673, "height": 1000}  # 210 mm less two margins of 16 mm
MARKUP = "</script><b>Zoë</b> ${1} <!--"
SKILLS = ["adding fractions with unlike denominators", "<i>decimals</i>"]
WIDEST = """Math.max(
    ...[...document.querySelectorAll("main *")].map(part => part.getBoundingClientRect().right)
)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two groups at two times, with a wrong key. The first student missed the second time."""
    folder = tmp_path_factory.mktemp("report")
    q = pd.DataFrame([[1, 0], [0, 1]] * 7, [f"Q{j}" for j in range(14)], SKILLS)
    moves = [[0.5, 0.2, 0.2, 0.1], [0, 0.6, 0, 0.4], [0, 0, 0.7, 0.3], [0, 0, 0, 1]]
    truth = cm.FOHM().with_parameters(q, guess=0.15, slip=0.1, transition=moves)
    data = truth.simulate(250).data.with_groups(["control", "taught"] * 125)
    data.y[..., 3] = 1 - data.y[..., 3]
    data.y[0, 1] = -1
    data = replace(data, persons=np.array([MARKUP, *(f"S{i}" for i in range(1, 250))]))
    data.to_frame().to_csv(folder / "trial.csv", index=False)
    q.to_csv(folder / "q.csv", index_label="item")
    report(folder / "trial.csv", folder / "q.csv", folder, group="group", replications=2, jobs=1)
    return folder


@pytest.fixture
def visit(page):
    """Open a file. Any error of its scripts, or of its security policy, fails the test."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield lambda path, place="": page.goto(path.as_uri() + place)
    assert not errors


def sheets(page):
    """The size in points of each printed page."""
    pdf = page.pdf(prefer_css_page_size=True)
    boxes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    return [(round(float(width)), round(float(height))) for width, height in boxes]


def names(page):
    return page.locator("#students tbody th").all_inner_texts()


PAGES = pytest.mark.parametrize(
    ("file", "place"), [("report.html", ""), ("students.html", ""), ("students.html", "#student-1")]
)


@PAGES
def test_a_phone_scrolls_only_the_tables_and_keeps_their_labels(page, visit, folder, file, place):
    page.set_viewport_size(PHONE)
    visit(folder / file, place)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    scrolled = page.evaluate("""[...document.querySelectorAll('table')].map(table => {
        table.parentElement.scrollLeft = 10000;
        const label = table.querySelector('tbody th')?.getBoundingClientRect();
        return table.parentElement.scrollLeft && [label.left, label.right];
    }).filter(Boolean)""")
    assert scrolled
    assert all(left >= 0 and right < PHONE["width"] * 0.6 for left, right in scrolled)


@PAGES
def test_it_prints_whole_on_a4(page, visit, folder, file, place):
    page.set_viewport_size(A4_TEXT)
    page.emulate_media(media="print")
    visit(folder / file, place)
    assert page.evaluate(WIDEST) <= A4_TEXT["width"] + 1
    assert set(sheets(page)) == {(595, 842)}


def test_the_contents_and_the_link_to_the_students_work(page, visit, folder):
    visit(folder / "report.html")
    page.get_by_role("navigation").get_by_text("Problem items").click()
    assert page.locator("h2:target").inner_text() == "Problem items"
    assert page.locator(".problem h4").first.inner_text() == "Q3"
    assert page.locator(".problem img").first.evaluate("image => image.naturalWidth")
    page.get_by_role("link", name="students.html").first.click()
    assert page.locator("#students tbody tr").count() == 100


def test_students_are_searched_and_sorted_and_stay_text(page, visit, folder):
    visit(folder / "students.html")
    page.fill("#search", "ZOE")
    assert names(page) == [MARKUP]
    assert page.locator("#students .status").all_inner_texts() == ["not tested"] * 2
    assert not page.locator("b, i").count()
    page.fill("#search", "")
    for _ in range(2):
        page.get_by_role("button", name=SKILLS[1]).click()
    scores = pd.read_csv(folder / "scores.csv").query("time == 2").set_index("person")
    chances = scores[f"{SKILLS[1]}: chance of mastery"]
    assert chances[names(page)].tolist() == chances.nlargest(100).tolist()
    page.click("#next")
    assert chances[names(page)].tolist() == chances.nlargest(200).tolist()[100:]


def test_each_student_prints_on_a_page_of_their_own(page, visit, folder):
    visit(folder / "students.html")
    page.fill("#search", "S24")
    page.click("#all-pages")
    page.wait_for_selector(".sheet")
    assert len(sheets(page)) == page.locator(".sheet").count() == 11  # S24, and S240 to S249
    page.get_by_text("Back to the table").click()
    page.get_by_role("link", name="S241").click()
    page.wait_for_selector(".sheet")
    scores = pd.read_csv(folder / "scores.csv").query("person == 'S241'")
    expected = scores.filter(like="status").to_numpy().T.ravel().tolist()
    assert page.locator(".sheet .status").all_inner_texts() == expected
    assert len(sheets(page)) == 1


def test_fifteen_skills_print_and_a_hundred_thousand_students_are_searched(page, visit, tmp_path):
    for skills, persons in (15, 50), (2, 100_000):
        model = cm.Rasch().with_parameters(np.tile(np.eye(skills), (4, 1)), d=0)
        write_students(Scores(model, model.simulate(persons).data), "many", tmp_path)
        page.set_viewport_size(A4_TEXT)
        page.emulate_media(media="print")
        visit(tmp_path / "students.html")
        assert page.evaluate(WIDEST) <= A4_TEXT["width"] + 1
    page.emulate_media(media="screen")
    for _ in range(2):
        page.get_by_role("button", name="Student").click()
    assert names(page) == [str(number) for number in range(100_000, 99_900, -1)]
    page.fill("#search", "99999")
    assert names(page) == ["99999"]
