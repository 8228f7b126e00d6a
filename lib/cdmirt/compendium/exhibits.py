"""Tables and figures: saved as files, shown with a caption, and listed for the gallery."""

from __future__ import annotations

import json
from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from IPython.display import display

from cdmirt.data.export import write_csv
from cdmirt.plots.theme import plain_ticks, set_theme

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTIONS = "captions.json"  # in a run's folder: {"tables/table_8.csv": caption, ...}
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # the classes that MathJax 2 and 3 skip
_DPI = 150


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
            labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
            shown = frame.to_html(
                index=labelled,
                border=0,
                na_rep="",
                max_rows=200,
                float_format=lambda value: f"{value:z.{digits}f}",
            )
            _show_caption(file, caption, f'<div class="{_NO_MATHS}">{shown}</div>')

    def figure(self, figure: Figure, name: str, caption: str, show: bool = True) -> None:
        """Save `figures/<name>.png` and `.pdf`, show the figure and close it."""
        file = f"figures/{name}.png"
        png = self._place(file, caption)
        png.write_bytes(_rendered(figure))
        undated = {"CreationDate": None}
        figure.savefig(png.with_suffix(".pdf"), bbox_inches="tight", metadata=undated)
        if show:
            _show_png(png.read_bytes(), caption)
            _show_caption(file, caption)

    def _place(self, file: str, caption: str) -> Path:
        path = self.folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        self._captions[file] = caption
        (self.folder / CAPTIONS).write_text(json.dumps(self._captions, indent=1), "utf-8")
        return path


def show_figure(figure: Figure, description: str) -> None:
    """Show a figure without saving it."""
    _show_png(_rendered(figure), description)


def _rendered(figure: Figure) -> bytes:
    """The figure as a PNG. It is closed, or Jupyter would show it a second time."""
    import matplotlib.pyplot as plt

    png = BytesIO()
    plain_ticks(figure).savefig(png, format="png", dpi=_DPI, bbox_inches="tight")
    plt.close(figure)
    return png.getvalue()


def _show_png(png: bytes, description: str) -> None:
    """In 256 colours, which makes a notebook a third of the size."""
    from PIL import Image

    image, small = Image.open(BytesIO(png)).convert("RGB"), BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(small, "png")
    display(
        {"image/png": b64encode(small.getvalue()).decode(), "text/plain": description},
        metadata={"image/png": {"width": image.width * 100 // _DPI, "alt": description}},
        raw=True,
    )


def _show_caption(file: str, caption: str, table: str = "") -> None:
    html = f'<p class="exhibit-caption {_NO_MATHS}"><em>{escape(caption)}</em></p>{table}'
    display({"text/html": html, "text/plain": caption}, metadata={"exhibit": file}, raw=True)
