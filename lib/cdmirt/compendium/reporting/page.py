"""An executed notebook as one page with no code, no scripts and nothing to fetch."""

import re
from collections.abc import Collection
from html import escape
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any

from markdown_it import MarkdownIt

_markdown = MarkdownIt().render
_HEADING = re.compile(r"<h2>(.*?)</h2>")
# pandas gives the name of the row labels a header row of its own.
_LABELS = re.compile(
    r"<th></th>(?P<others>(?:\s*<th>[^<]*</th>)+\s*</tr>)"
    r"\s*<tr>\s*(?P<name><th>[^<]*</th>)(?:\s*<th></th>)+\s*</tr>"
)


def asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text("utf-8")


def page(notebook: Any, name: str, files: Collection[str]) -> str:
    """The data's name, the cells tagged `conclusion`, contents, and the cells without a tag.

    The name of one of `files`, written as code, becomes a link.
    """
    parts = {"conclusion": "", "template": "", "body": ""}
    for cell in notebook.cells:
        part = next((tag for tag in cell.metadata.get("tags", ()) if tag in parts), "body")
        parts[part] += _cell(cell)
    contents = (
        f'<li><a href="#{_anchor(t)}">{t}</a></li>' for t in _HEADING.findall(parts["body"])
    )
    return Template(asset("report.html")).substitute(
        name=escape(name),
        style=asset("report.css"),
        conclusion=_finished(parts["conclusion"], files),
        contents="\n".join(contents),
        body=_finished(parts["body"], files),
        version=version("cdmirt"),
    )


def _finished(html: str, files: Collection[str]) -> str:
    for file in files:
        html = html.replace(f"<code>{file}</code>", f'<a href="{file}">{file}</a>')
    html = _HEADING.sub(lambda found: f'<h2 id="{_anchor(found[1])}">{found[1]}</h2>', html)
    return _LABELS.sub(r"\g<name>\g<others>", html)


def _anchor(heading: str) -> str:
    return "-".join(re.findall(r"\w+", heading.lower()))


def _cell(cell: Any) -> str:
    if cell.cell_type == "markdown":
        return _markdown(cell.source)
    return "".join(_output(output) for output in cell.get("outputs", ()) if "data" in output)


def _output(output: Any) -> str:
    if "image/png" in output.data:
        return f'<div class="figure">{image(output.data, output.metadata)}</div>\n'
    if "text/markdown" in output.data:
        return _markdown(output.data["text/markdown"])
    return output.data.get("text/html", "") + "\n"


def image(data: dict[str, str], metadata: dict[str, Any]) -> str:
    """A figure's output, as an element that holds the picture itself."""
    about, source = metadata["image/png"], f"data:image/png;base64,{data['image/png'].strip()}"
    size = f'width="{about["width"]}" style="--legible: {about["width"] * 0.7:.0f}px"'
    return f'<img src="{source}" {size} alt="{escape(about["alt"])}">'
