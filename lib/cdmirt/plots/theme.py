"""One look for every figure, and one colour for every model.

The colours come from the colour-blind-safe schemes of Okabe and Ito and of Paul Tol. Models of
binary skills are warm, and models of continuous skills are cool.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from itertools import cycle
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

P = ParamSpec("P")

VERMILION, ORANGE, PINK, WINE, SAND, BROWN = (
    "#D55E00", "#E69F00", "#CC79A7", "#882255", "#DDCC77", "#661100",
)  # fmt: skip
BLUE, SKY, GREEN, INDIGO, GREY = "#0072B2", "#56B4E9", "#009E73", "#332288", "#555555"
CYCLE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PINK, INDIGO, WINE, SAND, BROWN)

_COLOURS = {
    "DINA": VERMILION,
    "DINO": BROWN,
    "ACDM": SAND,
    "LLM": PINK,
    "R-RUM": ORANGE,
    "G-DINA": WINE,
    "FOHM": VERMILION,
    "GDM": GREY,
    "ordered": GREY,
    "Rasch": SKY,
    "2PL": INDIGO,
    "M2PL": BLUE,
    "M3PL": GREEN,
    "Separate": SKY,
    "Joint": BLUE,
    "Linear": GREEN,
    "binary": VERMILION,
    "continuous": BLUE,
    "truth": GREY,
    "published": GREY,
}


def palette(names: Iterable[Any]) -> dict[Any, str]:
    """A colour for each name, as seaborn's `palette` takes it.

    A model always has the same colour: an FOHM that of its items, a growth calibration that of its
    kind. So have "binary", "continuous", "truth" and "published". Other names share what is left.

    Parameters
    ----------
    names : iterable

    Returns
    -------
    dict

    Examples
    --------
    >>> palette(["DINA", "Joint Rasch"])
    {'DINA': '#D55E00', 'Joint Rasch': '#0072B2'}
    """
    fixed = {name: _fixed(str(name)) for name in names}
    spare = cycle([colour for colour in CYCLE if colour not in fixed.values()] or [GREY])
    return {name: colour or next(spare) for name, colour in fixed.items()}


def _fixed(name: str) -> str | None:
    kind, _, items = name.partition(" ")
    if kind == "FOHM" and items:
        return _COLOURS.get(items.strip("()"))
    return _COLOURS.get(kind if items in ("Rasch", "M2PL", "M3PL") else name)


def set_theme() -> None:
    """Draw all later figures in the theme. `$x$` is then text: write θ, not a formula."""
    import seaborn as sns

    sns.set_theme(
        context="notebook",
        style="whitegrid",
        palette=list(CYCLE),
        font="DejaVu Sans",  # ships with matplotlib, so figures match on every machine
        font_scale=0.85,
        rc={
            "figure.figsize": (7, 4),
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#E8E8E8",
            "legend.frameon": False,
            "text.parse_math": False,
            "pdf.fonttype": 42,
        },
    )


def themed(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Make a plotting function draw in the theme, and leave the caller's settings alone."""

    @wraps(draw)
    def in_theme(*args: P.args, **kwargs: P.kwargs) -> Figure:
        import matplotlib as mpl

        with mpl.rc_context():
            set_theme()
            return plain_ticks(draw(*args, **kwargs))

    return in_theme


def plain_ticks(figure: Figure) -> Figure:
    """Keep tick labels as text. Log axes, whose labels are formulas, get plain numbers."""
    from matplotlib.ticker import LogFormatterMathtext, NullFormatter

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter("{x:g}")
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(NullFormatter())
        # Ticks are made on demand: asking now makes them while the theme holds.
        for label in axis.get_ticklabels():
            label.set_parse_math(False)
    return figure
