"""A class folder in a real JupyterLab: the kernel, the sliders and a notebook that is moved."""

import json
import os
import shutil
import subprocess
import sys
import time
from secrets import token_hex

import pytest

from cdmirt.compendium.pairs import agree
from cdmirt.compendium.teach import teach

pytestmark = pytest.mark.browser
LESSON = "notebooks/primer/primer_2_binary"


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in `class/` or `answers/`, on a server of their own."""
    teach(tmp_path / "class")
    teach(tmp_path / "answers", solutions=True)
    own = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        f"--IdentityProvider.token={token_hex()}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | own) as server:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.2)
            info = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
            yield lambda name: f"{info['url']}lab/tree/{name}.ipynb?reset&token={info['token']}"
        finally:
            server.terminate()


def command(page, name):
    page.evaluate("name => { jupyterapp.commands.execute(name) }", name)


def open_notebook(page, address):
    page.set_viewport_size({"width": 1300, "height": 9000})  # JupyterLab draws only what is in view
    page.goto(address)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady"
        " && jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus == 'idle'"
    )


def save(page):
    with page.expect_response(lambda r: r.request.method == "PUT" and LESSON in r.url):
        command(page, "docmanager:save")


def edit_and_save(page, text):
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(text)
    save(page)


def test_a_slider_moves_and_its_figure_outlasts_the_kernel(lab, page):
    open_notebook(page, lab(f"class/{LESSON}"))
    command(page, "notebook:run-all-cells")
    cell = page.locator(".jp-CodeCell:has(.widget-slider)").first
    before = cell.locator("img").get_attribute("src")
    cell.locator(".noUi-handle").first.press("ArrowRight")
    cell.locator(f"img:not([src='{before}'])").wait_for()
    after = cell.locator("img").get_attribute("src")
    assert not page.locator("[data-mime-type='application/vnd.jupyter.error']").count()

    save(page)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    open_notebook(page, lab(f"class/{LESSON}"))
    page.locator(f"img[src='{after}']").wait_for()


def test_a_students_notebook_moved_alone_keeps_its_answers(lab, page, tmp_path):
    open_notebook(page, lab(f"class/{LESSON}"))
    edit_and_save(page, "  # my work")
    handed_in = tmp_path / "answers" / f"{LESSON}.ipynb"
    shutil.copyfile(tmp_path / "class" / f"{LESSON}.ipynb", handed_in)

    open_notebook(page, lab(f"answers/{LESSON}"))
    edit_and_save(page, ", marked")
    assert "# my work, marked" in handed_in.read_text("utf-8")
    assert "# Solution" in handed_in.with_suffix(".py").read_text("utf-8")


def test_solutions_are_folded_and_saving_updates_the_instructors_source(lab, page, tmp_path):
    open_notebook(page, lab(f"answers/{LESSON}"))
    edit_and_save(page, "  # edited")
    source = tmp_path / "answers" / f"{LESSON}.py"
    assert "  # edited" in source.read_text("utf-8")
    assert agree(source)

    notebook = page.evaluate_handle("jupyterapp.shell.currentWidget.content")
    notebook.evaluate("notebook => { notebook.scrollToItem(notebook.widgets.length - 1) }")
    page.wait_for_selector(".jp-InputPlaceholder:has-text('# Solution')")
