"""Tables and figures: saved as files, shown with a caption, and listed for the gallery."""

from __future__ import annotations

import json
from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython.display import display

from cdmirt.data.export import write_csv
from cdmirt.plots.theme import plain_ticks, set_theme

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CAPTIONS = "captions.json"  # in a run's folder: {"tables/table_8.csv": caption, ...}
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # the classes that MathJax 2 and 3 skip
_DPI = 150
_Output = tuple[dict[str, str], dict[str, Any]]  # its data and its metadata


class Exhibits:
    """The tables and figures of one run. Captions are plain text."""

    def __init__(self, output_dir: str | Path) -> None:
        self.folder = Path(output_dir)
        self._captions: dict[str, str] = {}
        set_theme()

    def table(
        self, frame: pd.DataFrame, name: str, caption: str, show: bool = True, digits: int = 3
    ) -> None:
        """Save `tables/<name>.csv` in full, and show it rounded. Bare row numbers are dropped."""
        file = f"tables/{name}.csv"
        write_csv(frame, self._place(file, caption))
        if show:
            _show_caption(file, caption, table_html(frame, digits))

    def figure(
        self, figure: Figure, name: str, caption: str, show: bool = True, alt: str | None = None
    ) -> None:
        """Save `figures/<name>.png` and `.pdf`, show the figure and close it.

        `alt` says what the figure shows, to a reader who cannot see it. By default it is the
        caption, followed by the figure's own titles, axes and legend.
        """
        file = f"figures/{name}.png"
        png = self._place(file, caption)
        png.write_bytes(_rendered(figure))
        undated = {"CreationDate": None}
        figure.savefig(png.with_suffix(".pdf"), bbox_inches="tight", metadata=undated)
        if show:
            data, metadata = _picture(png.read_bytes(), alt or f"{caption} {_described(figure)}")
            display(data, metadata=metadata, raw=True)
            _show_caption(file, caption)

    def _place(self, file: str, caption: str) -> Path:
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        self._captions[file] = caption
        (self.folder / CAPTIONS).write_text(json.dumps(self._captions, indent=1), "utf-8")
        return path


def table_html(frame: pd.DataFrame, digits: int = 3) -> str:
    """A table with no merged cells, so that it keeps its columns when pasted into a spreadsheet."""
    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    table = frame.to_html(
        index=labelled,
        sparsify=False,
        border=0,
        na_rep="",
        max_rows=400,
        float_format=lambda value: f"{value:z.{digits}f}",
    )
    return f'<div class="{_NO_MATHS}">{table}</div>'


def caption_html(caption: str) -> str:
    return f'<p class="exhibit-caption {_NO_MATHS}"><em>{escape(caption)}</em></p>'


def picture(figure: Figure, description: str) -> _Output:
    """A figure that is not saved, as an output."""
    return _picture(_rendered(figure), f"{description} {_described(figure)}")


def _described(figure: Figure) -> str:
    """What a figure says of itself: each of its titles, axes and legend entries, once."""
    panels = [axes for axes in figure.axes if axes.get_visible()]
    legends = [*figure.legends, *(axes.get_legend() for axes in panels)]
    titles = [axes.get_title(side) for axes in panels for side in ("left", "center", "right")]
    parts = {
        "Titles": [figure.get_suptitle(), *titles],
        "Horizontal axis": [figure.get_supxlabel(), *map(_horizontal, panels)],
        "Vertical axis": [figure.get_supylabel(), *(axes.get_ylabel() for axes in panels)],
        "Legend": [text.get_text() for key in legends if key for text in key.get_texts()],
    }
    sentences = []
    for part, labels in parts.items():
        if distinct := dict.fromkeys(" ".join(label.split()) for label in labels if label.strip()):
            sentences.append(f"{part}: {'; '.join(distinct)}.")
    return " ".join(sentences)


def _horizontal(axes: Axes) -> str:
    """The axis's label or, for bars without one, their names."""
    names = [tick.get_text() for tick in axes.get_xticklabels()]
    return axes.get_xlabel() or ", ".join(name for name in names if name[:1].isalpha())


def _rendered(figure: Figure) -> bytes:
    """The figure as a PNG. It is closed, or Jupyter would show it a second time."""
    import matplotlib.pyplot as plt

    png = BytesIO()
    plain_ticks(figure).savefig(png, format="png", dpi=_DPI, bbox_inches="tight")
    plt.close(figure)
    return png.getvalue()


def _picture(png: bytes, alt: str) -> _Output:
    """In 256 colours, which makes a notebook a third of the size."""
    from PIL import Image

    image, small = Image.open(BytesIO(png)).convert("RGB"), BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(small, "png")
    alt = alt.strip()
    data = {"image/png": b64encode(small.getvalue()).decode(), "text/plain": alt}
    return data, {"image/png": {"width": image.width * 100 // _DPI, "alt": alt}}


def _show_caption(file: str, caption: str, table: str = "") -> None:
    html = caption_html(caption) + table
    display({"text/html": html, "text/plain": caption}, metadata={"exhibit": file}, raw=True)
