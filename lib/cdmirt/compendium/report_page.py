"""An executed notebook as one page with no code, no scripts and nothing to fetch."""

from collections.abc import Sequence
from html import escape
from importlib.metadata import version

from markdown_it import MarkdownIt
from nbformat import NotebookNode

from cdmirt.compendium.pairs import tagged

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Binary or continuous skills?</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 60rem;
       margin: 2rem auto; padding: 0 1rem; }
p, li { max-width: 46rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; break-after: avoid; }
img { display: block; max-width: 100%; margin-top: 1.5rem; }
div:has(> table) { overflow-x: auto; margin-bottom: 1.5rem; }
table { border-collapse: collapse; font-size: 0.85rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 0.55rem; text-align: right; border-bottom: 1px solid #eee; }
tbody th { text-align: left; font-weight: 500; vertical-align: top; }
thead { border-bottom: 2px solid #999; }
.exhibit-caption, footer { color: #555; font-size: 0.9rem; }
.conclusion { background: #f3f7fa; border-left: 4px solid #0072b2; padding: 0.1rem 1.2rem; }
.conclusion h2 { margin-top: 0.8rem; border: 0; }
footer { margin-top: 2.5rem; border-top: 1px solid #ddd; }
@media print { body { font-size: 10pt; margin: 0; } table { font-size: 7.5pt; } }
</style>
</head>
<body>
"""
_markdown = MarkdownIt().render


def page(notebook: NotebookNode, tables: Sequence[str]) -> str:
    """The title, the cells tagged `conclusion`, then the rest but for those tagged `template`."""
    title, *cells = (cell for cell in notebook.cells if not tagged(cell, "template"))
    conclusion = "".join(_cell(cell) for cell in cells if tagged(cell, "conclusion"))
    rest = "".join(_cell(cell) for cell in cells if not tagged(cell, "conclusion"))
    links = ", ".join(f'<a href="{name}">{name}</a>' for name in tables)
    return (
        f'{_HEAD}<main>\n{_cell(title)}<section class="conclusion">\n{conclusion}</section>\n'
        f"{rest}</main>\n<footer><p>Beside this page: {links}. "
        f"Made with cdmirt {version('cdmirt')}.</p></footer>\n</body>\n</html>\n"
    )


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type == "markdown":
        return _markdown(cell.source)
    return "".join(_output(output) for output in cell.get("outputs", ()) if "data" in output)


def _output(output: NotebookNode) -> str:
    data = output.data
    if "image/png" in data:
        about = output.metadata["image/png"]
        source = f"data:image/png;base64,{data['image/png'].strip()}"
        return f'<img src="{source}" width="{about["width"]}" alt="{escape(about["alt"])}">\n'
    if "text/markdown" in data:
        return _markdown(data["text/markdown"])
    return data.get("text/html", "") + "\n"
