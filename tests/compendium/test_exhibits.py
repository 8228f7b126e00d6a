import json
from html import unescape

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cdmirt.compendium import Exhibits, as_text, exhibits, slider, sliders


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    for module in (exhibits, sliders):
        monkeypatch.setattr(module, "display", lambda data, **_: outputs.append(data))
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


def test_every_row_of_a_table_has_a_cell_for_every_column(tmp_path, shown):
    labels = pd.MultiIndex.from_product([["FOHM", "MIRT"], ["count", "share"]])
    Exhibits(tmp_path).table(pd.DataFrame(1.0, labels, labels), "table_8", "Table 8")
    rows = shown[0]["text/html"].split("<tr")[1:]
    assert {row.count("</th>") + row.count("</td>") for row in rows} == {6}


@pytest.mark.parametrize("alt", [None, "The curve rises."])
def test_alt_text_says_what_is_drawn(tmp_path, shown, alt):
    figure, panels = plt.subplots(1, 2, figsize=(2, 1))
    for axes, truth in zip(panels, ["Binary", "Continuous"], strict=True):
        axes.plot([0, 1], label="FOHM")
        axes.set(title=truth, xlabel="Items", ylabel="Correlation")
        axes.legend()
    Exhibits(tmp_path).figure(figure, "recovery", "Recovery.", alt=alt)
    described = (
        "Recovery. Titles: Binary; Continuous. Horizontal axis: Items. "
        "Vertical axis: Correlation. Legend: FOHM."
    )
    assert shown[0]["text/plain"] == (alt or described)


def test_an_unattended_slider_shows_the_figure_at_its_defaults(shown):
    slider(lambda cut=0.3: plt.figure(figsize=(1, 1)), cut=(0, 1, 0.1))
    assert [output["text/plain"] for output in shown] == ["The figure at cut = 0.3."]


@given(st.text("ab1 \n<>$\\*_`[]()!#&;|~-.:=", min_size=1).filter(str.split))
def test_escaped_text_renders_as_itself(text):
    markdown = as_text(text)
    html = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    inside = html.strip().removeprefix("<p>").removesuffix("</p>")
    inside = inside.replace("<span>", "").replace("</span>", "")
    assert "<" not in inside
    assert "$" not in markdown
    assert unescape(inside) == " ".join(text.split())
