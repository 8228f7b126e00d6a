"""A fit's summary, as text for a terminal and as HTML for Jupyter."""

from dataclasses import dataclass
from html import escape

import pandas as pd

_MOST_ROWS = 120


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """A title, a few figures, notes and tables."""

    title: str
    figures: dict[str, str]
    notes: tuple[str, ...]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        blocks = [
            f"{self.title}\n{'=' * len(self.title)}\n{pd.Series(self.figures).to_string()}",
            *(f"Note: {note}" for note in self.notes),
            *(
                f"{heading}\n{'-' * len(heading)}\n"
                + table.to_string(float_format=_number, na_rep="", max_rows=_MOST_ROWS)
                for heading, table in self.tables.items()
            ),
        ]
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        parts = [
            f"<p><strong>{escape(self.title)}</strong></p>",
            pd.Series(self.figures).to_frame().to_html(header=False, border=0),
            *(f"<p><em>Note:</em> {escape(note)}</p>" for note in self.notes),
            *(
                f"<p><strong>{escape(heading)}</strong></p>"
                + table.to_html(float_format=_number, na_rep="", max_rows=_MOST_ROWS, border=0)
                for heading, table in self.tables.items()
            ),
        ]
        return without_maths("\n".join(parts))


def without_maths(html: str) -> str:
    """HTML in which a user's `$x$` stays text."""
    # MathJax 2 and 3 skip these classes, but JupyterLab's set-up may not: a dollar sign in an
    # element of its own cannot open a formula.
    body = html.replace("$", "<span>$</span>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _number(value: float) -> str:
    return f"{value:.3f}"
