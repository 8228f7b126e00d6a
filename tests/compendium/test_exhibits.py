import json
from html import unescape

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cdmirt.compendium import Exhibits, as_text, exhibits, slider


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(exhibits, "display", lambda data, **_: outputs.append(data))
    with plt.rc_context():
        yield outputs


def test_a_table_is_saved_in_full_and_its_text_stays_text(tmp_path, shown):
    frame = pd.DataFrame({"<b>": [0.123456]}, pd.Index(["=1+1"], name="item"))
    Exhibits(tmp_path).table(frame, "table_1", "On <i>")
    assert (tmp_path / "tables/table_1.csv").read_text() == "item,<b>\n'=1+1,0.123456\n"
    assert json.loads((tmp_path / "captions.json").read_text()) == {"tables/table_1.csv": "On <i>"}
    html = shown[0]["text/html"]
    assert all(part in html for part in ("&lt;b&gt;", "&lt;i&gt;", ">0.123<"))


def test_a_figure_is_saved_twice_shown_once_and_closed(tmp_path, shown):
    saving = Exhibits(tmp_path)
    figure, axes = plt.subplots()
    axes.set_title(r"$\notmaths$")
    saving.figure(figure, "figure_1", "A caption")
    assert {path.suffix for path in tmp_path.glob("figures/figure_1.*")} == {".png", ".pdf"}
    assert ["image/png" in output for output in shown] == [True, False]
    assert not plt.fignum_exists(figure.number)


def test_an_unattended_slider_shows_the_figure_at_its_defaults(shown):
    slider(lambda cut=0.3: plt.figure(figsize=(1, 1)), cut=(0, 1, 0.1))
    assert [output["text/plain"] for output in shown] == ["The figure at cut = 0.3"]


@given(st.text("ab1 \n<>$\\*_`[]()!#&;|~-.:=", min_size=1).filter(str.split))
def test_escaped_text_renders_as_itself(text):
    markdown = as_text(text)
    html = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    inside = html.strip().removeprefix("<p>").removesuffix("</p>")
    inside = inside.replace("<span>", "").replace("</span>", "")
    assert "<" not in inside
    assert "$" not in markdown
    assert unescape(inside) == " ".join(text.split())
