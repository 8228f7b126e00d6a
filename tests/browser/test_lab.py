"""A class folder in a real JupyterLab: the kernel, the sliders and the pairing."""

import json
import os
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
    """The address of the lesson, on a server of its own."""
    teach(tmp_path / "class", solutions=True)
    own = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        f"--IdentityProvider.token={token_hex()}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path / "class", env=os.environ | own) as server:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.2)
            info = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
            yield f"{info['url']}lab/tree/{LESSON}.ipynb?token={info['token']}"
        finally:
            server.terminate()


def test_a_lesson_runs_its_slider_moves_and_saving_updates_the_source(lab, page, tmp_path):
    def command(name):
        page.evaluate("name => { jupyterapp.commands.execute(name) }", name)

    page.set_viewport_size({"width": 1300, "height": 9000})  # JupyterLab draws only what is in view
    page.goto(lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady"
        " && jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus == 'idle'"
    )
    page.wait_for_selector(".jp-InputPlaceholder:has-text('# Solution')")
    command("notebook:run-all-cells")

    before = page.locator(".widget-output img").get_attribute("src")
    page.locator(".widget-slider .noUi-handle").first.press("ArrowRight")
    page.wait_for_function(
        "old => (document.querySelector('.widget-output img')?.src ?? old) != old", arg=before
    )
    assert not page.locator("[data-mime-type='application/vnd.jupyter.error']").count()

    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type("  # edited")
    with page.expect_response(lambda r: r.request.method == "PUT" and LESSON in r.url):
        command("docmanager:save")
    source = tmp_path / "class" / f"{LESSON}.py"
    assert "seed = 1  # edited" in source.read_text("utf-8")
    assert agree(source)
