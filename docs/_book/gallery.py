"""The page of all tables and figures."""

from chapters import Chapter

from cdmirt.compendium import saved
from cdmirt.compendium.pairs import tagged, title


def gallery(chapters: list[Chapter]) -> str:
    """Markdown for what each notebook shows or saves, but for the answers to its exercises."""
    blocks = ["# Gallery", "The tables and figures of every notebook. Click a table to open it."]
    for chapter in chapters:
        cells = [cell for cell in chapter.notebook.cells if not tagged(cell, "solution")]
        entries = [
            chapter.exhibit(file, folded=file.endswith(".csv"), prefix=f"{chapter.run.name}-")
            for file in [*saved.shown(cells), *chapter.hidden]
        ]
        if entries:
            link = f"[Read the notebook]({chapter.page.as_posix()})"
            blocks += [f"## {title(chapter.notebook)}", link, *entries]
    return "\n\n".join(blocks) + "\n"
