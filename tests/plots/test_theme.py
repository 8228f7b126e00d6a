from io import BytesIO

import matplotlib.pyplot as plt
import pytest

from cdmirt.plots.theme import palette, themed


@pytest.mark.parametrize(
    "together",
    [
        ["DINA", "DINO", "ACDM", "LLM", "R-RUM", "G-DINA", "Rasch", "2PL", "M2PL", "M3PL"],
        ["FOHM", "FOHM (LLM)", "Separate M2PL", "Joint M2PL", "Linear M2PL", "truth"],
    ],
)
def test_models_shown_together_differ_and_keep_their_colours(together):
    colours = palette(together)
    assert len(set(colours.values())) == len(together)
    assert all(palette(["other", name])[name] == colours[name] for name in together)


def test_an_unknown_name_takes_a_colour_that_is_free():
    assert len(set(palette(["mine", "M2PL", "yours", "R-RUM"]).values())) == 4


def test_a_themed_plot_keeps_dollars_as_text_after_the_theme_is_gone():
    @themed
    def draw():
        figure, axes = plt.subplots()
        axes.bar(["a", r"$\notmaths$"], [1, 100], log=True)
        return figure

    with plt.rc_context({"text.parse_math": True}):
        figure = draw()
        assert plt.rcParams["text.parse_math"]
        figure.savefig(BytesIO())
    assert "10" in [label.get_text() for label in figure.axes[0].get_yticklabels()]
    plt.close(figure)
