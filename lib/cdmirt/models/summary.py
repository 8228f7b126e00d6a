"""A fit's summary, as text for a terminal, as HTML for Jupyter and as LaTeX for a paper."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

_MOST_ROWS = 120
# A bracket or a star that begins a row would be read as an argument of the line break before it.
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | dict.fromkeys(map(chr, range(32)), " ")
)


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

    def to_latex(self) -> str:
        """The summary with every row of its tables, for a document with booktabs and longtable."""
        figures = pd.Series(self.figures).to_frame("")
        blocks = [
            _longtable(self.title, figures),
            *(rf"\noindent\emph{{Note:}} {_latex(note)}" for note in self.notes),
            *(_longtable(heading, table) for heading, table in self.tables.items()),
        ]
        return "\n\n".join(blocks) + "\n"


def _longtable(caption: str, table: pd.DataFrame) -> str:
    def line(cells: Iterable[Any]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    labels = table.index.to_frame().to_numpy(object)
    header = [*table.index.names, *table.columns]
    rows = zip(labels, table.to_numpy(object), strict=True)
    return "\n".join(
        [
            rf"\begin{{longtable}}{{{'l' * labels.shape[1]}{'r' * table.shape[1]}}}",
            rf"\caption{{{_latex(caption)}}} \\",
            r"\toprule",
            *([line(header), r"\midrule"] if any(header) else []),
            *(line([*label, *values]) for label, values in rows),
            r"\bottomrule",
            r"\end{longtable}",
        ]
    )


def _latex(value: Any) -> str:
    """A number, or text in which nothing is a command."""
    if isinstance(value, float):
        return f"${_number(value)}$" if math.isfinite(value) else ""
    return "" if value is None else str(value).translate(_LATEX)


def without_maths(html: str) -> str:
    """HTML in which a user's `$x$` stays text."""
    # MathJax 2 and 3 skip these classes, but JupyterLab's set-up may not: a dollar sign in an
    # element of its own cannot open a formula.
    body = html.replace("$", "<span>$</span>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _number(value: float) -> str:
    return f"{value:.3f}"
